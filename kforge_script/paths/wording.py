"""A path's witness, locks and demands, in words."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from kforge_script.engine.ops.locks import lock_value
from kforge_script.paths.costs import is_bounded
from kforge_script.paths.ending import Ending
from kforge_script.paths.facts import signed_parts
from kforge_script.paths.report import WitnessItem
from kforge_script.paths.terms import (
    ECDSA_CHECKS,
    HASHES,
    ITEM_COUNT,
    LOCKS,
    MESSAGE_CHECKS,
    OWN_INDEX,
    SIGNATURE_CHECKS,
    Range,
    Term,
    exact,
    pieces,
    reads_as_number,
    subject_of,
)
from kforge_script.script import abbreviate, encode_number
from kforge_script.tx.parts import SEQUENCE_DISABLED, SEQUENCE_MASK
from kforge_script.tx.transaction import LOCK_TIME_THRESHOLD

_MAX_WORDS = 24  # for one sentence; what lies deeper is written as …
_TEXT = re.compile(rb"[\w ./:-]{5,31}")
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


class Wording:
    """`known` names constants, and `declared` the witness items, where a source does."""

    def __init__(
        self, ending: Ending, known: Mapping[bytes, str], declared: Sequence[str] | None = None
    ) -> None:
        self.ending, self.facts, self.known = ending, ending.facts, known
        self._roles = [self._role(each) for each in ending.items]
        self.names = dict(zip(ending.items, declared or self._made_up_names(), strict=True))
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
        say = self._operand if of.op in _INFIX or of.op == "OpSubstr" else self._words
        args += [say(each, reads_as_number(of, each)) for each in of.args[len(args) :]]
        if of.op in _INFIX:
            return f" {_INFIX[of.op]} ".join(args)
        if of.op in _PHRASES:
            return _PHRASES[of.op].format(*args)
        return f"{_function_name(of)}({', '.join(args)})"

    def _operand(self, of: Term, numeric: bool) -> str:
        words = self._words(of, numeric)
        return f"({words})" if of.op in _INFIX and words != "…" else words

    def _made_up_names(self) -> Iterator[str]:
        kinds = [kind for kind, _ in self._roles]
        totals, seen = Counter(kinds), Counter[str]()
        for kind in kinds:
            seen[kind] += 1
            yield kind if totals[kind] == 1 else f"{kind}{seen[kind]}"

    @cached_property
    def _openings(self) -> list[Term]:
        """The hashes that must equal something other than an output's script."""
        return [one.whole for one, _ in self.ending.same if one.whole.op in HASHES]

    def _opening(self, item: Term) -> Term | None:
        return next((each for each in self._openings if each.items & item.items), None)

    def _role(self, item: Term) -> tuple[str, Term | None]:
        """The item's kind, and the use that shows it."""
        uses = [each for each in self.ending.uses[item] if each.op != "OpSize"]
        for use in uses:
            if use.op in SIGNATURE_CHECKS:
                signatures, keys = signed_parts(use)
                return "signature" if item in signatures else "key" if item in keys else "data", use
        if item in self.facts.values or (item in self.facts.claims and not uses):
            return "selector", None
        if opening := self._opening(item):
            return "preimage", opening
        if uses and all(_only_matches(use, item) for use in uses):
            return "selector", None
        if any(reads_as_number(use, item) for use in uses):
            return "number", None
        return "data" if uses or item in self.facts.claims else "unused", None

    def witness(self) -> Iterator[WitnessItem]:
        for item, (kind, use) in zip(self.ending.items, self._roles, strict=True):
            size, value = self.ending.sizes[item], self.facts.resolved(item).value
            most = size[1] if is_bounded(size) else None
            yield WitnessItem(
                self.names[item], kind, self._describe(item, kind, use), size[0], most, value
            )

    def _describe(self, item: Term, kind: str, use: Term | None) -> str:
        size, value = _size_in_words(self.ending.sizes[item]), self.facts.resolved(item).value
        if value is not None:
            return abbreviate(value)
        if kind == "signature" and use:
            return self._signature(use)
        if kind == "preimage" and use:
            digest = next((b for a, b in self.ending.same if a is use), None)
            if digest and use.args[0] is item:
                return f"{size} whose {_function_name(use)} is {self.phrase(digest)}"
            return f"{size}, part of the preimage of {self.phrase(digest) if digest else 'a hash'}"
        if kind == "selector" and item in self.facts.claims:
            return "true" if self.facts.claims[item] else "false, such as the empty item"
        if kind in ("number", "selector") and self.ending.sizes[item][1] <= 8:
            return f"a number{_range_in_words(self.facts.range(item), item.range)}"
        if kind == "key":
            digest = self._opening(item)
            pinned = next((b for a, b in self.ending.same if digest in (a, *a.args[:1])), None)
            fixed = f", whose hash is fixed by {self.phrase(pinned)}" if pinned else ""
            return f"a public key of {size}{fixed}"
        return size

    def _signature(self, check: Term) -> str:
        signatures, keys = signed_parts(check)
        scheme = "an ECDSA signature" if check.op in ECDSA_CHECKS else "a signature"
        message = f" of {self.phrase(check.args[1])}" if check.op in MESSAGE_CHECKS else ""
        signers = ", ".join(map(self.phrase, keys))
        if len(keys) > 1:
            signers = f"one of {signers} ({len(signatures)} sign, in this order)"
        text = f"{scheme}{message} by {signers}"
        verdict = self.facts.truth(check)
        return text if verdict else f"not {text}" if verdict is False else f"{text}, or none"

    def locks(self) -> Iterator[str]:
        for lock in (each for each in self.ending.held if each.op in LOCKS):
            operand, relative = lock.args[0], lock.op == "OpCheckSequenceVerify"
            if operand.value is None:
                amount = self.phrase(operand)
            elif not relative:
                amount = lock_time_in_words(lock_value(operand.value))
            elif lock_value(operand.value) & SEQUENCE_DISABLED:
                continue
            else:
                amount = f"{lock_value(operand.value) & SEQUENCE_MASK:,}"
            yield f"the UTXO is {amount} DAA scores old" if relative else f"not before {amount}"

    def demands(self) -> Iterator[str]:
        for claim, holds in self.facts.claims.items():
            if claim.op in LOCKS or self._is_about_layout(claim):
                continue
            if claim.op == "OpZkPrecompile":
                yield "a zero-knowledge proof is valid"
            elif claim.op in SIGNATURE_CHECKS:
                signature = self._signature(claim).removeprefix("not ")
                yield f"there is {'' if holds else 'not '}{signature}"
            elif claim.op in ("OpEqual", "OpNumEqual", "OpLessThan"):
                yield self._comparison(claim, holds)
            elif claim.base and claim.shift and claim.base.is_number:
                yield f"{self.phrase(claim.base)} {'≠' if holds else '='} {-claim.shift:,}"
            elif not (claim.op == "OpWithin" and holds):
                yield f"{self.phrase(claim)} is {'not ' * holds}zero"

    def _is_about_layout(self, claim: Term) -> bool:
        """Whether the description of the witness has said it already."""
        if claim.op in SIGNATURE_CHECKS:
            return all(each.op == "item" for each in signed_parts(claim)[0])
        if claim.op == "item" or claim.base is ITEM_COUNT:
            return True
        unknown = [each.base for each in claim.args if each.base]
        if len(unknown) != 1 or claim.op not in ("OpEqual", "OpNumEqual", "OpLessThan"):
            return False
        (subject,) = unknown
        if subject.op == "item":
            return subject in self.facts.values or exact(self.facts.range(subject)) is not None
        if subject.op in HASHES or subject.op == "OpSize":
            told = subject.op == "OpSize" or self.facts.claims[claim]
            return told and subject.args[0].op == "item"
        return subject is ITEM_COUNT

    def _comparison(self, claim: Term, holds: bool) -> str:
        left, right = claim.args
        sign = ("≥", "<")[holds] if claim.op == "OpLessThan" else ("≠", "=")[holds]
        if left.value is not None or (subject_of(right) == "output" != subject_of(left)):
            left, right, sign = right, left, {"≥": "≤", "<": ">"}.get(sign, sign)
        numeric = claim.op != "OpEqual" or left.is_number
        return f"{self.phrase(left, numeric)} {sign} {self.phrase(right, numeric)}"


def lock_time_in_words(time: int) -> str:
    return f"DAA score {time:,}" if time < LOCK_TIME_THRESHOLD else f"Unix time {time:,} ms"


def _literal(value: bytes) -> str:
    return f'"{value.decode()}"' if _TEXT.fullmatch(value) else abbreviate(value)


def _function_name(of: Term) -> str:
    return of.op.removeprefix("Op").lower()


def _only_matches(use: Term, item: Term) -> bool:
    matches = use.op in ("OpEqual", "OpNumEqual", "OpNot", "Op0NotEqual")
    return matches and all(arg is item or arg.value is not None for arg in use.args)


def _size_in_words(size: Range) -> str:
    low, high = size
    if not is_bounded(size):
        return f"{low:,} or more bytes" if low else "any bytes"
    if low == high:
        return "1 byte" if low == 1 else f"{low:,} bytes"
    return f"{low:,} to {high:,} bytes" if low else f"up to {high:,} bytes"


def _range_in_words(span: Range, widest: Range) -> str:
    low, high = span
    if low == high:
        return f", {low:,}"
    if low > widest[0]:
        return f" from {low:,} to {high:,}" if high < widest[1] else f" of at least {low:,}"
    return f" below {high + 1:,}" if high < widest[1] else ""
