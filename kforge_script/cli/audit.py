"""`kforge audit`: every way to spend a script, and what could go wrong."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Annotated, Any

from cyclopts import Parameter

from kforge_script import audit as auditing
from kforge_script.audit import Audit, Cost, Finding, Path
from kforge_script.audit.layouts import Subject
from kforge_script.cli.known import Artifacts, Templates
from kforge_script.cli.options import File, Json
from kforge_script.cli.output import emit, say, warn
from kforge_script.cli.subject import read_subject
from kforge_script.errors import InputError
from kforge_script.script import pushed_items
from kforge_script.template import Program, Source, load_source, recognise, shipped_sources
from kforge_script.template.artifact import load_artifact
from kforge_script.tx import Address, Input, ScriptPublicKey, network_named

Values = Annotated[str, Parameter(help="A template's values as NAME=VALUE. Amounts are in KAS.")]
InputIndex = Annotated[int | None, Parameter(name="--input", help="Audit only this input.")]

MAX_SHOWN = 40


def audit(
    file_or_hex: File | None = None,
    /,
    *values: Values,
    index: InputIndex = None,
    template: Templates = None,
    artifact: Artifacts = None,
    json: Json = False,
) -> int:
    """List every way to spend a script, and what could go wrong.

    Give a redeem script in hex, a template, a SilverScript artifact or a transaction.
    """
    named = [*(template or ()), *(artifact or ())]
    if file_or_hex is None or ("=" in file_or_hex and len(named) == 1):
        if len(named) != 1:
            raise InputError("give a script in hex, a template, an artifact or a transaction")
        values = (file_or_hex, *values) if file_or_hex else values
        file_or_hex, template, artifact = named[0], None, None
    statuses: list[int] = []
    for place, found in list(_subjects(file_or_hex, values, index)):
        subject = _recognised(found, template, artifact) if isinstance(found, bytes) else found
        result = auditing.audit(subject)
        if json:
            emit(place | {"template": _name(subject)} | result.to_dict())
        else:
            _show(result, _title(place, subject), first=not statuses)
        statuses.append(status_of(result))
    return max(statuses)


def status_of(result: Audit) -> int:
    return 3 if not result.complete else 1 if result.findings else 0


def compile_typed(source: Source, pairs: Iterable[str], network: str | None) -> tuple[Program, str]:
    """Compile with values as typed. The network defaults to the first address's, or simnet."""
    values: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"a value is NAME=VALUE; {source.name} has {', '.join(source.fields)}")
        if (name := name.strip()) in values:
            raise InputError(f"{name} is given twice")
        values[name] = source.field(name).from_text(text)
    networks = (value.network for value in values.values() if isinstance(value, Address))
    network = network_named(network or next(networks, "simnet"))
    return source.compile(values, network), network


def _subjects(
    argument: str, values: Sequence[str], index: int | None
) -> Iterator[tuple[dict[str, Any], Subject]]:
    """Each script to audit, with the fields that say where it was found."""
    subject = read_subject(argument)
    if values and subject.kind != "template":
        raise InputError("only a template takes NAME=VALUE; put hex that has spaces in quotes")
    if index is not None and subject.kind != "transaction":
        raise InputError("--input is for a transaction")
    if subject.kind == "address":
        raise InputError("an address does not show a script; give the redeem script, or a spend")
    if subject.kind == "template":
        yield {}, compile_typed(load_source(subject.file), values, None)[0]
    elif subject.kind == "artifact":
        yield from (({}, contract) for contract in load_artifact(subject.file))
    elif subject.kind == "transaction":
        yield from _spent_scripts(subject.file, index)
    else:
        yield {}, _redeem_script(subject.data)


def _redeem_script(data: bytes) -> bytes:
    """Say so when the bytes look like what stands next to a redeem script."""
    if "script-hash" in (ScriptPublicKey(data).kind, ScriptPublicKey.from_prefixed(data).kind):
        warn("kforge: if this is an output's script, audit the redeem script behind its hash")
    elif (items := pushed_items(data)) and len(items[-1]) > 33:
        warn("kforge: these are all pushes; if it is a signature script, audit its last item")
    return data


