"""What a transaction pays and what a signature agrees to, in words.

A plain payment names no contract, so their model is imported only where one is described.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from kforge_script.script import ScriptError, instructions
from kforge_script.spans import one_line
from kforge_script.tx import Address, ScriptPublicKey, Transaction, format_kas
from kforge_script.tx.parts import SEQUENCE_DISABLED, SEQUENCE_MASK
from kforge_script.tx.signatures import awaited, is_p2pk, signers_of
from kforge_script.tx.transaction import LOCK_TIME_THRESHOLD, NATIVE_LANE

if TYPE_CHECKING:
    from kforge_script.chain import Held
    from kforge_script.contract import Contract
    from kforge_script.transact import Review
    from kforge_script.tx import PrivateKey

_MOST_LISTED = 20


def payee_of(script: ScriptPublicKey, network: str | None) -> str:
    """Where no network is named, an address is written as a testnet's."""
    if script.kind is None:
        return f"script {script.prefixed.hex()}"
    return str(Address.of(script, network or "testnet-10"))


def _described(value: Any, kind: str, network: str | None = None) -> str:
    from kforge_script.contract.values import describe

    return describe(value, kind, network)


def value_text(contract: Contract, name: str, network: str | None = None) -> str:
    """With a network, a key is written as its address, which is how people know it."""
    value, kind = contract.values[name], contract.source.fields[name].type.name
    if network and kind.endswith("pubkey"):
        value = ScriptPublicKey.pay_to_key(value)
    return one_line(f"{name} {_described(value, kind, network)}")


def contract_text(contract: Contract) -> str:
    state = [value_text(contract, name) for name in contract.state]
    return one_line(f"{contract.name}: {', '.join(state)}" if state else contract.name)


def choices_text(utxos: Iterable[Held]) -> str:
    """A line for each of the largest, since anyone can add small ones."""
    largest = sorted(utxos, key=lambda held: -held.coin.amount)[:_MOST_LISTED]
    return "".join(
        f"\n  {utxo.outpoint}  {format_kas(utxo.amount)}  {contract_text(covenant.contract)}"
        for utxo, covenant in largest
        if covenant
    )


def strays_text(strays: Iterable[Held]) -> str:
    paid = "These were paid to its address without its covenant id; spend --outpoint takes one:"
    return paid + choices_text(strays)


def _locks(tx: Transaction) -> Iterator[str]:
    if tx.lock_time >= LOCK_TIME_THRESHOLD:
        yield f"a lock time of {_described(tx.lock_time, 'time')}"
    elif tx.lock_time:
        yield f"a lock time of DAA score {tx.lock_time:,}"
    for index, each in enumerate(tx.inputs):
        if not each.sequence & SEQUENCE_DISABLED and (wait := each.sequence & SEQUENCE_MASK):
            yield f"a relative lock on input {index} of {_described(wait, 'daa')}"


def summary_lines(tx: Transaction, network: str | None) -> Iterator[str]:
    """For whoever built it."""
    yield from (f"It has {lock}." for lock in _locks(tx))
    payers = {each.coin.script for each in tx.inputs if each.coin and is_p2pk(each)}
    for output in tx.outputs:
        amount, payee = format_kas(output.amount), payee_of(output.script, network)
        if output.script in payers:
            yield f"Returns {amount} to the payer, {payee}"
        else:
            yield f"Pays {amount} to {payee}"
    yield f"The fee is {format_kas(tx.fee or 0)}."


