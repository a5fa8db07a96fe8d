"""How well the audit does on labelled scripts and on templates that lack one requirement.

`python -m tests.audit.study [cases] [pairs] [mutants]` prints the figures of docs/performance.md.
"""

# ruff: noqa: T201

import gzip
import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import median
from time import process_time

from kforge_script.audit import audit, parties_of
from kforge_script.script import assemble, instructions
from kforge_script.testing.goals import targets_of
from tests.audit.pairs import PAIRS, script_of
from tests.audit.shipped import covenants


def cases():
    with gzip.open(Path(__file__).with_name("cases.jsonl.gz")) as lines:
        return [json.loads(line) for line in lines]


def verdict(result):
    if any(each.theft for each in result.findings):
        return "robbed"
    return "suspected" if result.findings else "clean" if result.complete else "undecided"


def mutants(contract):
    """The contract without each requirement in turn. A script that copies itself keeps its size."""
    edits = {}
    targets = targets_of(contract)
    for offset, _, opcode, _ in instructions(contract.script):
        target = targets.get(offset)
        if not (target and target.requirement) or target.requirement.redundant:
            continue
        if "..." in opcode.takes and opcode.family == "signature":
            code = "Op2Drop"  # and so does the count before it: the 2 of 3 that is shipped
            edits.setdefault(target.requirement, {})[offset - 1] = assemble(code)
        elif opcode.name.endswith("Verify"):
            code = "OpDrop" if len(opcode.takes) == 1 else "Op2Drop"
        elif target.decides:
            code = "OpNip"  # leaves a key, an amount or a script, which is true
        else:
            continue
        edits.setdefault(target.requirement, {})[offset] = assemble(code)
    for requirement, changes in edits.items():
        script = b"".join(changes.get(at, bytes([byte])) for at, byte in enumerate(contract.script))
        yield requirement, replace(contract, script=script)


def _labelled(scripts):
    tally, times = Counter(), []
    for name, robbable, script in scripts:
        start = process_time()
        found = verdict(audit(script))
        times.append(process_time() - start)
        tally["robbable" if robbable else "sound", found] += 1
        if found != ("robbed" if robbable else "clean"):
            print(f"  {name}: {found}", flush=True)
    print(dict(tally), f"median {median(times):.2f} s, most {max(times):.1f} s of CPU")


def _powers(contract):
    takes = audit(contract, parties=parties_of(contract)).takes
    return [(each.party, round(each.gain, -8), each.waits) for each in takes]


def _mutants():
    """A requirement counts by its worst result in any state of its template."""
    order = ["robbed", "suspected", "a party's row changes", "undecided", "clean"]
    worst, seen = {}, Counter()
    for contract in (each.contract for each in covenants()):
        seen[contract.name] += 1
        if seen[contract.name] > {"dice_room": 1, "dice_channel": 3}.get(contract.name, 2):
            continue
        for requirement, mutant in mutants(contract):
            key = contract.name, requirement.file, requirement.line, requirement.text
            if worst.get(key) != "robbed":
                found = verdict(audit(mutant))
                if found == "clean" and not contract.name.startswith(("dice", "token")):
                    found = order[2] if _powers(mutant) != _powers(contract) else found
                worst[key] = min(found, worst.get(key, found), key=order.index)
                print(f"  {contract.name}: {requirement.text}: {found}", flush=True)
    print(dict(Counter(worst.values())))


if __name__ == "__main__":
    parts = sys.argv[1:] or ["cases", "pairs", "mutants"]
    if "cases" in parts:
        _labelled((e["name"], e["robbable"], bytes.fromhex(e["script"])) for e in cases())
    if "pairs" in parts:
        _labelled((name, bad, script_of(name, bad)) for name in PAIRS for bad in (True, False))
    if "mutants" in parts:
        _mutants()
