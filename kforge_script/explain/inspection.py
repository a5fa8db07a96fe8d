"""What each byte of a transaction, a script or an address is, as data, JSON and text."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from importlib import import_module
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from kforge_script.contract import Catalog, Compiled, Contract, dissect_input
from kforge_script.contract.anatomy import Anatomy, Part
from kforge_script.contract.model import NOWHERE, SourceMap
from kforge_script.contract.recording import Outcome
from kforge_script.contract.successors import output_contracts
from kforge_script.contract.values import Value, as_ascii, brief, describe, in_full, to_json
from kforge_script.engine import Oracle, Run
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.errors import InputError
from kforge_script.explain.trace_text import reason_lines, title, verdict_sentences
from kforge_script.explain.traces import Record, Trace, named_by_use, named_bytes, runs_of
from kforge_script.formats import Entry, SigningRequest
from kforge_script.formats.fields import parse_hex
from kforge_script.frontends import catalog_of
from kforge_script.script import Instruction, disassemble
from kforge_script.script.assembly import CLOSERS, OPENERS, Listing
from kforge_script.spans import (
    BAD,
    DIM,
    DOUBT,
    HEADING,
    MIN_WIDTH,
    NAME,
    Line,
    Span,
    as_text,
    count,
    cut,
    grid,
    paragraph,
)
from kforge_script.tx import (
    Address,
    HashType,
    Mass,
    Output,
    ScriptPublicKey,
    Transaction,
    format_kas,
    mass_of,
    network_named,
)
from kforge_script.tx.mass import GRAMS_PER_BUDGET, GRAMS_PER_SIG_OP, size_of
from kforge_script.tx.parts import FINAL_SEQUENCE

MAX_ANALYSED = 8  # unknown scripts in one transaction
MAX_ROWS = 250

_OUTPUTS_SIGNED = {"ALL": "every output", "NONE": "no output", "SINGLE": "only its own output"}
_MARGIN = 10
_STYLES = {"push": "green", "flow": "bold"}
_disassembled = lru_cache(maxsize=64)(disassemble)  # A batch repeats its scripts.


@dataclass(frozen=True)
class InputView:
    """One input. `run` needs its UTXO, and `trace` is kept where a recognised script fails."""

    anatomy: Anatomy
    run: Run | None = None
    trace: Trace | None = None
    request: SigningRequest | None = None
    outcome: Outcome | None = None

    @property
    def template(self) -> str | None:
        return self.anatomy.template

    @property
    def branch(self) -> str | None:
        return self.anatomy.branch

    @property
    def witness(self) -> tuple[Part, ...]:
        return self.anatomy.witness

    @cached_property
    def facts(self) -> list[Value]:
        """What follows from the script's values, then its state, then the rest."""
        contract = self.anatomy.contract
        if contract is None:
            return []
        given = {**contract.values, **{part.name: part.value for part in self.witness}}
        module, _, function = contract.source.facts.partition(":")
        derived = getattr(import_module(module), function)(given) if module else ()
        fields = sorted(contract.fields, key=lambda each: each.role != "state")
        return [
            *(Value(name, "", value) for name, value in derived),
            *(Value(f.name, f.type.name, contract.values[f.name]) for f in fields),
        ]

    @property
    def values(self) -> dict[str, Any]:
        return {each.name: each.value for each in self.facts}

    def __repr__(self) -> str:
        return f"InputView({self.anatomy!r}{f' {self.outcome}' if self.run else ''})"


@dataclass(frozen=True)
class Inspection:
    """Anything but a transaction has one input. With a `network`, scripts show as addresses."""

    inputs: tuple[InputView, ...]
    entry: Entry | None = None
    network: str | None = None
    outputs: Mapping[int, Contract] = field(default_factory=dict)  # where they can be worked out

    @property
    def transaction(self) -> Transaction | None:
        return self.entry.transaction if self.entry else None

    @property
    def id(self) -> bytes | None:
        """Where fields are missing, the id that the source states."""
        if self.entry is None:
            return None
        tx = self.entry.transaction
        return self.entry.stated_id if tx.incomplete else tx.id

    @cached_property
    def mass(self) -> Mass | None:
        return mass_of(self.entry.transaction) if self.entry else None

    @property
    def grams_per_byte(self) -> int:
        """What a witness byte adds to the mass that sets the fee: more, where size decides it."""
        return 2 if self.mass and self.mass.charged > self.mass.compute else 1

    def to_dict(self) -> dict[str, Any]:
        """As `kforge inspect --json` prints it."""
        record: Record = {"id": to_json(self.id), "gramsPerByte": self.grams_per_byte}
        record["inputs"] = [_input_record(view, self) for view in self.inputs]
        if (tx := self.transaction) and self.mass:
            record |= {
                "version": tx.version,
                "mass": self.mass._asdict(),
                "fee": tx.fee,
                "payload": tx.payload.hex(),
                "outputs": [
                    _output_record(each, self.outputs.get(index), self.network)
                    for index, each in enumerate(tx.outputs)
                ],
            }
        return record

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def text(self, width: int = 100, *, whole: bool = False) -> str:
        """As `kforge inspect` prints it. A long script is cut short, unless wanted `whole`."""
        return as_text(inspection_lines(self, width, whole))

    __str__ = text

    def __repr__(self) -> str:
        return f"Inspection({', '.join(repr(each.anatomy) for each in self.inputs)})"


