"""A term in words, cut short where it is long."""

import re
from collections.abc import Mapping

from kforge_script.audit.ending import Ending, subject_of
from kforge_script.audit.terms import (
    OWN_INDEX,
    SLICES,
    Term,
    family,
    pieces,
)
from kforge_script.script import abbreviate, encode_number

_MAX_WORDS = 24  # for one sentence; what lies deeper is written as …
_TEXT = re.compile(rb"[\w ./:-]{5,31}")
LOCKS = family("lock")
_ARITHMETIC = family("arithmetic")
_INFIX = {
    "OpAdd": "+",
    "OpSub": "-",
    "OpMul": "*",
    "OpDiv": "/",
    "OpMod": "mod",
    "OpCat": "‖",
    "OpAnd": "&",
    "OpOr": "|",
    "OpXor": "^",
    "OpLessThan": "<",
    "either": "or",
    "OpEqual": "=",
    "OpNumEqual": "=",
}
_PHRASES = {
    "item count": "the number of witness items",
    "OpTxVersion": "the transaction's version",
    "OpTxInputCount": "the number of inputs",
    "OpTxOutputCount": "the number of outputs",
    "OpTxLockTime": "the lock time",
    "OpTxSubnetId": "the lane",
    "OpTxGas": "the gas",
    "OpTxInputIndex": "this input's index",
    "OpTxPayloadLen": "the payload's size",
    "OpTxPayloadSubstr": "payload[{}:{}]",
    "OpSubstr": "{}[{}:{}]",
    "OpOutpointTxId": "the outpoint id of {}",
    "OpOutpointIndex": "the outpoint index of {}",
    "OpTxInputScriptSigSubstr": "bytes [{1}:{2}] of the signature script of {0}",
    "OpTxInputScriptSigLen": "the size of the signature script of {}",
    "OpTxInputSeq": "the sequence of {}",
    "OpTxInputDaaScore": "the DAA score of {}",
    "OpTxInputIsCoinbase": "the coinbase flag of {}",
    "OpAuthOutputCount": "the number of outputs that {} authorizes",
    "OpAuthOutputIdx": "(number {1} of those that {0} authorizes)",
    "OpCovInputCount": "the number of inputs with {}",
    "OpCovOutputCount": "the number of outputs with {}",
    "OpOutputAuthorizingInput": "the input that authorizes {}",
    **dict.fromkeys(("OpCovInputIdx", "OpCovOutputIdx"), "(number {1} of those with {0})"),
    **dict.fromkeys(("OpInputCovenantId", "OpOutputCovenantId"), "the covenant id of {}"),
    **dict.fromkeys(("OpTxInputAmount", "OpTxOutputAmount"), "the amount of {}"),
    **dict.fromkeys(("OpTxInputSpk", "OpTxOutputSpk"), "the script of {}"),
    **dict.fromkeys(("OpTxInputSpkLen", "OpTxOutputSpkLen"), "the size of the script of {}"),
    **dict.fromkeys(
        ("OpTxInputSpkSubstr", "OpTxOutputSpkSubstr"), "bytes [{1}:{2}] of the script of {0}"
    ),
}


class Phrases:
    """`known` names constants, and `names` the witness items."""

    def __init__(self, ending: Ending, known: Mapping[bytes, str]) -> None:
        self.ending, self.known = ending, known
        self.names: dict[Term, str] = {}
        self._left = 0

    def phrase(self, of: Term, numeric: bool = False) -> str:
        self._left = _MAX_WORDS
        return self._words(of, numeric)

    def output(self, index: Term) -> str:
        self._left = _MAX_WORDS
        return self._place("output", index)

    def _place(self, side: str, index: Term) -> str:
        if index is OWN_INDEX:
            return "this input" if side == "input" else "the output at this input's index"
        return f"{side} {self._operand(index, True)}"

    def _words(self, of: Term, numeric: bool) -> str:
        self._left -= 1
        if of.value is not None:
            as_number = numeric and of.size[0] <= 8
            plain = f"{of.shift:,}" if as_number else _literal(of.value)
            name = self.known.get(of.value) or (
                as_number and self.known.get(encode_number(of.shift))
            )
            return plain if not name else f"{name} ({plain})" if as_number else name
        if of.op == "item":
            return self.names[of]
        if self._left < 0:
            return "…"
        if self.ending.is_own_code(of):
            start, end = (len(self.ending.script) + each.shift for each in of.args[1:])
            return f"this script[{start}:{end}]"
        if of.op == "OpCat":
            parts = pieces(of) if self._left > _MAX_WORDS // 2 else list(of.args)
            shown = [self._operand(each, False) for each in parts[: _MAX_WORDS // 2]]
            return " ‖ ".join(shown + ["…"] * (len(parts) > len(shown)))
        return self._applied(of)

    def _applied(self, of: Term) -> str:
        side = subject_of(of)
        args = [self._place(side, of.args[0])] if side else []
        spell = self._operand if of.op in _INFIX or of.op == "OpSubstr" else self._words
        args += [spell(each, reads_as_number(of, each)) for each in of.args[len(args) :]]
        if of.op in _INFIX:
            return f" {_INFIX[of.op]} ".join(args)
        if of.op in _PHRASES:
            return _PHRASES[of.op].format(*args)
        return f"{function_name(of)}({', '.join(args)})"

    def _operand(self, of: Term, numeric: bool) -> str:
        words = self._words(of, numeric)
        return f"({words})" if of.op in _INFIX and words != "…" else words


def reads_as_number(use: Term, operand: Term) -> bool:
    if use.op in _ARITHMETIC or use.op in ("OpNum2Bin", "OpBin2Num", *LOCKS) or subject_of(use):
        return True
    return (use.op in SLICES and operand in use.args[-2:]) or (
        use.op.endswith("Idx") and operand is use.args[-1]
    )


def _literal(value: bytes) -> str:
    return f'"{value.decode()}"' if _TEXT.fullmatch(value) else abbreviate(value)


def function_name(of: Term) -> str:
    return of.op.removeprefix("Op").lower()
