"""Showing a spend: what its bytes are, how it runs, and why it fails."""

from kforge_script.explain.inspection import InputView, Inspection, inspect
from kforge_script.explain.traces import Trace, trace, trace_script

__all__ = ["InputView", "Inspection", "Trace", "inspect", "trace", "trace_script"]
