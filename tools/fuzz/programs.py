"""Random scripts with their witnesses. Most are sound, and the rest are wrong in one way."""

from kforge_script.script import CODES, OPCODES, Opcode, assemble, is_true, push, push_number
from kforge_script.script.instructions import LAST_DATA_PUSH
from kforge_script.tx import Transaction
from tools.fuzz.operands import Operands, Signature, suitable
from tools.fuzz.values import CHAIN, Draw

_BRANCHING = ("OpIf", "OpNotIf", "OpElse", "OpEndIf")
_FAILING = ("reserved", "invalid", "illegal", "disabled")
_WORKING = [
    opcode
    for opcode in OPCODES
    if opcode.family not in ("push", *_FAILING) and opcode.name not in (*_BRANCHING, "OpReturn")
]
_SLOW = [each for each in _WORKING if each.family == "signature" or each.name == "OpZkPrecompile"]
_CHOICES = [opcode for opcode in _WORKING if opcode not in _SLOW] * 2 + _SLOW
_BLOCKS = list(CHAIN)

_FETCH_WITNESS_ITEM = assemble("OpDepth Op1Sub OpRoll")
_DOUBLE = assemble("OpDup OpCat")


def _op(name: str) -> bytes:
    return bytes([CODES[name]])


class Program:
    """A script in the writing, for one input. `depth` counts the items that it has left so far."""

    def __init__(self, draw: Draw, tx: Transaction, index: int) -> None:
        self.draw, self.tx, self.index = draw, tx, index
        self.script = b""
        self.witness: Operands = []
        self.depth = 0

    def write(self) -> None:
        for _ in range(1 + self.draw.below(4)):
            self._statement(live=True)
        self._end()

    def _statement(self, live: bool) -> None:
        kind = self.draw.random()
        if kind < 0.83:
            self._apply(self.draw.among(_CHOICES), live)
        elif kind < 0.93:
            self._branch(live)
        elif kind < 0.96:
            self._use_commitment(live)
        elif kind < 0.99:
            self._noise()
        else:
            self._near_a_limit()

    def _apply(self, opcode: Opcode, live: bool) -> None:
        draw = self.draw
        operands = suitable(draw, opcode, self.tx, self.index)
        self.depth += _growth(opcode, operands)
        if operands and draw.chance(0.4 if opcode in _SLOW else 0.08):
            place = draw.below(len(operands))
            old = operands[place]
            damaged = old._replace(damaged=True) if isinstance(old, Signature) else draw.damage(old)
            operands[place] = damaged
        if operands and draw.chance(0.3 if self.depth > 1 else 0.03):
            # What an earlier opcode left, if anything, stands in for the first operand.
            del operands[0]
            self.depth -= 1
        if opcode.name == "OpFromAltStack" and draw.chance(0.9):
            self.script += draw.push(draw.item()) + _op("OpToAltStack")
        for operand in operands:
            self._supply(operand, live)
        self.script += bytes([opcode.code])

    def _supply(self, operand: bytes | Signature, live: bool) -> None:
        if isinstance(operand, Signature) or self.draw.chance(0.15):
            self.script += _FETCH_WITNESS_ITEM
            if live:
                self.witness.append(operand)
        else:
            self.script += self.draw.push(operand)

    def _branch(self, live: bool) -> None:
        draw = self.draw
        condition, negated = draw.item() if draw.chance(0.6) else b"", draw.chance(0.5)
        if draw.chance(0.97):
            self._supply(condition, live)
        self.script += _op("OpNotIf" if negated else "OpIf")
        taken = is_true(condition) != negated
        for arm in range(draw.among((1, 2, 2, 3))):
            self.script += _op("OpElse") if arm else b""
            depth = self.depth
            self._statement(live and taken)
            self.depth = self.depth if taken else depth
            taken = not taken
        self.script += _op("OpEndIf") if draw.chance(0.98) else b""

    def _use_commitment(self, live: bool) -> None:
        """Feed an opcode from the chain, which a run without an oracle has to guess."""
        draw = self.draw
        self.script += push(draw.among(_BLOCKS)) + _op("OpChainblockSeqCommit")
        if draw.chance(0.7):
            self.script += push_number(0) + push_number(draw.among((1, 1, 2, 8))) + _op("OpSubstr")
        if draw.chance(0.4):
            self.script += push_number(draw.among((2, 3, 9))) + _op("OpMod") + _op("OpAbs")
        opcode = draw.among([*_CHOICES, *[OPCODES[CODES["OpIf"]]] * 9])
        operands = suitable(draw, opcode, self.tx, self.index)
        self.depth += _growth(opcode, operands) + (not operands)
        place = draw.below(len(operands))
        for position, operand in enumerate(operands):
            if position == place:
                self.script += push_number(position) + _op("OpRoll")
            else:
                self._supply(operand, live)
        self.script += bytes([opcode.code])
        if opcode.name == "OpIf":
            self._noise()
            self.script += _op("OpEndIf")

    def _noise(self) -> None:
        draw = self.draw
        if draw.chance(0.3):
            self.script += draw.push(draw.randbytes(draw.below(80)))
            self.depth += 1
        else:
            self.script += draw.randbytes(draw.among((1, 1, 1, 2, 5)))

    def _near_a_limit(self) -> None:
        draw = self.draw
        if draw.chance(0.5):
            count = 238 + draw.below(8) - self.depth
            aside = draw.among((0, 0, 1, 100))
            filler = push_number(draw.below(18) - 1)
            self.script += (filler + _op("OpToAltStack")) * aside + filler * (count - aside)
            self.depth += count - aside
        else:
            # 15,625 doubled six times is the largest item. Smaller ones test the budget.
            size, times = (15_625, 6) if draw.chance(0.02) else (draw.below(80), draw.below(10))
            self.script += push(bytes(size)) + _DOUBLE * times
            self.script += draw.push(bytes(draw.below(2))) + _op("OpCat") + _op("OpSHA256")
            self.depth += 1

    def _end(self) -> None:
        """An unclean ending makes the reference show its stack, and so every computed value."""
        kind = self.draw.random()
        if kind < 0.015:
            cut_off = 1 + self.draw.below(LAST_DATA_PUSH)
            self.script += bytes([cut_off]) + self.draw.randbytes(self.draw.below(4))
        elif kind < 0.3:
            self.script += _op("Op1") * 2
        else:
            judged = kind < 0.45 and self.depth > 0
            self.script += _op("OpNip" if judged else "OpDrop") * (self.depth - judged)
            self.script += b"" if judged or kind > 0.99 else _op("Op1")


def _growth(opcode: Opcode, operands: Operands) -> int:
    """How many items are left once these operands have been pushed and the opcode has run."""
    if opcode.name in ("OpPick", "OpRoll"):
        return len(operands) - (opcode.name == "OpRoll")
    if opcode.name == "OpIfDup":
        return 1 + is_true(operands[0])
    return len(opcode.gives)
