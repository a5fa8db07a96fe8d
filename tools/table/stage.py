"""What a scenario needs, whether it runs on the ledger or against real processes."""

from pathlib import Path

from kforge_script.dice import Bet, Terms
from kforge_script.dice.room_file import room_from
from kforge_script.dice.table import read_offers, read_status
from kforge_script.tx import PrivateKey, kas

DEPTH = 10
TERMS = Terms(player_window=600, house_window=600)


class Stage:
    """Nothing is mined but by `step`, so a scenario decides what each block may hold."""

    def __init__(self, chain, folder: Path):
        self.chain, self.folder = chain, folder
        self.house_folder = folder / "house"
        self.lobby = self.house_folder / "lobby.json"
        self.house_key = PrivateKey.generate()

    def step(self, *, mine=True):
        """Mine one block, and give the house and the players time to act."""
        raise NotImplementedError

    def patience(self):
        """One item for each step that a scenario may wait."""
        raise NotImplementedError

    def until(self, condition, *, mine=True):
        for _ in self.patience():
            if found := condition():
                return found
            self.step(mine=mine)
        raise AssertionError("what the scenario waits for has not happened")

    def run(self, blocks):
        for _ in range(blocks):
            self.step()

    def new_key(self, *amounts):
        key = PrivateKey.generate()
        for amount in amounts or [kas(10)]:
            self.chain.fund(key, amount)
        return key

    def coins(self, key):
        return self.chain.coins([key.address.script])

    def balance(self, key):
        return sum(coin.amount for coin in self.coins(key))

    def status(self):
        return read_status(self.house_folder)

    def listed(self):
        offers = read_offers(str(self.lobby)).rooms if self.lobby.exists() else []
        return [room_from(fields) for fields in offers]

    def open_rooms(self, count=1):
        """Wait until so many listed rooms are unspent, and give their bets."""

        def enough():
            bets = [Bet(room).after(room.funding) for room in self.listed()]
            bets = [bet for bet in bets if self.holds(bet) and not self.pending_spend(bet)]
            return bets if len(bets) >= count else None

        return self.until(enough)

    def holds(self, bet):
        """Whether the bet's coin is confirmed and unspent."""
        return any(c.outpoint == bet.outpoint for c in self.chain.coins([bet.coin.script]))

    def pending_spend(self, bet):
        spends = self.chain.pending_spends([bet.coin.script])
        return next((tx for tx in spends if bet.outpoint in {i.outpoint for i in tx.inputs}), None)

    def confirm(self, bet, tx):
        """Have `tx` mined, and give the bet after it."""
        self.chain.submit(tx)
        return self.mined(bet, tx)

    def mined(self, bet, tx):
        after = bet.after(tx)
        self.until(lambda: self.holds(after))
        return after
