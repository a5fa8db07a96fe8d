"""One transaction as formulas: what the node's rules require of it, and who gains.

The UTXOs of scripts stand at unknown places among the inputs. Every other input is a P2PK UTXO of
the party that sends the transaction.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from hashlib import shake_128
from itertools import combinations
from typing import NamedTuple

from kforge_script.audit.formulas import (
    ALWAYS,
    NEVER,
    ZERO,
    Expr,
    Formulas,
    Solution,
    all_of,
    any_of,
    choose,
    first_of,
    integer,
    pick,
    total,
    unknown,
    unknown_condition,
)
from kforge_script.audit.programs import Program, digest_of
from kforge_script.audit.values import (
    Bytes,
    Chunk,
    Number,
    Text,
    known_text,
    of_text,
    one_of,
    size_of,
    unknown_text,
)
from kforge_script.audit.witness import item_of
from kforge_script.chain.ledger import FIRST_SCORE, MILLISECONDS_PER_SCORE
from kforge_script.paths.costs import KEY_WITNESS, P2PK_SIZE
from kforge_script.paths.ending import Ending
from kforge_script.paths.facts import signed_parts
from kforge_script.paths.terms import INPUT_COUNT, OUTPUT_COUNT, SIGNATURE_CHECKS, Term, term
from kforge_script.rules.consensus import MAX_SIGNATURE_SCRIPT
from kforge_script.script.instructions import push_data
from kforge_script.tx import SOMPI_PER_KAS, PrivateKey, ScriptPublicKey, Signer, Transaction
from kforge_script.tx.mass import (
    GRAMS_PER_SIG_OP,
    MAX_STORAGE_MASS,
    MINIMUM_FEE_RATE,
    STORAGE_CONSTANT,
    mass_of,
    output_mass,
    p2pk_input_mass,
)
from kforge_script.tx.parts import FINAL_SEQUENCE, SEQUENCE_MASK, STANDARD_FORMS
from kforge_script.tx.transaction import LOCK_TIME_THRESHOLD

INPUTS = 5  # the most in a transaction, unless a path needs more; it has one more output
P2PK, P2PK_ECDSA, P2SH = range(3)

_MAX_SLOTS = 24
_FIRST_TIME = 1_700_000_000_000  # any ledger's clock is later
_LEAST_OUTPUT = STORAGE_CONSTANT // MAX_STORAGE_MASS
_MOST_BROUGHT = 10_000_000 * SOMPI_PER_KAS
_VARYING_PAYLOAD, _MAX_PAYLOAD = 256, 2_048
_FRAME_MASS = mass_of(Transaction((), ())).compute
_KEY_INPUT_MASS, _OUTPUT_MASS = p2pk_input_mass(0).compute, output_mass(P2PK_SIZE).compute


def invented(label: str, size: int = 32) -> bytes:
    """Bytes that no script holds by chance."""
    return shake_128(f"kforge audit: {label}".encode()).digest(size)


def as_integer(data: bytes) -> Expr:
    return integer(int.from_bytes(data, "little"))


def own_covenant(label: str) -> Expr:
    """No covenant id, or one that the party started and whose first bytes it found by trying."""
    started = as_integer(bytes(2) + invented(f"covenant of {label}", 30)) + unknown(0, 0xFFFF)
    return choose(unknown_condition(), started, 0)


class Party(NamedTuple):
    """Who sends the transactions, with keys of their own.

    An `insider` can also give any signature, preimage or proof, and spend any other UTXO.
    """

    keys: tuple[PrivateKey, ...]
    insider: bool = False

    def signers(self, ecdsa: bool) -> list[Signer]:
        return [key.ecdsa if ecdsa else key for key in self.keys]

    @property
    def public_keys(self) -> list[bytes]:
        return [each.public for ecdsa in (False, True) for each in self.signers(ecdsa)]

    def lacks_a_key_for(self, path: Ending) -> bool:
        """Whether the path needs a signature by a constant key that is not theirs."""
        theirs = {None, *self.public_keys}
        checks = (signed_parts(each) for each in path.held if each.op in SIGNATURE_CHECKS)
        return not self.insider and any(
            sum(key.value in theirs for key in keys) < len(signatures)
            for signatures, keys in checks
        )

    @property
    def script_hash(self) -> bytes:
        """Of a redeem script that asks only for their signature."""
        redeem = ScriptPublicKey.pay_to_key(self.keys[0].public).script
        return ScriptPublicKey.pay_to_script(redeem).payload


STRANGER = Party((PrivateKey(invented("stranger")), PrivateKey(invented("accomplice"))))
OWNER = Party((PrivateKey(invented("owner")),), insider=True)


class Lock(NamedTuple):
    """A standard output script. An ECDSA key is its `parity` byte and then the `payload`."""

    kind: Expr
    payload: Expr
    parity: Expr = ZERO

    @classmethod
    def unknown(cls) -> "Lock":
        return cls(unknown(P2PK, P2SH), unknown(0, 256**32 - 1), unknown(0, 255))

    @property
    def value(self) -> Bytes:
        def text(kind: int, head: bytes, tail: bytes) -> Text:
            parity = (Chunk(self.parity, 1),) * (kind == P2PK_ECDSA)
            return (
                *known_text(bytes(2) + head),
                *parity,
                Chunk(self.payload, 32),
                *known_text(tail),
            )

        forms = enumerate(STANDARD_FORMS.values())
        return Bytes((self.kind.equals(at), text(at, head, tail)) for at, (head, _, tail) in forms)

    def is_key(self, key: bytes) -> Expr:
        form = self.kind.equals(P2PK_ECDSA) & self.parity.equals(key[0])
        is_right_form = form if len(key) == 33 else self.kind.equals(P2PK)
        return is_right_form & self.payload.equals(as_integer(key[-32:]))

    def is_hash(self, digest: Expr) -> Expr:
        return self.kind.equals(P2SH) & self.payload.equals(digest)


class Utxo(NamedTuple):
    amount: Expr
    lock: Lock
    covenant_id: Expr  # zero for none
    transaction_id: Expr
    output: Expr
    born: Expr


class InputSequence(NamedTuple):
    """An input's sequence: a relative lock of `age` in its low half, unless the top bit is set."""

    age: Expr
    high: Expr

    @classmethod
    def unknown(cls) -> "InputSequence":
        return cls(unknown(0, SEQUENCE_MASK), unknown(0, SEQUENCE_MASK))

    @property
    def value(self) -> Bytes:
        return of_text((Chunk(self.age, 4), Chunk(self.high, 4)))

    @property
    def is_lock(self) -> Expr:
        return self.high < 1 << 31

    @property
    def is_final(self) -> Expr:
        return self.age.equals(SEQUENCE_MASK) & self.high.equals(FINAL_SEQUENCE >> 32)


