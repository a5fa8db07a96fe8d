"""One whole bet on the built-in ledger, with fresh keys and seeds."""

from dataclasses import replace
from typing import Literal

from kforge_script.chain import Ledger
from kforge_script.dice import builders
from kforge_script.dice.bet import Bet
from kforge_script.dice.guards import compile_room
from kforge_script.dice.nearest_terms import quote_or_advise
from kforge_script.dice.room import Room
from kforge_script.dice.seeds import HouseSeed, PlayerSeed
from kforge_script.dice.terms import ROOM_LIFE, Terms
from kforge_script.tx import PrivateKey, Transaction, kas

Ending = Literal["win", "lose", "room-timeout", "player-timeout", "house-timeout"]
# Here, so that the command can list them without loading the channels.
ChannelEnding = Literal["close", "claim", "forfeit", "notice", "punish"]

# A score as wide as a public network's, so that the fees shown are those paid there.
_START = 600_000_000


def play_demo(terms: Terms, ending: Ending | None = None) -> Bet:
    """Without an ending, chance decides between a win and a loss."""
    quote_or_advise(terms, _START)
    ledger, house, player = Ledger(daa_score=_START), PrivateKey.generate(), PrivateKey.generate()
    anchor, stake = (ledger.fund(key, terms.payout + kas(10)) for key in (house, player))
    house_seed = HouseSeed.generate()
    room = compile_room(terms, house.address, anchor.outpoint, _START + ROOM_LIFE, house_seed)
    funding = builders.build_funding(room, house, [anchor])
    seed = _seed_for(room, house_seed, ending)
    house_key, player_key = (house, player) if terms.reveals == "signed" else (None, None)

    def mined(bet: Bet, tx: Transaction) -> Bet:
        ledger.confirm(tx)
        return bet.after(tx, ledger.daa_score())

    bet = mined(Bet(replace(room, funding=funding)), funding)
    if ending != "room-timeout":
        bet = mined(bet, builders.build_join(bet, seed, player, [stake]))
        if ending != "player-timeout":
            bet = mined(bet, builders.build_player_reveal(bet, seed, player_key))
            if ending != "house-timeout":
                return mined(bet, builders.build_house_reveal(bet, house_seed, house_key))
    ledger.advance((bet.deadline or 0) - ledger.daa_score())
    return mined(bet, builders.build_timeout(bet))


def _seed_for(room: Room, house_seed: HouseSeed, ending: Ending | None) -> PlayerSeed:
    """Only one who holds both seeds, as the demo does, can choose the result."""
    while True:
        seed = PlayerSeed.generate()
        wins = room.player_wins(house_seed.reveal(), seed.reveal())
        if ending != ("lose" if wins else "win"):
            return seed
