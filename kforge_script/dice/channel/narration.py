"""A channel's terms, bets and steps in plain words."""

from collections.abc import Iterator
from typing import Any

from kforge_script.dice.channel.bets import Result
from kforge_script.dice.channel.channel import Channel, Step
from kforge_script.dice.channel.terms import RESERVE, ChannelTerms
from kforge_script.dice.channel.verification import ChannelProof
from kforge_script.dice.events import Event
from kforge_script.dice.formulas import OUTCOMES
from kforge_script.dice.narration import duration
from kforge_script.tx import format_kas


def describe_terms(terms: ChannelTerms) -> str:
    deposit, backing, most = map(format_kas, (terms.deposit, terms.backing, terms.most))
    return (
        f"a deposit of {deposit} against the house's {backing}, an edge of "
        f"{terms.edge_bps / 100:g}%, and a gain of at most {most} a bet"
    )


def describe_result(result: Result) -> str:
    bet = result.bet
    outcome = (
        f"won {format_kas(bet.payout - bet.stake)}"
        if result.won
        else f"lost {format_kas(bet.stake)}"
    )
    rolled = f"roll {result.roll} of {OUTCOMES} (under {bet.threshold} wins)"
    return f"Bet {bet.round}: {rolled}, {outcome}. Balance {format_kas(result.balance)}."


def describe_step(terms: ChannelTerms, step: Step) -> str:
    first = format_kas(sum(output.amount for output in step.transaction.outputs[:1]))
    if step.branch == "CLAIM":
        wait = duration(terms.window)
        return f"The player claims at round {step.bet.round}. The house has {wait} to settle."
    if step.branch == "NOTICE":
        wait = duration(terms.grace)
        return (
            f"The house gives notice after bet {step.bet.round}. The player has {wait} to answer."
        )
    return {
        "FUNDING": (
            f"The two sides lock {first} in the channel, with a reserve of "
            f"{format_kas(RESERVE)} each."
        ),
        "NEVER_FUNDED": "An input of the funding was spent elsewhere, so the channel never opens.",
        "CLOSE": f"The two sides close, and the player is paid {first}.",
        "SETTLE": f"The house settles, and the player is paid {first}.",
        "FORFEIT": f"The house did not settle, and the player takes {first}.",
        "PUNISH": f"The notice was of an old bet, and the player takes {first}.",
    }[step.branch]


def describe_proof(proof: ChannelProof) -> str:
    if proof.ending == "NEVER_FUNDED":
        void = " The bets made in it are void." * bool(proof.bets)
        return f"The channel was never funded, and nothing was deposited.{void}"
    channel, late = proof.channel, proof.settled
    sentences = [f"The house answered on the chain. {describe_result(late)}"] if late else []
    sentences.append(
        f"Bets: {proof.bets:,}. The deposit was {format_kas(channel.terms.deposit)}, and the "
        f"balance is {format_kas(proof.balance)}. The player's fees: {format_kas(channel.fees)}."
    )
    if proof.ending:
        reserve = "both reserves" if proof.ending in ("FORFEIT", "PUNISH") else "its reserve"
        profit = channel.player_profit
        sentences.append(
            f"With what is left of {reserve}, the player is paid {format_kas(channel.paid)}, and "
            f"in all is {'down' if profit < 0 else 'up'} {format_kas(abs(profit))}."
        )
    return " ".join(sentences)


def about(terms: ChannelTerms, name: str, message: str, **data: Any) -> Event:
    return Event(name, message, {"channelId": terms.id.hex(), **data})


def progress_of(before: Channel, channel: Channel) -> Iterator[Event]:
    """What the chain has done to a channel since we last looked."""
    terms = channel.terms
    if channel.found != before.found:
        message = f"Found the channel by its address, {channel.phase}, as some blocks were missed."
        yield about(terms, "found", message, phase=channel.phase)
        return
    old, new = ({step.transaction.id for step in each.steps} for each in (before, channel))
    for step in reversed(before.steps):
        if step.transaction.id not in new:
            yield about(terms, "undone", f"A reorg has undone {step.branch}.", branch=step.branch)
    for step in channel.steps:
        if step.transaction.id not in old:
            mined = {"branch": step.branch, "transactionId": step.transaction.id.hex()}
            yield about(
                terms, "mined", describe_step(terms, step), **mined, daaScore=step.daa_score
            )
