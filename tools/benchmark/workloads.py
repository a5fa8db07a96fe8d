"""Transactions that nothing has seen before. Each call draws new keys, values and scripts."""

import os
import random
from dataclasses import replace
from hashlib import sha256

from kaspa.experimental import silverscript

from kforge_script import assemble, dice, write_transaction
from kforge_script.build import Spend, build
from kforge_script.dice.pricing import TYPICAL_EXPIRY, Rehearsal
from kforge_script.script import instructions, pushed_items
from kforge_script.tx import Coin, Outpoint, PrivateKey, ScriptPublicKey, Transaction, kas

CONTRACT = """
contract Guard(int limit, byte[32] digest) {
    entry open(int a, int b, byte[] secret) {
        require(a + b < limit);
        require(a * 2 > b);
        require(sha256(secret) == digest);
    }
}
"""


def unseen(tx: Transaction) -> Transaction:
    """A copy with none of the digests that building it worked out."""
    return replace(tx)


def _coin(script: ScriptPublicKey) -> Coin:
    return Coin(Outpoint(os.urandom(32), 0), kas(random.randint(5, 50)), script)


def _spend(witness: list[bytes]) -> Transaction:
    spend = Spend(_coin(ScriptPublicKey.pay_to_script(witness[-1])), witness)
    return build([spend], change=PrivateKey.generate().address, version=1)


def contract_call() -> tuple[list[object], list[object]]:
    """A constructor's arguments, and a passing call's."""
    secret, a = os.urandom(20), random.randint(1_000, 2_000)
    return [random.randint(10**4, 10**6), sha256(secret).digest()], [a, a - 7, secret]


def contract_spend() -> Transaction:
    constructor, arguments = contract_call()
    compiled = silverscript.compile(CONTRACT, constructor)
    witness = pushed_items(compiled.build_sig_script("open", arguments))
    return _spend([*witness, compiled.bytecode])


def fresh_terms(reveals: str = "either") -> dice.Terms:
    return dice.Terms(kas(1) + random.randrange(kas(9)), reveals=reveals)


def bet_records(count: int) -> list[dict]:
    bets = (dice.play_demo(fresh_terms()) for _ in range(count))
    return [write_transaction(tx) for bet in bets for tx in bet.transactions]


def join() -> Transaction:
    return dice.play_demo(fresh_terms()).transactions[1]


def signed_reveal() -> Transaction:
    return dice.play_demo(fresh_terms("signed")).transactions[2]


def raised_reveal() -> Transaction:
    """The signed form as a default room uses it: with a second input, to raise the fee."""
    stage = Rehearsal(terms := fresh_terms(), dice.quote(terms).fees, TYPICAL_EXPIRY)
    seed, fee_coin = dice.PlayerSeed.generate(), _coin(stage.player.address.script)
    return dice.build_player_reveal(stage.joined(seed), seed, stage.player, [fee_coin])


def bare_reveal() -> Transaction:
    return dice.play_demo(fresh_terms()).transactions[2]


def bare_settlement() -> Transaction:
    return dice.play_demo(fresh_terms()).transactions[3]


def payment() -> Transaction:
    keys = [PrivateKey.generate() for _ in range(100)]
    return build([Spend.of_key(_coin(k.address.script), k) for k in keys], change=keys[0].address)


def _statement() -> str:
    """A few opcodes such as a compiler emits, which leave the stack as they found it."""
    data, a, b = (
        os.urandom(random.randint(32, 520)),
        random.randint(17, 10**6),
        random.randint(0, 16),
    )
    return random.choice(
        [
            f"0x{data.hex()} OpSHA256 0x{sha256(data).hexdigest()} OpEqualVerify",
            f"0x{data.hex()} OpSize {len(data)} OpNumEqualVerify 4 20 OpSubstr OpDrop",
            f"0x{data.hex()} 2 OpPick OpCat OpToAltStack OpFromAltStack OpDrop",
            f"0x{data.hex()} OpOver OpSwap Op2Drop",
            f"{a} OpDup {b} OpAdd OpLessThanOrEqual OpVerify",
            f"2 OpRoll OpRot OpRot {a} 8 OpNum2Bin OpBin2Num OpDrop",
            "OpTxInputIndex OpTxInputAmount OpIf OpSwap OpEndIf",
        ]
    )


def large_contract() -> Transaction:
    """About 175 KB and 6,000 opcodes, all of which run."""
    script, count = b"", 0
    while count < 6_000:
        statement = assemble(_statement())
        script, count = script + statement, count + len(list(instructions(statement)))
    padding = f"0x{os.urandom(max(2, 175_000 - len(script))).hex()} OpDrop Op2Drop"
    return _spend([os.urandom(32), os.urandom(32), os.urandom(32), script + assemble(padding)])
