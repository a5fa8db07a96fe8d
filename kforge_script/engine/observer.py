"""The one way to watch kforge at work, which tests, coverage and mutation use."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from kforge_script.engine.machine import Machine


class Observer:
    """Is told of what happens inside `with observing(observer)`, in any thread."""

    def loaded(self, source: Any) -> None:
        """A `Template` has been made from this `contract.Source`."""

    def run(self, machine: Machine, script: bytes, execute: Callable[[], None]) -> None:
        """A redeem script is due to run, and does so when `execute` is called."""
        execute()

    def refused(self, error: Any) -> None:
        """A builder, a ledger or a node is about to raise this `RejectedError`."""


_observers: list[Observer] = []
_drafting = ContextVar("drafting", default=False)


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    _observers.append(observer)
    try:
        yield
    finally:
        _observers.remove(observer)


def observers() -> tuple[Observer, ...]:
    return tuple(_observers)


@contextmanager
def drafting() -> Iterator[None]:
    """Marks runs of an unfinished transaction, which may fail on purpose."""
    token = _drafting.set(True)
    try:
        yield
    finally:
        _drafting.reset(token)


def is_drafting() -> bool:
    return _drafting.get()
