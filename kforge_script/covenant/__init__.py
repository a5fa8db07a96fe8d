"""Templates as users hold them: load one, compile it, pay it and spend it."""

from kforge_script.covenant.compiled import Covenant, Template
from kforge_script.covenant.costs import BranchCost, TooHeavyError

__all__ = ["BranchCost", "Covenant", "Template", "TooHeavyError"]
