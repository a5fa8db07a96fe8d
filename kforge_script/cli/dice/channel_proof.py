"""`kforge dice verify` for a channel, and `kforge dice demo --channel`."""

from dataclasses import replace
from pathlib import Path

from kforge_script.cli.dice.showing import say_wrapped
from kforge_script.cli.output import emit, say
from kforge_script.dice import Terms
from kforge_script.dice.channel import Channel, ChannelProof, Receipt, Table, verify
from kforge_script.dice.channel.demo import PracticeTable
from kforge_script.dice.channel.journal import read_receipt
from kforge_script.dice.channel.narration import (
    describe_proof,
    describe_result,
    describe_step,
    describe_terms,
)
from kforge_script.dice.demo import ChannelEnding
from kforge_script.files import write_file
from kforge_script.formats import Fields
from kforge_script.tx import Transaction, format_kas, kas

DEMO_RECEIPT = "channel.receipt.json"
_DEMO_BETS = 10
_BETS_SHOWN = 20


def receipt_in(source: Fields | str, more: list[Transaction]) -> Receipt:
    receipt = read_receipt(source) if isinstance(source, str) else Receipt.read(source)
    return replace(receipt, transactions=[*receipt.transactions, *more])


def proof_of(receipt: Receipt, node: str | None) -> ChannelProof:
    if node is None:
        return verify(receipt.history, receipt.transactions)
    from kforge_script.chain import Node
    from kforge_script.dice.channel.on_chain import verify_on_chain

    with Node(node, receipt.history.terms.network) as chain:
        return verify_on_chain(chain, receipt)


def show_proof(receipt: Receipt, proof: ChannelProof, from_node: bool) -> None:
    terms = proof.history.terms
    say((f"Channel {terms.id.hex()}", "bold"))
    say_wrapped(f"On {terms.network}: {describe_terms(terms)}.")
    say_wrapped("Each bet is signed, within the limits, and rolled from the seed committed to.")
    if len(receipt.bets) > _BETS_SHOWN:
        say(f"The last {_BETS_SHOWN} of {len(receipt.bets):,} bets:")
    for result, _ in receipt.bets[-_BETS_SHOWN:]:
        say(describe_result(result))
    _show_steps(proof.channel, slice(None))
    say()
    if proof.valid and not proof.channel.steps:
        where = "The node shows no funding" if from_node else "There is no transaction here"
        say_wrapped(f"{where}, so only the bets were checked, and no deposit or payment.")
    elif proof.valid:
        say_wrapped(describe_proof(proof))
        if not proof.ending:
            say(f"The channel is {proof.channel.phase}, as far as this shows.")
        unproven = "Files alone cannot show that these were mined; --node can."
        say_wrapped("The node has accepted each of these." if from_node else unproven)


def _show_steps(channel: Channel, which: slice) -> None:
    for step in channel.steps[which]:
        tx = step.transaction
        fee = "" if tx.fee is None else f"  fee {format_kas(tx.fee)}"
        say("\n", (step.branch, "bold cyan"), " ", (tx.id.hex(), "dim"), fee)
        say_wrapped(describe_step(channel.terms, step), indent="  ")


def demo_channel(terms: Terms, ending: ChannelEnding, out: Path | None, json: bool) -> None:
    """Ten bets at a room's stake and odds."""
    ample = max(kas(100), _DEMO_BETS * terms.payout)
    table = Table(terms.edge_bps, 1, ample, ample, ample, ample)
    practice = PracticeTable(_DEMO_BETS * terms.stake, table)
    chance = f"{float(terms.win_chance) * 100:.16f}"
    results = [practice.bet(terms.stake, chance) for _ in range(_DEMO_BETS)]
    receipt = practice.end(ending)
    proof = verify(receipt.history, receipt.transactions)
    if out:
        out.mkdir(parents=True, exist_ok=True)
        write_file(out / DEMO_RECEIPT, receipt.to_json())
    if json:
        emit(proof.to_dict() | {"results": [result.to_dict() for result in results]})
        return
    say_wrapped(f"A channel on the built-in ledger: {describe_terms(proof.history.terms)}.")
    _show_steps(proof.channel, slice(1))
    say()
    for result in results:
        say(describe_result(result))
    _show_steps(proof.channel, slice(1, None))
    say("\n", (describe_proof(proof), "bold"))
    if out:
        say(f"Next: kforge dice verify {out / DEMO_RECEIPT}")
