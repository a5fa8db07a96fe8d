"""`kforge dice room`: compile a room, and say what it costs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kforge_script.chain import Node, spendable_coins
from kforge_script.cli.dice.options import USUAL_TERMS, TermOptions
from kforge_script.cli.options import ArmMainnet, Json
from kforge_script.cli.output import emit, say, table, warn
from kforge_script.cli.sources import NodeUrl
from kforge_script.dice import HouseSeed, Quote, Room, by_hand, compile_room
from kforge_script.dice.guards import require_depth
from kforge_script.dice.nearest_terms import quote_or_advise
from kforge_script.dice.pricing import Cost
from kforge_script.dice.room_file import room_record
from kforge_script.dice.terms import CONFIRMATION_DEPTH, MAX_ROOM_LIFE, ROOM_LIFE
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import Address, Outpoint, format_kas, network_named


def room(
    *,
    house: str,
    out: Path,
    anchor: str | None = None,
    expiry: int | None = None,
    network: str | None = None,
    node: NodeUrl = None,
    terms: TermOptions = USUAL_TERMS,
    arm_mainnet: ArmMainnet = False,
    json: Json = False,
) -> None:
    """Compile a room, and write its public room.json and the house's secret.

    Args:
        house: The address of the house's key, from `kforge key address`.
        out: A new folder for the room.
        anchor: TXID:INDEX of a UTXO of the house's. With --node, its largest by default.
        expiry: The DAA score after which the room can be reclaimed. With --node, an hour away.
        network: By default, that of the house's address.
    """
    offered, network = terms.read(), network and network_named(network)
    address, since = Address.parse(house, network), None
    outpoint = Outpoint.parse(anchor) if anchor else None
    if node:
        with Node(node, network) as chain:
            network, since, now = chain.network, chain.tip(), chain.daa_score()
            outpoint = _anchor(chain, address, outpoint, offered.payout - offered.stake)
        expiry = now + ROOM_LIFE if expiry is None else expiry
        if not now < expiry <= now + MAX_ROOM_LIFE:
            raise RefusedError(f"the expiry must be within ten days after the DAA score, {now}")
    if outpoint is None or expiry is None:
        raise InputError("give --anchor and --expiry, or a --node to choose them from")
    priced, seed = quote_or_advise(offered, expiry), HouseSeed.generate()
    made = compile_room(
        offered, address, outpoint, expiry, seed, network=network, arm_mainnet=arm_mainnet
    )
    made = replace(made, since=since)
    by_hand.create(out, made, seed)
    try:
        require_depth(offered, CONFIRMATION_DEPTH)
    except RefusedError as error:
        warn(f"Players will refuse this room by default: {error}.")
    if json:
        emit(room_record(made) | _quote_record(priced))
    else:
        _show(made, priced, out, f"--node {node}" if node else "--node URL")


def _anchor(chain: Node, house: Address, chosen: Outpoint | None, needed: int) -> Outpoint:
    if Address.of(house.script, chain.network) != house:
        command = f"kforge key address FILE --network {chain.network}"
        raise InputError(f"the node is on {chain.network}, and the address is not; see {command}")
    wallet = spendable_coins(chain, house)
    coins = [coin for coin in wallet if chosen in (None, coin.outpoint) and not coin.covenant_id]
    if not coins:
        lack = f"no spendable UTXO {chosen}" if chosen else "no UTXO; pay it from any wallet"
        raise RefusedError(f"{house} has {lack}")
    if (held := sum(coin.amount for coin in wallet)) <= needed:
        raise RefusedError(
            f"the room needs over {format_kas(needed)}, and the house has {format_kas(held)}"
        )
    return max(coins, key=lambda coin: coin.amount).outpoint


def _margin(cost: Cost) -> float | None:
    return float(cost.dominance.margin) if cost.dominance else None


def _quote_record(priced: Quote) -> dict[str, Any]:
    return {
        "winChance": float(priced.terms.win_chance),
        "realisedEdge": float(priced.terms.realised_edge),
        "houseProfit": int(priced.house_profit),
        "betFee": priced.bet_fee,
        "branches": [
            {"branch": c.branch, "mass": c.mass._asdict(), "fee": c.fee, "margin": _margin(c)}
            for c in priced.costs.values()
        ],
    }


def _row(cost: Cost) -> tuple[str, ...]:
    figures, margin = (cost.mass.charged, cost.mass.storage, cost.fee), _margin(cost)
    return cost.branch, *(f"{each:,}" for each in figures), f"{margin:.2f}×" if margin else ""


def _show(made: Room, priced: Quote, out: Path, node: str) -> None:
    terms = made.terms
    say((f"Room {made.game_id.hex()[:16]}…", "bold"), f" on {made.network}")
    stake, payout = format_kas(terms.stake), format_kas(terms.payout)
    say(f"  Bet             {stake} to be paid {payout} ({terms.multiplier}×)")
    say(f"  Odds            {float(terms.win_chance):.4%}: a roll below {terms.threshold:,}")
    say(f"  Realised edge   {float(terms.realised_edge):.4%}")
    say(f"  House's profit  {format_kas(int(priced.house_profit))} a bet on average, after fees")
    say(f"  Fees of a bet   {format_kas(priced.bet_fee)} to join, reveal and settle")
    say(f"  House puts in   {format_kas(made.amount)}, until DAA score {made.expiry}\n")
    rows = map(_row, priced.costs.values())
    table(("Branch", "Fee mass", "Storage mass", "Fee, sompi", "Margin on timeout"), rows, "<>>>>")
    say(f"\nWrote {out / by_hand.ROOM_FILE}, which is public, and {out / by_hand.SECRET_FILE}.")
    say("Keep the secret safe and private: without it the house forfeits the pot.")
    say("Fund this room before you compile another: an anchor opens only one.")
    say(("Next: ", "bold"), f"kforge dice fund {out} --key KEY_FILE {node} > funding.json")
