"""A bet's steps in plain words."""

from kforge_script.dice.bet import Bet, Step
from kforge_script.dice.terms import Terms
from kforge_script.tx import Address, format_kas
from kforge_script.tx.parts import SCORES_PER_SECOND


def describe_terms(terms: Terms) -> str:
    return (
        f"stake {format_kas(terms.stake)} to be paid {format_kas(terms.payout)} "
        f"({terms.multiplier}×), with a {float(terms.win_chance):.3%} chance and a house edge of "
        f"{float(terms.realised_edge):.4%}"
    )


def duration(scores: int) -> str:
    """Roughly how long a span of DAA score lasts."""
    seconds = max(0, scores) // SCORES_PER_SECOND
    for unit, size in (("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit}"
    return f"{seconds} seconds"


def describe_step(bet: Bet, step: Step) -> str:
    room, terms = bet.room, bet.room.terms
    player = Address.of(bet.player, room.network) if bet.player else "the key of its input 1"
    opened = f"The house's seed opens its commitment, and the two seeds roll {bet.roll}"
    stake, payout = format_kas(terms.stake), format_kas(terms.payout)
    return {
        "FUNDING": f"The house spends the anchor and puts {format_kas(room.amount)} in the room, "
        "committed to its seed.",
        "ANCHOR_SPENT": "The anchor was spent elsewhere, so the room can never open.",
        "DICE_JOIN": f"The player stakes {stake} and commits to a seed. Winnings go to {player}.",
        "PLAYER_REVEAL": "The player's seed opens the player's commitment.",
        "HOUSE_REVEAL_WIN": f"{opened}. That is below {terms.threshold}, so the player wins and is "
        f"paid {payout}.",
        "HOUSE_REVEAL_LOSE": f"{opened}. That is not below {terms.threshold}, so the player loses "
        f"and the house is paid {payout}.",
        "ROOM_TIMEOUT": "Timeout: nobody joined before the room expired, and the house is repaid.",
        "ROOM_CANCEL": "The house has withdrawn the room before anyone joined.",
        "PLAYER_REVEAL_TIMEOUT": f"Timeout: the player did not reveal, and gets the {stake} back.",
        "HOUSE_REVEAL_TIMEOUT": "Timeout: the house did not settle, and the player takes the "
        f"pot of {format_kas(room.forfeit)}.",
    }[step.branch]
