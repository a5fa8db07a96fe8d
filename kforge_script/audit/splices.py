"""Bytes of the spender's choosing and width that become part of an output's script."""

from collections.abc import Iterator

from kforge_script.audit.guards import Guards
from kforge_script.audit.payments import output_scripts, successors
from kforge_script.paths.terms import Term, exact, pieces
from kforge_script.script import CODES, ScriptError, instructions
from kforge_script.script.instructions import MAX_DIRECT_PUSH


def loose_splices(guards: Guards) -> Iterator[tuple[Term, int]]:
    """Each piece of an output's script whose width the spender sets, and where it is joined."""
    ending = guards.ending
    outputs = output_scripts(ending)
    scripts = [each.payee for each in outputs if each.payee]
    scripts += [script for each in outputs for script in successors(ending, each)]
    loose: set[Term] = set()
    for script in dict.fromkeys(scripts):
        parts = pieces(script)
        for at, part in enumerate(parts if len(parts) > 1 else ()):
            varies = (part.items or part not in guards.fixed) and exact(ending.sizes[part]) is None
            if varies and not _is_harmless(guards, part, parts[max(0, at - 2) : at]):
                loose.add(part)
    for joint in ending.named("OpCat"):
        # Two items that are measured together stand for one.
        measured = exact(ending.sizes[joint]) is not None and all(a in loose for a in joint.args)
        for part in joint.args:
            if part in loose and not measured:
                yield part, ending.offset(joint)
            loose.discard(part)


def _is_harmless(guards: Guards, part: Term, before: list[Term]) -> bool:
    if not before:
        return part in guards.fixed
    header = before[-1]
    if header.base and header.base.op == "OpSize" and header.base.args[0] is part:
        opcode = (before[0].value or b"")[-1:]
        widths = {bytes([CODES[f"OpPushData{width}"]]): width for width in (1, 2, 4)}
        if opcode in widths:
            size = guards.ending.sizes[header]
            return size[1] == widths[opcode] and size[0] >= widths[opcode] - 1
        return guards.ending.sizes[part][1] <= MAX_DIRECT_PUSH
    # Code that a hash vouches for may have any length, but data must fill the push before it.
    return part in guards.fixed and not _ends_in_open_push(header.value or b"")


def _ends_in_open_push(code: bytes) -> bool:
    try:
        list(instructions(code))
    except ScriptError:
        return True
    return False
