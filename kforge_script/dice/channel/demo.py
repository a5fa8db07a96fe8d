"""A house and a player in one process, on the built-in ledger."""

from collections.abc import Callable
from decimal import Decimal

from kforge_script.chain import Ledger, spendable_coins
from kforge_script.dice.channel.bets import Result
from kforge_script.dice.channel.builders import build_notice
from kforge_script.dice.channel.channel import Channel, Duty
from kforge_script.dice.channel.history import Entry
from kforge_script.dice.channel.house import House, Table
from kforge_script.dice.channel.messages import read_reply
from kforge_script.dice.channel.player import Application, Limits, Player
from kforge_script.dice.channel.receipts import Receipt
from kforge_script.dice.demo import ChannelEnding
from kforge_script.dice.formulas import BASIS_POINTS
from kforge_script.errors import RefusedError
from kforge_script.tx import PrivateKey, kas

# A score as wide as a public network's, so that the fees shown are those paid there.
_START = 600_000_000


class PracticeTable:
    """One open channel, with play money. Each message passes through both state machines."""

    def __init__(self, deposit: int, table: Table | None = None) -> None:
        self.ledger = ledger = Ledger(daa_score=_START)
        self._house_key, wallet = PrivateKey.generate(), PrivateKey.generate()
        self.house = house = House(
            ledger.network, self._house_key, table or Table(), lambda _: None
        )
        house.now = ledger.daa_score()
        house.anchors = [ledger.fund(self._house_key, house.table.max_backing + kas(10))]
        coins = [ledger.fund(wallet, deposit + kas(10))]

        self.entries: list[Entry] = []
        application = Application(ledger.network, wallet, coins, deposit)
        offer, limits = house.answer(application.request()), Limits(BASIS_POINTS, 0)
        self.player: Player
        self.player, request = application.accept(offer, limits, ledger.tip(), self.entries.append)
        read_reply(house.answer(request, spendable_coins(ledger, wallet)), "funded")
        self._account = house.accounts[self.player.terms.id]
        self._carry_out(house.duty(self._account))
        self._opening = house.last_result(self._account)

    @property
    def channel(self) -> Channel:
        return self._account.channel

    def bet(self, stake: int, chance: Decimal | int | str) -> Result:
        return self.player.result(self.house.answer(self.player.bet(stake, chance)))

    def end(self, ending: ChannelEnding = "close") -> Receipt:
        """`forfeit` and `punish` show what happens to a house that stalls or lies."""
        player, house = self.player, self.house
        if ending == "close":
            player.closed(house.answer(player.close(self.channel)))
        elif ending in ("claim", "forfeit"):
            player.claim()
        elif ending == "notice":
            self._wait(house.table.idle)
        elif player.history.last:
            stale = build_notice(self.channel, self._opening, self._house_key)
            self._carry_out(Duty("NOTICE", lambda _: stale))
        else:
            raise RefusedError("a notice can be stale only after a bet")
        present: list[Callable[[], Duty | None]] = []
        if ending != "notice":
            present.append(lambda: player.duty(self.channel, house.now))
        if ending != "forfeit":
            present.append(lambda: house.duty(self._account))
        while self.channel.phase != "ended":
            self._carry_out(next(filter(None, (duty() for duty in present)), None))
        return Receipt.of(self.entries, [step.transaction for step in self.channel.steps])

    def _carry_out(self, duty: Duty | None) -> None:
        """With nothing to do, time passes to the channel's deadline."""
        if duty is None:
            self._wait((self.channel.deadline or 0) + 1 - self.house.now)
            return
        self.ledger.confirm(tx := duty.build(None))
        self.house.observe(self._account, self.channel.after(tx, self.ledger.daa_score()))
        self._wait(self.house.table.depth)

    def _wait(self, scores: int) -> None:
        self.ledger.advance(scores)
        self.house.now = self.ledger.daa_score()
