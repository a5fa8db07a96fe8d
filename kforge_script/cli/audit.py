"""`kforge audit`: a search for thefts, and every way to spend a script."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from kforge_script import audit as auditing
from kforge_script.audit import Audit
from kforge_script.cli.options import Artifacts, File, Json, Templates
from kforge_script.cli.output import emit, say, say_lines, warn
from kforge_script.cli.subject import read_subject
from kforge_script.cli.template_values import Values, compile_typed, show_amounts
from kforge_script.cli.theft_test import write_theft_test
from kforge_script.contract import Catalog, Contract
from kforge_script.contract.catalog import Standard
from kforge_script.errors import InputError, UndecidedError
from kforge_script.explain.audit_text import audit_lines
from kforge_script.frontends import catalog_of, source_of, sources_of
from kforge_script.paths import spend_paths
from kforge_script.script import pushed_items
from kforge_script.spans import count
from kforge_script.tx import Address, Input, ScriptPublicKey
from kforge_script.tx.amounts import typed_kas
from kforge_script.tx.signatures import looks_signed

InputIndex = Annotated[int | None, Parameter(name="--input", help="Audit only this input.")]
Parties = Annotated[
    list[str] | None,
    Parameter(name="--as", help="Say what this party can take alone: a field, key or address."),
]
Amount = Annotated[str | None, Parameter(help="The KAS that a UTXO holds; else 1,000.")]
Allowance = Annotated[str | None, Parameter(help="The KAS that a spend may lose; else 0.1.")]
WriteTest = Annotated[Path | None, Parameter(help="Write the thefts to this new pytest file.")]

Subject = bytes | Contract


def audit(
    file_or_hex: File | None = None,
    /,
    *values: Values,
    index: InputIndex = None,
    template: Templates = None,
    artifact: Artifacts = None,
    parties: Parties = None,
    amount: Amount = None,
    allowance: Allowance = None,
    write_test: WriteTest = None,
    json: Json = False,
) -> int:
    """Search a script for thefts, and list every way to spend it.

    Give a script in hex or assembly, a template, a SilverScript artifact or a transaction.
    """
    named = [*(template or ()), *(artifact or ())]
    if file_or_hex is None or ("=" in file_or_hex and len(named) == 1):
        if len(named) != 1:
            raise InputError("give a script in hex, a template, an artifact or a transaction")
        values = (file_or_hex, *values) if file_or_hex else values
        file_or_hex, template, artifact = named[0], None, None
    if write_test and write_test.exists():
        raise InputError(f"{write_test} exists already")
    if write_test and file_or_hex == "-":
        raise InputError("a test must read the contract again, so give it as a file")
    held, allowed = (None if each is None else typed_kas(each) for each in (amount, allowance))
    results: dict[Subject, Audit] = {}
    # A batch repeats its scripts.
    recognise = cache(partial(recognised, catalog=catalog_of(template or (), artifact or ())))
    record_of = cache(lambda subject: {"template": _name(subject)} | results[subject].to_dict())
    for nth, (place, found) in enumerate(list(subjects(file_or_hex, values, index))):
        subject = recognise(found) if isinstance(found, bytes) else found
        if subject not in results:
            keys = _parties(subject, parties)
            own = place.get("amount") if held is None else held
            results[subject] = auditing.audit(subject, amount=own, allowance=allowed, parties=keys)
        if json:
            emit(place | record_of(subject))
        else:
            if nth:
                say()
            say_lines(audit_lines(results[subject], title(place, subject)))
            if isinstance(subject, Contract):
                show_amounts(subject)
    proven = [each for result in results.values() for each in result.findings if each.theft]
    if write_test and proven:
        options = [("input", index), ("amount", amount), ("allowance", allowance)]
        options += (("template", each) for each in template or ())
        options += (("artifact", each) for each in artifact or ())
        write_theft_test(write_test, [file_or_hex, *values], options, proven)
    elif write_test:
        warn(f"no theft was proven, so {write_test} was not written")
    return 1 if proven else max(map(status_of, results.values()))


def status_of(result: Audit) -> int:
    """A proven theft is an answer, whatever else was left undecided."""
    if any(each.theft for each in result.findings):
        return 1
    return 3 if not result.complete else 1 if result.findings else 0


def _parties(subject: Subject, names: list[str] | None) -> dict[str, bytes]:
    """Those named, or else all that a contract has."""
    known = auditing.parties_of(subject) if isinstance(subject, Contract) else {}
    return {name: known.get(name) or _key(name, known) for name in names} if names else known


def _key(text: str, known: Mapping[str, bytes]) -> bytes:
    if ":" in text:
        return Address.parse(text).script.payload
    try:
        return bytes.fromhex(text.removeprefix("0x"))
    except ValueError:
        fields = f", or one of {', '.join(known)}" if known else ""
        raise InputError(f"--as takes a public key in hex or an address{fields}") from None


def subjects(
    argument: str, values: Sequence[str], index: int | None
) -> Iterator[tuple[dict[str, Any], Subject]]:
    """Each script to audit, with the fields that say where it was found."""
    subject = read_subject(argument)
    if values and subject.kind not in ("template", "artifact"):
        raise InputError("only a template takes NAME=VALUE; put hex that has spaces in quotes")
    if index is not None and subject.kind != "transaction":
        raise InputError("--input is for a transaction")
    if subject.kind == "address":
        raise InputError("an address does not show a script; give the redeem script, or a spend")
    if subject.kind == "template" or values:
        yield {}, compile_typed(source_of(subject.file), values, None)[0]
    elif subject.kind == "artifact":
        yield from (({}, each.compile({})) for each in sources_of(subject.file))
    elif subject.kind == "transaction":
        yield from _spent_scripts(subject.file, index)
    elif subject.assembled:
        yield {}, subject.data
    elif (script := _last_push(subject.data)) is not None:
        yield {"from": "signature script"}, script
    else:
        yield {}, _without_lock(subject.data)


def _last_push(data: bytes) -> bytes | None:
    """The redeem script, if these bytes are a signature script."""
    *witness, last = pushed_items(data) or [b""]
    if len(last) < 2:
        return None
    if looks_signed(last) and not spend_paths(last).paths:
        raise InputError("this ends in a signature, not a redeem script; give the UTXO's script")
    # A lone push is also a redeem script that anyone can spend, and must not pass for its content.
    if witness or any(not path.witness for path in spend_paths(last).paths):
        return last
    return None


def _without_lock(data: bytes) -> bytes:
    """An output's script loses its version, and is refused if it holds only a hash."""
    prefixed = ScriptPublicKey.from_prefixed(data)
    lock = prefixed if prefixed.kind else ScriptPublicKey(data)
    if lock.kind == "script-hash":
        raise UndecidedError(
            "this output's script holds only a hash; give the redeem script, or a spend. "
            "If these very opcodes are the redeem script, give them as assembly"
        )
    return lock.script


