"""Seeded random transactions. `case(n)` is always the same one, with all its coins."""

from dataclasses import replace

from kforge_script.engine import Oracle, run_input
from kforge_script.engine.meter import MAX_UNITS, least_budget
from kforge_script.script import push
from kforge_script.tx import (
    Binding,
    Coin,
    Input,
    Outpoint,
    Output,
    ScriptPublicKey,
    Transaction,
    signature_hash,
)
from kforge_script.tx.transaction import NATIVE_LANE, genesis_id
from tools.fuzz.operands import Operands, Signature, public_key, sign, signature
from tools.fuzz.programs import Program
from tools.fuzz.values import CHAIN, COVENANT_IDS, LOCK_TIMES, SEQUENCES, Draw


class _WholeChain(dict[bytes, bytes | None]):
    """Knows every block: those that it does not hold are off the chain."""

    def __contains__(self, block: object) -> bool:
        return True

    def __missing__(self, block: bytes) -> None:
        return None


KNOWN_CHAIN = Oracle(sequence_commitments=_WholeChain(CHAIN))

_ANYONE = ScriptPublicKey(b"\x51")
_ODD_AMOUNTS = (0, 1, 2**63 - 1, 2**63)
_SCORES = (0, 1, 480_000_000, 2**63 - 1, 2**63, 2**64 - 1)


def case(seed: int) -> Transaction:
    return case_and_input(seed)[0]


def case_and_input(seed: int) -> tuple[Transaction, int]:
    """A transaction, and which of its inputs runs a random script. The others are trivial."""
    draw = Draw(seed)
    tx = _frame(draw)
    index = draw.below(len(tx.inputs))
    lock, witness, tail = _scripts(draw, tx, index)
    tx = tx.with_input(index, coin=replace(tx.inputs[index].coin, script=lock))
    signed = _sign(draw, tx, index, witness, tail)
    if draw.chance(0.15):
        units = run_input(signed, index, oracle=KNOWN_CHAIN, limit=MAX_UNITS).script_units
        budget = max(0, (least_budget(units, tx.version) or 0) - draw.below(2))
        tx = tx.with_input(index, **{"compute_budget" if tx.version else "sig_op_count": budget})
        signed = _sign(draw, tx, index, witness, tail)
    return signed, index


def _frame(draw: Draw) -> Transaction:
    version = draw.among((0, 1, 1))
    inputs = tuple([_input(draw, version, n) for n in range(draw.among((1, 1, 1, 1, 1, 2, 2, 3)))])
    outputs = [_output(draw, version, inputs) for _ in range(draw.among((0, 1, 1, 1, 2, 2, 3)))]
    plain = draw.chance(0.8)
    tx = Transaction(
        inputs,
        tuple(outputs),
        version,
        lock_time=draw.among(LOCK_TIMES),
        subnetwork_id=NATIVE_LANE if plain else draw.randbytes(4) + bytes(16),
        gas=0 if plain else draw.among(_SCORES),
        payload=draw.randbytes(draw.among((0, 0, 3, 8, 40))),
        storage_mass=draw.among((0, 0, 20_000)),
    )
    for (author, _), started in tx.covenants.geneses.items():
        if draw.chance(0.98):
            binding = Binding(author, genesis_id(tx, author, started))
            for each in started:
                tx = tx.with_output(each, covenant=binding)
    return tx


def _amount(draw: Draw) -> int:
    return draw.among(_ODD_AMOUNTS) if draw.chance(0.02) else 1 + draw.getrandbits(draw.below(56))


def _input(draw: Draw, version: int, index: int) -> Input:
    # Coins never total 2⁶⁴, which is over six times the supply: the node's sum would overflow.
    amount = _amount(draw) % (2**62 if index else 2**64)
    outpoint = Outpoint(draw.randbytes(32), draw.among((0, 0, 1, 128, 2**32 - 1)))
    covenant_id = draw.among(COVENANT_IDS) if draw.chance(0.7) else None
    coin = Coin(outpoint, amount, _ANYONE, draw.among(_SCORES), draw.chance(0.2), covenant_id)
    ample = draw.chance(0.9)
    count = 0 if version else 255 if ample else draw.below(3)
    budget = (65_535 if ample else draw.below(22)) if version else 0
    return Input(outpoint, b"", draw.among(SEQUENCES), count, budget, coin)


def _output(draw: Draw, version: int, inputs: tuple[Input, ...]) -> Output:
    script = draw.randbytes(draw.among((0, 1, 6, 34, 35, 37, 38, 140)))
    binding = None
    if version and draw.chance(0.7):
        author = draw.below(len(inputs))
        carried = inputs[author].coin.covenant_id if draw.chance(0.85) else None
        binding = Binding(author + draw.chance(0.003), carried or b"\x9e" * 32)
    return Output(_amount(draw), ScriptPublicKey(script, draw.among((0, 0, 0, 1, 258))), binding)


def _scripts(draw: Draw, tx: Transaction, index: int) -> tuple[ScriptPublicKey, Operands, bytes]:
    """A lock, the witness items for it, and the bytes that follow them."""
    if draw.chance(0.02):
        one = signature(draw, draw.chance(0.5))
        lock = ScriptPublicKey.pay_to_key(public_key(one.secret, one.ecdsa))
        return lock, [one._replace(damaged=draw.chance(0.3))], b""
    program = Program(draw, tx, index)
    program.write()
    script = b"" if draw.chance(0.002) else program.script
    if draw.chance(0.7):
        lock, tail = ScriptPublicKey.pay_to_script(script), draw.push(script)
    else:
        lock, tail = ScriptPublicKey(script, int(draw.chance(0.01))), b""
    if draw.chance(0.02):
        tail = draw.among((draw.damage(tail), script, draw.randbytes(1) + tail))
    return lock, program.witness, tail


def _sign(draw: Draw, tx: Transaction, index: int, witness: Operands, tail: bytes) -> Transaction:
    def made(item: bytes | Signature) -> bytes:
        if isinstance(item, bytes):
            return item
        digest = signature_hash(tx, index, item.hash_type, item.ecdsa)
        whole = sign(draw, digest, item.secret, item.ecdsa) + bytes([item.hash_type])
        return draw.damage(whole) if item.damaged else whole

    script = b"".join([push(made(item)) for item in witness]) + tail
    return tx.with_input(index, signature_script=script)
