"""Making one new room out of the wallet's free UTXOs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from kforge_script.build import InsufficientFundsError
from kforge_script.build.selection import LIGHT_CHANGE
from kforge_script.chain import Wallet
from kforge_script.dice.builders import prepare_funding
from kforge_script.dice.guards import quote
from kforge_script.dice.room import Room
from kforge_script.dice.table.house.derivation import Note, RoomKeys
from kforge_script.dice.table.spends import fee_coin_size
from kforge_script.errors import RefusedError
from kforge_script.tx import Coin, Output

_Funded = tuple[Room, list[Coin]]


@dataclass(frozen=True)
class Funder:
    wallet: Wallet
    keys: RoomKeys

    def open(self, note: Note, needs: Mapping[bytes, int]) -> Room:
        """A room with its funding, not yet sent, and a fee UTXO for it.

        Where the wallet has no fee UTXO to spare, the funding makes one, and some for older rooms
        that lack one. Its change can anchor the next room at once, as its id is fixed.
        """
        wallet, size = self.wallet, fee_coin_size(note.terms.payout)
        older, spare = wallet.lacking(needs), wallet.take_fee_coin(size)
        for_older = [wallet.new_fee_coin(each) for each in older.values()]
        funded = None
        if spare and not (funded := self._try_to_fund(note, for_older)):
            wallet.give_back(spare)  # The room itself needs it.
            spare = None
        if funded is None and older:
            # What little is left must stand by for the rooms that are open.
            funded = self._fund(note, [*for_older, wallet.new_fee_coin(size)])
        room, made = (
            funded
            or self._try_to_fund(note, [wallet.new_fee_coin(size)])
            or self._fund(note, [], least_change=size)
        )
        for name in older:
            wallet.reserves[name] = made.pop(0)
        wallet.reserves[room.house_commit] = spare or made.pop(0)
        assert room.funding
        wallet.spend(room.funding, made)
        return room

    def _try_to_fund(self, note: Note, fee_coins: list[Output]) -> _Funded | None:
        try:
            return self._fund(note, fee_coins)
        except RefusedError:
            return None

    def _fund(self, note: Note, fee_coins: list[Output], least_change: int = 0) -> _Funded:
        """Also gives the UTXOs that come back: the fee UTXOs, then any change."""
        free, amount = self.wallet.free, quote(note.terms, note.expiry).room_amount
        cost = amount + sum(output.amount for output in fee_coins) + least_change
        anchor = self.wallet.anchor_for(cost)
        if anchor is None or (total := sum(coin.amount for coin in free)) < cost:
            raise InsufficientFundsError(cost - total if anchor else cost)
        room = self.keys.room(anchor.outpoint, note)
        payload = self.keys.payload(anchor.outpoint, note)
        built = prepare_funding(room, self.keys.key, free, fee_coins, payload)
        if built.forfeited:
            raise InsufficientFundsError(LIGHT_CHANGE)
        funding = built.transaction
        made = [funding.coin(index) for index in range(1, len(funding.outputs))]
        if (change := made[-1].amount if made else 0) < least_change:
            raise InsufficientFundsError(least_change - change)
        return replace(room, funding=funding), made
