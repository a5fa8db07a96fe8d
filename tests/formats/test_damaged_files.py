"""Whatever is done to a PSKT, a PSKB or an instance, only our own errors come out."""

import json
import os
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest

from kforge_script import Ledger, PrivateKey, Template, check, kas
from kforge_script.build import Signature, Spend, build, pay
from kforge_script.errors import KforgeError
from kforge_script.formats import Pskt, combine, encode_bundle, read_entry, read_pskt
from kforge_script.script import push
from kforge_script.transact import Instance, review
from kforge_script.tx import Coin, Outpoint, ScriptPublicKey

ROUNDS = int(os.environ.get("KFORGE_FUZZ_ROUNDS", "250"))
SAMPLES = Path(__file__).parents[1] / "cli" / "samples"
ONE, TWO, THREE = (PrivateKey(bytes([n]) * 32) for n in (1, 2, 3))
DEEP = json.loads('{"struct":' * 400 + "1" + "}" * 400)
ODD = [
    None, True, False, 0, 1, 2, -1, 255, 2**16, 2**32, 2**63, 2**64 - 1, 2**64, 1.5, "", "0", "00",
    "zz", "\ud800", "\0", "ae", "4c", "00" * 32, "ff" * 33, "ff" * 64, "00" * 32 + ":0", [], [[]],
    [None], {}, {"": {}}, {"hex": "00"}, {"struct": {}}, {"scriptPublicKey": ""}, DEEP,
]  # fmt: skip


def places(value, depth=0):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list) and depth < 8:
            yield from places(value[key], depth + 1)


def damaged(document, random):
    document = json.loads(json.dumps(document))
    for _ in range(random.choice((1, 1, 2, 3))):
        found = list(places(document))
        (holder, key), (other, other_key) = random.choice(found), random.choice(found)
        old, kind = holder[key], random.randrange(6)
        if kind == 0:
            del holder[key]
        elif kind == 1 and isinstance(old, str) and old:
            at = random.randrange(len(old))
            holder[key] = random.choice((old[:at], old[:at] + "f" + old[at + 1 :], old + old))
        elif kind == 2 and isinstance(holder, dict):
            holder[random.choice((str(other_key), key[:-2], key + "00"))] = holder.pop(key)
        else:
            new = other[other_key] if kind == 3 else random.choice(ODD)
            holder[key] = json.loads(json.dumps(new))
    return document


def half_signed(version):
    """A covenant, a multisig and a P2PK input."""
    parties = {"buyer": ONE.address, "seller": TWO.address, "arbiter": THREE.address}
    escrow = Template.load("escrow").compile(**parties, delay=600, max_fee=kas("0.01"))
    multisig = b"\x52" + push(ONE.ecdsa.public) + push(TWO.ecdsa.public) + b"\x52\xa9"
    locks = (escrow.lock, ScriptPublicKey.pay_to_script(multisig), TWO.address.script)
    utxos = [Coin(Outpoint(bytes(32), n), kas(3), lock, 1) for n, lock in enumerate(locks)]
    spends = [
        escrow.unlock(utxos[0], "release", first=ONE, second=TWO.address),
        Spend(utxos[1], [Signature(ONE.ecdsa), Signature(TWO.ecdsa.public), multisig]),
        Spend.of_key(utxos[2], TWO.address),
    ]
    tx = build(spends, [pay(ONE.address, kas(1))], change=TWO.address, version=version)
    return Pskt.of(tx, network="simnet")


@pytest.mark.parametrize(("version", "prefix"), [(0, "PSKT"), (1, "PSKB")])
def test_a_damaged_pskt(version, prefix):
    random, sound, read = Random(version), half_signed(version), 0
    for _ in range(ROUNDS):
        document = damaged(sound.document, random)
        text = prefix + json.dumps([document] if prefix == "PSKB" else document).encode().hex()
        if random.random() < 0.05:
            text = text[: random.randrange(len(text))]
        try:
            entry, pskt = read_entry(text), read_pskt(text)
        except KforgeError:
            continue
        read += 1
        for use in (
            lambda each, entry=entry: (entry.notes, entry.network, check(each.transaction)),
            lambda each: encode_bundle([review(each, TWO).sign().finalize()]),
            lambda each: combine(each, sound).transaction,
            lambda each: combine(sound, each).transaction,
        ):
            with suppress(KforgeError):
                use(pskt)
    assert ROUNDS / 10 < read < ROUNDS


@pytest.mark.parametrize("file", ["instance.json", "instance-kasm.json"])
def test_a_damaged_instance(file):
    random, sound, read = Random(file), json.loads((SAMPLES / file).read_text()), 0
    for _ in range(ROUNDS // 5):
        with suppress(KforgeError):
            instance = Instance.from_dict(damaged(sound, random))
            read += 1
            assert instance.covenant.script.hex() == sound["script"]
            json.dumps(instance.to_dict())
            instance.find(Ledger())
    assert 0 < read < ROUNDS // 5
