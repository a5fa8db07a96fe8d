"""Asserting that a spend is refused, and for the right reason."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from types import TracebackType
from typing import Any, Self

from kforge_script.engine import Machine
from kforge_script.engine.observer import Observer, observers, observing
from kforge_script.errors import InputError
from kforge_script.explain.traces import Trace, trace
from kforge_script.frontends import catalog_of
from kforge_script.rules import RejectedError
from kforge_script.testing.goals import blamed_inputs, refused_for
from kforge_script.testing.watcher import RunWatcher, Waiver
from kforge_script.tx import Transaction

# pytest then shows a failure at the test's own line.
__tracebackhide__ = True

_MOST_TRACES = 3


def rejected(reason: str | None = None, *, templates: Iterable[Any] = ()) -> "Refusal":
    """A block in which a builder, a ledger or a node must refuse a transaction.

    `reason` is any part of a rule's name, of a `require` text or of what is wrong with a
    successor, or else a whole `FILE:LINE`. `templates` are needed only
    where no covenant made the UTXO or the spend.
    """
    if reason is not None and not (isinstance(reason, str) and reason.strip()):
        raise InputError("rejected takes a rule's name or a `require` text, and is used in `with`")
    return Refusal(reason, catalog_of(templates).sources)


class Refusal(Observer):
    """Once the block has ended, `error` is what it raised."""

    error: RejectedError

    def __init__(self, reason: str | None, templates: Sequence[Any]) -> None:
        self._reason, self._templates = reason, templates
        self._last_run: tuple[Transaction, int] | None = None
        self._block = ExitStack()

    def __enter__(self) -> Self:
        self._block.enter_context(observing(self))
        return self

    def run(self, machine: Machine, script: bytes, execute: Callable[[], None]) -> None:
        self._last_run = machine.tx, machine.index
        execute()

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        self._block.close()
        if error is None:
            last = None if _used_waiver() else self._last_run  # Nobody reads a mutant's trace.
            shown = trace(*last, templates=self._templates) if last else ""
            raise AssertionError(f"{self._expectation}, and nothing was refused\n\n{shown}".strip())
        if not isinstance(error, RejectedError):
            return False
        self.error = error
        self._match(error)
        return True

    @property
    def _expectation(self) -> str:
        return f"expected a refusal for {self._reason!r}" if self._reason else "expected a refusal"

    def _match(self, error: RejectedError) -> None:
        texts = sorted({goal.text for goal in refused_for(error, catalog_of(self._templates))})
        rules = list(dict.fromkeys(problem.rule for problem in error.problems))
        if waiver := _used_waiver():
            # Only a spend that gets through shows that the disabled requirement was needed.
            waiver.masks.update(texts or rules)
        elif self._reason and not self._is_among((*texts, *rules), error):
            found = ", ".join(map(repr, (*texts, *rules)))
            shown = traces_of(error, self._templates)
            message = f"{self._expectation}, and it was for {found}\n{error}\n\n{shown}"
            raise AssertionError(message.strip()) from None

    def _is_among(self, reasons: Sequence[str], error: RejectedError) -> bool:
        """A check that the compiler wrote has no text, but has a line, and may tell of state."""
        wanted = self._reason or ""
        if any(wanted in each for each in reasons):
            return True
        failures = filter(None, (each.failure for each in _blamed(error, self._templates)))
        return any(
            wanted in each.successor or f"/{each.place}".endswith(f"/{wanted}") for each in failures
        )

    def __repr__(self) -> str:
        return f"rejected({self._reason!r})"


def _used_waiver() -> Waiver | None:
    waivers = (each.waiver for each in reversed(observers()) if isinstance(each, RunWatcher))
    return next((waiver for waiver in waivers if waiver and waiver.used), None)


def traces_of(error: RejectedError, templates: Sequence[Any] = ()) -> str:
    return "\n\n".join(map(str, islice(_blamed(error, templates), _MOST_TRACES)))


def _blamed(error: RejectedError, templates: Sequence[Any]) -> Iterator[Trace]:
    """How each input that is at fault runs. A fault in the fee or the mass has no trace."""
    tx = error.transaction
    indices = sorted({i for problem in error.problems for i in blamed_inputs(tx, problem)})
    return (trace(tx, index, templates=templates) for index in indices if tx.inputs[index].coin)
