"""An inspection as lines of text."""

from collections.abc import Iterator
from itertools import islice

from kforge_script.explain.anatomy import Anatomy, Part
from kforge_script.explain.inspection import InputView, Inspection
from kforge_script.explain.layout import (
    BAD,
    DIM,
    DOUBT,
    HEADING,
    MIN_WIDTH,
    NAME,
    count,
    cut,
    grid,
    paragraph,
    title,
)
from kforge_script.explain.listing_text import listing_lines
from kforge_script.explain.trace_text import reason_lines, verdict_sentences
from kforge_script.explain.values import as_ascii, describe, in_full
from kforge_script.formats import SigningRequest
from kforge_script.spans import Line
from kforge_script.tx import HashType, ScriptPublicKey, Transaction, format_kas
from kforge_script.tx.mass import GRAMS_PER_BUDGET, GRAMS_PER_SIG_OP, size_of
from kforge_script.tx.parts import FINAL_SEQUENCE

MAX_ROWS = 250

_OUTPUTS_SIGNED = {"ALL": "every output", "NONE": "no output", "SINGLE": "only its own output"}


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
        yield from _outputs(tx, found.network, width)


def _kind(anatomy: Anatomy) -> str:
    if anatomy.witness:
        return "signature script"
    return "output script" if ScriptPublicKey(anatomy.script or b"").kind else "script"


def _summary(found: Inspection, tx: Transaction, width: int) -> Iterator[Line]:
    yield [("transaction", HEADING), f"  {found.id.hex() if found.id else 'id unknown'}"]
    rows = [("size", f"{count(size_of(tx), 'byte')}, version {tx.version}")]
    if mass := found.mass:
        storage = "unknown" if mass.storage is None else f"{mass.storage:,}"
        rows += [
            ("mass", f"compute {mass.compute:,}, transient {mass.transient:,}, storage {storage}"),
            (
                "charged",
                f"{count(mass.charged, 'gram')}; a witness byte adds {found.grams_per_byte}",
            ),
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
    yield [("coin", DIM), amount + (f"; sequence {sequence}" if spend.sequence else "")]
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
                yield from paragraph(
                    f"{part.name} at byte {part.offset:,}: {part.note}", width, DOUBT
                )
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
        lines = listing_lines(anatomy.script, anatomy.identity, width)
        yield from islice(lines, most)
        yield from _more(sum(1 for _ in lines), "line")


def _more(number: int, noun: str) -> Iterator[Line]:
    if number:
        yield [(f"  and {count(number, f'more {noun}')}, which --all shows", DIM)]


def shown_value(part: Part, network: str | None = None) -> str:
    if part.hash_type:
        return f"{part.hash_type.name} {part.data.hex()}"
    if part.value is not None:
        return describe(part.value, part.type, network)
    return part.data.hex() if part.item is None else in_full(part.item, sized=False)


def _part(part: Part, found: Inspection) -> Line:
    grams = (len(part.header) + part.size) * found.grams_per_byte
    risky = part.note or part.hash_type not in (None, HashType.ALL)
    numbers = (f"{number:,}" for number in (part.offset, part.size, grams))
    value = shown_value(part, found.network)
    return [*numbers, (cut(part.name, 24), NAME), (value, DOUBT if risky else "")]


def _outputs(tx: Transaction, network: str | None, width: int) -> Iterator[Line]:
    rows: list[Line] = []
    for index, output in enumerate(tx.outputs):
        lock = describe(output.script, network=network)
        rows.append([str(index), format_kas(output.amount), lock])
        if binding := output.covenant:
            bound = f"covenant {binding.covenant_id.hex()} from input {binding.authorizing_input}"
            rows.append(["", "", (bound, DIM)])
    yield ()
    yield [("outputs" if rows else "no outputs", HEADING)]
    yield from grid(rows, ">><", width)
