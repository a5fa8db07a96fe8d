"""A join takes only a few coins, so a player who holds nothing but small ones merges them first."""

from bisect import bisect_left
from itertools import accumulate

from kforge_script.build import Spend, build
from kforge_script.dice.builders import MAX_JOIN_COINS
from kforge_script.dice.table.escalation import fee_coin_size
from kforge_script.dice.terms import Terms
from kforge_script.tx import Coin, ScriptPublicKey, Signer, Transaction

# More than the fee of one input, and than the fee of a join.
_PER_COIN, _PER_JOIN = 115_000, 1_000_000
_MOST_COINS = 400


def merging(coins: list[Coin], key: Signer, terms: Terms) -> Transaction | None:
    """Make one coin that covers the stake and the fee coin, if that is needed and can be done."""
    usable = sorted((c for c in coins if not c.covenant_id), key=lambda coin: -coin.amount)
    totals = list(accumulate(coin.amount - _PER_COIN for coin in usable if coin.amount > _PER_COIN))
    count = bisect_left(totals, terms.stake + fee_coin_size(terms.payout) + _PER_JOIN) + 1
    if not MAX_JOIN_COINS < count <= min(len(totals), _MOST_COINS):
        return None
    spends = [Spend.of_key(coin, key) for coin in usable[:count]]
    return build(spends, change=ScriptPublicKey.pay_to_key(key.public))
