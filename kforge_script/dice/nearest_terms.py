"""Naming the valid terms that are nearest to refused ones."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import Any

from kforge_script.dice.guards import MAX_WINDOW, MIN_WINDOW, quote, vet_terms
from kforge_script.dice.pricing import TYPICAL_EXPIRY, Quote
from kforge_script.dice.terms import Terms, UnsafeRoomError
from kforge_script.tx import SOMPI_PER_KAS, format_kas

# In hundredths: 0.1, 0.12, 0.15, 0.2 and so on, to 900,000.
_ROUND = [
    step * 10**power
    for power in range(7)
    for step in (10, 12, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90)
]
_MOST_PRICED = 30

_Change = dict[str, Any]


def quote_or_advise(terms: Terms, expiry: int = TYPICAL_EXPIRY) -> Quote:
    """`quote`, whose refusal also names the options that would do."""
    try:
        return quote(terms, expiry)
    except UnsafeRoomError as error:
        advice = ", or ".join(map(_as_options, nearest_changes(terms)))
        if not advice:
            raise
        raise UnsafeRoomError(f"{error}. The nearest valid terms have {advice}") from None


def nearest_changes(terms: Terms) -> list[_Change]:
    """The least change to each term that is enough alone, or else along with a higher stake."""
    if _passes(quote, terms):
        return []
    candidates = {name: list(_plausible(terms, name)) for name in _values_near(terms)}
    alone = [_first_valid(terms, changes) for changes in candidates.values()]
    if any(alone):
        return [change for change in alone if change]
    firsts = (changes[0] for name, changes in candidates.items() if changes and name != "stake")
    paired = (
        _first_valid(
            terms, (first | stake for stake in _plausible(replace(terms, **first), "stake"))
        )
        for first in firsts
    )
    return [change for change in paired if change][:2]


def _values_near(terms: Terms) -> dict[str, Iterable[Any]]:
    whole, cent = int(Decimal(terms.multiplier)), SOMPI_PER_KAS // 100
    decimals = (f"{each // 100}.{each % 100:02}" for each in _ROUND if each > 100)
    return {
        "stake": [terms.stake // cent * cent, *(each * cent for each in _ROUND)],
        "multiplier": [*range(max(2, whole - 50), min(whole + 50, 10**9)), *decimals],
        "edge_bps": [*range(terms.edge_bps - 10, terms.edge_bps + 10), *range(100, 501, 50)],
        "margin": ["1.2", "2", "5", "10"],
        "player_window": [MIN_WINDOW, MAX_WINDOW],
        "house_window": [MIN_WINDOW, MAX_WINDOW],
    }


def _plausible(terms: Terms, name: str) -> Iterator[_Change]:
    """Changes that pass the guards which need no pricing, least first."""
    own = Decimal(getattr(terms, name))
    for value in sorted(_values_near(terms)[name], key=lambda each: abs(Decimal(each) - own)):
        if _passes(vet_terms, replace(terms, **{name: value})):
            yield {name: value}


def _first_valid(terms: Terms, changes: Iterable[_Change]) -> _Change | None:
    tried = islice(changes, _MOST_PRICED)
    return next((change for change in tried if _passes(quote, replace(terms, **change))), None)


def _passes(guard: Callable[[Terms], object], terms: Terms) -> bool:
    with suppress(UnsafeRoomError):
        guard(terms)
        return True
    return False


def _as_options(change: _Change) -> str:
    def shown(name: str, value: Any) -> str:
        return (
            format_kas(value).split()[0].replace(",", "")
            if name == "stake"
            else f"{Decimal(value).normalize():f}"
        )

    return " ".join(f"--{name.replace('_', '-')} {shown(name, change[name])}" for name in change)
