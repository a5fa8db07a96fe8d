"""Turning a solution into real transactions, and putting them to the ledger."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from kforge_script.audit.drafts import Draft, DraftInput, DraftSpend, Hashing, Lock, Luck, Signing
from kforge_script.audit.formulas import Expr, Solution
from kforge_script.audit.programs import SHORTENED_DIGESTS, digest_of
from kforge_script.audit.values import Bytes, of_unsigned
from kforge_script.chain import Ledger
from kforge_script.engine import run_input
from kforge_script.engine.meter import MAX_UNITS, least_budget
from kforge_script.paths.terms import within
from kforge_script.script import ScriptError
from kforge_script.script.instructions import push_data
from kforge_script.tx import (
    Binding,
    Coin,
    HashType,
    Input,
    Outpoint,
    Output,
    ScriptPublicKey,
    Signer,
    Transaction,
    mass_of,
    signature_hash,
)
from kforge_script.tx.sighash import HASH_TYPES

_NONCES, _PINS, _FULL_CHECKS = 4_096, 10_000, 200


def replay(
    drafts: Sequence[Draft], hashes: Sequence[Hashing], solution: Solution
) -> list[Transaction]:
    """The transactions, once a new ledger has mined them. Raises where it refuses one."""
    ledger, real = Ledger(), _RealBytes(solution)
    mined: list[Transaction] = []
    for draft in drafts:
        real.work_out(hashes, [each for one in draft.spends for each in one.signings.values()])
        tx = _transaction(draft, real)
        for coin in tx.coins or ():
            if coin.outpoint.transaction_id not in (each.id for each in mined):
                ledger.add(coin)
        ledger.advance(solution(draft.now) - ledger.daa_score())
        ledger.confirm(tx)
        real.known[draft.id] = tx.id
        mined.append(tx)
    return mined


class _RealBytes:
    """A solution holds invented digests, ids and signatures, and this puts the true ones in."""

    def __init__(self, solution: Solution) -> None:
        self.solution = solution
        self.known: dict[bytes, bytes] = {}

    def __call__(self, value: Bytes) -> bytes:
        data = value.under(self.solution)
        for invented, true in self.known.items():
            data = data.replace(invented, true)
        return data

    def of_hash(self, value: Expr) -> bytes:
        return self(of_unsigned(value, 32))

    def script(self, lock: Lock) -> ScriptPublicKey:
        return ScriptPublicKey.from_prefixed(self(lock.value))

    def work_out(self, hashes: Sequence[Hashing], signings: Sequence[Signing]) -> None:
        """Each round settles one more level of hashes within hashes."""
        for _ in range(len(hashes) + 1):
            before = self.known.copy()
            for op, operands, stand_in in hashes:
                digest = _digest(op, list(map(self, operands)))
                self.known |= {stand_in[:size]: digest[:size] for size in SHORTENED_DIGESTS}
            if self.known == before:
                break
        for stand_in, signer, message in signings:
            if message and len(digest := self(message)) == 32:
                self.known[stand_in] = signer.sign(digest)


def _digest(op: str, operands: list[bytes]) -> bytes:
    try:
        return digest_of(op, operands)
    except ScriptError:  # on a path that is not taken, a key may have any size
        return bytes(32)


def _transaction(draft: Draft, real: _RealBytes) -> Transaction:
    solution = real.solution
    places = {solution(each.index): each for each in draft.spends if solution(each.present)}
    given = (places.get(at) or draft.wallet[at] for at in range(solution(draft.input_count)))
    inputs = [_input(each, real) for each in given]
    outputs = []
    for each in draft.outputs[: solution(draft.output_count)]:
        author = solution(each.author)
        binding = Binding(author, real.of_hash(draft.covenant_of(each))) if author >= 0 else None
        outputs.append(Output(solution(each.amount), real.script(each.lock), binding))
    tx = Transaction(
        tuple(inputs),
        tuple(outputs),
        solution(draft.version),
        solution(draft.lock_time),
        subnetwork_id=solution(draft.lane).to_bytes(20, "little"),
        gas=solution(draft.gas),
        payload=real(draft.payload)[: solution(draft.payload_size)],
    )
    # Signatures cover the budgets, which are learnt by running the signed scripts.
    trial = _signed(tx, draft, places)
    for at in range(len(inputs)):
        budget = least_budget(run_input(trial, at, limit=MAX_UNITS).script_units, tx.version)
        tx = tx.with_input(at, **{"compute_budget" if tx.version else "sig_op_count": budget or 0})
    return _signed(replace(tx, storage_mass=mass_of(tx).storage or 0), draft, places)


def _input(given: DraftInput, real: _RealBytes) -> Input:
    solution, utxo = real.solution, given.utxo
    outpoint = Outpoint(real.of_hash(utxo.transaction_id), solution(utxo.output))
    coin = Coin(
        outpoint,
        solution(utxo.amount),
        real.script(utxo.lock),
        solution(utxo.born),
        covenant_id=real.of_hash(utxo.covenant_id) if solution(utxo.covenant_id) else None,
    )
    items = given.pushed(given.path_under(solution)) if isinstance(given, DraftSpend) else []
    script = b"".join(push_data(real(each)) for each in items)
    return Input(outpoint, script, solution(given.sequence.value.unsigned), coin=coin)


def _signed(tx: Transaction, draft: Draft, places: dict[int, DraftSpend]) -> Transaction:
    def signature(signer: Signer, at: int, hash_type: int) -> bytes:
        digest = signature_hash(tx, at, hash_type, len(signer.public) == 33)
        return signer.sign(digest)

    inputs = []
    for at, each in enumerate(tx.inputs):
        script = each.signature_script
        if at not in places:
            key = draft.party.keys[0]
            script = push_data(signature(key, at, HashType.ALL) + bytes([HashType.ALL]))
        for stand_in, signer, message in places[at].signings.values() if at in places else ():
            if not message and stand_in in script:
                after = script[script.index(stand_in) + len(stand_in)]
                hash_type = after if after in HASH_TYPES else HashType.ALL
                script = script.replace(stand_in, signature(signer, at, hash_type))
        inputs.append(replace(each, signature_script=script))
    return replace(tx, inputs=tuple(inputs))


def with_luck(luck: Luck, solution: Solution, required: Expr) -> Solution | None:
    """The solution with a preimage that really gives the bytes it needs, if one is found."""
    chunks = (e.unsigned for when, text in luck.operands[0].cases if solution(when) for e in text)
    unknowns = (each for each in within(chunks) if each.op == "unknown")
    nonce = max(unknowns, key=lambda each: each.high, default=None)
    if nonce is None:
        return None
    wanted, size = luck.wanted
    for attempt, guess in enumerate(_guesses(nonce)):
        trial = Solution(solution.unknowns | {nonce: guess})
        digest = _digest(luck.op, [each.under(trial) for each in luck.operands])
        got = int.from_bytes(digest[luck.start :][:size], "little")
        if attempt < _FULL_CHECKS or got == solution(wanted):
            trial = Solution(trial.unknowns | {wanted: got})
            if trial(required):
                return trial
    return None


def _guesses(nonce: Expr) -> Iterator[int]:
    size = nonce.high.bit_length() // 8
    pins = (int.from_bytes(f"{pin:0{size}}".encode(), "little") for pin in range(_PINS))
    return (each for each in chain(range(_NONCES), pins) if each <= nonce.high)