def inspect(
    subject: Transaction | Entry | Compiled | Address | bytes | str,
    *,
    templates: Iterable[Any] = (),
    artifacts: Iterable[Any] = (),
    network: str | None = None,
    oracle: Oracle = NO_ANSWERS,
) -> Inspection:
    """Name every byte. Text is an address or hex; `read_transaction` reads a transaction's."""
    if isinstance(subject, Compiled):
        templates, network = (subject, *templates), network or subject.network
        subject = subject.contract.script
    elif isinstance(subject, str):
        subject = Address.parse(subject) if ":" in subject else parse_hex(subject, "the script")
    elif isinstance(subject, Transaction):
        subject = Entry(subject)
    catalog = catalog_of(templates, artifacts)
    network = network_named(network) if network else None
    if isinstance(subject, Entry):
        inputs = tuple(_inputs(subject, catalog, oracle))
        return Inspection(inputs, subject, network, output_contracts(subject.transaction, catalog))
    if isinstance(subject, Address):
        network = subject.on(network or subject.network).network
        subject = subject.script.script
    if not isinstance(subject, bytes | bytearray):
        raise InputError(f"a {type(subject).__name__} is no transaction, script or address")
    return Inspection((InputView(named_bytes(bytes(subject), catalog)),), None, network)


def _inputs(entry: Entry, catalog: Catalog, oracle: Oracle) -> Iterable[InputView]:
    tx, analysed = entry.transaction, 0
    for index, (run, outcome) in enumerate(runs_of(tx, oracle)):
        request = entry.requests[index] if entry.requests else None
        anatomy = dissect_input(tx, index, catalog)
        if request and not tx.inputs[index].signature_script:
            run = outcome = None  # The PSKT does not say how this input will be spent.
        if analysed < MAX_ANALYSED and anatomy.has_unnamed_arguments:
            anatomy, analysed = named_by_use(anatomy, tx, index), analysed + 1
        explained = outcome == "fails" and anatomy.contract
        trace = Trace.of_input(tx, index, anatomy, oracle) if explained else None
        yield InputView(anatomy, run, trace, request, outcome)


def _address(lock: ScriptPublicKey, network: str | None) -> str | None:
    return str(Address.of(lock, network)) if network and lock.kind else None


def _output_record(output: Output, contract: Contract | None, network: str | None) -> Record:
    return {
        "value": output.amount,
        "kind": output.script.kind,
        "script": to_json(output.script),
        "address": _address(output.script, network),
        "covenantId": to_json(output.covenant_id),
        "template": contract.name if contract else None,
        "state": to_json(contract.state) if contract else None,
    }


def _input_record(view: InputView, found: Inspection) -> Record:
    anatomy, script, lock = view.anatomy, view.anatomy.script, view.anatomy.lock
    failure = view.trace.failure if view.trace else None
    return {
        "template": view.template,
        "branch": view.branch,
        "candidates": list(anatomy.branches),
        "witness": [_part_record(part, found.grams_per_byte) for part in view.witness],
        "values": {name: to_json(value) for name, value in view.values.items()},
        "script": to_json(script),
        "asm": None if script is None else _disassembled(script),
        "address": _address(lock, found.network) if lock and not found.entry else None,
        "outcome": view.outcome,
        "error": view.run.error if view.run else None,
        "failure": failure.to_dict() if failure else None,
        "requestedHashType": view.request.hash_type.name if view.request else None,
        "notes": list(anatomy.notes),
    }


def _part_record(part: Part, grams_per_byte: int) -> Record:
    return {
        "name": part.name,
        "offset": part.offset,
        "size": part.size,
        "hex": part.data.hex(),
        "header": part.header.hex(),
        "type": part.type or None,
        "value": None if part.value == part.data else to_json(part.value),
        "hashType": part.hash_type.name if part.hash_type else None,
        "grams": (len(part.header) + part.size) * grams_per_byte,
        "note": part.note or None,
    }


