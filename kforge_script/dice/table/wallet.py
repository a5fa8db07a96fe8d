"""The house's coins: which are free, and which stand by to raise a game's fee."""

from bisect import bisect_left, insort
from collections.abc import Mapping
from itertools import islice

from kforge_script.build import Spend, build, pay
from kforge_script.build.selection import LIGHT_CHANGE
from kforge_script.chain import Chain, spendable_coins
from kforge_script.tx import SOMPI_PER_KAS, Coin, Output, PrivateKey, Transaction

# A node's coin index can lag behind its mempool, so we remember what we sent for this long.
_MEMORY = 100

_TIDY_FROM, _TIDY_AT_MOST = 20, 80
_DUST = 200_000  # worth less than the fee of spending it
_OVERSIZE = 8
_MOST_FEE_COINS_AT_ONCE = 10


def _amount(coin: Coin) -> int:
    return coin.amount


def _usual_size(needed: int) -> int:
    """A smaller fee coin would leave heavy change, and so a poor rate."""
    return max(SOMPI_PER_KAS, needed)


def _is_modest(coin: Coin, needed: int) -> bool:
    return coin.amount <= _OVERSIZE * _usual_size(needed)


class Wallet:
    """`free` is sorted by amount, and `reserves` gives each room's fee coin."""

    def __init__(self, chain: Chain, key: PrivateKey) -> None:
        self._chain, self._key = chain, key
        self._sent: dict[bytes, tuple[int, Transaction]] = {}
        self.reserves: dict[bytes, Coin] = {}
        self.free: list[Coin] = []

    def fee_coins(self, name: bytes) -> list[Coin]:
        return [self.reserves[name]] if name in self.reserves else []

    def note_sent(self, tx: Transaction, now: int) -> None:
        self._sent[tx.id] = (now, tx)

    def refresh(self, now: int, needs: Mapping[bytes, int]) -> None:
        """Look at the chain, and give each room in `needs` a modest coin of that size or more."""
        self._sent = {name: sent for name, sent in self._sent.items() if now - sent[0] < _MEMORY}
        in_use = {each.outpoint for _, tx in self._sent.values() for each in tx.inputs}
        own = self._key.address.script
        coins = {coin.outpoint: coin for coin in spendable_coins(self._chain, own)}
        # A coin that a settlement of ours spends stays with its game for as long as it exists.
        raising = in_use & {coin.outpoint for coin in self.reserves.values()}
        raising &= {coin.outpoint for coin in self._chain.coins([own])} if raising else set()
        self.reserves = {
            name: coin
            for name, coin in self.reserves.items()
            if name in needs
            and (
                coin.outpoint in raising
                or (
                    (coin.outpoint in coins or coin.outpoint.transaction_id in self._sent)
                    and _is_modest(coin, needs[name])
                )
            )
        }
        taken = in_use | {coin.outpoint for coin in self.reserves.values()}
        usable = (c for c in coins.values() if c.outpoint not in taken and not c.covenant_id)
        self.free = sorted(usable, key=_amount)
        self.reserve_for(needs)

    def reserve_for(self, needs: Mapping[bytes, int], *, modest: bool = True) -> None:
        for name, size in needs.items():
            if name not in self.reserves and (coin := self.take_fee_coin(size, modest=modest)):
                self.reserves[name] = coin

    def take_fee_coin(self, size: int, *, modest: bool = True) -> Coin | None:
        """The smallest that will do. A large one is better kept for funding rooms."""
        index = bisect_left(self.free, size, key=_amount)
        if index == len(self.free):
            return None
        if modest and not _is_modest(self.free[index], size):
            return None
        return self.free.pop(index)

    def give_back(self, coin: Coin | None) -> None:
        if coin:
            insort(self.free, coin, key=_amount)

    def new_fee_coin(self, size: int) -> Output:
        return pay(self._key.address, _usual_size(size))

    def anchor_for(self, amount: int) -> Coin | None:
        """The smallest coin that pays `amount` and leaves light change, or else the largest."""
        index = bisect_left(self.free, amount + 2 * LIGHT_CHANGE, key=_amount)
        return self.free[min(index, len(self.free) - 1)] if self.free else None

    def spend(self, tx: Transaction, gained: list[Coin]) -> None:
        spent = {each.outpoint for each in tx.inputs}
        self.free = sorted([c for c in self.free if c.outpoint not in spent] + gained, key=_amount)

    def splitting(self, lacking: Mapping[bytes, int]) -> Transaction | None:
        """Cut fee coins from the largest coin, for rooms that no funding of ours provided for."""
        outputs = [self.new_fee_coin(size) for size in lacking.values()]
        cost = sum(output.amount for output in outputs) + 2 * LIGHT_CHANGE
        if not outputs or not self.free or self.free[-1].amount < cost:
            return None
        tx = build([Spend.of_key(self.free[-1], self._key)], outputs, payer=self._key)
        self.reserves |= {name: tx.coin(index) for index, name in enumerate(lacking)}
        self.spend(tx, [])
        return tx

    def lacking(self, needs: Mapping[bytes, int]) -> dict[bytes, int]:
        """As many of the rooms without a fee coin as one transaction should provide for."""
        unserved = ((name, size) for name, size in needs.items() if name not in self.reserves)
        return dict(islice(unserved, _MOST_FEE_COINS_AT_ONCE))

    def tidying(self, below: int, spare: int) -> Transaction | None:
        """Merge coins too small to fund a room, once there are many. `spare` stay as fee coins."""
        small = [coin for coin in self.free if _DUST < coin.amount < below]
        small = small[: max(0, len(small) - spare)][:_TIDY_AT_MOST]
        if len(small) < _TIDY_FROM or sum(map(_amount, small)) < LIGHT_CHANGE:
            return None
        return build([Spend.of_key(coin, self._key) for coin in small], change=self._key.address)
