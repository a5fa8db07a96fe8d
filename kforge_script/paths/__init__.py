"""Symbolic execution: every way to spend a script, and what each costs. It needs no solver."""

from kforge_script.paths.listing import path_taken, spend_paths
from kforge_script.paths.report import Path, Paths, SpendCost, WitnessItem

__all__ = ["Path", "Paths", "SpendCost", "WitnessItem", "path_taken", "spend_paths"]