def inspection_lines(found: Inspection, width: int, whole: bool) -> Iterator[Line]:
    width, tx = max(width, MIN_WIDTH), found.transaction
    if tx:
        yield from _summary(found, tx, width)
    for index, view in enumerate(found.inputs):
        if tx:
            yield ()
        lead = f"input {index}" if tx else _kind(view.anatomy)
        yield title(lead, view.anatomy, view.outcome, width)
        if remarks := list(_remarks(view, width)):
            yield from (*remarks, ())
        yield from grid(_about(found, index), "<<", width)
        yield from _input(view, found, width, None if whole else MAX_ROWS)
    if tx:
        yield from _outputs(tx, found, width)


def _kind(anatomy: Anatomy) -> str:
    if anatomy.witness:
        return "signature script"
    return "output script" if ScriptPublicKey(anatomy.script or b"").kind else "script"


def _summary(found: Inspection, tx: Transaction, width: int) -> Iterator[Line]:
    yield [("transaction", HEADING), f"  {found.id.hex() if found.id else 'id unknown'}"]
    rows = [("size", f"{count(size_of(tx), 'byte')}, version {tx.version}")]
    if mass := found.mass:
        storage = "unknown" if mass.storage is None else f"{mass.storage:,}"
        charged = f"{count(mass.charged, 'gram')}; a witness byte adds {found.grams_per_byte}"
        rows += [
            ("mass", f"compute {mass.compute:,}, transient {mass.transient:,}, storage {storage}"),
            ("charged", charged),
        ]
    if tx.fee is not None:
        rows.append(("fee", describe(tx.fee, "sompi")))
    if tx.lock_time:
        rows.append(("lock time", f"{tx.lock_time:,}"))
    if tx.payload:
        rows.append(("payload", _payload(tx.payload)))
    yield from grid((((name, DIM), text) for name, text in rows), "<<", width)


def _payload(payload: bytes) -> str:
    text = payload.decode(errors="replace")
    readable = as_ascii(payload) or (len(payload) > 8 and "\ufffd" not in text)
    return f'"{text}"' if readable else f"{payload.hex()} [{len(payload):,}]"


def _remarks(view: InputView, width: int) -> Iterator[Line]:
    if view.trace:
        yield from reason_lines(view.trace, width)
    elif view.run:
        for sentence in verdict_sentences(view.run, view.outcome):
            yield from paragraph(sentence, width, BAD if view.outcome == "fails" else DOUBT)
    for note in view.anatomy.notes:
        yield from paragraph(f"note: {note}", width, DOUBT)
    if view.request:
        yield from _request(view.request, width)


def _request(request: SigningRequest, width: int) -> Iterator[Line]:
    outputs, _, alone = request.hash_type.name.partition("_")
    covered = f"{_OUTPUTS_SIGNED[outputs]} and {'only this input' if alone else 'every input'}"
    held = count(len(request.signatures), "signature")
    text = f"the PSKT asks for hash type {request.hash_type.name}, which signs {covered}"
    style = "" if request.hash_type == HashType.ALL else "bold yellow"
    yield from paragraph(f"{text}; it holds {held}", width, style)


def _about(found: Inspection, index: int) -> Iterator[Line]:
    view, tx = found.inputs[index], found.transaction
    if tx is None:
        if lock := view.anatomy.lock:
            # A longer label would cost an address its middle at 80 columns.
            yield [("at", DIM), describe(lock, network=found.network)]
        return
    spend = tx.inputs[index]
    yield [("spends", DIM), str(spend.outpoint)]
    amount = format_kas(spend.coin.amount) if spend.coin else "not given, so the script is not run"
    sequence = "final" if spend.sequence == FINAL_SEQUENCE else f"{spend.sequence:,}"
    yield [("UTXO", DIM), amount + (f"; sequence {sequence}" if spend.sequence else "")]
    if spend.coin and spend.coin.covenant_id:
        yield [("covenant", DIM), spend.coin.covenant_id.hex()]
    paid, unit, price = (
        (spend.compute_budget, "budget unit", GRAMS_PER_BUDGET)
        if tx.version
        else (spend.sig_op_count, "sigop", GRAMS_PER_SIG_OP)
    )
    used = f"; uses {count(view.run.script_units, 'script unit')}" if view.run else ""
    if paid is not None:
        yield [("budget", DIM), f"{count(paid, unit)}, {paid * price:,} grams of compute{used}"]


