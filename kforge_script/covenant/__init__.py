"""Templates as users hold them: load one, compile it, pay it and spend it."""

from kforge_script.covenant.compiled import Covenant, Template

__all__ = ["Covenant", "Template"]
