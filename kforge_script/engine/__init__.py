"""The script interpreter, metered as the node meters."""

from kforge_script.engine.machine import Hook, Machine, Oracle, Proof
from kforge_script.engine.run import Run, fold, run_input, run_script

__all__ = ["Hook", "Machine", "Oracle", "Proof", "Run", "fold", "run_input", "run_script"]
