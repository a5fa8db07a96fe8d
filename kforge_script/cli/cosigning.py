"""`kforge sign` and `kforge combine`: finishing a transaction that several people sign."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from kforge_script import formats, transact
from kforge_script.cli.convert import as_pskt
from kforge_script.cli.covenant_text import contract_text, locks_of, record_moves, values_text
from kforge_script.cli.options import File, Templates
from kforge_script.cli.output import warn
from kforge_script.cli.transacting import Delivery, payee_of
from kforge_script.contract.values import as_ascii
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import Entry, Pskt, read_entries, with_coins
from kforge_script.script import ScriptError, instructions
from kforge_script.spans import one_line
from kforge_script.transact import Review, review
from kforge_script.tx import (
    Coin,
    HashType,
    Outpoint,
    PrivateKey,
    ScriptPublicKey,
    format_kas,
    network_named,
)
from kforge_script.tx.signatures import awaited, signers_of
from kforge_script.tx.transaction import NATIVE_LANE

if TYPE_CHECKING:
    from kforge_script.chain import Node

_UNNAMED = "testnet-10"  # how addresses are written where no network is named

HashTypeName = Literal[
    "NONE", "SINGLE", "ALL_ANYONECANPAY", "NONE_ANYONECANPAY", "SINGLE_ANYONECANPAY", "ALL"
]


def sign(
    file: File,
    /,
    *,
    key: str,
    yes: bool = False,
    inputs: Annotated[list[int] | None, Parameter(name="--input")] = None,
    hash_type: list[HashTypeName] | None = None,
    instance: str | None = None,
    template: Templates = None,
    network: str | None = None,
    options: Delivery | None = None,
) -> None:
    """Show what a transaction does, ask, and add this key's signatures.

    Args:
        file: A PSKT, a PSKB, or an unsigned transaction.
        key: The key file.
        yes: Sign without asking.
        inputs: Sign only this input. May be repeated.
        hash_type: Allow this hash type besides ALL. May be repeated.
        instance: The instance file of the covenant that must be spent. Its new state is added.
        network: For addresses, where neither the PSKT nor --node says.
    """
    options, signer = options or Delivery(), PrivateKey.load(key)
    entries = _entries(file, options)
    deployed = transact.Instance.load(instance) if instance else None
    named = [deployed.covenant.network if deployed else None, *(each.network for each in entries)]
    network = options.network(network and network_named(network), *named)
    with options.connected(network) as chain:
        network, entries = chain.network if chain else network, _as_held(entries, chain)
        pskts = list(map(as_pskt, entries))
        reviews = [
            review(
                pskt,
                signer,
                inputs=inputs,
                hash_types=[HashType[name] for name in hash_type or ()],
                max_fee=options.fee_limit,
                templates=template or (),
                instance=deployed,
            )
            for pskt in pskts
        ]
        if not any(each.inputs for each in reviews):
            raise RefusedError(_why_not_wanted(pskts[0], signer, network or _UNNAMED))
        for found, entry in zip(reviews, entries, strict=True):
            for line in _described(found, network, checked=chain is not None):
                warn(line)
            for note in entry.notes:
                warn(f"  note: {note}")
        if not yes:
            _ask(file)
        if deployed and instance:
            spends = [p.transaction for p in pskts if list(deployed.inputs_in(p.transaction))]
            record_moves(deployed, spends, instance)
        options.deliver([each.sign() for each in reviews], chain)


def combine(*files: File, options: Delivery | None = None) -> None:
    """Merge cosigners' copies: PSKTs, PSKBs, or a wallet's signed JSON."""
    if not files:
        raise InputError("give the files to combine")
    options = options or Delivery()
    copies = [_entries(file, options) for file in files]
    if len(set(map(len, copies))) > 1:
        raise RefusedError("the files hold different numbers of transactions")
    network = options.network(*(each.network for entries in copies for each in entries))
    pskts = [
        formats.combine(*(as_pskt(each) if each.pskt else each.transaction for each in same))
        for same in zip(*copies, strict=True)
    ]
    with options.connected(network) if options.node else nullcontext() as chain:
        entries = _as_held([Entry(each.transaction, pskt=each) for each in pskts], chain)
        options.deliver(list(map(as_pskt, entries)), chain)


def _entries(file: str, options: Delivery) -> list[Entry]:
    if file == options.utxos == "-":
        raise InputError("standard input can hold the transactions or the UTXOs, not both")
    utxos = {each.outpoint: each for each in options.listing.utxos} if options.utxos else {}
    entries = []
    for entry in read_entries(file):
        if isinstance(entry, InputError):
            raise entry
        entries.append(entry._replace(transaction=with_coins(entry.transaction, utxos)))
    return entries


def _as_held(entries: list[Entry], chain: "Node | None") -> list[Entry]:
    """With each UTXO as the node holds it, or as an earlier transaction of the file makes it."""
    if chain is None:
        return entries
    from kforge_script.chain.node import held_coins, with_held_coins

    made: dict[Outpoint, Coin] = {}
    checked = []
    for entry in entries:
        tx = entry.transaction
        held = made | held_coins(chain, tx)
        for index, each in enumerate(tx.inputs):
            if not (true := held.get(each.outpoint)):
                raise RefusedError(f"the node does not hold the UTXO of input {index}")
            if each.coin and (each.coin.amount, each.coin.script) != (true.amount, true.script):
                raise RefusedError(
                    f"the file misstates the UTXO of input {index}: "
                    f"it is {format_kas(true.amount)} at {payee_of(true.script, chain.network)}"
                )
        made |= {utxo.outpoint: utxo for utxo in map(tx.coin, range(len(tx.outputs)))}
        checked.append(entry._replace(transaction=with_held_coins(tx, held)))
    return checked


def _why_not_wanted(pskt: Pskt, signer: PrivateKey, network: str) -> str:
    def address(key: bytes) -> str:
        return payee_of(ScriptPublicKey.pay_to_key(key), network)

    tx, own = pskt.transaction, {signer.public, signer.ecdsa.public}
    if any(own.intersection(signers_of(tx, index).values()) for index in range(len(tx.inputs))):
        return f"{address(signer.public)} has signed already"
    keys = dict.fromkeys(key for each in tx.inputs for key, _ in awaited(each.signature_script))
    others = f"; it awaits {', '.join(map(address, list(keys)[:5]))}" if keys else ""
    return f"no input awaits a signature by {address(signer.public)}{others}"


def _described(found: Review, named: str | None, *, checked: bool) -> Iterator[str]:
    """All that a signature covers, for standard error: standard output takes the transaction."""
    tx, network = found.transaction, named or _UNNAMED
    yield f"Transaction {tx.id.hex()} on {named or 'an unnamed network'}"
    if not checked and named != "mainnet":
        yield "  the signature holds on mainnet too, if these UTXOs are there; --node checks that"
    for index, utxo in enumerate(tx.coins or ()):
        whose = "your key" if utxo.script in found.own_scripts else _origin(found, index)
        kind = found.pskt.requests[index].hash_type
        mark = f"  <- you sign this, with hash type {kind.name}" if index in found.inputs else ""
        yield f"  input {index}: {format_kas(utxo.amount)} from {whose}{mark}"
        yield f"    {payee_of(utxo.script, network)}{_covenant(utxo.covenant_id)}"
        if index in found.inputs and found.anatomies[index].redeems:
            yield from (f"    {line}" for line in _contents(found, index, network))
    for index, output in enumerate(tx.outputs):
        own = " (your key)" * (output.script in found.own_scripts)
        payee = payee_of(output.script, network) + own + _covenant(output.covenant_id)
        yield f"  output {index}: {format_kas(output.amount)} to {payee}"
        if contract := found.successors.get(index):
            yield f"    {contract_text(contract)}"
            if not found.continues(contract):  # A stranger's copy has the same name.
                yield from (f"    {line}" for line in values_text(contract, network))
    if tx.payload:
        yield f"  payload: {as_ascii(tx.payload) or tx.payload.hex()}"
    if tx.subnetwork_id != NATIVE_LANE or tx.gas:
        yield f"  lane {tx.subnetwork_id.hex()}, with {tx.gas:,} gas"
    yield from (f"  {lock}" for lock in locks_of(tx))
    trusted = checked or len(found.inputs) == len(tx.inputs) == 1
    source = "" if trusted else ", if the file's amounts are true; --node checks them"
    yield f"  fee: {format_kas(tx.fee or 0)}{source}"
    if change := found.own_change:
        yield f"  your key {'loses' if change < 0 else 'gains'} {format_kas(abs(change))}"
    yield from (f"  warning: {problem.message}" for problem in found.problems)


def _contents(found: Review, index: int, network: str) -> Iterator[str]:
    """A contract's values, or an unknown script's text: an inscription may move tokens."""
    if contract := found.anatomies[index].contract:
        yield from values_text(contract, network)
        return
    with suppress(ScriptError):
        for each in instructions(found.transaction.witness(index)[-1]):
            text = (each.item or b"").decode(errors="replace")
            if len(text) > 4 and "\ufffd" not in text and "\0" not in text:
                yield one_line(f"it says: {text}")


def _covenant(covenant_id: bytes | None) -> str:
    return f", covenant {covenant_id.hex()}" if covenant_id else ""


def _origin(found: Review, index: int) -> str:
    anatomy = found.anatomies[index]
    if not anatomy.redeems:
        return "another key"
    if anatomy.contract:
        branch = f", branch {' or '.join(anatomy.branches)}" if any(anatomy.branches) else ""
        return one_line(f"contract {anatomy.contract.name}{branch}")
    if claim := found.pskt.notes.text("contract", "") * (index == 0):
        branch = found.pskt.notes.text("branch", "")
        claimed = one_line(f"contract {claim[:60]}, branch {branch[:60]}")
        return f"{claimed} (the file's own claim; --instance checks it)"
    return "an unknown script (--instance or --template names it)"


def _ask(file: str) -> None:
    print("Sign? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = "" if file == "-" else sys.stdin.readline()
    if answer.strip().lower() not in ("y", "yes"):
        raise RefusedError(
            "nothing was signed" + ("" if answer else "; to sign unasked, pass --yes")
        )