class Hashing(NamedTuple):
    op: str
    operands: Sequence[Bytes]
    stand_in: bytes


class Luck(NamedTuple):
    """Bytes of a digest, from `start` on, that the party could reach by trying preimages."""

    op: str
    operands: Sequence[Bytes]
    start: int
    wanted: Chunk
    path: Ending


class Signing(NamedTuple):
    """A signature of the party's: of a `message`, or else of the spend's transaction."""

    stand_in: bytes
    signer: Signer
    message: Bytes | None


class Hashes:
    """Hashes as injective functions. A new preimage gets an invented digest, replaced later."""

    def __init__(self, earlier: Sequence[Hashing] = ()) -> None:
        self.made = list(earlier)

    def digest(self, op: str, *operands: Bytes) -> Expr:
        known = [each.known for each in operands if each.known is not None]
        is_real = len(known) == len(operands)
        new = digest_of(op, known) if is_real else invented(f"digest {len(self.made)}")
        cases = []
        for earlier in (each for each in self.made if each.op == op):
            same = all_of(map(Bytes.equals, operands, earlier.operands))
            cases += [(same, as_integer(earlier.stand_in))] * (same is not NEVER)
            if same is ALWAYS:
                return first_of(cases)
        self.made.append(Hashing(op, operands, new))
        return first_of([*cases, (ALWAYS, as_integer(new))])


@dataclass(eq=False)
class DraftInput:
    """`source` is `wallet` for a P2PK UTXO of the party's, or else the kind of a `Spendable`."""

    source: str
    utxo: Utxo
    present: Expr
    sequence: InputSequence = field(default_factory=InputSequence.unknown, init=False)


