"""Testing covenants with pytest: fixtures, `rejected`, coverage and mutation."""

from typing import TYPE_CHECKING

from kforge_script.lazy import exports

if TYPE_CHECKING:
    from kforge_script.testing.refusals import rejected as rejected

# Loaded on first use, as pytest imports this package in every project.
__all__, __getattr__ = exports(__name__, {"refusals": "rejected"})
