"""A room on a chain, with both parties' secrets, for tests to play honestly or not."""

from dataclasses import replace
from hashlib import sha256
from itertools import count

from kforge_script import dice
from kforge_script.build import Spend, build
from kforge_script.tx import Coin, Outpoint, PrivateKey, ScriptPublicKey, kas
from tools.arena_vectors import as_program

SHORT = dice.Terms(player_window=600, house_window=600)


def spare_coin(amount, script, name=b"spare"):
    return Coin(Outpoint(sha256(name).digest(), 0), amount, script)


def anyone(amount=None):
    """An input that needs no signature."""
    coin = spare_coin(amount or kas(1), ScriptPublicKey.pay_to_script(b"\x51"), b"anyone")
    return Spend(coin, [b"\x51"])


def forged(spends, outputs, **options):
    return build(spends, outputs, checked=False, **options)


class Game:
    def __init__(self, chain, terms=SHORT, life=600, program=2):
        self.chain, self.terms = chain, terms
        self.house, self.player = PrivateKey.generate(), PrivateKey.generate()
        self.house_seed, self.seed = dice.HouseSeed.generate(), dice.PlayerSeed.generate()
        anchor = chain.fund(self.house, terms.payout + kas(5))
        self.stake = chain.fund(self.player, terms.stake + kas(5))
        expiry = chain.daa_score() + life
        where = (self.house.address, anchor.outpoint, expiry)
        room = as_program(dice.compile_room(terms, *where, self.house_seed), program)
        funding = dice.build_funding(room, self.house, [anchor])
        self.room = replace(room, funding=funding)
        self.bet = dice.Bet(self.room)
        self.house_change = self.mine(funding)[1]

    def mine(self, tx):
        coins = self.chain.confirm(tx)
        self.bet = self.bet.after(tx, coins[0].daa_score)
        return coins

    def rig(self, wanted):
        """Search for a player's seed whose roll `wanted` accepts."""
        secret, name = self.house_seed.reveal(), self.room.game_id
        seeds = (sha256(b"%d" % number).digest() for number in count())
        self.seed = dice.PlayerSeed(next(s for s in seeds if wanted(dice.roll(name, secret, s))))
        return self

    def rig_win(self, wins):
        return self.rig(lambda roll: (roll < self.terms.threshold) == wins)

    def join_tx(self):
        return dice.build_join(self.bet, self.seed, self.player, [self.stake])

    def _form(self, signed, key, change):
        if self.terms.reveals == "signed":
            return (key, [change], 300) if signed else (key,)
        return (key, [change]) if signed else ()

    def reveal_tx(self, signed=False):
        form = self._form(signed, self.player, self.player_change)
        return dice.build_player_reveal(self.bet, self.seed, *form)

    def settle_tx(self, signed=False):
        form = self._form(signed, self.house, self.house_change)
        return dice.build_house_reveal(self.bet, self.house_seed, *form)

    def join(self):
        self.player_change = self.mine(self.join_tx())[1]
        return self

    def reveal(self):
        self.mine(self.reveal_tx())
        return self

    def wait_for_timeout(self):
        self.chain.advance(max(0, self.bet.deadline - self.chain.daa_score()))