@dataclass(eq=False)
class DraftSpend(DraftInput):
    """The spend of a script's UTXO."""

    program: Program
    text: Text
    index: Expr = ZERO
    successors: list[Bytes] = field(default_factory=list)
    outputs_read: dict[tuple[Ending, Term], Expr] = field(default_factory=dict)
    signings: dict[tuple[bytes, Bytes | None], Signing] = field(default_factory=dict)
    luck: list[Luck] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.path = unknown(0, max(0, len(self.program.endings) - 1))
        # Paths share an item where they can, so that they share its formulas too.
        made = cache(lambda item, shape: item_of(shape))
        self.witnesses = {
            ending: {item: made(item, shape) for item, shape in shapes.items()}
            for ending, shapes in self.program.shapes.items()
        }
        self.items = [each for items in self.witnesses.values() for each in items.values()]

    def takes(self, path: Ending) -> Expr:
        return self.takes_any(lambda each: each is path)

    def takes_any(self, test: Callable[[Ending], bool]) -> Expr:
        """Whether the spend is made, by a path that passes the test."""
        chosen = (nth for nth, each in enumerate(self.program.endings) if test(each))
        return self.present & any_of(map(self.path.equals, chosen))

    def path_under(self, solution: Solution) -> Ending:
        return self.program.endings[solution(self.path)]

    def stands_at(self, index: Expr) -> Expr:
        return self.present & self.index.equals(index)

    def pushed(self, path: Ending) -> list[Bytes]:
        """The items of the signature script."""
        return [*(each.value for each in self.witnesses[path].values()), of_text(self.text)]

    @cached_property
    def script_size(self) -> Expr:
        """That of the signature script."""
        sizes = (total(_push(each).size for each in self.pushed(e)[:-1]) for e in self.witnesses)
        return pick(self.path, list(sizes)) + _push(of_text(self.text)).size

    @cached_property
    def signature_script(self) -> Bytes:
        scripts = (sum(map(_push, self.pushed(path)), of_text(())) for path in self.witnesses)
        return one_of([(self.path.equals(nth), each) for nth, each in enumerate(scripts)])


def _push(item: Bytes) -> Bytes:
    def header(size: int) -> Text:
        return known_text(push_data(bytes(size))[: -size or None])

    return Bytes((when, header(size_of(text)) + text) for when, text in item.cases)


class DraftOutput(NamedTuple):
    """An output. It continues the covenant of input `author`, or has no binding if that is -1."""

    amount: Expr
    lock: Lock
    author: Expr


def slots(programs: Sequence[Program]) -> tuple[int, int]:
    """The most inputs and outputs that a transaction with these scripts is given."""

    def needed(count: Term) -> int:
        least = (each.facts.range(count)[0] for one in programs for each in one.endings)
        return min(_MAX_SLOTS, max(least, default=0) + 1)

    inputs = max(INPUTS, needed(INPUT_COUNT))
    return inputs, max(inputs + 1, needed(OUTPUT_COUNT))


def is_past_bounds(path: Ending) -> bool:
    """Whether it needs a larger transaction than any that the search makes."""
    most = {INPUT_COUNT: _MAX_SLOTS, OUTPUT_COUNT: _MAX_SLOTS, term("OpTxPayloadLen"): _MAX_PAYLOAD}
    return any(path.facts.range(each)[0] > bound for each, bound in most.items())


