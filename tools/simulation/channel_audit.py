"""What must hold of channels, worked out from the wire, the true chain and the formulas."""

import json
from collections import defaultdict

from blake3 import blake3

from kforge_script.tx import kas
from tools.simulation.channels import DEPOSIT, TABLE
from tools.simulation.rooms import DEPTH

# For a whole channel: a side's reserve pays for all but the funding.
MOST_FEES = kas("0.31")


def _number(data, start):
    return int.from_bytes(data[start : start + 8], "little")


def _balance_after(channel_id, house_key, bet):
    seed = house_key.derive(b"KFORGE_DICE_CHANNEL_SEED" + channel_id + bet[:8])
    digest = blake3(b"KASPAFORGE_DICE_ROLL_V1" + channel_id + seed + bet[72:]).digest()
    won = int.from_bytes(digest[:2], "little") < _number(bet, 64)
    return _number(bet, 8) - _number(bet, 48) + won * _number(bet, 56)


def trails(truth):
    """For each channel: its funding, and each spend of output 0 that follows from that."""
    mined = truth.mined()
    spenders = {each.outpoint: tx for tx in mined for each in tx.inputs}
    for tx in filter(is_funding, mined):
        trail = [tx]
        while not is_over(trail) and (spend := spenders.get(trail[-1].coin(0).outpoint)):
            trail.append(spend)
        yield trail


def is_funding(tx):
    scripts = {coin.script for coin in tx.coins}
    two_keys = len(scripts) == 2 and all(script.kind == "pubkey" for script in scripts)
    return two_keys and tx.outputs[0].script.kind == "script-hash"


def is_over(trail):
    return trail[-1].outputs[0].script.kind == "pubkey"


def _net(transactions, script):
    received = sum(o.amount for tx in transactions for o in tx.outputs if o.script == script)
    return received - sum(c.amount for tx in transactions for c in tx.coins if c.script == script)


class Wire:
    """Sees what honest players sign, and each seed that the honest house shows, on or off chain."""

    def __init__(self, house):
        self._house, self._signed = house, {}
        self.shown = defaultdict(dict)

    def on_request(self, request):
        if request["type"] == "bet":
            self._sign(bytes.fromhex(request["bet"]["data"]))

    def _sign(self, bet):
        assert self._signed.setdefault(bet[:48], bet) == bet, "a player signed two bets for a round"

    def on_reply(self, request, reply):
        if reply["type"] == "result":
            name, bet = bytes.fromhex(request["channel"]), bytes.fromhex(request["bet"]["data"])
            if _number(bet, 0) not in self.shown[name]:
                channel = self._house.house.channels.house.accounts[name].channel
                seen = self._house.house.channels.house.now - channel.steps[0].daa_score
                assert seen >= DEPTH, "a bet was answered before the funding was deep"
            self._show(name, bet)

    def _show(self, name, bet):
        first = self.shown[name].setdefault(_number(bet, 0), bet)
        assert first == bet or self._house.amnesiac, "the house showed one seed for two bets"

    def __call__(self, view, tx):
        witness = tx.witness(0)
        if len(witness) != 5:
            return
        if view is not self._house.view:
            self._sign(witness[3])
            return
        (name,) = (each for each in self._house.house.channels.house.accounts if each in witness[4])
        if _number(witness[3], 0) > max(self.shown[name], default=0):
            utxo = view.ledger.utxo(tx.inputs[0].outpoint)
            answered = self._house.house.channels.house.accounts[name].answered
            deep = utxo and view.ledger.daa_score() - utxo.daa_score >= DEPTH
            assert deep or answered or not utxo, "a seed was shown for a shallow claim"
        self._show(name, witness[3])


def check_player(truth, player, houses, tally):
    """It has what its bets came to, the one that was unanswered among them, less bounded fees."""
    own, due, slack = player.key.address.script, player.started_with, 0
    funded = {
        trail[0].inputs[0].outpoint: trail
        for trail in trails(truth)
        if trail[0].coins[1].script == own
    }
    for path in player.files:
        opening, *entries = map(json.loads, path.read_text().splitlines())
        slack += MOST_FEES
        trail = next(
            (
                t
                for t in funded.values()
                if len(t) > 1 and bytes.fromhex(opening["terms"]["player"]) in t[1].witness(0)[-1]
            ),
            None,
        )
        if trail is None:
            continue
        key = next(
            each.key for each in houses if each.key.address.script == trail[0].coins[0].script
        )
        name = _id_in(trail[1].witness(0)[-1], path)
        bets = [bytes.fromhex(each["bet"]["data"]) for each in entries if each["type"] == "bet"]
        answered = sum(each["type"] == "result" for each in entries)
        assert not _settles_a_stale_notice(trail, answered), "a stale notice went unanswered"
        balance = DEPOSIT
        for bet in bets:
            assert _number(bet, 8) == balance, "a player took a voucher for a wrong balance"
            balance = _balance_after(name, key, bet)
        # A house may drop an unanswered bet that nobody claims within the grace.
        if bets and player.was_too_late:
            balance = min(balance, _number(bets[-1], 8))
        due += balance - DEPOSIT
        tally["channels of honest players"] += 1
        tally["bets of honest players"] += len(bets)
    assert player.balance >= due - slack, f"{player.name} is short by {due - player.balance} sompi"
    # Exactly: all that it lacks went to miners, or is the settlement's fee.
    mine = [tx for tx in truth.mined() if own in {coin.script for coin in tx.coins}]
    paid = {tx.id: tx.fee for tx in (*mine, *(tx for trail in funded.values() for tx in trail))}
    allowed = sum(paid.values()) + kas("0.005") * len(funded)
    assert player.balance >= due - allowed, f"{player.name} lost more than bets and fees"


def _settles_a_stale_notice(trail, answered):
    """Two spends in a row show a seed only if they are a notice and its settlement."""
    shown = [each for tx in trail[1:] if len(each := tx.witness(0)) == 5 and len(each[1]) == 32]
    return len(shown) == 2 and _number(shown[0][3], 0) < answered and len(trail) == 3


def _id_in(script, path):
    start = script.index(bytes.fromhex(path.stem.removeprefix("channel-")))
    return script[start : start + 32]


def check_house(truth, operator, wire, tally):
    """Each channel paid the house what the bets that it answered came to, less its one fee."""
    own = operator.key.address.script
    for trail in (each for each in trails(truth) if each[0].coins[0].script == own):
        if not is_over(trail):
            assert operator.amnesiac, "drained too soon"
            continue
        tally["channels of the honest house"] += 1
        *witness, script = trail[-1].witness(0)
        assert [len(item) for item in witness] != [64, 48], "the house was punished"
        if operator.amnesiac:
            continue
        assert len(witness) > 1, "the house forfeited a channel"
        name = next((each for each in wire.shown if each in script), None)
        bets = wire.shown.get(name, {})
        balance = _balance_after(name, operator.key, bets[max(bets)]) if bets else DEPOSIT
        for round in sorted(bets)[1:]:
            before = (
                _balance_after(name, operator.key, bets[round - 1]) if round - 1 in bets else None
            )
            assert before in (None, _number(bets[round], 8)), "a bet was on a balance never reached"
            gain = _number(bets[round], 56) - _number(bets[round], 48)
            assert gain <= TABLE.most, "the house took a bet beyond its limit"
        fee = trail[-1].fee if len(witness) == 4 else 0
        assert fee <= MOST_FEES, "the house overpaid a fee"
        short = DEPOSIT - balance - fee - _net(trail, own)
        assert short <= 0, f"the house is short by {short} sompi"
