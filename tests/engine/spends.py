from kforge_script.script import assemble, push
from kforge_script.tx import Coin, Input, Outpoint, Output, ScriptPublicKey, Transaction

OUTPOINT = Outpoint(b"\x07" * 32, 0)


def spend_of(lock, witness=b"", budget=65_535, sequence=0):
    """A version 1 transaction that spends one coin with this bare script."""
    coin = Coin(OUTPOINT, 10**8, ScriptPublicKey(lock))
    spend = Input(OUTPOINT, witness, sequence, compute_budget=budget, coin=coin)
    return Transaction((spend,), (Output(10**7, ScriptPublicKey(b"\x51")),), version=1)


def redeeming(script, items=(), **options):
    """The same, with assembly or bytes behind a script hash."""
    script = assemble(script) if isinstance(script, str) else script
    witness = b"".join(map(push, [*items, script]))
    return spend_of(ScriptPublicKey.pay_to_script(script).script, witness, **options)