class Draft:
    """One transaction, sent at the DAA score `now`."""

    def __init__(
        self, party: Party, spends: Sequence[DraftSpend], nth: int, *, in_order: bool
    ) -> None:
        self.party, self.spends, self.nth = party, spends, nth
        programs = [each.program for each in spends]
        # Each further way to be paid costs z3 work.
        self._script_hashes = [party.script_hash] * any(each.may_need_p2sh for each in programs)
        inputs, outputs = slots(programs)
        self._uses_ids = any(each.uses_covenant_ids for each in programs)
        self.input_count, self.output_count = unknown(1, inputs), unknown(1, outputs)
        for at, spend in enumerate(spends):
            spend.index = integer(at) if in_order else unknown(0, inputs - 1)
        self.wallet = list(map(self._wallet_input, range(inputs)))
        self.inputs = [*spends, *self.wallet]
        last_author = inputs - 1 if self._uses_ids else -1
        self.outputs = [
            DraftOutput(
                unknown(_LEAST_OUTPUT, 8 * _MOST_BROUGHT), Lock.unknown(), unknown(-1, last_author)
            )
            for _ in range(outputs)
        ]
        self.now = unknown(FIRST_SCORE, LOCK_TIME_THRESHOLD - 1)
        self.lock_time, self.version = unknown(0, 2**63 - 1), unknown(0, 1)
        reads_lane = any(each.named("OpTxSubnetId", "OpTxGas") for each in programs)
        self.lane, self.gas = (unknown(0, most * reads_lane) for most in (256**4 - 1, 2**63 - 1))
        cuts = [each for one in programs for each in one.payload_cuts]
        size = max((_VARYING_PAYLOAD if each is None else each for each in cuts), default=0)
        size = min(size, _MAX_PAYLOAD) or _VARYING_PAYLOAD * bool(cuts)
        self.payload = of_text(unknown_text(size, filter(None, cuts)))
        self.payload_size = unknown(0, size)
        least = len(KEY_WITNESS)
        self.other_script_size = unknown(least, MAX_SIGNATURE_SCRIPT if party.insider else least)
        self.id = invented(f"transaction {nth}")

    def _wallet_input(self, at: int) -> DraftInput:
        label = f"wallet {self.nth} {at}"
        lock = Lock(integer(P2PK), as_integer(self.party.keys[0].public))
        covenant = own_covenant(label) if self._uses_ids else ZERO
        if self.party.insider:
            lock, covenant = Lock.unknown(), unknown(0, 256**32 - 1)
        amount, born = unknown(_LEAST_OUTPUT, _MOST_BROUGHT), unknown(1, LOCK_TIME_THRESHOLD)
        utxo = Utxo(amount, lock, covenant, as_integer(invented(label)), ZERO, born)
        return DraftInput("wallet", utxo, self.is_wallet(integer(at)))

    def of_input(self, index: Expr, read: Callable[[DraftInput], Formulas]) -> Formulas:
        for spend in self.spends:
            if index is spend.index:
                return read(spend)
        conditions = [each.stands_at(index) for each in self.spends]
        conditions += map(index.equals, range(len(self.wallet)))
        return first_of(list(zip(conditions, map(read, self.inputs), strict=True)))

    def input_covenant(self, index: Expr | int) -> Expr:
        return self.of_input(integer(index), lambda each: each.utxo.covenant_id)

    def output(self, index: Expr) -> DraftOutput:
        return pick(index, self.outputs)

    def has_output(self, index: Expr) -> Expr:
        return index.between(0, self.output_count - 1)

    def covenant_of(self, output: DraftOutput) -> Expr:
        return choose(output.author < 0, 0, self.input_covenant(output.author))

    def any_output(self, *, read: bool) -> Utxo:
        """What some output becomes in the next block. With `read`, a script reads that output."""
        places = self._read if read else [unknown(0, len(self.outputs) - 1)]
        return pick(unknown(0, len(places) - 1), list(map(self._made, places)))

    def _made(self, at: Expr) -> Utxo:
        amount, lock, _ = output = self.output(at)
        return Utxo(amount, lock, self.covenant_of(output), as_integer(self.id), at, self.now + 1)

    @property
    def _read(self) -> list[Expr]:
        return list(dict.fromkeys(at for each in self.spends for at in each.outputs_read.values()))

    def is_wallet(self, index: Expr) -> Expr:
        """Whether the transaction has this input, and it is one of the party's P2PK UTXOs."""
        return (index < self.input_count) & ~any_of(each.stands_at(index) for each in self.spends)

    def is_kept(self, lock: Lock) -> Expr:
        """Whether the party alone can spend this."""
        keys = any_of(map(lock.is_key, self.party.public_keys))
        return keys | any_of(lock.is_hash(as_integer(each)) for each in self._script_hashes)

    def _paid(self, counts: Callable[[Lock], Expr]) -> Expr:
        return total(
            choose((self.output_count > at) & counts(each.lock), each.amount, 0)
            for at, each in enumerate(self.outputs)
        )

    @cached_property
    def _paid_away(self) -> Expr:
        return self._paid(lambda lock: ~self.is_kept(lock))

    def _spent(self, *sources: str) -> Expr:
        chosen = (each for each in self.inputs if each.source in sources)
        return total(choose(each.present, each.utxo.amount, 0) for each in chosen)

    @cached_property
    def fee(self) -> Expr:
        brought = self._spent("wallet") + self._spent("own", "carried")
        return brought + self._spent("victim", "output") - self._paid(lambda _: ALWAYS)

    @cached_property
    def leak(self) -> Expr:
        """What goes from the scripts to the party and the miner."""
        return self._spent("victim", "output") - self._paid_away

    def _lemma(self) -> Expr:
        """This follows from the rest, and spares z3 trying every place for each output."""
        places, paid = self._read[:_MAX_SLOTS], []
        for nth, at in enumerate(places):
            amount, lock, _ = self.output(at)
            is_new = all_of(~at.equals(earlier) for earlier in places[:nth])
            counts = is_new & self.has_output(at) & ~self.is_kept(lock)
            paid.append(choose(counts, amount, 0))
        return self._paid_away >= total(paid)

    @property
    def gain(self) -> Expr:
        return self.leak - self.fee

    @cached_property
    def least_fee(self) -> Expr:
        mass = self.input_count * _KEY_INPUT_MASS + self.output_count * _OUTPUT_MASS + _FRAME_MASS
        for each in self.spends:
            checks = min((cost.sig_ops for cost in each.program.costs), default=0)
            # It stands where a P2PK input with one signature check was counted.
            more = len(each.program.script) - len(KEY_WITNESS) + (checks - 1) * GRAMS_PER_SIG_OP
            mass += choose(each.present, more, 0)
        return mass * MINIMUM_FEE_RATE

    def rules(self) -> Iterator[Expr]:
        """What the node requires, apart from the scripts."""
        for spend in self.spends:
            yield spend.present.implies(spend.index < self.input_count)
        for one, other in combinations(self.spends, 2):
            yield ~(one.present & other.stands_at(one.index))
            same = one.utxo.output.equals(other.utxo.output)
            same &= one.utxo.transaction_id.equals(other.utxo.transaction_id)
            yield ~(one.present & other.present & same)
        for each in self.outputs:
            bound = ~self.covenant_of(each).equals(0) & (each.author < self.input_count)
            yield (each.author < 0) | (bound & self.version.equals(1))
        # A lane is four bytes and then zeros. The node keeps those that need only one for itself.
        is_native = self.lane.equals(0) & self.gas.equals(0)
        yield is_native | ((self.lane > 0xFF) & self.version.equals(1))
        for present, utxo, sequence in ((e.present, e.utxo, e.sequence) for e in self.inputs):
            yield present.implies(utxo.born <= self.now)
            yield (present & sequence.is_lock).implies(utxo.born + sequence.age <= self.now)
        time = (self.now - FIRST_SCORE) * MILLISECONDS_PER_SCORE + _FIRST_TIME
        passed = self.lock_time < choose(self.lock_time < LOCK_TIME_THRESHOLD, self.now, time)
        yield passed | all_of(each.present.implies(each.sequence.is_final) for each in self.inputs)
        yield from (self.fee >= self.least_fee, self._lemma())

    def needs(self) -> Iterator[Expr]:
        """What the rules only approximate, weakest first: enough fee, and little storage mass."""
        extra = total(
            pick(each.path, [integer(cost.fee) for cost in each.program.costs])
            for each in self.spends
        )
        for tenths in (11, 13, 16):
            yield self.fee * 10 >= self.least_fee * tenths
        yield self.fee >= self.least_fee + extra + self.payload_size * 2 * MINIMUM_FEE_RATE
        yield self.fee >= self.least_fee + extra * 2 + self.payload_size * 2 * MINIMUM_FEE_RATE
        checks = sum(
            max((len(e.state.checks) for e in s.program.endings), default=0) for s in self.spends
        )
        yield self.fee >= self.least_fee + extra * 3 + checks * GRAMS_PER_SIG_OP * MINIMUM_FEE_RATE
        for least in (SOMPI_PER_KAS // 10, SOMPI_PER_KAS):
            yield from (each.amount >= least for each in self.outputs)
        yield from (each.case.equals(0) for spend in self.spends for each in spend.items)

    def plain_wallet(self) -> Iterator[Expr]:
        for utxo in (each.utxo for each in self.wallet):
            yield utxo.lock.is_key(self.party.keys[0].public)
            yield from (utxo.covenant_id.equals(0), utxo.amount.equals(10 * SOMPI_PER_KAS))
            yield utxo.born.equals(FIRST_SCORE)

    def niceties(self) -> Iterator[Expr]:
        """What makes a transaction plain to read."""
        yield from (e.equals(0) for e in (self.lock_time, self.payload_size, self.lane, self.gas))
        yield from (each.utxo.born.equals(FIRST_SCORE) for each in self.spends if not self.nth)
        for one in self.inputs:
            yield from (one.sequence.high.equals(0), one.sequence.age.equals(0))
        yield from self.plain_wallet()
        for each in self.outputs:
            yield each.lock.is_key(self.party.keys[0].public)
            yield each.author < 0
        # Left to itself, z3 might fill an item with the invented digest of that very item.
        items = (each.value for spend in self.spends for each in spend.items)
        for item in (each for each in items if not isinstance(each, Number)):
            yield from (each.unsigned.equals(0) for _, text in item.cases for each in text)
