"""Seeing inside a spend: what its bytes are, how it runs, and why it fails."""

from kforge_script.explain.anatomy import Anatomy, Part
from kforge_script.explain.catalog import Catalog
from kforge_script.explain.diagnosis import Failure
from kforge_script.explain.inspection import InputView, Inspection, inspect
from kforge_script.explain.recording import Item
from kforge_script.explain.steps import Step
from kforge_script.explain.tracing import Trace, trace, trace_script

__all__ = [
    "Anatomy",
    "Catalog",
    "Failure",
    "InputView",
    "Inspection",
    "Item",
    "Part",
    "Step",
    "Trace",
    "inspect",
    "trace",
    "trace_script",
]
