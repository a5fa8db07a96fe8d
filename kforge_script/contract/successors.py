"""The state behind a P2SH output: worked out where it can be, and told when it is wrong.

A script that checks its successor builds that successor and hashes it, so a run shows it.
"""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import chain, islice, product

from kforge_script.contract.catalog import Catalog, Standard
from kforge_script.contract.model import Contract
from kforge_script.contract.values import as_number, describe
from kforge_script.engine import Machine, Oracle, run_input
from kforge_script.engine.meter import MAX_UNITS
from kforge_script.engine.observer import drafting
from kforge_script.script import CODES, instructions, pushed_items
from kforge_script.script.numbers import MAX_NUMBER_SIZE, encode_fixed
from kforge_script.tx import ScriptPublicKey, Transaction

NEAREST_NUMBERS = 2_000
MAX_GUESSES = 20_000
MAX_HASHED_BYTES = 50_000_000

_BLAKE2B = CODES["OpBlake2b"]
_ONCE_SIGNED = Oracle(placeholders_pass=True)  # a draft has successors too


def scripts_shown(tx: Transaction, indices: Iterable[int]) -> dict[ScriptPublicKey, bytes]:
    """All that these inputs reveal or hash as they run, by the P2SH that would lock to it."""
    shown: dict[ScriptPublicKey, bytes] = {}

    def note(machine: Machine, offset: int) -> None:
        if machine.script[offset] == _BLAKE2B and machine.stack and not machine.skipping:
            shown[ScriptPublicKey.pay_to_script(machine.stack[-1])] = bytes(machine.stack[-1])

    units = 0
    with drafting():
        for index in indices:
            coin = tx.inputs[index].coin
            if coin and coin.script.kind == "script-hash" and units <= MAX_UNITS:
                units += run_input(
                    tx, index, hook=note, oracle=_ONCE_SIGNED, limit=MAX_UNITS
                ).script_units
            elif items := pushed_items(tx.inputs[index].signature_script):
                shown[ScriptPublicKey.pay_to_script(items[-1])] = items[-1]
    return shown


def output_contracts(tx: Transaction, catalog: Catalog) -> dict[int, Contract]:
    """By index, each output whose script and state can be worked out."""
    hashed = {i: o.script for i, o in enumerate(tx.outputs) if o.script.kind == "script-hash"}
    shown = scripts_shown(tx, range(len(tx.inputs))) if hashed else {}
    origins = (each.coin.script.origin for each in tx.inputs if each.coin)
    spent = dict.fromkeys(origin.source for origin in origins if origin)
    catalog = catalog._replace(sources=[*catalog.sources, *spent])
    found = {}
    for index, lock in hashed.items():
        script = lock.origin.script if lock.origin else shown.get(lock)
        contract = catalog.identify(script, lock) if script else None
        if contract and not isinstance(contract.source, Standard):
            found[index] = contract
    return found


def wrong_successor(tx: Transaction, index: int, spent: Contract, compared: Sequence[bytes]) -> str:
    """In words, how two output scripts that had to be equal differ. Others give no text."""
    locks = list(map(ScriptPublicKey.from_prefixed, compared))
    if len(locks) != 2 or all(lock.kind != "script-hash" for lock in locks):
        return ""
    shown, paid = scripts_shown(tx, [index]), [output.script for output in tx.outputs]
    for actual, wanted in (locks, locks[::-1]):
        if actual in paid and wanted in shown:
            expected = spent.source.recognise(shown[wanted])
            if expected and expected.state:
                number = paid.index(actual)
                found = paid[number].origin or _guessed(actual, expected, spent, tx, index)
                return _difference(number, found, expected)
    return ""


def missing_id(tx: Transaction, index: int, opcodes: Iterable[str]) -> str:
    """In words, why these opcodes found no covenant, where the transaction has none (KIP-20)."""
    counts_outputs = {"OpAuthOutputCount", "OpAuthOutputIdx", "OpCovOutputCount", "OpCovOutputIdx"}
    opcodes, coins = set(opcodes), [each.coin for each in tx.inputs]
    if any(output.covenant for output in tx.outputs):
        return ""
    if all(coin and coin.covenant_known and not coin.covenant_id for coin in coins):
        asks = opcodes & {*counts_outputs, "OpCovInputIdx"}
        return "the UTXO has no covenant id, as it was not funded with genesis()" if asks else ""
    has_id = (coin := coins[index]) and coin.covenant_id
    if has_id and opcodes & counts_outputs:
        return "no output carries on the covenant id, as successor() would"
    return ""


def _difference(output: int, found: Contract | None, expected: Contract) -> str:
    def told(name: str, contract: Contract) -> str:
        return describe(contract.values[name], expected.source.fields[name].type.name)

    shared = [name for name in expected.values if found and name in found.values]
    wrong = [name for name in shared if found and found.values[name] != expected.values[name]]
    if found and wrong and found.name == expected.name:
        parts = (f"{n} is {told(n, found)}, and must be {told(n, expected)}" for n in wrong)
        return f"output {output}'s {'; '.join(parts)}"
    state = ", ".join(f"{name} {told(name, expected)}" for name in expected.state)
    return f"output {output} must pay this {expected.name} with {state}"


def _guessed(
    lock: ScriptPublicKey, expected: Contract, spent: Contract, tx: Transaction, index: int
) -> Contract | None:
    """A hash cannot be read, so try the likely slips: an old value, an argument, a near number."""
    script, digest = expected.script, lock.payload
    if lock.kind != "script-hash":
        return None
    items = (pushed_items(tx.inputs[index].signature_script) or [b""])[:-1]
    slots = [
        (each.offset, each.end, name)
        for each in instructions(script)
        if (name := expected.site(each.offset).label) in expected.state
    ]
    right = [script[start:end] for start, end, _ in slots]
    likely = [
        dict.fromkeys([push, spent.pushes.get(name, push), *_likely(push, items)])
        for push, (_, _, name) in zip(right, slots, strict=True)
    ]
    near = (
        (*right[:at], push[:1] + encode_fixed(number, MAX_NUMBER_SIZE), *right[at + 1 :])
        for step in range(1, NEAREST_NUMBERS)
        for at, push in enumerate(right)
        if len(push) == 1 + MAX_NUMBER_SIZE
        for number in ((as_number(push[1:]) or 0) + sign * step for sign in (1, -1))
        if abs(number) < 2**63
    )
    edges = [0, *(edge for start, end, _ in slots for edge in (start, end)), len(script)]
    code = [script[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    guesses = chain(islice(product(*likely), MAX_GUESSES // 4), near)
    for pushes in islice(guesses, min(MAX_GUESSES, MAX_HASHED_BYTES // len(script))):
        guess = code[0] + b"".join(map(bytes.__add__, pushes, code[1:]))
        if blake2b(guess, digest_size=32).digest() == digest:
            return expected.source.recognise(guess)
    return None


def _likely(push: bytes, items: Sequence[bytes]) -> Iterator[bytes]:
    """Pushes of the same form, of what the witness holds."""
    header, width = push[:1], len(push) - 1
    if width <= 1:
        yield from (header + b"\x00", header + b"\x01") if width else (b"\x00", b"\x51")
        return
    for item in items:
        if width == MAX_NUMBER_SIZE > len(item):
            yield header + encode_fixed(as_number(item) or 0, width)
        elif len(item) % width == 0:
            yield from (header + item[at : at + width] for at in range(0, len(item), width))
