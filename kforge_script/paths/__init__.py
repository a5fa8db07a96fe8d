"""Symbolic execution: every way to spend a script, and what each costs. It needs no solver."""

from kforge_script.paths.listing import path_taken, spend_paths
from kforge_script.paths.report import Cost, Item, Path, Paths

__all__ = ["Cost", "Item", "Path", "Paths", "path_taken", "spend_paths"]
