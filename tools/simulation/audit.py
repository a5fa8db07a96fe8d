"""What must hold, worked out from the true chain and the formulas, and not from anyone's books."""

from blake3 import blake3

from kforge_script.dice import formulas
from kforge_script.dice.table import read_status
from kforge_script.tx import kas
from tools.simulation.rooms import DEPTH, WINDOW

PLAYERS_MAX_FEE, HOUSES_MAX_FEE = kas("0.1"), kas("0.31")


class SeedWatch:
    """Sees all that honest parties send. A seed may first show only on a step that is deep."""

    def __init__(self):
        self.shown = set()

    def __call__(self, view, tx):
        *witness, script = tx.witness(0)
        # A Game's script begins with its phase and then a push of 32 bytes. A Room's does not.
        if not witness or script[:2] not in (b"\x00\x20", b"\x51\x20") or witness[0] in self.shown:
            return
        self.shown.add(witness[0])
        utxo = view.ledger.utxo(tx.inputs[0].outpoint)
        assert utxo, "a seed was shown for a step that the node does not hold"
        assert view.ledger.daa_score() - utxo.daa_score >= DEPTH, "a seed was shown early"
        if script[0] == 0:
            age = view.truth.daa_score() - utxo.daa_score
            assert age < WINDOW // 2, "a player's reveal began late in the window"


def _rooms(truth):
    """For each room: its funding, and each spend of output 0 that follows from that."""
    mined = truth.mined()
    spenders = {each.outpoint: tx for tx in mined for each in tx.inputs}
    for tx in mined:
        if _has_one_key(tx) and tx.outputs[0].script.kind == "script-hash":
            trail = [tx]
            while trail[-1].outputs[0].script.kind == "script-hash":
                if (spend := spenders.get(trail[-1].coin(0).outpoint)) is None:
                    break
                trail.append(spend)
            yield trail


def _has_one_key(tx):
    """A channel's funding has two."""
    return tx.coins[0].script.kind == "pubkey" and len({coin.script for coin in tx.coins}) == 1


def _is_over(trail):
    return trail[-1].outputs[0].script.kind == "pubkey"


def _player_of(trail):
    return trail[1].coins[1].script if len(trail) > 1 and len(trail[1].inputs) > 1 else None


def unfinished(truth, scripts):
    """The rooms in which any of these keys still has money."""
    return [
        trail
        for trail in _rooms(truth)
        if not _is_over(trail) and {trail[0].coins[0].script, _player_of(trail)} & scripts
    ]


def added_fee(tx):
    """What a reveal's signer added from a UTXO of their own."""
    return sum(c.amount for c in tx.coins[1:]) - sum(out.amount for out in tx.outputs[1:])


def player_wins(funding, reveal, settlement):
    game_id = formulas.game_id("simnet", funding.inputs[0].outpoint)
    seeds = settlement.witness(0)[0] + reveal.witness(0)[0]
    roll = int.from_bytes(
        blake3(b"KASPAFORGE_DICE_ROLL_V1" + game_id + seeds).digest()[:2], "little"
    )
    return roll < 65_536 * 99 * kas(1) // (100 * settlement.outputs[0].amount)


def check_player(truth, player, tally):
    own, due = player.key.address.script, player.started_with
    for funding, join, *rest in (each for each in _rooms(truth) if _player_of(each) == own):
        stake = join.outputs[0].amount - funding.outputs[0].amount
        fees = join.fee + (added_fee(rest[0]) if len(rest) == 2 else 0)
        assert stake <= kas(1), "a player with no limits staked over 1 KAS"
        assert fees <= PLAYERS_MAX_FEE, "a player's fees passed the default limit"
        due -= fees
        if len(rest) == 1:
            tally["stakes refunded"] += 1
        elif len(rest[1].witness(0)) == 1:
            due += rest[1].outputs[0].amount - stake
            tally["pots taken from a house that stalled"] += 1
        else:
            due += player_wins(funding, *rest) * rest[1].outputs[0].amount - stake
            tally["bets settled"] += 1
    assert player.balance == due, f"{player.name} is off by {player.balance - due} sompi"


def check_house(truth, operator, tally):
    own = operator.key.address.script
    rooms = [trail for trail in _rooms(truth) if trail[0].coins[0].script == own]
    for trail in rooms:
        assert len(trail) < 4 or len(trail[3].witness(0)) > 1, "the house forfeited a pot"
    tally["rooms"] += len(rooms)
    paid_for = [tx for tx in truth.mined() if own in {coin.script for coin in tx.coins}]
    assert all(tx.fee <= HOUSES_MAX_FEE for tx in paid_for), "the house overpaid a fee"
    # Where no node can show what was spent, a house can miss the fee of paying itself.
    hidden = {tx.id for b in truth._blocks if b.hash in truth.poisoned for tx in b.transactions}
    to_itself = (tx for tx in paid_for if {output.script for output in tx.outputs} == {own})
    slack = sum(tx.fee for tx in to_itself if tx.id in hidden and _has_one_key(tx))
    status = read_status(operator.folder)
    gap = status.profit - status.locked - (operator.balance - operator.started_with)
    assert 0 <= gap <= slack, f"the books are off by {gap} sompi"
    tally["books that missed a hidden fee"] += bool(gap)
