"""The condition under which a spend passes: each path's terms, read as formulas."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, product

from kforge_script.audit.drafts import Draft, DraftSpend, Hashes, Luck, Signing, invented
from kforge_script.audit.formulas import (
    ALWAYS,
    NEVER,
    Budget,
    Expr,
    all_of,
    any_of,
    choose,
    first_of,
    integer,
    truth,
    unknown,
    unknown_condition,
)
from kforge_script.audit.guards import GUESSABLE_SIZE, bytes_to_guess
from kforge_script.audit.values import (
    Bytes,
    Chunk,
    Number,
    bits_of,
    encoded,
    known_text,
    of_bits,
    of_bytes,
    of_text,
    of_unsigned,
    one_of,
    size_of,
    sliced,
    unknown_text,
)
from kforge_script.paths.ending import Ending
from kforge_script.paths.facts import Evaluation, Merge, Trail, signed_parts, signed_sizes
from kforge_script.paths.terms import (
    ECDSA_CHECKS,
    HASHES,
    MESSAGE_CHECKS,
    MULTISIGS,
    SIGNATURE_CHECKS,
    Term,
    reads_as_number,
    subject_of,
    within,
)
from kforge_script.script import push
from kforge_script.script.numbers import MAX_NUMBER_SIZE
from kforge_script.tx import Signer
from kforge_script.tx.curve import SIGNATURE_SIZE
from kforge_script.tx.parts import SEQUENCE_DISABLED, SEQUENCE_MASK
from kforge_script.tx.sighash import HASH_TYPES
from kforge_script.tx.transaction import LOCK_TIME_THRESHOLD

_WORK_PER_TERM, _WORK_PER_VISIT, _WORK_PER_CHUNK = 1_500, 150, 100
_LUCKY_SIZE = 4  # so few bytes of a digest can be had by trying

# A result, and the condition under which its opcode succeeds.
Attempt = tuple[Bytes, Expr]


def _quotient(a: Expr, b: Expr) -> Expr:
    """Rounded towards zero, as the node does."""
    size = abs(a) // abs(b)
    return choose(choose(a < 0, b < 0, b >= 0), size, -size)


def _remainder(a: Expr, b: Expr) -> Expr:
    size = abs(a) % abs(b)
    return choose(a < 0, -size, size)


# The walk has rewritten the other comparisons in terms of these.
_ARITHMETIC: dict[str, Callable[..., Expr]] = {
    "OpAdd": operator.add,
    "OpSub": operator.sub,
    "OpMul": operator.mul,
    "OpDiv": _quotient,
    "OpMod": _remainder,
    "OpNegate": operator.neg,
    "OpAbs": abs,
    "OpBin2Num": lambda a: a,
    "OpNot": lambda a: a.equals(0),
    "Op0NotEqual": lambda a: ~a.equals(0),
    "OpNumEqual": Expr.equals,
    "OpLessThan": operator.lt,
    "OpMin": lambda a, b: choose(a < b, a, b),
    "OpMax": lambda a, b: choose(a < b, b, a),
    "OpWithin": lambda a, low, high: (a >= low) & (a < high),
}
_BITWISE: dict[str, Callable[[Expr, Expr], Expr]] = {
    "OpAnd": operator.and_,
    "OpOr": operator.or_,
    "OpXor": lambda a, b: choose(a, ~b, b),
}


def _bitwise(op: str, first: Bytes, second: Bytes) -> Attempt:
    cases, ties = [], []
    for (a, ours), (b, theirs) in product(first.cases, second.cases):
        if size_of(ours) == size_of(theirs):
            (left, tie), (right, other_tie) = bits_of(ours), bits_of(theirs)
            cases.append((a & b, of_bits(list(map(_BITWISE[op], left, right)))))
            ties.append((a & b).implies(tie & other_tie))
    return Bytes(cases), all_of(ties)


def _among(members: Sequence[Expr], nth: Expr | None = None) -> Attempt:
    """How many of these conditions hold, or else the place of the `nth` that does."""
    before = list(accumulate((choose(each, 1, 0) for each in members), initial=integer(0)))
    if nth is None:
        return Number(before[-1]), ALWAYS
    cases = [(each & before[at].equals(nth), integer(at)) for at, each in enumerate(members)]
    return Number(first_of(cases)), nth.between(0, before[-1] - 1)


def _in_covenant(ids: Iterable[Expr], count: Expr, covenant: Bytes, *nth: Bytes) -> Attempt:
    wanted = covenant.unsigned
    members = [(count > at) & each.equals(wanted) & ~each.equals(0) for at, each in enumerate(ids)]
    value, found = _among(members, *(each.number for each in nth))
    return value, covenant.size.equals(32) & found


class Encoder:
    def __init__(self, draft: Draft, spend: DraftSpend, hashes: Hashes, budget: Budget) -> None:
        self._draft, self._spend, self._hashes = draft, spend, hashes
        self._party, self._budget = draft.party, budget
        self._attempts: dict[object, Attempt] = {}
        self._ending: Ending
        self._values: dict[Term, Attempt]
        self._forced: dict[Term | None, bool]  # the choices of which one arm is closed
        self._choices: dict[Term, Expr] = defaultdict(unknown_condition)

    def passes(self, only: Ending | None) -> Expr:
        spend, conditions = self._spend, []
        for ending, items in spend.witnesses.items():
            self._ending, self._forced = ending, {}
            self._values = {term: (item.value, ALWAYS) for term, item in items.items()}
            is_open = only in (None, ending) and not self._party.lacks_a_key_for(ending)
            self._budget.spend(_WORK_PER_VISIT * len(ending.terms) * is_open)
            conditions.append(self._follows(ending.facts.trail, {}) if is_open else NEVER)
            if conditions[-1] is not NEVER:
                reached = self._values.__contains__
                for digest in filter(reached, ending.script_hashes):
                    spend.successors.append(self.value(digest.args[0]))
                for read in filter(reached, ending.named("OpTxOutputSpk", "OpTxOutputSpkSubstr")):
                    spend.outputs_read[ending, read] = self.value(read.args[0]).number
        return any_of(spend.path.equals(nth) & each for nth, each in enumerate(conditions))

    def _follows(self, trail: Trail, merges: dict[Merge, Expr]) -> Expr:
        def condition(event: Evaluation | Merge) -> Expr:
            if isinstance(event, Merge):
                if event not in merges:
                    first, second = (self._follows(e, merges) for e in (event.first, event.second))
                    if first is NEVER or second is NEVER:
                        self._forced[event.choice] = second is NEVER
                        merges[event] = first | second
                    else:
                        merges[event] = choose(self._choices[event.choice], first, second)
                return merges[event]
            value = self.value(event.term)
            succeeds = self._values[event.term][1]
            if event.holds is None:
                return succeeds
            return succeeds & (value.is_true if event.holds else ~value.is_true)

        return all_of(map(condition, trail))

    def _operands(self, of: Term) -> tuple[Term, ...]:
        """Most rounds of an unrolled loop lie past our bounds, and are never worked out."""
        known = self._forced.get(of.choice)
        return of.args if known is None else (of.args[not known],) * 2

    def value(self, root: Term) -> Bytes:
        for each in within([root], self._values, self._operands):
            args = [self._values[arg][0] for arg in self._operands(each)]
            # The same term means the same on another path, unless it counts the witness.
            key = (each, *args, each.op == "item count" and len(self._ending.items))
            if key not in self._attempts:
                self._budget.spend(_WORK_PER_TERM)
                value, succeeds = self._attempt(each, args)
                if not isinstance(value, Number):
                    self._budget.spend(_WORK_PER_CHUNK * sum(len(text) for _, text in value.cases))
                numbers = (
                    v for t, v in zip(each.args, args, strict=True) if reads_as_number(each, t)
                )
                numeric = all_of(number.is_numeric for number in numbers)
                self._attempts[key] = value, numeric & succeeds & value.exists
            self._values[each] = self._attempts[key]
        return self._values[root][0]

    def _attempt(self, made: Term, args: list[Bytes]) -> Attempt:
        op = made.op
        if made.value is not None:
            return of_bytes(made.value), ALWAYS
        if op in _ARITHMETIC:
            divides = ~args[1].number.equals(0) if op in ("OpDiv", "OpMod") else ALWAYS
            return Number(_ARITHMETIC[op](*(each.number for each in args))), divides
        if op in _BITWISE:
            return _bitwise(op, *args)
        if op in HASHES:
            return self._hash(made, args), ALWAYS
        if op in SIGNATURE_CHECKS:
            return self._signature_check(made, args)
        if side := subject_of(made):
            index, *more = (each.number for each in args)
            count = self._draft.input_count if side == "input" else self._draft.output_count
            read = self._input if side == "input" else self._output
            value, succeeds = read(op, index, more)
            return value, succeeds & index.between(0, count - 1)
        if (computed := self._computed(made, args)) is not None:
            return computed, ALWAYS
        return self._of_transaction(op, args)

    def _computed(self, made: Term, args: list[Bytes]) -> Bytes | None:
        match made.op:
            case "either" if args[0] is args[1]:
                return args[0]
            case "either" if made.choice:
                choice = self._choices[made.choice]
                return one_of([(choice, args[0]), (~choice, args[1])])
            case "item count":
                return Number(len(self._ending.items))
            case "state":
                span = self._spend.program.open_pushes[made.args[0].shift]
                return of_text(sliced(self._spend.text, span.start, span.stop))
            case "OpCat":
                return args[0] + args[1]
            case "OpSubstr":
                return self._lucky_slice(made) or args[0].slice(args[1].number, args[2].number)
            case "OpSize":
                return Number(args[0].size)
            case "OpEqual":
                return Number(args[0].equals(args[1]))
            case "OpInvert":
                return Bytes(
                    (when, tuple(Chunk(-value + (256**size - 1), size) for value, size in text))
                    for when, text in args[0].cases
                )
            case "OpNum2Bin":
                forms = (encoded(args[0].number, size) for size in range(MAX_NUMBER_SIZE + 1))
                return Bytes((args[1].number.equals(size_of(t)) & fits, t) for fits, t in forms)
        return None

    def _of_transaction(self, op: str, args: list[Bytes]) -> Attempt:
        draft, sequence = self._draft, self._spend.sequence
        numbers = {
            "OpTxVersion": draft.version,
            "OpTxInputCount": draft.input_count,
            "OpTxOutputCount": draft.output_count,
            "OpTxLockTime": draft.lock_time,
            "OpTxGas": draft.gas,
            "OpTxPayloadLen": draft.payload_size,
            "OpTxInputIndex": self._spend.index,
        }
        match op:
            case "OpTxSubnetId":
                return of_text((Chunk(draft.lane, 4), *known_text(bytes(16)))), ALWAYS
            case "OpTxPayloadSubstr":
                start, end = (each.number for each in args)
                return draft.payload.slice(start, end), end <= draft.payload_size
            case "OpCheckLockTimeVerify":
                needed, given = args[0].unsigned, draft.lock_time
                same_unit = (needed >= LOCK_TIME_THRESHOLD) | (given < LOCK_TIME_THRESHOLD)
                return Number(1), (needed <= given) & same_unit & ~sequence.is_final
            case "OpCheckSequenceVerify":
                needed = args[0].unsigned
                waited = sequence.is_lock & (needed % (SEQUENCE_MASK + 1) <= sequence.age)
                return Number(1), (needed >= SEQUENCE_DISABLED) | waited
            case "OpCovInputCount" | "OpCovInputIdx":
                ids = map(draft.input_covenant, range(len(draft.wallet)))
                return _in_covenant(ids, draft.input_count, *args)
            case "OpCovOutputCount" | "OpCovOutputIdx":
                ids = map(draft.covenant_of, draft.outputs)
                return _in_covenant(ids, draft.output_count, *args)
            case "OpZkPrecompile":
                return Number(1), truth(self._party.insider)
            case "OpChainblockSeqCommit":
                return of_text(unknown_text(32)), ALWAYS
        return Number(numbers[op]), ALWAYS

    def _input(self, op: str, index: Expr, more: list[Expr]) -> Attempt:
        draft = self._draft
        match op:
            case "OpAuthOutputCount" | "OpAuthOutputIdx":
                outputs = enumerate(draft.outputs)
                members = [(draft.output_count > at) & e.author.equals(index) for at, e in outputs]
                return _among(members, *more)
            case "OpTxInputAmount":
                value: Bytes = Number(draft.of_input(index, lambda each: each.utxo.amount))
            case "OpTxInputDaaScore":
                value = Number(draft.of_input(index, lambda each: each.utxo.born))
            case "OpTxInputIsCoinbase":
                value = Number(unknown(0, 1))
            case "OpOutpointIndex":
                value = Number(draft.of_input(index, lambda each: each.utxo.output))
            case "OpOutpointTxId":
                value = of_unsigned(draft.of_input(index, lambda e: e.utxo.transaction_id), 32)
            case "OpInputCovenantId":
                value = of_unsigned(draft.input_covenant(index), 32)
            case "OpTxInputSeq":
                value = draft.of_input(index, lambda each: each.sequence).value
            case "OpTxInputScriptSigLen":
                value = Number(self._script_size(index))
            case "OpTxInputScriptSigSubstr":
                value = one_of(list(self._script_slices(index, *more)))
            case _:
                value = _of_script(op, draft.of_input(index, lambda e: e.utxo.lock).value, more)
        return value, ALWAYS

    def _output(self, op: str, index: Expr, more: list[Expr]) -> Attempt:
        output = self._draft.output(index)
        match op:
            case "OpTxOutputAmount":
                return Number(output.amount), ALWAYS
            case "OpOutputAuthorizingInput":
                return Number(output.author), ALWAYS
            case "OpOutputCovenantId":
                return of_unsigned(self._draft.covenant_of(output), 32), ALWAYS
        return _of_script(op, output.lock.value, more), ALWAYS

    def _script_size(self, index: Expr) -> Expr:
        if index is self._spend.index:
            return self._spend.script_size
        cases = [(each.stands_at(index), each.script_size) for each in self._draft.spends]
        return first_of([*cases, (ALWAYS, self._draft.other_script_size)])

    def _script_slices(self, index: Expr, start: Expr, end: Expr) -> Iterator[tuple[Expr, Bytes]]:
        """A slice of each signature script that may be at this index."""
        size = self._script_size(index)
        is_own = index is self._spend.index
        for spend in [self._spend] if is_own else self._draft.spends:
            # Most slices lie in the redeem script, and there the witness before it is no matter.
            low, high = (each - size + size_of(spend.text) for each in (start, end))
            part = (
                of_text(spend.text).slice(low, high)
                if low.low >= 0
                else spend.signature_script.slice(start, end)
            )
            yield ALWAYS if is_own else spend.stands_at(index), part
        if self._party.insider and not is_own and (width := (end - start).known):
            yield self._draft.is_wallet(index), of_text(unknown_text(width))
        elif not is_own and start.known == 0 and end.known == 1:
            yield self._draft.is_wallet(index), of_bytes(push(bytes(SIGNATURE_SIZE + 1))[:1])

    def _hash(self, made: Term, args: list[Bytes]) -> Bytes:
        ending = self._ending
        hides = made not in ending.script_hashes and any(each.known is None for each in args)
        if hides and self._party.insider:
            return of_text(unknown_text(32))
        if hides and _is_weak(ending, made):
            return self._luck(made, args, 0, 32)
        chunks = sum(len(text) for _, text in args[0].cases)
        self._budget.spend(_WORK_PER_TERM * len(self._hashes.made) * chunks)
        return of_unsigned(self._hashes.digest(made.op, *args), 32)

    def _lucky_slice(self, cut: Term) -> Bytes | None:
        whole, start, end = cut.args
        short = start.value is not None and 0 < cut.size[1] <= _LUCKY_SIZE and end.shift <= 32
        if not (short and whole.op in HASHES):
            return None
        operands = [self._values[each][0] for each in whole.args]
        if all(each.known is not None for each in operands):
            return None
        return self._luck(whole, operands, start.shift, cut.size[1])

    def _luck(self, digest: Term, operands: list[Bytes], start: int, size: int) -> Bytes:
        (wanted,) = unknown_text(size)
        self._spend.luck.append(Luck(digest.op, operands, start, wanted, self._ending))
        return of_text((wanted,))

    def _signature_check(self, check: Term, args: list[Bytes]) -> Attempt:
        """A signature that is not empty must be well formed, so it is one that the party made."""
        signatures, keys = ([self._values[t][0] for t in part] for part in signed_parts(check))
        message = args[1] if check.op in MESSAGE_CHECKS else None
        size, key_size = signed_sizes(check)
        all_empty = all_of(each.size.equals(0) for each in signatures) if not message else NEVER
        if self._party.insider:
            formed = all_of(each.size.equals(size) for each in signatures)
            return Number(formed & unknown_condition()), formed | all_empty
        made = [self._signed(e, message) for e in self._party.signers(check.op in ECDSA_CHECKS)]

        def is_by(signature: Bytes, stand_in: bytes) -> Expr:
            forms = [bytes([each]) for each in sorted(HASH_TYPES)] if message is None else [b""]
            return any_of(signature.equals(of_bytes(stand_in + each)) for each in forms)

        def matches(signature: Bytes, key: Bytes) -> Expr:
            return any_of(
                key.equals(of_bytes(each.signer.public)) & is_by(signature, each.stand_in)
                for each in made
            )

        # Each signature takes a later key than the one before it.
        matched = [ALWAYS] * (len(keys) + 1)
        for signature in signatures:
            steps = (
                before & matches(signature, key) for before, key in zip(matched, keys, strict=False)
            )
            matched = list(accumulate(steps, operator.or_, initial=NEVER))
        if check.op in MULTISIGS:
            return Number(matched[-1]), matched[-1] | all_empty
        formed = any_of(is_by(signatures[0], each.stand_in) for each in made)
        formed &= keys[0].size.equals(key_size)
        return Number(matched[-1]), formed | all_empty

    def _signed(self, signer: Signer, message: Bytes | None) -> Signing:
        signings, key = self._spend.signings, (signer.public, message)
        if key not in signings:
            place = self._draft.nth, self._draft.spends.index(self._spend), len(signings)
            signings[key] = Signing(invented(f"signature {place}", SIGNATURE_SIZE), signer, message)
        return signings[key]


def _of_script(op: str, script: Bytes, bounds: list[Expr]) -> Bytes:
    """An input's or an output's script: its size, a slice of it, or the whole."""
    if op in ("OpTxInputSpkLen", "OpTxOutputSpkLen"):
        return Number(script.size)
    return script.slice(*bounds) if bounds else script


def _is_weak(ending: Ending, digest: Term) -> bool:
    """Whether it must equal a constant, and the witness gives too few bytes to hide anything."""
    free = sum(bytes_to_guess(ending, digest.args, lambda each: each.value is not None))
    return ending.facts.resolved(digest).value is not None and 0 < free <= GUESSABLE_SIZE
