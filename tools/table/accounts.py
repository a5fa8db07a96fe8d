"""Every sompi and every room, worked out again from the node's blocks and the roll's formula."""

from collections import Counter

from kforge_script.chain import accepted_since
from tools.simulation.audit import added_fee, player_wins
from tools.table.stage import TERMS


class Accounts:
    """Make it once everyone is funded, and `close` it once the house has drained."""

    def __init__(self, stage, players):
        self._stage, self._players = stage, players
        stage.chain.mine()  # A node's block accepts what the one before it holds.
        self._since = stage.chain.tip()
        self._before = {k.address.script: stage.balance(k) for k in (stage.house_key, *players)}

    def _histories(self, mined):
        """For each room, the funding and each spend of output 0 that follows from it."""
        spenders = {each.outpoint: tx for tx in mined for each in tx.inputs}
        for tx in mined:
            if tx.coins[0].script in self._before and tx.outputs[0].script not in self._before:
                history = [tx]
                while history[-1].outputs[0].script not in self._before:
                    history.append(spenders[history[-1].coin(0).outpoint])
                yield history

    def close(self):
        stage, house = self._stage, self._stage.house_key.address.script
        stretches = accepted_since(stage.chain, self._since)
        mined = [tx for each in stretches for block in each.added for tx in block.transactions]
        histories = list(self._histories(mined))
        rooms = Counter(history[0].outputs[0].script for history in histories)
        assert max(rooms.values()) == 1, "a room was funded twice"

        due, outcomes = dict(self._before), Counter()
        for funding, *spends in histories:
            outcomes[self._enter(due, funding, spends)] += 1
        fees = sum(tx.fee for tx in mined)
        after = {k.address.script: stage.balance(k) for k in (stage.house_key, *self._players)}
        assert sum(self._before.values()) - fees == sum(after.values()), "money has gone astray"
        assert all(after[script] == due[script] for script in due if script != house)

        status = stage.status()
        assert (status.bets, status.profit) == ([], after[house] - self._before[house])
        assert {k: n for k, n in status.outcomes.items() if k != "never-funded"} == outcomes
        return {"outcomes": dict(outcomes), "fees": fees, "house's profit": status.profit}

    def _enter(self, due, funding, spends):
        """Enter what one room should have done to its player's balance, and name its outcome."""
        if len(spends) == 1:
            return "cancelled" if len(spends[0].witness(0)) > 1 else "room-timeout"
        join, *rest = spends
        player = join.coins[1].script
        due[player] -= join.fee
        if len(rest) == 1:
            return "player-timeout"
        reveal, settlement = rest
        assert len(settlement.witness(0)) > 1, "the house missed a settlement"
        wins = player_wins(funding, reveal, settlement)
        due[player] += wins * TERMS.payout - TERMS.stake - added_fee(reveal)
        return "win" if wins else "lose"
