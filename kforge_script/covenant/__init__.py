"""Templates as users hold them: load one, compile it, pay it and spend it."""

from kforge_script.covenant.costs import BranchCost, TooHeavyError
from kforge_script.covenant.template import Covenant, Template

__all__ = ["BranchCost", "Covenant", "Template", "TooHeavyError"]