def _spent_scripts(file: str, index: int | None) -> Iterator[tuple[dict[str, Any], bytes]]:
    from kforge_script.cli.sources import Transactions

    with Transactions(file) as source:
        entries = list(source.all())
    found = False
    for number, entry in enumerate(entries):
        inputs = entry.transaction.inputs
        if index is not None and not 0 <= index < len(inputs):
            which = f"transaction {number} ({entry.place})" if entries[1:] else "the transaction"
            raise InputError(f"there is no input {index}: {which} has {len(inputs)}")
        for at in range(len(inputs)) if index is None else [index]:
            request = entry.requests[at].redeem_script if entry.requests else None
            if (script := _script_of(inputs[at], request, chosen=index is not None)) is not None:
                found = True
                place = ({"transaction": number} if entries[1:] else {}) | {"input": at}
                coin = inputs[at].coin
                yield place | ({"amount": coin.amount} if coin and coin.amount else {}), script
    if not found:
        raise InputError("no input shows a redeem script that its UTXO is locked to")


def _script_of(spend: Input, requested: bytes | None, *, chosen: bool) -> bytes | None:
    """A key's UTXO is passed over unless it is `chosen`."""
    items = pushed_items(spend.signature_script)
    last = items[-1] if items else requested
    if spend.coin is None:
        is_signature = items is not None and list(map(len, items)) == [65]
        return None if is_signature and not chosen else last
    lock = spend.coin.script
    if lock.kind == "script-hash":
        return last if last is not None and ScriptPublicKey.pay_to_script(last) == lock else None
    return lock.script if not lock.version and (chosen or not lock.kind) else None


def recognised(script: bytes, catalog: Catalog) -> Subject:
    contract = catalog.identify(script)
    return contract if contract and not isinstance(contract.source, Standard) else script


def _name(subject: Subject) -> str | None:
    return None if isinstance(subject, bytes) else subject.name


def title(place: dict[str, Any], subject: Subject) -> str:
    size = len(subject if isinstance(subject, bytes) else subject.script)
    where = "".join(f"{name} {number}, " for name, number in place.items() if name != "amount")
    return f"{where}{_name(subject) or 'script'}, {count(size, 'byte')}"