def _spent_scripts(file: str, index: int | None) -> Iterator[tuple[dict[str, Any], bytes]]:
    from kforge_script.cli.sources import Source as Transactions

    with Transactions(file) as source:
        entries = source.all()
    found = False
    for number, entry in enumerate(entries):
        inputs = entry.transaction.inputs
        if index is not None and not 0 <= index < len(inputs):
            raise InputError(f"there is no input {index}: the transaction has {len(inputs)}")
        for at in range(len(inputs)) if index is None else [index]:
            request = entry.requests[at].redeem_script if entry.requests else None
            if (script := _script_of(inputs[at], request, chosen=index is not None)) is not None:
                found = True
                yield ({"transaction": number} if entries[1:] else {}) | {"input": at}, script
    if not found:
        raise InputError("no input shows a redeem script that its coin is locked to")


def _script_of(spend: Input, requested: bytes | None, *, chosen: bool) -> bytes | None:
    """A key's coin is passed over unless it is `chosen`."""
    items = pushed_items(spend.signature_script)
    last = items[-1] if items else requested
    if spend.coin is None:
        is_signature = items is not None and list(map(len, items)) == [65]
        return None if is_signature and not chosen else last
    lock = spend.coin.script
    if lock.kind == "script-hash":
        return last if last is not None and ScriptPublicKey.pay_to_script(last) == lock else None
    return lock.script if not lock.version and (chosen or not lock.kind) else None


def _recognised(script: bytes, templates: list[str] | None, artifacts: list[str] | None) -> Subject:
    for contract in (each for file in artifacts or () for each in load_artifact(file)):
        if contract.read_state(script) is not None:
            return replace(contract, script=script)
    return recognise(script, [*map(load_source, templates or ()), *shipped_sources()]) or script


def _name(subject: Subject) -> str | None:
    if isinstance(subject, bytes):
        return None
    return subject.source.name if isinstance(subject, Program) else subject.name


def _title(place: dict[str, Any], subject: Subject) -> str:
    size = len(subject if isinstance(subject, bytes) else subject.script)
    where = "".join(f"{name} {number}, " for name, number in place.items())
    return f"{where}{_name(subject) or 'script'}, {_counted(size, 'byte')}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _show(result: Audit, title: str, *, first: bool) -> None:
    say("" if first else "\n", (title, "bold"), f": {_counted(len(result.paths), 'path')}")
    faulty = {each.path for each in result.findings}
    by_interest = sorted(range(len(result.paths)), key=lambda number: number not in faulty)
    for number in sorted(by_interest[:MAX_SHOWN]):
        _show_path(number, result.paths[number])
    if len(result.paths) > MAX_SHOWN:
        say(f"\n{_counted(len(result.paths) - MAX_SHOWN, 'more path')}; --json lists them all")
    show_findings(result)


def _show_path(number: int, path: Path) -> None:
    merged = " (stands for several paths)" if path.merged else ""
    say("\n", (f"path {number}  {path}", "bold"), merged)
    sections = {
        "witness": [f"{each.name}: {each.description}" for each in path.witness] or ["empty"],
        "locks": path.locks,
        "demands": path.demands,
        "cost": [
            f"sigops {span(path.least, path.most, 'sig_ops')}, "
            f"script units {span(path.least, path.most, 'script_units')}, "
            f"fee {span(path.least, path.most, 'fee')} sompi"
        ],
    }
    for heading, lines in sections.items():
        for nth, line in enumerate(lines):
            say("  ", (f"{'' if nth else heading:9}", "cyan"), line)


def span(least: Cost, most: Cost | None, figure: str) -> str:
    """One figure of a cost, from its least to its most."""
    low, high = (attrgetter(figure)(each) if each else None for each in (least, most))
    if low is None:
        return "-"
    return f"{low:,}" if low == high else f"{low:,}+" if high is None else f"{low:,} to {high:,}"


def show_findings(result: Audit) -> None:
    """A finding that many paths share is shown once."""
    groups: dict[Finding, list[int]] = {}
    for each in result.findings:
        paths = groups.setdefault(each._replace(path=None), [])
        paths += () if each.path is None else (each.path,)
    for finding, paths in groups.items():
        listed = ", ".join(map(str, paths[:8])) + (" and more" if paths[8:] else "")
        branches = dict.fromkeys(filter(None, (result.paths[each].branch for each in paths)))
        where = [
            f"path{'s' * (len(paths) > 1)} {listed}" if paths else "",
            *branches,
            "" if finding.offset is None else f"byte {finding.offset}",
            finding.place,
        ]
        say("\n", (finding.rule, "bold red"), f"  {', '.join(filter(None, where))}")
        say(f"  {finding.message}\n  fix: {finding.fix}")
    if not result.complete:
        say("\n", ("incomplete", "bold yellow"), ": too many paths; the rest were not examined")
    elif not groups:
        say("\n", ("no findings", "bold green"))
