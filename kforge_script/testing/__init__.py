"""Testing covenants with pytest: fixtures, `rejected`, coverage and mutation."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kforge_script.testing.refusals import rejected

__all__ = ["rejected"]


def __getattr__(name: str) -> object:
    # pytest imports this package in every project, so it loads nothing until it is asked.
    if name != "rejected":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from kforge_script.testing.refusals import rejected

    return rejected
