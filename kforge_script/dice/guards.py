"""The refusals that keep an unsafe room from being compiled, funded or joined."""

from fractions import Fraction
from functools import lru_cache

from kforge_script.dice import formulas
from kforge_script.dice.pricing import TYPICAL_EXPIRY, Quote, price
from kforge_script.dice.room import Room
from kforge_script.dice.seeds import HouseSeed
from kforge_script.dice.terms import Terms, UnsafeRoomError
from kforge_script.errors import InputError
from kforge_script.rules import RejectedError
from kforge_script.tx import (
    SOMPI_PER_KAS,
    Address,
    Outpoint,
    format_kas,
    network_named,
    require_armed,
)
from kforge_script.tx.amounts import MAX_SOMPI
from kforge_script.tx.curve import is_schnorr_key
from kforge_script.tx.transaction import LOCK_TIME_THRESHOLD

MIN_WINDOW, MAX_WINDOW = 600, 864_000
MAX_OVERSHOOT_PPM = 500
WINDOWS_PER_DEPTH = 20

# From here on a fee is large enough to be skimmed into an output that can be mined.
SKIMMABLE_FEE = SOMPI_PER_KAS // 50

_MAX_MARGIN = 100


def _require(condition: object, refusal: str) -> None:
    if not condition:
        raise UnsafeRoomError(refusal)


def require_some_depth(depth: int) -> None:
    if depth < 1:
        raise InputError("the depth must be at least 1")


def require_depth(terms: Terms, depth: int) -> None:
    """Waiting for depth must leave most of each window for getting a reveal mined."""
    require_some_depth(depth)
    window, side = min((terms.player_window, "player"), (terms.house_window, "house"))
    _require(
        window >= WINDOWS_PER_DEPTH * depth,
        f"the {side}'s window of {window:,} is under {WINDOWS_PER_DEPTH} times the depth of "
        f"{depth:,}; it allows a --depth of up to {window // WINDOWS_PER_DEPTH:,}",
    )


@lru_cache(maxsize=64)  # for each room of a house
def vet_terms(terms: Terms) -> None:
    """The guards that need no pricing."""
    multiplier = Fraction(terms.multiplier)
    _require(0 <= terms.edge_bps < formulas.BASIS_POINTS, "the edge must be 0 to 9,999 bps")
    _require(terms.stake >= SKIMMABLE_FEE, "a stake under 0.02 KAS could not be refunded; raise it")
    _require(
        terms.payout <= MAX_SOMPI // 2, "the payout is more than anyone holds; lower the stake"
    )
    _require(
        terms.payout == terms.stake * multiplier,
        "the payout is not whole sompi; change the stake or the multiplier",
    )
    _require(terms.threshold, "the player could never win; lower the multiplier or the edge")
    _require(
        terms.overshoot_ppm < MAX_OVERSHOOT_PPM,
        f"rounding adds {float(terms.overshoot_ppm):,.0f} ppm to the edge, and the limit is "
        f"{MAX_OVERSHOOT_PPM}; lower the multiplier or change the edge",
    )
    for side, window in (("player", terms.player_window), ("house", terms.house_window)):
        _require(
            MIN_WINDOW <= window <= MAX_WINDOW,
            f"the {side}'s window must be {MIN_WINDOW} to {MAX_WINDOW:,} in DAA score",
        )
    _require(1 <= Fraction(terms.margin) <= _MAX_MARGIN, "the margin must be from 1 to 100")
    _require(
        terms.payout - terms.stake >= SKIMMABLE_FEE,
        "a room under 0.02 KAS could not be mined; raise the stake or the multiplier",
    )


def quote(terms: Terms, expiry: int = TYPICAL_EXPIRY) -> Quote:
    """Price a house's terms, or refuse them."""
    priced = _safe(terms, expiry, formulas.PROGRAM_VERSION)
    _require(
        priced.house_profit >= 0,
        f"the house would lose {format_kas(-int(priced.house_profit))} a bet on average after "
        "fees; raise the stake or the edge",
    )
    return priced


def _safe(terms: Terms, expiry: int, program: int) -> Quote:
    vet_terms(terms)
    _require(
        type(expiry) is int and 0 < expiry < LOCK_TIME_THRESHOLD,
        f"the expiry must be a DAA score, from 1 to {LOCK_TIME_THRESHOLD - 1:,}, and not a time",
    )
    try:
        priced = price(terms, expiry, program)
    except RejectedError as error:
        rule = error.problems[0].rule
        raise UnsafeRoomError(f"a branch could not be mined ({rule}); raise the stake") from None
    _require(
        max(priced.fees) < SKIMMABLE_FEE,
        f"a pinned fee of {format_kas(max(priced.fees))} could be skimmed; lower the margin",
    )
    for branch, _, _, rates in priced.costs.values():
        _require(
            rates is None or rates.margin > 1,
            f"{branch} would not outbid its timeout; raise the margin or the stake",
        )
    return priced


def _vet_house(house: Address, network: str) -> None:
    script = house.on(network).script
    _require(
        script.kind == "pubkey" and is_schnorr_key(script.payload),
        "the house's address must be a Schnorr key's, as `kforge key new` makes",
    )


def compile_room(
    terms: Terms,
    house: Address,
    anchor: Outpoint,
    expiry: int,
    seed: HouseSeed,
    *,
    network: str | None = None,
    arm_mainnet: bool = False,
) -> Room:
    """A room that has passed every guard. Use each seed for one room only."""
    network = network_named(network or house.network)
    _vet_house(house, network)
    require_armed(network, arm_mainnet)
    commitment = seed.commitment(formulas.game_id(network, anchor))
    return Room(terms, quote(terms, expiry).fees, network, house, anchor, expiry, commitment)


def check_room(room: Room) -> Quote:
    """Apply the guards to someone else's room. A player need not care whether the house profits."""
    _vet_house(room.house, room.network)
    priced = _safe(room.terms, room.expiry, room.program)
    _require(room.fees == priced.fees, "the room's fees are not those that its terms give")
    return priced
