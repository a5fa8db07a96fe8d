"""Auditing a script from its first byte to its findings."""

from collections.abc import Iterator

from kforge_script.audit import findings as rules
from kforge_script.audit.guards import Guards
from kforge_script.audit.report import Audit, Finding
from kforge_script.audit.sharing import SharedOutputs
from kforge_script.contract import Compiled, Contract
from kforge_script.errors import InputError
from kforge_script.paths import Path
from kforge_script.paths.layouts import Layout, Subject, declarations_of
from kforge_script.paths.listing import described, endings
from kforge_script.paths.walk import DeadEnd, Walk
from kforge_script.paths.wording import Wording
from kforge_script.script import assemble
from kforge_script.script.instructions import MAX_SCRIPT_SIZE


def audit(script: Subject | Compiled | str) -> Audit:
    """Every way to spend a redeem script, and what could go wrong.

    It takes bytes, assembly, a covenant or a contract.
    """
    declared = declarations_of(_subject(script))
    walk, outputs = Walk(declared.script), SharedOutputs(declared.state)
    paths: list[Path] = []
    found = list(rules.too_many_checks(declared.script))
    taken: set[Layout | None] = set()
    for ending in endings(walk):
        guards = Guards(ending)
        shared = outputs.add(guards)
        for layout, path in described(walk, declared, ending):
            words = Wording(ending, declared.names, [each.name for each in path.witness])
            faults = [*rules.path_findings(guards, words, shared), *rules.too_heavy(path)]
            if declared.layouts is not None and layout is None:
                faults.append(rules.undeclared(path))
            found += [each._replace(path=len(paths)) for each in dict.fromkeys(faults)]
            paths.append(path)
            taken.add(layout)
    if walk.complete:
        found += _absences(walk, paths, [e for e in declared.layouts or () if e not in taken])
    located = (
        each if each.offset is None else each._replace(place=declared.place(each.offset))
        for each in found
    )
    return Audit(tuple(paths), tuple(located), walk.complete)


def _subject(script: Subject | Compiled | str) -> Subject:
    if isinstance(script, Compiled):
        return script.contract
    if isinstance(script, Contract):
        return script
    if isinstance(script, str):
        return assemble(script)
    if not isinstance(script, bytes | bytearray):
        raise InputError(
            f"a script is bytes, assembly, a covenant or a contract, not {type(script).__name__}"
        )
    if len(script) > MAX_SCRIPT_SIZE:
        raise InputError(f"the script is longer than the limit of {MAX_SCRIPT_SIZE:,} bytes")
    return bytes(script)


def _absences(walk: Walk, paths: list[Path], untaken: list[Layout]) -> Iterator[Finding]:
    if not paths:
        yield rules.unspendable(walk.dead_end)
        return
    if all(path.least.excess for path in paths):
        yield rules.unspendable(DeadEnd(0, "every spend is too heavy for a block"))
    yield from map(rules.dead_branch, untaken)
