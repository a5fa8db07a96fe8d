"""Asserting that a spend is refused, and for the right reason."""

from collections.abc import Iterable
from contextlib import ExitStack
from types import TracebackType
from typing import Self

from kforge_script.engine import Machine
from kforge_script.engine.run import REDEEM_RUNNERS
from kforge_script.errors import InputError
from kforge_script.explain import trace
from kforge_script.rules import RejectedError
from kforge_script.testing.watching import WAIVERS, blamed_inputs, failed_requirements, running
from kforge_script.tx import Transaction

# pytest then shows a failure at the test's own line.
__tracebackhide__ = True

_MOST_TRACES = 3


def rejected(reason: str | None = None) -> "Refusal":
    """A block in which a builder, a ledger or a node must refuse a transaction.

    `reason` is any part of a rule's name or of a `require` text.
    """
    if reason is not None and not (isinstance(reason, str) and reason.strip()):
        raise InputError("rejected takes a rule's name or a `require` text, and is used in `with`")
    return Refusal(reason)


class Refusal:
    """Once the block has ended, `error` is what it raised."""

    error: RejectedError

    def __init__(self, reason: str | None) -> None:
        self._reason = reason
        self._last_run: tuple[Transaction, int] | None = None
        self._block = ExitStack()

    def __enter__(self) -> Self:
        run = REDEEM_RUNNERS[-1]

        def note(machine: Machine, script: bytes, stage: str) -> None:
            self._last_run = machine.tx, machine.index
            run(machine, script, stage)

        self._block.enter_context(running(note))
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        self._block.close()
        if error is None:
            shown = _traces(self._last_run[0], [self._last_run[1]]) if self._last_run else ""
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
        texts = sorted({goal.text for goal in failed_requirements(error)})
        rules = list(dict.fromkeys(problem.rule for problem in error.problems))
        if WAIVERS and WAIVERS[-1].used:
            # Only a spend that gets through shows that the disabled requirement was needed.
            WAIVERS[-1].masks.update(texts or rules)
        elif self._reason and not any(self._reason in each for each in (*texts, *rules)):
            found = ", ".join(map(repr, (*texts, *rules)))
            message = f"{self._expectation}, and it was for {found}\n{error}\n\n{traces_of(error)}"
            raise AssertionError(message.strip()) from None

    def __repr__(self) -> str:
        return f"rejected({self._reason!r})"


def traces_of(error: RejectedError) -> str:
    """How each input that is at fault runs. A fault in the fee or the mass has no trace."""
    tx = error.transaction
    return _traces(tx, (i for problem in error.problems for i in blamed_inputs(tx, problem)))


def _traces(tx: Transaction, indices: Iterable[int]) -> str:
    runnable = [index for index in sorted(set(indices)) if tx.inputs[index].coin]
    return "\n\n".join(trace(tx, index).text() for index in runnable[:_MOST_TRACES])
