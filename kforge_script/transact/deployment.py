"""Funding a covenant, once its audit is clean and its instance reads back."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from kforge_script.build import Built, prepare
from kforge_script.covenant import Covenant
from kforge_script.errors import RefusedError, UndecidedError
from kforge_script.script import instructions
from kforge_script.transact.instance import Instance
from kforge_script.transact.spending import refuse_private_keys
from kforge_script.tx import Address, Coin, Outpoint, Signer, require_armed
from kforge_script.tx.keys import as_signer
from kforge_script.tx.signatures import keys_in

_OVERRIDE = "kforge audit says more, and --allow-findings deploys it all the same"


class Deployment(NamedTuple):
    """Save the instance before the funding is sent: without it the money may be out of reach."""

    instance: Instance
    funding: Built


def deploy(
    covenant: Covenant,
    amount: int,
    payer: Signer | Address,
    utxos: Iterable[Coin],
    *,
    with_id: bool = False,
    since: bytes | None = None,
    allow_findings: bool = False,
    arm_mainnet: bool = False,
    **options: Any,
) -> Deployment:
    """`since` is the chain's tip, and `options` are those of `build`.

    The output starts a covenant id (KIP-20) if the script reads one, or if asked `with_id`.
    """
    require_armed(covenant.network, arm_mainnet)
    refuse_private_keys(keys_in(covenant.script), as_signer(payer).public)
    reads_id = any(each.opcode.family == "covenant" for each in instructions(covenant.script))
    output = covenant.genesis(amount) if with_id or reads_id else covenant.output(amount)
    built = prepare(outputs=[output], payer=payer, coins=utxos, **options)
    if not allow_findings:
        _require_clean_audit(covenant, amount)
    tx = built.transaction
    instance = Instance(covenant, Outpoint(tx.id, 0), tx.outputs[0].covenant_id, since)
    Instance.from_dict(instance.to_dict())  # raises if the file would not give this script back
    return Deployment(instance, built)


def _require_clean_audit(covenant: Covenant, amount: int) -> None:
    from kforge_script.audit import audit

    result = audit(covenant, amount=amount)
    if result.findings:
        found = dict.fromkeys(f"\n  {each.rule}: {each.message}" for each in result.findings)
        raise RefusedError(f"the audit has findings; {_OVERRIDE}{''.join(found)}")
    if not result.complete:
        raise UndecidedError(f"the audit is incomplete, as {result.gaps[0]}; {_OVERRIDE}")
