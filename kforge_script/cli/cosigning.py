"""`kforge sign` and `kforge combine`: finishing a transaction that several people sign."""

import sys
from collections.abc import Sequence
from typing import Annotated, Literal

from cyclopts import Parameter

from kforge_script import formats
from kforge_script.cli.convert import as_pskt
from kforge_script.cli.options import File, Templates
from kforge_script.cli.output import warn
from kforge_script.cli.sources import Source
from kforge_script.cli.transacting import Delivery, contract_text, payee_of
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import Entry, Pskt
from kforge_script.spans import one_line
from kforge_script.transact import Instance, Review, review
from kforge_script.tx import HashType, PrivateKey, format_kas, network_named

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
        instance: The instance file of the covenant that is spent, to name it and its state.
        network: For addresses, where neither the PSKT nor --node says.
    """
    options, signer = options or Delivery(), PrivateKey.load(key)
    pskts = list(map(as_pskt, _entries(file, options)))
    known = [Instance.load(instance).covenant] if instance else []
    named = _network_of(pskts, network or (known[0].network if known else None))
    with options.connected(named) as chain:
        reviews = [
            review(
                pskt,
                signer,
                inputs=inputs,
                hash_types=[HashType[name] for name in hash_type or ()],
                max_fee=options.fee_limit,
                templates=[*known, *(template or ())],
            )
            for pskt in pskts
        ]
        if not any(each.inputs for each in reviews):
            raise RefusedError(f"no input awaits a signature by key {signer.public.hex()}")
        for each in reviews:
            _show(each, chain.network if chain else named, checked=chain is not None)
        if not yes:
            _ask(file)
        options.deliver([each.sign() for each in reviews], chain)


def combine(*files: File, options: Delivery | None = None) -> None:
    """Merge cosigners' copies: PSKTs, PSKBs, or a wallet's signed JSON."""
    if not files:
        raise InputError("give the files to combine")
    options = options or Delivery()
    copies = [_entries(file, options) for file in files]
    if len(set(map(len, copies))) > 1:
        raise RefusedError("the files hold different numbers of transactions")
    pskts = [
        formats.combine(*(as_pskt(each) if each.pskt else each.transaction for each in same))
        for same in zip(*copies, strict=True)
    ]
    with options.connected(_network_of(pskts, None) if options.send else None) as chain:
        options.deliver(pskts, chain)


def _entries(file: str, options: Delivery) -> list[Entry]:
    with Source(file, options.utxos, options.node) as source:
        entries = source.all()
        if source.absent and len(entries) == 1:
            raise RefusedError(f"the node does not hold the UTXO of input {source.absent[0]}")
    return entries


def _network_of(pskts: Sequence[Pskt], given: str | None) -> str | None:
    names = {network_named(name) for p in pskts if (name := p.notes.text("network", ""))}
    names |= {network_named(given)} if given else set()
    if len(names) > 1:
        raise InputError(f"one network is needed, and these are named: {', '.join(sorted(names))}")
    return next(iter(names), None)


def _show(found: Review, network: str | None, *, checked: bool) -> None:
    """On standard error, since standard output takes the signed transaction."""
    tx, shown_on = found.transaction, network or "testnet-10"
    warn(f"Transaction {tx.id.hex()} on {network or 'an unnamed network, shown as testnet'}")
    for index, utxo in enumerate(tx.coins or ()):
        whose = "your key" if utxo.script in found.own_scripts else _origin(found, index)
        kind = found.pskt.requests[index].hash_type
        mark = f"  <- you sign this, with hash type {kind.name}" if index in found.inputs else ""
        warn(f"  input {index}: {format_kas(utxo.amount)} from {whose}{mark}")
        warn(f"    {payee_of(utxo.script, shown_on)}{_covenant(utxo.covenant_id)}")
    for index, output in enumerate(tx.outputs):
        own = " (your key)" * (output.script in found.own_scripts)
        payee = payee_of(output.script, shown_on) + own + _covenant(output.covenant_id)
        warn(f"  output {index}: {format_kas(output.amount)} to {payee}")
        if contract := found.successors.get(index):
            warn(f"    {contract_text(contract)}")
    if tx.payload:
        warn(f"  payload: {len(tx.payload):,} bytes, {tx.payload[:32].hex()}")
    if tx.lock_time:
        warn(f"  lock time: {tx.lock_time}")
    trusted = checked or len(found.inputs) == len(tx.inputs) == 1
    source = "" if trusted else ", if the file's amounts are true; --node checks them"
    warn(f"  fee: {format_kas(tx.fee or 0)}{source}")
    if change := found.own_change:
        warn(f"  your key {'loses' if change < 0 else 'gains'} {format_kas(abs(change))}")
    for problem in found.problems:
        warn(f"  warning: {problem.message}")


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
