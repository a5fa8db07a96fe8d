"""Naming the witness of an unknown script by what the script does with each item."""

from typing import NamedTuple


class Roles(NamedTuple):
    """A name and a type for each item, top last. An item with no role has no name."""

    items: list[tuple[str, str]]
    notes: tuple[str, ...] = ()
