"""`kforge utxos`: what an address, a key, an instance or a covenant id holds."""

import re
from pathlib import Path
from typing import Any

from kforge_script.build.builder import script_of
from kforge_script.chain.lineage import Held, Holdings, find_utxos
from kforge_script.cli.options import Json
from kforge_script.cli.output import emit, say, warn
from kforge_script.cli.transacting import Lookup
from kforge_script.contract.values import to_json
from kforge_script.errors import InputError
from kforge_script.explain.transaction_text import contract_text, payee_of, strays_text
from kforge_script.files import name_of, read_text
from kforge_script.formats import write_coin
from kforge_script.spans import count
from kforge_script.transact import Instance
from kforge_script.transact.instance import MAX_INSTANCE_SIZE
from kforge_script.tx import Address, PrivateKey, ScriptPublicKey, format_kas

Target = Address | ScriptPublicKey | Instance | bytes


def utxos(
    target: str,
    /,
    *,
    options: Lookup | None = None,
    template: str | None = None,
    json: Json = False,
) -> int:
    """List the confirmed UTXOs and the balance, with each covenant's state where it is known.

    The output of --json serves as --utxos, to work offline.

    Args:
        target: An address, a key file, an instance file, or a covenant id in hex.
        template: The contract behind a covenant id, to name its state.
    """
    holder, options = _target(target), options or Lookup()
    owner = holder.covenant if isinstance(holder, Instance) else holder
    with options.connected(getattr(owner, "network", None)):
        found, network = _holdings(holder, options, template), options.network
        stray = holder.strays(options.coins(*holder.states)) if isinstance(holder, Instance) else []
    balance = sum(each.coin.amount for each in found)
    if json:
        listed = [_record(each, network) for each in found]
        emit({"balance": balance, "complete": found.complete, "utxos": listed})
    else:
        _show(found, network)
        say((format_kas(balance), "bold"), f" in {count(len(found), 'UTXO')}")
    if stray:
        warn(strays_text(stray))
    if not found.complete:
        warn(
            "The covenant's start is not in the node's history: either its funding is not mined, "
            "or it is older than that history and there may be more."
        )
    return 0 if found.complete else 3


def _target(text: str) -> Target:
    if not Path(text[:250]).is_file():
        if ":" in text:
            return Address.parse(text)
        if found := re.fullmatch(r"\s*(?:0[xX])?([0-9a-fA-F]{64})\s*", text):
            return bytes.fromhex(found[1])
    content = read_text(text, MAX_INSTANCE_SIZE)
    if not content.strip():
        raise InputError(f"{name_of(text)} is empty")
    return Instance.load(text) if "{" in content else PrivateKey.load(text).address.script


def _holdings(target: Target, options: Lookup, template: str | None) -> Holdings:
    if isinstance(target, Instance):
        return options.holdings(target)
    if not isinstance(target, bytes):
        found = options.coins(script_of(target))
    elif options.asked:
        return find_utxos(options.asked, target, template)
    else:
        found = [utxo for utxo in options.listing.unspent if utxo.covenant_id == target]
    return Holdings(Held(utxo, None) for utxo in found)


def _record(held: Held, network: str | None) -> dict[str, Any]:
    utxo, covenant = held
    return write_coin(utxo) | {
        "address": payee_of(utxo.script, network) if network and utxo.script.kind else None,
        "contract": covenant and covenant.contract.name,
        "state": covenant and to_json(covenant.state),
    }


def _show(found: Holdings, network: str | None) -> None:
    for utxo, covenant in found:
        reward = ", a mining reward" * utxo.is_coinbase
        born = "" if utxo.daa_score is None else f"  DAA score {utxo.daa_score:,}"
        say(f"{utxo.outpoint}  ", (format_kas(utxo.amount), "bold"), born + reward)
        if covenant or utxo.covenant_id:
            say(f"  at {payee_of(utxo.script, network)}")
        if utxo.covenant_id:
            say(f"  covenant {utxo.covenant_id.hex()}")
        if covenant:
            say(f"  {contract_text(covenant.contract)}")
