"""Whether each honest spend outbids its timeout, on terms that the guards pass or refuse."""

from contextlib import suppress
from typing import NamedTuple

from kforge_script.dice.formulas import OUTCOMES
from kforge_script.dice.guards import quote
from kforge_script.dice.pricing import Dominance, price
from kforge_script.dice.terms import Terms, UnsafeRoomError
from kforge_script.errors import KforgeError


class Rates(NamedTuple):
    """`spends` is empty where the branches cannot be built. `refusal` is that of the guards."""

    terms: Terms
    spends: dict[str, Dominance]
    refusal: str | None


def rates_of(terms: Terms) -> Rates:
    refusal, spends = None, {}
    try:
        quote(terms)
    except UnsafeRoomError as error:
        refusal = str(error)
    # Pricing builds a win and a loss, so both must be possible.
    if 0 < terms.threshold < OUTCOMES:
        with suppress(KforgeError):
            costs = price(terms).costs.values()
            spends = {cost.branch: cost.dominance for cost in costs if cost.dominance}
    return Rates(terms, spends, refusal)
