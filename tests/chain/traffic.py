"""Seeded random traffic, sent to a ledger and to a node that start with the same coins."""

import random
from collections import Counter
from dataclasses import replace

from kforge_script.build import NEW_COVENANT, Spend, build, pay
from kforge_script.chain import Ledger
from kforge_script.chain.refusals import rule_in
from kforge_script.covenant import Template
from kforge_script.rules import RejectedError
from kforge_script.tx import Binding, Outpoint, PrivateKey, ScriptPublicKey, kas
from kforge_script.tx.parts import UNCONFIRMED

RIDDLE = Template.parse("""
param salt: bytes32
branch answer(number: number)
$salt OpDrop 42 OpEqual
""")
HEADER_FAULTS = {"gas": 1, "lane": b"\x02" + bytes(19), "payload": bytes(260_000)}


def twin_of(node, coins):
    """A ledger at the node's score that holds these very coins."""
    ledger = Ledger(daa_score=node.daa_score())
    for coin in coins:
        ledger.add(coin)
    return ledger


def split(node, key, count, amount):
    coin = node.fund(key, count * amount + kas(1))
    outputs = [pay(key.address, amount)] * count
    return node.confirm(build([Spend.of_key(coin, key)], outputs, payer=key))


def verdict(chain, method, tx):
    try:
        getattr(chain, method)(tx)
    except RejectedError as error:
        rule, last = error.problems[0].rule, error.problems[-1]
        if last.rule == "NodeRefused":
            # Our own check named this one, so hold the name against the node's words.
            assert rule_in(last.message) == rule or _words_for(rule) in last.message, last.message
        return rule
    return "accept"


def _words_for(rule):
    return {
        "EvalFalse": "false stack entry",
        "RejectOutputScriptClass": "non-standard script form",
        "WrongGenesisCovenantId": "expected genesis hashing",
    }.get(rule, "no such words")


class Traffic:
    def __init__(self, node, seed):
        self.random = random.Random(seed)
        self.key = PrivateKey.generate()
        self.riddle = RIDDLE.compile(salt=self.key.public)
        self.scripts = [self.key.address.script, self.riddle.lock]
        self.made = split(node, self.key, 6, kas(100))[:6]
        self.node, self.ledger = node, twin_of(node, node.coins(self.scripts))
        self.sent, self.seen = [], Counter()

    def step(self):
        if self.chance(0.1):
            return self.mine(self.random.choice([1, 1, 2, 5]))
        again = self.sent and self.chance(0.12)
        tx = self.random.choice(self.sent[-12:]) if again else self.transaction()
        conflicts = bool(self.ledger._mempool.conflicts(tx))
        method = "replace" if self.chance(0.75 if conflicts else 0.08) else "submit"
        if self.would_be_stranded(tx):
            return None
        expected = verdict(self.node, method, tx)
        assert verdict(self.ledger, method, tx) == expected
        self.seen[expected if expected != "accept" else method] += 1
        self.sent.append(tx)
        if expected == "accept":
            self.made += map(tx.coin, range(len(tx.outputs)))
            self.compare()
        return None

    def chance(self, odds):
        return self.random.random() < odds

    def would_be_stranded(self, tx):
        """A node sweeps these out by the wall clock, which no seed can repeat."""
        mempool = self.ledger._mempool
        doomed = {e.id for r in mempool.conflicts(tx) for e in mempool.family(r.transaction)}
        return any(
            each.outpoint.transaction_id in doomed
            or (each.sequence and each.outpoint.transaction_id in mempool.reports)
            for each in tx.inputs
        )

    def mine(self, blocks):
        self.node.mine(blocks)
        self.ledger.mine(blocks)
        self.compare()

    def compare(self):
        assert self.ledger.daa_score() == self.node.daa_score()
        assert set(self.ledger.coins(self.scripts)) == set(self.node.coins(self.scripts))
        ours, theirs = (chain.pending_spends(self.scripts) for chain in (self.ledger, self.node))
        assert {tx.id for tx in ours} == {tx.id for tx in theirs}

    def coin(self):
        ledger = self.ledger
        known = ledger._unspent
        live = [c for c in self.made if c.outpoint in known or ledger._mempool.coin(c.outpoint)]
        coin = self.random.choice(live[-8:] if self.chance(0.5) else live)
        if self.chance(0.06):
            coin = self.random.choice(self.made)
        if self.chance(0.04):
            coin = replace(coin, outpoint=Outpoint(coin.outpoint.transaction_id, 9))
        return replace(coin, daa_score=UNCONFIRMED)

    def spend(self, coin):
        sequence = self.random.randrange(1, 8) if self.chance(0.15) else 0
        honest = not self.chance(0.06)
        if coin.script == self.riddle.lock:
            return self.riddle.unlock(coin, "answer", sequence, number=42 if honest else 41)
        signer = self.key if honest else PrivateKey.generate()
        return replace(Spend.of_key(coin, signer), sequence=sequence)

    def outputs(self, total):
        first, second = self.random.choices(self.scripts, k=2)
        part = self.random.choice([0, 1_000]) if self.chance(0.05) else total // 2
        if self.chance(0.02):
            first = ScriptPublicKey(b"\x51")
        claim = self.random.choice([NEW_COVENANT, b"\x07" * 32]) if self.chance(0.05) else None
        if part == total // 2 and (total < kas(10) or self.chance(0.5)):
            return [pay(first, total, claim and Binding(0, claim))]
        return [pay(first, part), pay(second, total - part)]

    def transaction(self):
        coins = [self.coin() for _ in range(self.random.choice([1, 1, 2, 3]))]
        fee = self.random.choice([-5, 1_000, 700_000, 700_000, *range(800_000, 4_000_000, 200_000)])
        options = {}
        if self.chance(0.15):
            options["lock_time"] = self.ledger.daa_score() + self.random.randrange(-2, 3)
        if self.chance(0.04):
            options.update([self.random.choice(sorted(HEADER_FAULTS.items()))])
        outputs = self.outputs(sum(coin.amount for coin in coins) - fee)
        version = self.random.randrange(2)
        spends = [self.spend(coin) for coin in coins]
        return build(spends, outputs, version=version, checked=False, **options)
