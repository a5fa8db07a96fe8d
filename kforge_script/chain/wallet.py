"""One key's UTXOs: which are free, and which stand by as fee UTXOs.

A fee UTXO is kept for one covenant, known by any name, so that its spend can always raise its fee.
"""

from bisect import bisect_left, insort
from collections.abc import Mapping
from itertools import islice

from kforge_script.build import Spend, build, pay
from kforge_script.build.selection import LIGHT_CHANGE
from kforge_script.chain.interface import Chain, spendable_coins, spent_by
from kforge_script.tx import SOMPI_PER_KAS, Coin, Outpoint, Output, PrivateKey, Transaction
from kforge_script.tx.mass import p2pk_input_mass

# A node's UTXO index can lag behind its mempool, so we remember what we sent for this long.
_MEMORY = 100

_TIDY_FROM, _TIDY_AT_MOST = 20, 80
_DUST = 2 * p2pk_input_mass(0).minimum_fee  # half of it would go on spending it
_OVERSIZE = 8
_MOST_FEE_COINS_AT_ONCE = 10


def _amount(coin: Coin) -> int:
    return coin.amount


def _usual_size(needed: int) -> int:
    """A smaller fee UTXO would leave heavy change, and so a poor rate."""
    return max(SOMPI_PER_KAS, needed)


def _is_modest(coin: Coin, needed: int) -> bool:
    return coin.amount <= _OVERSIZE * _usual_size(needed)


class Wallet:
    """`free` is sorted by amount, and `reserves` gives each covenant's fee UTXO."""

    def __init__(self, chain: Chain, key: PrivateKey) -> None:
        self._chain, self._key = chain, key
        self._sent: dict[bytes, tuple[int, Transaction]] = {}
        self.reserves: dict[bytes, Coin] = {}
        self.free: list[Coin] = []
        self._tagged: list[Coin] = []
        self._raising: set[bytes] = set()

    def fee_coins(self, name: bytes, size: int, spending: Outpoint | None) -> list[Coin]:
        """A UTXO to raise the fee of a covenant's spend: its own, a free one, or else another's."""
        own = self.reserves.pop(name, None)
        holders = {coin.outpoint: holder for holder, coin in self.reserves.items()}
        busy = self._in_use(but=spending) | {o for o in holders if holders[o] in self._raising}
        coins = spendable_coins(self._chain, self._key.address.script, replacing=spending)

        def rank(coin: Coin) -> tuple[int, bool, bool, int]:
            is_own = own is not None and coin.outpoint == own.outpoint
            return max(0, size - coin.amount), not is_own, coin.outpoint in holders, coin.amount

        usable = (c for c in coins if c.outpoint not in busy and not c.covenant_id)
        if (coin := min(usable, key=rank, default=None)) is None:
            return []
        if holder := holders.get(coin.outpoint):
            del self.reserves[holder]
        self.free = [each for each in self.free if each.outpoint != coin.outpoint]
        self.reserves[name] = coin
        self._raising.add(name)
        return [coin]

    def _in_use(self, but: Outpoint | None = None) -> set[Outpoint]:
        return spent_by((tx for _, tx in self._sent.values()), but)

    def note_sent(self, tx: Transaction, now: int) -> None:
        self._sent[tx.id] = (now, tx)

    def refresh(self, now: int, needs: Mapping[bytes, int]) -> None:
        """Look at the chain, and give each name in `needs` a modest UTXO of that size or more."""
        self._sent = {name: sent for name, sent in self._sent.items() if now - sent[0] < _MEMORY}
        self._raising &= needs.keys()
        coins = {c.outpoint: c for c in spendable_coins(self._chain, self._key.address.script)}

        def stays(name: bytes, coin: Coin) -> bool:
            there = coin.outpoint in coins or coin.outpoint.transaction_id in self._sent
            # A pending spend hides its own fee UTXO, so `fee_coins` looks after that.
            return name in self._raising or (there and _is_modest(coin, needs[name]))

        self.reserves = {n: c for n, c in self.reserves.items() if n in needs and stays(n, c)}
        taken = self._in_use() | {coin.outpoint for coin in self.reserves.values()}
        usable = sorted((c for c in coins.values() if c.outpoint not in taken), key=_amount)
        self.free = [coin for coin in usable if not coin.covenant_id]
        self._tagged = [coin for coin in usable if coin.covenant_id and coin.amount > _DUST]
        self.reserve_for(needs)

    def reserve_for(self, needs: Mapping[bytes, int], *, modest: bool = True) -> None:
        for name, size in needs.items():
            if name not in self.reserves and (coin := self.take_fee_coin(size, modest=modest)):
                self.reserves[name] = coin

    def take_fee_coin(self, size: int, *, modest: bool = True) -> Coin | None:
        """The smallest that will do. A large one is better kept for funding."""
        index = bisect_left(self.free, size, key=_amount)
        if index == len(self.free) or (modest and not _is_modest(self.free[index], size)):
            return None
        return self.free.pop(index)

    def give_back(self, coin: Coin) -> None:
        insort(self.free, coin, key=_amount)

    def new_fee_coin(self, size: int) -> Output:
        return pay(self._key.address, _usual_size(size))

    def anchor_for(self, amount: int) -> Coin | None:
        """The smallest UTXO that pays `amount` and leaves light change, or else the largest."""
        index = bisect_left(self.free, amount + 2 * LIGHT_CHANGE, key=_amount)
        return self.free[min(index, len(self.free) - 1)] if self.free else None

    def spend(self, tx: Transaction, gained: list[Coin]) -> None:
        spent = spent_by([tx])
        self.free = sorted([c for c in self.free if c.outpoint not in spent] + gained, key=_amount)

    def splitting(self, lacking: Mapping[bytes, int]) -> Transaction | None:
        """Cut fee UTXOs from the largest UTXO, for covenants that no funding provided for."""
        outputs = [self.new_fee_coin(size) for size in lacking.values()]
        cost = sum(output.amount for output in outputs) + 2 * LIGHT_CHANGE
        if not outputs or not self.free or self.free[-1].amount < cost:
            return None
        tx = build([Spend.of_key(self.free[-1], self._key)], outputs, payer=self._key)
        self.reserves |= {name: tx.coin(index) for index, name in enumerate(lacking)}
        self.spend(tx, [])
        return tx

    def lacking(self, needs: Mapping[bytes, int]) -> dict[bytes, int]:
        """As many of those without a fee UTXO as one transaction should provide for."""
        unserved = ((name, size) for name, size in needs.items() if name not in self.reserves)
        return dict(islice(unserved, _MOST_FEE_COINS_AT_ONCE))

    def tidying(self, below: int, spare: int) -> Transaction | None:
        """Merge UTXOs under `below`, once there are many. `spare` of them stay as fee UTXOs."""
        small = [coin for coin in self.free if _DUST < coin.amount < below]
        small = small[: max(0, len(small) - spare)][:_TIDY_AT_MOST]
        if len(small) < _TIDY_FROM or sum(map(_amount, small)) < LIGHT_CHANGE:
            return None
        return self._merging(small)

    def untagging(self) -> Transaction | None:
        """Make plain money of UTXOs that a stranger gave a covenant id, which nothing spends."""
        return self._merging(self._tagged[-_TIDY_AT_MOST:]) if self._tagged else None

    def _merging(self, coins: list[Coin]) -> Transaction:
        return build([Spend.of_key(coin, self._key) for coin in coins], change=self._key.address)
