"""What each opcode does to a path. The opcode table says what moves, and the engine folds."""

from collections.abc import Callable

from kforge_script.engine import fold
from kforge_script.engine.machine import MAX_ITEM_SIZE, MAX_STACK_ITEMS
from kforge_script.engine.meter import UNITS_PER_GRAM
from kforge_script.engine.ops.hashes import UNITS_PER_HASHED_BYTE
from kforge_script.engine.ops.locks import lock_value
from kforge_script.engine.ops.oracle import (
    GROTH16,
    PROOF_UNITS,
    RISC0,
    RISC0_ITEMS,
    UNITS_PER_KEY_POINT,
)
from kforge_script.engine.ops.signatures import MAX_MULTISIG_KEYS
from kforge_script.paths.facts import ImpossibleError
from kforge_script.paths.state import State
from kforge_script.paths.terms import (
    FALSE,
    FLAGS,
    INDEX_ROLES,
    INPUT_COUNT,
    ITEM_COUNT,
    LARGEST,
    OUTPUT_COUNT,
    TRUE,
    Range,
    Term,
    constant,
    exact,
    number,
    term,
)
from kforge_script.script import CODES, OPCODES, Opcode
from kforge_script.script.instructions import MAX_DIRECT_PUSH
from kforge_script.tx.mass import MAX_COMPUTE_MASS
from kforge_script.tx.transaction import LOCK_TIME_THRESHOLD

Effect = Callable[[State, Opcode], None]

_FOLDED = ("bytes", "arithmetic", "hash")
_COUNTED = {"input": INPUT_COUNT, "output": OUTPUT_COUNT}
_NEGATIONS = {"OpNumNotEqual": "OpNumEqual", "OpGreaterThanOrEqual": "OpLessThan"}
_MIRRORS = {"OpGreaterThan": "OpLessThan", "OpLessThanOrEqual": "OpGreaterThanOrEqual"}
_OPERAND_SIZES = {
    **{(opcode.name, "id"): (32, 32) for opcode in OPCODES if "id" in opcode.takes},
    ("OpChainblockSeqCommit", "block"): (32, 32),
    ("OpBlake2bWithKey", "key"): (0, 64),
    ("OpBlake3WithKey", "key"): (32, 32),
    ("OpCheckSigFromStack", "digest"): (32, 32),
    ("OpCheckSigFromStackECDSA", "digest"): (32, 32),
}
_BY_ONE = {"Op1Add": "OpAdd", "Op1Sub": "OpSub"}
_LIST_LENGTHS = {
    "OpAuthOutputIdx": "OpAuthOutputCount",
    "OpCovInputIdx": "OpCovInputCount",
    "OpCovOutputIdx": "OpCovOutputCount",
}
_VERIFIED = {
    "OpEqualVerify": "OpEqual",
    "OpNumEqualVerify": "OpNumEqual",
    "OpCheckSigVerify": "OpCheckSig",
    "OpCheckMultiSigVerify": "OpCheckMultiSig",
}
_GROTH16_POINT, _GROTH16_KEY_HEAD = 32, 32 + 3 * 64 + 8
_LOCKED_BY_TIME = term("the lock time is in milliseconds")


def _shuffle(state: State, opcode: Opcode) -> None:
    count = len(opcode.takes)
    state.reach(count)
    named = dict(zip(opcode.takes, state.stack[-count:], strict=True))
    state.stack[-count:] = [named[name] for name in opcode.gives]
    if len(opcode.gives) > count:
        for name, each in named.items():
            if opcode.gives.count(name) > 1:
                state.charge(each)


def _to_alt_stack(state: State, opcode: Opcode) -> None:
    state.alt_stack += state.pop(1)


def _from_alt_stack(state: State, opcode: Opcode) -> None:
    if not state.alt_stack:
        raise ImpossibleError("the alt stack is empty")
    state.stack.append(state.alt_stack.pop())


def _dup_if_true(state: State, opcode: Opcode) -> None:
    if state.decide(state.peek()):
        state.push(state.peek())


def _depth(state: State, opcode: Opcode) -> None:
    state.push(term("OpAdd", ITEM_COUNT, number(len(state.stack) - state.item_count)))


