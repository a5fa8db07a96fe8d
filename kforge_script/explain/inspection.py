"""Inspecting a transaction, a signature script, a redeem script or an address."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kforge_script.engine import Oracle, Run
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.errors import InputError
from kforge_script.explain.anatomy import Anatomy, Part
from kforge_script.explain.catalog import Catalog, TemplateLike
from kforge_script.explain.dice_facts import dice_facts
from kforge_script.explain.naming import can_be_named_by_use, named_by_use
from kforge_script.explain.spends import dissect_bytes, dissect_input
from kforge_script.explain.tracing import Outcome, Trace, outcome_of, trace_input
from kforge_script.explain.values import Value
from kforge_script.formats import Entry, SigningRequest
from kforge_script.formats.fields import parse_hex
from kforge_script.rules.scripts import run_scripts
from kforge_script.tx import Address, Mass, ScriptPublicKey, Transaction, mass_of, network_named

if TYPE_CHECKING:
    from kforge_script.covenant import Covenant

MAX_ANALYSED = 8  # unknown scripts in one transaction


@dataclass(frozen=True)
class InputView:
    """One input. `run` needs its coin, and `trace` is kept where a recognised script fails."""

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
        own = self.anatomy.identity.values if self.anatomy.identity else ()
        return [*dice_facts(self.anatomy), *sorted(own, key=lambda each: each.role != "state")]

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
        from kforge_script.explain.records import inspection_record

        return inspection_record(self)

    def __getitem__(self, field: str) -> Any:
        return self.to_dict()[field]

    def text(self, width: int = 100, *, whole: bool = False) -> str:
        """As `kforge inspect` prints it. A long script is cut short, unless wanted `whole`."""
        from kforge_script.explain.inspection_text import inspection_lines
        from kforge_script.explain.layout import as_text

        return as_text(inspection_lines(self, width, whole))

    __str__ = text

    def __repr__(self) -> str:
        return f"Inspection({', '.join(repr(each.anatomy) for each in self.inputs)})"


def inspect(
    subject: "Transaction | Entry | Covenant | Address | bytes | str",
    *,
    templates: Iterable[TemplateLike] = (),
    artifacts: Iterable[Any] = (),
    network: str | None = None,
    oracle: Oracle = NO_ANSWERS,
) -> Inspection:
    """Name every byte. Text is an address or hex; `read_transaction` reads a transaction's."""
    from kforge_script.covenant import Covenant

    if isinstance(subject, Covenant):
        templates, network = (subject, *templates), network or subject.network
        subject = subject.script
    elif isinstance(subject, str):
        subject = Address.parse(subject) if ":" in subject else parse_hex(subject, "the script")
    elif isinstance(subject, Transaction):
        subject = Entry(subject)
    return inspect_with(subject, Catalog(templates, artifacts), network, oracle)


def inspect_with(
    subject: Entry | Address | bytes, catalog: Catalog, network: str | None, oracle: Oracle
) -> Inspection:
    network = network_named(network) if network else None
    if isinstance(subject, Entry):
        return Inspection(tuple(_inputs(subject, catalog, oracle)), subject, network)
    if isinstance(subject, Address):
        network = subject.on(network or subject.network).network
        subject = subject.script.script
    if not isinstance(subject, bytes | bytearray):
        raise InputError(f"a {type(subject).__name__} is no transaction, script or address")
    return Inspection((InputView(dissect_bytes(bytes(subject), catalog)),), None, network)


def _inputs(entry: Entry, catalog: Catalog, oracle: Oracle) -> Iterable[InputView]:
    tx, analysed = entry.transaction, 0
    for index, (run, _) in enumerate(run_scripts(tx, oracle)[0]):
        request = entry.requests[index] if entry.requests else None
        if not tx.inputs[index].signature_script and request:
            yield InputView(_unsigned(tx, index, request, catalog), request=request)
            continue
        anatomy = dissect_input(tx, index, catalog)
        if analysed < MAX_ANALYSED and can_be_named_by_use(anatomy):
            anatomy, analysed = named_by_use(anatomy, tx, index), analysed + 1
        outcome = outcome_of(run, tx, index) if run else None
        explained = outcome == "fails" and anatomy.identity
        trace = trace_input(tx, index, catalog, oracle) if explained else None
        yield InputView(anatomy, run, trace, request, outcome)


def _unsigned(tx: Transaction, index: int, request: SigningRequest, catalog: Catalog) -> Anatomy:
    """A PSKT's input has no witness yet, but may come with its redeem script."""
    script, coin = request.redeem_script, tx.inputs[index].coin
    if script is None:
        return dissect_input(tx, index, catalog)
    wrong = coin and coin.script != ScriptPublicKey.pay_to_script(script)
    notes = ("the PSKT's redeem script is not the one that the coin is locked to",) if wrong else ()
    return Anatomy((), script, catalog.identify(script), notes=notes)
