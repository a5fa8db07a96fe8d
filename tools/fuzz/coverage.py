"""What a case exercises, measured by watching it run."""

from kforge_script.engine import Machine, run_input
from kforge_script.script import OPCODES
from kforge_script.tx import Transaction
from tools.fuzz.cases import KNOWN_CHAIN

PASSED = "passed"


def features(tx: Transaction, index: int) -> set[tuple[str, str]]:
    """Each opcode that ran, with `PASSED` or its error, and each hash type that verified."""
    steps: list[tuple[str, list[bytes]]] = []

    def watch(machine: Machine, offset: int) -> None:
        name = OPCODES[machine.script[offset]].name
        skipped = machine.skipping and name not in ("OpElse", "OpEndIf")
        steps.append(("a skipped opcode" if skipped else name, machine.stack[-2:]))

    run = run_input(tx, index, hook=watch, oracle=KNOWN_CHAIN)
    found = {(f"version {tx.version}", run.error or PASSED)}
    stacks_after = [stack for _, stack in steps[1:]] + [run.stack]
    if run.error and run.offset is not None and run.offset < len(run.script):
        found.add((steps.pop()[0], run.error))
    for (name, before), after in zip(steps, stacks_after, strict=False):
        found.add((name, PASSED))
        if name in ("OpCheckSig", "OpCheckSigECDSA") and after[-1]:
            found.add((f"{name} of hash type {before[0][-1]} in version {tx.version}", PASSED))
    return found


def gaps(found: set[tuple[str, str]]) -> list[str]:
    """The opcodes that could have passed and never did, or could have failed and never did."""
    failed = {name for name, outcome in found if outcome != PASSED}
    missing = []
    for opcode in OPCODES:
        refused = opcode.family in ("reserved", "invalid", "illegal", "disabled")
        if not refused and opcode.name != "OpReturn" and (opcode.name, PASSED) not in found:
            missing.append(f"{opcode.name} never passed")
        if opcode.name != "OpNop" and opcode.name not in failed:
            missing.append(f"{opcode.name} never failed")
    return missing
