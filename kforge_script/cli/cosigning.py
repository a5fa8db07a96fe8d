"""`kforge sign` and `kforge combine`: finishing a transaction that several people sign."""

import sys
from typing import Annotated, Literal

from cyclopts import Parameter

from kforge_script import formats, transact
from kforge_script.cli.convert import as_pskt
from kforge_script.cli.options import File, Templates
from kforge_script.cli.output import warn
from kforge_script.cli.transacting import Delivery, record_moves
from kforge_script.errors import InputError, RefusedError
from kforge_script.explain.transaction_text import review_lines, why_not_wanted
from kforge_script.formats import Entry, Pskt, read_entries, with_coins
from kforge_script.formats.reading import sound
from kforge_script.tx import HashType, PrivateKey, network_named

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
    deployed = None if instance is None else transact.Instance.load(instance)
    named = [deployed.covenant.network if deployed else None, *(each.network for each in entries)]
    with options.connected(network and network_named(network), *named):
        pskts = _as_held(list(map(as_pskt, entries)), options)
        reviews = [
            transact.review(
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
            raise RefusedError(why_not_wanted(pskts[0].transaction, signer, options.network))
        for found, entry in zip(reviews, entries, strict=True):
            warn("\n".join(review_lines(found, options.network, checked=bool(options.node))))
            for note in entry.notes:
                warn(f"  note: {note}")
        if not yes:
            _ask(file)
        if deployed and instance:
            spends = [p.transaction for p in pskts if list(deployed.inputs_in(p.transaction))]
            record_moves(deployed, spends, instance)
        options.deliver([each.sign() for each in reviews])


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
    options.arm_mainnet |= not options.node  # Merging files signs nothing and sends nothing.
    with options.connected(*(each.network for entries in copies for each in entries)):
        options.deliver(_as_held(pskts, options))


def _entries(file: str, options: Delivery) -> list[Entry]:
    if file == options.utxos == "-":
        raise InputError("standard input can hold the transactions or the UTXOs, not both")
    utxos = {each.outpoint: each for each in options.listing.utxos} if options.utxos else {}
    entries = map(sound, read_entries(file))
    return [each._replace(transaction=with_coins(each.transaction, utxos)) for each in entries]


def _as_held(pskts: list[Pskt], options: Delivery) -> list[Pskt]:
    if not options.chain:
        return pskts
    from kforge_script.transact.sending import as_held

    held = as_held(options.chain, (each.transaction for each in pskts))
    return list(map(Pskt.with_utxos, pskts, held))


def _ask(file: str) -> None:
    print("Sign? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = "" if file == "-" else sys.stdin.readline()
    if answer.strip().lower() not in ("y", "yes"):
        raise RefusedError(
            "nothing was signed" + ("" if answer else "; to sign unasked, pass --yes")
        )
