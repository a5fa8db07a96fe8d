"""A house and a player with one channel, whose messages a test passes by hand."""

from dataclasses import replace

from kforge_script import Ledger, PrivateKey, kas
from kforge_script.chain import spendable_coins
from kforge_script.dice.channel import Application, House, Limits, Result, SignedBet, Table
from kforge_script.dice.channel.bets import bet_data
from kforge_script.dice.channel.builders import build_claim, build_notice

TABLE = Table(max_backing=kas(20), most=kas(15), grace=40, window=30, idle=50, depth=2)
LIMITS = Limits(min_grace=1)


class Stage:
    def __init__(self, chain=None, table=TABLE, deposit=10 * 10**8):
        self.chain = chain or Ledger()
        self.house_key, self.wallet = PrivateKey.generate(), PrivateKey.generate()
        self.saved, self.entries = [], []
        self.house = House("simnet", self.house_key, table, lambda a: self.saved.append(a.bet))
        self.house.anchors = [self.chain.fund(self.house_key, kas(100))]
        self.coins = [self.chain.fund(self.wallet, kas(50))]
        self.house.now = self.chain.daa_score()
        self.application = Application("simnet", self.wallet, self.coins, deposit)

    def sign(self, offer=None):
        offer = offer or self.house.answer(self.application.request())
        self.player, fund = self.application.accept(
            offer, LIMITS, self.chain.tip(), self.entries.append
        )
        self.terms = self.player.terms
        self.key = PrivateKey(bytes.fromhex(self.entries[0]["key"]))
        return fund

    def open(self):
        reply = self.house.answer(self.sign(), spendable_coins(self.chain, self.wallet))
        assert reply["type"] == "funded", reply
        self.account = self.house.accounts[self.terms.id]
        self.results = [self.house.last_result(self.account)]
        self.vouchers = {1: self.player.history.voucher}
        return self.mine(self.house.duty(self.account).build(None))

    @property
    def channel(self):
        return self.account.channel

    def mine(self, tx):
        score = self.chain.confirm(tx)[0].daa_score
        self.house.observe(self.account, self.channel.after(tx, score))
        return self.wait(self.house.table.depth)

    def wait(self, scores):
        self.chain.advance(scores)
        self.house.now = self.chain.daa_score()
        return self

    def wait_out(self):
        return self.wait(self.channel.deadline + 1 - self.house.now)

    def play(self, bets=3, stake=10**8):
        for _ in range(bets):
            self.results.append(self.player.result(self.house.answer(self.player.bet(stake, 50))))
            voucher = self.player.history.voucher
            self.vouchers[voucher.round] = voucher
        return self

    def bet(self, *choices, round=None, key=None):
        """Any bet at all, on the newest voucher or an older one."""
        voucher = self.vouchers[round or max(self.vouchers)]
        return SignedBet.sign(self.terms.id, bet_data(voucher.data, *choices), key or self.key)

    def result_of(self, bet):
        return self.house.last_result(replace(self.account, bet=bet))

    def rigged(self, wanted, *choices):
        """A bet whose roll is wanted, which takes knowing the house's seed."""
        seed = self.result_of(self.bet()).house_seed
        voucher = self.vouchers[max(self.vouchers)].data
        for number in range(1 << 30):
            data = bet_data(voucher, *choices, number.to_bytes(32))
            if wanted(Result.of(self.terms.id, SignedBet(data, b""), seed).roll):
                return SignedBet.sign(self.terms.id, data, self.key)
        raise AssertionError

    def claim(self, bet=None):
        bet = bet or self.bet()
        return self.mine(build_claim(self.channel, self.vouchers[bet.round], bet, self.key))

    def notice(self, round=-1):
        return self.mine(build_notice(self.channel, self.results[round], self.house_key))