def _pick_or_roll(state: State, opcode: Opcode) -> None:
    depth = state.choose(0, (0, MAX_STACK_ITEMS - 2))
    state.stack.pop()
    state.reach(depth + 1)
    if opcode.name == "OpPick":
        state.push(state.stack[-1 - depth])
    else:
        state.stack.append(state.stack.pop(-1 - depth))


def _size(state: State, opcode: Opcode) -> None:
    known = exact(state.facts.size(state.peek()))
    state.push(state.make("OpSize", state.peek()) if known is None else number(known))


def _verify(state: State, opcode: Opcode) -> None:
    state.facts.assume(state.pop(1)[0], True)


def _then_verify(state: State, opcode: Opcode) -> None:
    plain = OPCODES[CODES[_VERIFIED[opcode.name]]]
    STEPS[plain.code](state, plain)
    _verify(state, opcode)
    if opcode.family != "signature":
        state.units -= 1  # These never push the true that was just charged.


def _logic(state: State, opcode: Opcode) -> None:
    """A path for each way to make it true, as each may have its own guards."""
    state.as_number(state.peek())
    state.as_number(state.peek(1))
    first = state.decide(state.peek(1))
    second = state.pop(2)[1]
    if first == (opcode.name == "OpBoolOr"):
        state.push(TRUE if first else FALSE)
    elif (known := state.facts.truth(second)) is not None:
        state.push(TRUE if known else FALSE)
    else:
        state.push(state.make("Op0NotEqual", second))


def _compute(state: State, opcode: Opcode) -> None:
    count, name = len(opcode.takes), opcode.name
    if name not in ("OpNot", "Op0NotEqual"):
        for depth in range(count):
            # A verdict that goes into a sum, as in a hand-made multisig, splits the path.
            if (operand := state.peek(depth)).op in FLAGS:
                state.decide(operand)
    args = state.pop(count)
    values = [each.value for each in args if each.value is not None]
    if opcode.family in _FOLDED and len(values) == count and _worth_folding(state, name, values):
        (result,), units = fold(opcode.code, values)
        state.units += units
        state.folded += units
        state.stack.append(constant(result))
        if opcode.family == "hash":  # so that it is not taken for the hash of a secret
            state.made.setdefault(state.stack[-1], state.offset)
            state.make(name, *args)
        return
    _admit(state, opcode, args)
    if name in UNITS_PER_HASHED_BYTE:
        state.charge(args[0], UNITS_PER_HASHED_BYTE[name])
    made = _in_normal_form(state, name, args)
    if not 0 <= made.size[0] <= min(made.size[1], MAX_ITEM_SIZE):
        raise ImpossibleError(f"{name} cannot give an item of any allowed size")
    if opcode.family == "signature":
        state.checks += (made,)
    state.push(made)


def _worth_folding(state: State, name: str, values: list[bytes]) -> bool:
    """Once a path is too heavy for a block, the sizes of its long items are all that matters."""
    too_heavy = state.units > MAX_COMPUTE_MASS * UNITS_PER_GRAM
    return not too_heavy or name == "OpEqual" or max(map(len, values)) <= MAX_DIRECT_PUSH


def _admit(state: State, opcode: Opcode, args: list[Term]) -> None:
    """Assume what the opcode needs of its operands."""
    facts, name = state.facts, opcode.name
    for role, operand in zip(opcode.takes, args, strict=True):
        if role in INDEX_ROLES:
            state.as_number(operand, 0)
        elif opcode.family == "arithmetic" or name in ("OpNum2Bin", "OpBin2Num"):
            state.as_number(operand)
        elif sizes := _OPERAND_SIZES.get((name, role)):
            facts.limit_size(operand, *sizes, f"the {role} of {name} has the wrong size")
        if role in _COUNTED:
            reason = f"the transaction may not have that {role}"
            facts.narrow(_COUNTED[role], facts.range(operand)[0] + 1, LARGEST, reason)
    if "nth" in opcode.takes:
        count = term(_LIST_LENGTHS[name], args[0])
        facts.narrow(count, facts.range(args[1])[0] + 1, LARGEST, f"{name} counts too far")
    elif name == "OpSubstr":
        facts.limit_size(args[0], facts.range(args[2])[0], LARGEST, "a slice runs past the end")
    elif name in ("OpAnd", "OpOr", "OpXor"):
        for one, other in (args, args[::-1]):
            facts.limit_size(one, *facts.size(other), f"{name} needs operands of one size")
    elif name in ("OpDiv", "OpMod") and facts.truth(args[1]) is False:
        raise ImpossibleError("division by zero")


