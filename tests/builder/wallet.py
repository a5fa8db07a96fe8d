from itertools import count

from kforge_script.tx import Coin, Outpoint, PrivateKey, ScriptPublicKey

ALICE, BOB, CAROL = (PrivateKey(bytes([number]) * 32) for number in (1, 2, 3))

_serials = count()


def coin_at(script, amount):
    return Coin(Outpoint(next(_serials).to_bytes(32), 0), amount, script)


def coins_of(*amounts, owner=ALICE):
    return [coin_at(ScriptPublicKey.pay_to_key(owner.public), amount) for amount in amounts]
