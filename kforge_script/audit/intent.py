"""What a source tells the audit, in comments that start with `audit:`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from kforge_script.contract import Contract
from kforge_script.errors import InputError
from kforge_script.tx.amounts import typed_kas

_NOTE = re.compile(r"(?:#|//)\s*audit:\s*(.*)")
_AMOUNT = re.compile(r"(holds|allowance)\s+([\w.]+(?:\s*-\s*[\w.]+)?)(?:\s+KAS)?(?:\s*:.*)?")
_ALLOWS = re.compile(r"(\w+)\s+(pays|admits)\s+a\s+stranger\s*:\s*\S.*")


class Intent(NamedTuple):
    """`holds` is a UTXO's amount. `verbs` has `pays` or `admits` for a branch's name.

    A branch that pays a stranger is not searched. One that admits a stranger makes them a party,
    so that only what they gain in that same transaction counts.
    """

    holds: int | None = None
    allowance: int | None = None
    verbs: Mapping[str, str] = {}
    notes: tuple[str, ...] = ()


def intent_of(contract: Contract | None) -> Intent:
    """Only the main file counts, as an imported one speaks of its own script."""
    if contract is None or not contract.source.texts:
        return Intent()
    file, text = next(iter(contract.source.texts.items()))
    amounts, verbs, notes = {}, {}, []
    for number, line in enumerate(text.splitlines(), 1):
        if not (found := _NOTE.search(line)):
            continue
        note = found[1].strip()
        try:
            if amount := _AMOUNT.fullmatch(note):
                first, *less = (_amount(contract, each.strip()) for each in amount[2].split("-"))
                amounts[amount[1]] = max(1, first - sum(less))
            elif not (allowed := _ALLOWS.fullmatch(note)):
                raise InputError(
                    "a note for the audit is `holds AMOUNT`, `allowance AMOUNT`, "
                    "`BRANCH pays a stranger: REASON` or `BRANCH admits a stranger: REASON`"
                )
            elif all(each.name != allowed[1] for each in contract.source.branches):
                raise InputError(f"{contract.name} has no branch {allowed[1]}")
            else:
                verbs[allowed[1]] = allowed[2]
                notes.append(note)
        except InputError as error:
            raise InputError(f"{file}:{number}: {error}") from None
    return Intent(amounts.get("holds"), amounts.get("allowance"), verbs, tuple(notes))


def _amount(contract: Contract, word: str) -> int:
    amount = typed_kas(word) if word[0].isdigit() else contract.values.get(word)
    if not isinstance(amount, int) or amount < 0:
        raise InputError(f"{word} is neither an amount in KAS nor a field that holds one in sompi")
    return amount