def _in_normal_form(state: State, name: str, args: list[Term]) -> Term:
    """One form for each comparison, so that a path knows when it meets one again."""
    if name in _BY_ONE:
        return state.make(_BY_ONE[name], args[0], TRUE)
    if name in _MIRRORS:
        name, args = _MIRRORS[name], args[::-1]
    if name in _NEGATIONS:
        return state.make("OpNot", _in_normal_form(state, _NEGATIONS[name], args))
    if name in ("OpEqual", "OpNumEqual"):
        if args[0] is args[1]:
            return TRUE
        if args[0].value is not None or term(name, *args[::-1]) in state.made:
            args = args[::-1]
    return state.make(name, *args)


def _multisig(state: State, opcode: Opcode) -> None:
    key_count = state.choose(0, (0, MAX_MULTISIG_KEYS))
    count = state.choose(key_count + 1, (0, key_count))
    keys = state.pop(key_count + 1)[:-1]
    signatures = state.pop(count + 1)[:-1]
    if not count:
        state.push(TRUE)
        return
    made = state.make(opcode.name, number(count), *signatures, *keys)
    state.checks += (made,)
    state.push(made)


def _lock(state: State, opcode: Opcode) -> None:
    (operand,) = state.pop(1)
    state.as_number(operand)
    if opcode.name == "OpCheckLockTimeVerify" and operand.value is not None:
        by_time = lock_value(operand.value) >= LOCK_TIME_THRESHOLD
        reason = "one lock time cannot be both a DAA score and a time"
        state.facts.narrow(_LOCKED_BY_TIME, by_time, by_time, reason)
    state.facts.claim(state.make(opcode.name, operand))


def _proof(state: State, opcode: Opcode) -> None:
    tag = state.peek()
    state.facts.limit_size(tag, 1, 1, "the tag of a proof is one byte")
    system = bytes([state.choose(0, (GROTH16[0], RISC0[0]))])
    count, units = RISC0_ITEMS, PROOF_UNITS[system]
    if system == GROTH16:
        inputs = state.choose(3, _public_inputs(state.peek(1)))
        count, units = inputs + 3, units + (inputs + 1) * UNITS_PER_KEY_POINT
    operands = state.pop(count + 1)[:-1]
    state.facts.claim(state.make(opcode.name, *operands, constant(system)))
    state.units += units
    state.push(TRUE)


def _public_inputs(key: Term) -> Range:
    """A Groth16 key ends in one point for each public input, and one more."""
    size = exact(key.size)
    if size is None:
        return 0, MAX_STACK_ITEMS
    count = (size - _GROTH16_KEY_HEAD) // _GROTH16_POINT - 1
    return max(0, count), count


def _fail(state: State, opcode: Opcode) -> None:
    raise ImpossibleError(f"{opcode.name} always fails")


_BY_NAME: dict[str, Effect] = {
    "OpNop": lambda state, opcode: None,
    "OpVerify": _verify,
    "OpReturn": _fail,
    "OpToAltStack": _to_alt_stack,
    "OpFromAltStack": _from_alt_stack,
    "OpIfDup": _dup_if_true,
    "OpDepth": _depth,
    "OpSize": _size,
    "OpZkPrecompile": _proof,
    **dict.fromkeys(("OpPick", "OpRoll"), _pick_or_roll),
    **dict.fromkeys(("OpBoolAnd", "OpBoolOr"), _logic),
    **dict.fromkeys(("OpCheckMultiSig", "OpCheckMultiSigECDSA"), _multisig),
    **dict.fromkeys(_VERIFIED, _then_verify),
}
_BY_FAMILY: dict[str, Effect] = {
    "stack": _shuffle,
    "lock": _lock,
    **dict.fromkeys((*_FOLDED, "signature", "introspection", "covenant", "oracle"), _compute),
    **dict.fromkeys(("reserved", "invalid", "illegal", "disabled"), _fail),
}
# The walk itself handles pushes and conditionals.
STEPS = {
    each.code: _BY_NAME.get(each.name) or _BY_FAMILY[each.family]
    for each in OPCODES
    if each.name in _BY_NAME or each.family not in ("push", "flow")
}