def _input(view: InputView, found: Inspection, width: int, most: int | None) -> Iterator[Line]:
    anatomy = view.anatomy
    if view.witness:
        yield ()
        titles = [(name, DIM) for name in ("offset", "size", "grams", "witness", "value")]
        rows = (_part(part, found) for part in view.witness[:most])
        yield from grid([titles, *rows], ">>><<", width)
        yield from _more(len(view.witness[most:] if most else ()), "item")
        for part in view.witness[:most]:
            if part.note:
                note = f"{part.name} at byte {part.offset:,}: {part.note}"
                yield from paragraph(note, width, DOUBT)
    if view.facts:
        yield ()
        facts = (
            ((cut(f.name, 32), NAME), describe(f.value, f.type, found.network)) for f in view.facts
        )
        yield from grid(facts, "<<", width, gap=" ")
    # An input's standard lock says no more than its key.
    plain_lock = found.transaction and ScriptPublicKey(anatomy.script or b"").kind
    if anatomy.script and not plain_lock:
        yield ()
        yield [(f"  {'byte':>6}  script of {count(len(anatomy.script), 'byte')}", DIM)]
        sites = anatomy.contract.source_map if anatomy.contract else {}
        lines = _listing_lines(anatomy.script, sites, width, whole=most is None)
        yield from islice(lines, most)
        yield from _more(sum(1 for _ in lines), "line")


def _more(number: int, noun: str) -> Iterator[Line]:
    if number:
        yield [(f"  and {count(number, f'more {noun}')}, which --all shows", DIM)]


def _shown_value(part: Part, network: str | None = None) -> str:
    if part.hash_type:
        return f"{part.hash_type.name} {part.data.hex()}"
    if part.value is not None:
        return describe(part.value, part.type, network)
    return part.data.hex() if part.item is None else in_full(part.item, sized=False)


def _part(part: Part, found: Inspection) -> Line:
    grams = (len(part.header) + part.size) * found.grams_per_byte
    risky = part.note or part.hash_type not in (None, HashType.ALL)
    numbers = (f"{number:,}" for number in (part.offset, part.size, grams))
    value = _shown_value(part, found.network)
    return [*numbers, (cut(part.name, 24), NAME), (value, DOUBT if risky else "")]


def _outputs(tx: Transaction, found: Inspection, width: int) -> Iterator[Line]:
    rows: list[Line] = []
    for index, output in enumerate(tx.outputs):
        lock = describe(output.script, network=found.network)
        rows.append([str(index), format_kas(output.amount), lock])
        if contract := found.outputs.get(index):
            rows.append(["", "", (contract.name, NAME)])
            for name, value in contract.state.items():
                shown = describe(value, contract.source.fields[name].type.name, found.network)
                rows.append(["", "", f"{name} {shown}"])
        if binding := output.covenant:
            bound = f"covenant {binding.covenant_id.hex()} from input {binding.authorizing_input}"
            rows.append(["", "", (bound, DIM)])
    yield ()
    yield [("outputs" if rows else "no outputs", HEADING)]
    yield from grid(rows, ">><", width)


def _listing_lines(script: bytes, sites: SourceMap, width: int, whole: bool) -> Iterator[Line]:
    """If it is wanted `whole`, a push of text is not cut, however wide that makes its line."""
    listing = Listing(script)
    for (_, _, depth), group in groupby(_keyed(listing, sites), key=itemgetter(0)):
        indent = "  " * depth
        room = width - _MARGIN - len(indent)
        line: list[Span] = []
        left = 0
        for _, each in group:
            text, style = _word(each, sites.get(each.offset, NOWHERE).label, room)
            if whole and style != NAME and (words := as_ascii(each.item or b"")):
                text = f'"{words}"'
            if len(text) >= left:
                if line:
                    yield line
                line, left = [(f"  {each.offset:>6} ", DIM), indent], room + 1
            line += (" ", (text, style))
            left -= len(text) + 1
        if (requirement := sites.get(each.offset, NOWHERE).requirement) and left > 16:
            line.append((f"  # {cut(requirement.text, left - 4)}", "italic dim"))
        yield line
    if fault := listing.fault:
        yield from paragraph(f"malformed at byte {fault.offset:,}: {fault.message}", width, BAD)


def _word(instruction: Instruction, label: str, room: int) -> tuple[str, str]:
    if label:
        return cut(f"${label}", room), NAME
    return cut(brief(instruction), room), _STYLES.get(instruction.opcode.family, "")


def _keyed(
    listing: Listing, sites: SourceMap
) -> Iterator[tuple[tuple[int, object, int], Instruction]]:
    """Instructions share a line if they share a statement, a line of source and a depth."""
    statement = 0
    for each, depth in listing:
        name = each.opcode.name
        place = sites.get(each.offset, NOWHERE).place
        statement += name in CLOSERS
        yield (statement, place and place[:2], depth), each
        statement += name in OPENERS or name in CLOSERS or name.endswith("Verify")
