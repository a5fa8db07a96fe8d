"""Small transactions, signed with a fixed key, for tests that change one thing."""

from kforge_script.script import assemble, push
from kforge_script.tx import (
    Coin,
    Input,
    Outpoint,
    Output,
    ScriptPublicKey,
    Transaction,
    kas,
    signature_hash,
)
from kforge_script.tx.curve import compressed_key, sign_schnorr

SECRET = bytes(31) + b"\x03"
WALLET = ScriptPublicKey.pay_to_key(compressed_key(SECRET)[1:])


def signature(tx):
    return sign_schnorr(signature_hash(tx, 0), SECRET, bytes(32)) + b"\x01"


def signed(tx):
    return tx.with_input(0, signature_script=push(signature(tx)))


def _unsigned(script, held, paid, version, budget, sequence, fields):
    coin = Coin(Outpoint(b"\xab" * 32, 0), held, script, 100)
    commitment = {"compute_budget" if version else "sig_op_count": budget}
    spend = Input(coin.outpoint, sequence=sequence, coin=coin, **commitment)
    outputs = [each if isinstance(each, Output) else Output(each, WALLET) for each in paid]
    return Transaction((spend,), tuple(outputs), version, **fields)


def payment(held=10**9, paid=(990_000_000,), *, version=1, budget=None, sequence=0, **fields):
    if budget is None:
        budget = 10 if version else 1
    return signed(_unsigned(WALLET, held, paid, version, budget, sequence, fields))


def script_spend(source, *items, version=1, budget=0, sequence=0, **fields):
    redeem = assemble(source) if isinstance(source, str) else source
    lock = ScriptPublicKey.pay_to_script(redeem)
    tx = _unsigned(lock, kas(10), [kas(9)], version, budget, sequence, fields)
    return tx.with_input(0, signature_script=b"".join(map(push, [*items, redeem])))
