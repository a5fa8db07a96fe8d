"""`kforge deploy` and `kforge spend`: a covenant from its funding to its end."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kforge_script import transact
from kforge_script.build import sign
from kforge_script.chain.lineage import Held
from kforge_script.cli.options import File
from kforge_script.cli.output import warn
from kforge_script.cli.template_values import Values, compile_typed, split_pairs, with_public_keys
from kforge_script.cli.transacting import Funding, record_moves
from kforge_script.covenant import Covenant
from kforge_script.errors import InputError, RefusedError
from kforge_script.explain.transaction_text import choices_text, strays_text, value_text
from kforge_script.frontends import source_of
from kforge_script.spans import one_line
from kforge_script.transact import Instance
from kforge_script.tx import Address, Outpoint, Signer, format_kas, network_named
from kforge_script.tx.amounts import typed_kas


def deploy(
    contract: File,
    /,
    *values: Values,
    amount: str,
    out: Path,
    network: str | None = None,
    with_id: bool = False,
    allow_findings: bool = False,
    options: Funding | None = None,
) -> None:
    """Audit a contract, write its instance file, and print its funding.

    Args:
        contract: A shipped template's name, a .kasm or .sil file, or an artifact.
        amount: What the covenant is to hold, in KAS.
        out: The instance file to write. It holds no key, and anyone who spends will need it.
        network: By default that of the node, an address or the UTXOs, or else simnet.
        with_id: Give it a covenant id even if its script never reads one.
        allow_findings: Deploy without a clean audit.
    """
    options, source, sompi = options or Funding(), source_of(contract), typed_kas(amount)
    payers = options.from_ and Address.parse(options.from_).network
    with options.connected(network and network_named(network), payers):
        covenant = Covenant(*compile_typed(source, values, options.network))
        options.network = covenant.network
        instance, funding = transact.deploy(
            covenant,
            sompi,
            *options.wallet(covenant.network),
            with_id=with_id,
            since=options.chain.tip() if options.chain else None,
            allow_findings=allow_findings,
            arm_mainnet=options.arm_mainnet,
            **options.fees(),
        )
        if not out.exists():
            instance.save(out)
        elif not _is_the_same(out, instance):
            raise RefusedError(
                f"{out} exists already, and may be the only way to a covenant's money"
            )
        _show_values(covenant)
        warn(f"Saved {out}. Keep it, and give a copy to everyone who may spend.")
        options.finish([funding])


def _show_values(covenant: Covenant) -> None:
    """Each is said back, since KAS are easily typed where sompi are meant, and the reverse."""
    contract = covenant.contract
    warn(one_line(f"Contract {contract.name} on {covenant.network}"))
    for field in contract.fields:
        value = contract.values[field.name]
        unitless = contract.source.generated and field.type.name == "int" and value > 0
        as_money = f" (if it is money, {format_kas(value)})" if unitless else ""
        warn(f"  {value_text(contract, field.name, covenant.network)}{as_money}")


def _is_the_same(path: Path, instance: Instance) -> bool:
    """A funding that was printed and never sent may be made again."""
    try:
        return Instance.load(path).funding == instance.funding
    except InputError:
        return False


def spend(
    instance: str,
    branch: str,
    /,
    *values: Values,
    to: str | None = None,
    amount: str | None = None,
    outpoint: str | None = None,
    fee: str | None = None,
    options: Funding | None = None,
) -> None:
    """Spend a covenant. Prints the transaction, or a PSKT if others have yet to sign.

    A signature's value is @KEY_FILE, or the public key or address of someone who signs later. The
    fee comes out of the covenant, unless --key or --from pays it.

    Args:
        instance: The file that deploy wrote. Each new state is added to it.
        to: Whom to pay. Without it, the outputs are those that the branch requires.
        amount: Pay only this many KAS, and keep the rest in the covenant.
        outpoint: TXID:INDEX of the UTXO to spend, where there are several.
        fee: An exact fee in KAS, for a script that insists on one.
    """
    options, deployed = options or Funding(), Instance.load(instance)
    network = deployed.covenant.network
    payee = None if to is None else Address.parse(to, network)
    with options.connected(network):
        held = _chosen(deployed, options, branch, outpoint)
        signers: dict[bytes, Signer] = {}
        arguments, state = _arguments(held.covenant or deployed.covenant, branch, values, signers)
        fees = options.fees() | ({} if fee is None else {"fee": typed_kas(fee), "fee_rate": None})
        if (options.key, options.from_) != (None, None):
            fees["payer"], fees["coins"] = options.wallet(network)
        sompi = None if amount is None else typed_kas(amount)
        built = transact.spend(held, branch, arguments, to=payee, amount=sompi, state=state, **fees)
        tx = built.transaction
        for signer in signers.values():
            tx = sign(tx, signer, inputs=[0])
        record_moves(deployed, [tx], instance)
        notes = {"contract": deployed.covenant.contract.name, "branch": branch}
        options.finish([built._replace(transaction=tx)], **notes)


def _chosen(instance: Instance, options: Funding, branch: str, outpoint: str | None) -> Held:
    found: list[Held] = options.holdings(instance)
    stray = instance.strays(options.coins(*instance.states)) if outpoint or not found else []
    if outpoint is not None:
        wanted = Outpoint.parse(outpoint)
        found = [each for each in (*found, *stray) if each.coin.outpoint == wanted]
    if not found:
        raise RefusedError(
            f"the covenant has no UTXO{f' {outpoint}' if outpoint else ''}: "
            "it is spent, or the last transaction is not mined yet"
            + (f". {strays_text(stray)}" if stray else "")
        )
    able = [
        each
        for each in found
        if each.covenant
        and any(branch in (b.name, b.alias) for b in each.covenant.contract.branches)
    ]
    if len(able) > 1:
        listed = choices_text(able)
        raise InputError(f"the covenant has {len(able):,} UTXOs; choose with --outpoint{listed}")
    return (able or found)[0]


def _arguments(
    covenant: Covenant, branch: str, pairs: Iterable[str], signers: dict[bytes, Signer]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The branch's arguments, and any values for the successor's state."""
    forms = covenant.forms(branch)
    own = {field.name: field for form in forms for field in form.arguments}
    state_fields = {name: covenant.source.fields[name] for name in covenant.contract.state}
    arguments: dict[str, Any] = {}
    state: dict[str, Any] = {}
    for name, text in split_pairs(pairs).items():
        if not (field := own.get(name) or state_fields.get(name)):
            raise InputError(f"there is no {name[:40]!r} in {' or '.join(map(str, forms))}")
        value = field.from_text(with_public_keys(field, text, covenant.script, signers))
        (arguments if name in own else state)[name] = value
    return arguments, state