def review_lines(found: Review, network: str | None, *, checked: bool) -> Iterator[str]:
    """All that a signature covers. The UTXOs are `checked` if a node holds them."""
    tx = found.transaction
    yield f"Transaction {tx.id.hex()} on {network or 'an unnamed network'}"
    if not checked and network != "mainnet":
        yield "  the signature holds on mainnet too, if these UTXOs are there; --node checks that"
    for index, utxo in enumerate(tx.coins or ()):
        whose = "your key" if utxo.script in found.own_scripts else _origin(found, index)
        kind = found.pskt.requests[index].hash_type
        mark = f"  <- you sign this, with hash type {kind.name}" if index in found.inputs else ""
        yield f"  input {index}: {format_kas(utxo.amount)} from {whose}{mark}"
        yield f"    {payee_of(utxo.script, network)}{_covenant(utxo.covenant_id)}"
        if index in found.inputs and (anatomy := found.anatomies.get(index)):
            contract = anatomy.contract
            yield from _values(contract, network) if contract else _texts(anatomy.script or b"")
    for index, output in enumerate(tx.outputs):
        own = " (your key)" * (output.script in found.own_scripts)
        payee = payee_of(output.script, network) + own + _covenant(output.covenant_id)
        yield f"  output {index}: {format_kas(output.amount)} to {payee}"
        if contract := found.successors.get(index):
            yield f"    {contract_text(contract)}"
            if not found.continues(contract):  # A stranger's copy has the same name.
                yield from _values(contract, network)
    if tx.payload:
        text = tx.payload.decode("latin-1")
        yield f"  payload: {text if text.isascii() and text.isprintable() else tx.payload.hex()}"
    if tx.subnetwork_id != NATIVE_LANE or tx.gas:
        yield f"  lane {tx.subnetwork_id.hex()}, with {tx.gas:,} gas"
    yield from (f"  {lock}" for lock in _locks(tx))
    trusted = checked or len(found.inputs) == len(tx.inputs) == 1
    source = "" if trusted else ", if the file's amounts are true; --node checks them"
    yield f"  fee: {format_kas(tx.fee or 0)}{source}"
    if change := found.own_change:
        yield f"  your key {'loses' if change < 0 else 'gains'} {format_kas(abs(change))}"
    yield from (f"  warning: {problem.message}" for problem in found.problems)


def _values(contract: Contract, network: str | None) -> Iterator[str]:
    for field in contract.fields:
        yield f"    {value_text(contract, field.name, network or 'testnet-10')}"


def _texts(script: bytes) -> Iterator[str]:
    """An unknown script may be an inscription that moves tokens."""
    with suppress(ScriptError):
        for each in instructions(script):
            text = (each.item or b"").decode(errors="replace")
            if len(text) > 4 and "\ufffd" not in text and "\0" not in text:
                yield one_line(f"    it says: {text}")


def _covenant(covenant_id: bytes | None) -> str:
    return f", covenant {covenant_id.hex()}" if covenant_id else ""


def _origin(found: Review, index: int) -> str:
    if not (anatomy := found.anatomies.get(index)):
        return "another key"
    if anatomy.contract:
        branch = f", branch {' or '.join(anatomy.branches)}" if any(anatomy.branches) else ""
        return one_line(f"contract {anatomy.contract.name}{branch}")
    if claim := found.pskt.notes.text("contract", "") * (index == 0):
        branch = found.pskt.notes.text("branch", "")
        claimed = one_line(f"contract {claim[:60]}, branch {branch[:60]}")
        return f"{claimed} (the file's own claim; --instance checks it)"
    return "an unknown script (--instance or --template names it)"


def why_not_wanted(tx: Transaction, signer: PrivateKey, network: str | None) -> str:
    def address(key: bytes) -> str:
        return payee_of(ScriptPublicKey.pay_to_key(key), network)

    own = {signer.public, signer.ecdsa.public}
    if any(own.intersection(signers_of(tx, index).values()) for index in range(len(tx.inputs))):
        return f"{address(signer.public)} has signed already"
    keys = dict.fromkeys(key for each in tx.inputs for key, _ in awaited(each.signature_script))
    others = f"; it awaits {', '.join(map(address, list(keys)[:5]))}" if keys else ""
    return f"no input awaits a signature by {address(signer.public)}{others}"
