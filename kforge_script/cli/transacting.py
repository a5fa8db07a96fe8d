"""What the commands that make transactions share: where UTXOs come from, and what is printed."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from kforge_script.cli.convert import print_encoded
from kforge_script.cli.options import ArmMainnet, Json
from kforge_script.cli.output import emit, warn
from kforge_script.cli.sources import NodeUrl, Utxos
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.formats import Pskt, encode_bundle, write_transaction
from kforge_script.formats.reading import Listing, read_listing
from kforge_script.rules import Report, check
from kforge_script.tx import (
    Address,
    Coin,
    PrivateKey,
    ScriptPublicKey,
    Transaction,
    format_kas,
    require_armed,
)
from kforge_script.tx.amounts import typed_kas
from kforge_script.tx.mass import MINIMUM_FEE_RATE
from kforge_script.tx.signatures import is_p2pk

if TYPE_CHECKING:
    from kforge_script.build import Built
    from kforge_script.chain import Node
    from kforge_script.contract import Catalog

_MINING_SECONDS = 5

MaxFee = Annotated[
    str | None,
    Parameter(help="The highest fee to allow, in KAS. By default 0.1, or twice the minimum."),
]


@Parameter(name="*")
@dataclass
class Delivery:
    node: NodeUrl = None
    utxos: Utxos = None
    send: Annotated[bool, Parameter(help="Broadcast it, if it is fully signed.")] = False
    max_fee: MaxFee = None
    arm_mainnet: ArmMainnet = False
    json: Json = False

    def __post_init__(self) -> None:
        if self.send and not self.node:
            raise InputError("--send needs --node")

    @property
    def fee_limit(self) -> int | None:
        return None if self.max_fee is None else typed_kas(self.max_fee)

    @cached_property
    def listing(self) -> Listing:
        if not self.utxos:
            raise InputError("give --node URL, or to work offline --utxos FILE")
        return read_listing(self.utxos)

    def network(self, *named: str | None) -> str | None:
        """The first of these, or that of the addresses in `--utxos`. They must all agree."""
        names = list(filter(None, (*named, *(self.listing.networks if self.utxos else ()))))
        if len(set(map(_family, names))) > 1:
            listed = " and ".join(sorted(set(names)))
            raise InputError(f"one network is needed, and the addresses and files name {listed}")
        return next(iter(names), None)

    @contextmanager
    def connected(self, network: str | None) -> Iterator["Node | None"]:
        """The node, if there is one."""
        network = self.network(network)
        require_armed(network or "", self.arm_mainnet)
        if not self.node:
            yield None
            return
        from kforge_script.chain import Node

        with Node(self.node) as chain:
            # An address cannot say which testnet it is for, and reads as testnet-10.
            if network not in (None, chain.network) and not (
                network == "testnet-10" and _family(chain.network) == "testnet"
            ):
                raise InputError(
                    f"the node is on {chain.network}, not {network}; for a key's address there, "
                    f"run kforge key address FILE --network {chain.network}"
                )
            require_armed(chain.network, self.arm_mainnet)
            yield chain

    def deliver(self, pskts: Sequence[Pskt], chain: "Node | None") -> None:
        """Print the finished transactions, or what cosigners need, and then broadcast."""
        if not all(map(_is_finished, pskts)):
            if len(pskts) == 1:
                print_encoded("pskt", pskts[0].encode(), self.json)
            else:
                print_encoded("pskb", encode_bundle(pskts), self.json)
            warn(_standing(pskts))
            if self.send:
                raise RefusedError("nothing was sent, as it is not fully signed")
            return
        for pskt in pskts:
            emit(write_transaction(pskt.transaction))
            sys.stdout.flush()
            if self.send and chain:
                _broadcast(chain, pskt.transaction, self.fee_limit)
            else:
                _warn_of_faults(pskt.transaction, chain)
        if self.send and chain:
            _await_block(chain, pskts[-1].transaction)
        else:
            warn("Nothing was sent. Next: kforge send, or run this again with --send.")


@Parameter(name="*")
@dataclass
class Funding(Delivery):
    key: Annotated[str | None, Parameter(help="The key file that pays.")] = None
    from_: Annotated[
        str | None, Parameter(name="--from", help="The address that pays, for a wallet to sign.")
    ] = None
    fee_rate: Annotated[
        int | None, Parameter(help="Sompi a gram. By default the node's estimate, or the minimum.")
    ] = None

    def payer(self, network: str) -> PrivateKey | Address:
        if self.key and not self.from_:
            return PrivateKey.load(self.key, network)
        if self.from_ and not self.key:
            return Address.parse(self.from_, network)
        raise InputError("give either --key FILE, or --from ADDRESS to leave signing to a wallet")

    def utxos_of(self, payer: PrivateKey | Address, chain: "Node | None") -> list[Coin]:
        if chain is None or self.utxos:
            return self.listing.unspent
        from kforge_script.chain import spendable_coins

        return spendable_coins(chain, payer)

    def fees(self, chain: "Node | None") -> dict[str, Any]:
        rate: Fraction | int | None = self.fee_rate
        # At the minimum rate nothing competes, so storage mass need not be paid for.
        if rate is None and chain and (estimate := chain.fee_rate()) > MINIMUM_FEE_RATE:
            rate = estimate
        return {"fee_rate": rate, "max_fee": self.fee_limit}

    def finish(
        self, built: Sequence["Built"], network: str, chain: "Node | None", **notes: Any
    ) -> None:
        for each in built:
            _summarise(each, network)
        self.deliver([Pskt.of(each.transaction, network=network, **notes) for each in built], chain)


def _summarise(built: "Built", network: str) -> None:
    for warning in built.warnings:
        warn(f"kforge: {warning}")
    tx = built.transaction
    payers = {each.coin.script for each in tx.inputs if each.coin and is_p2pk(each)}
    for output in tx.outputs:
        amount, payee = format_kas(output.amount), payee_of(output.script, network)
        if output.script in payers:
            warn(f"Returns {amount} to the payer, {payee}")
        else:
            warn(f"Pays {amount} to {payee}")
    warn(f"The fee is {format_kas(tx.fee or 0)}.")


def payee_of(script: ScriptPublicKey, network: str) -> str:
    return str(Address.of(script, network)) if script.kind else f"script {script.prefixed.hex()}"


def _family(network: str) -> str:
    return network.partition("-")[0]


def _is_finished(pskt: Pskt) -> bool:
    """Another tool's PSKT may not say how many signatures a script takes, so the script does."""
    return pskt.is_complete and not any(each.error for each in check(pskt.transaction).inputs)


def _standing(pskts: Sequence[Pskt]) -> str:
    counts = [count for pskt in pskts for count in check(pskt.transaction).signatures]
    made, needed = map(sum, zip(*counts or [(0, 0)], strict=True))
    if made < needed:
        return f"It has {made} of {needed} signatures. Next: kforge sign, with each missing key."
    return "Its scripts do not pass, and may need more signatures; kforge check says why."


def _warn_of_faults(tx: Transaction, chain: "Node | None") -> None:
    for problem in (_check_on(chain, tx) if chain else check(tx)).faults:
        warn(f"warning: a node would refuse it now: {problem.message}")


def _check_on(chain: "Node", tx: Transaction) -> Report:
    return check(tx, daa_score=chain.daa_score(), median_time=chain.median_time())


def require_sendable(chain: "Node", tx: Transaction, catalog: "Catalog | None" = None) -> Report:
    """What stays undecided, such as a commitment, is left to the node. The fee never is."""
    from kforge_script.contract import Catalog, rejection

    if tx.incomplete:
        raise UndecidedError("fields of the transaction are missing, so it cannot be sent")
    report = _check_on(chain, tx)
    if report.faults:
        raise rejection(tx, report.faults, catalog or Catalog())
    if tx.fee is None:
        raise UndecidedError("the fee is unknown, as a UTXO was not found; give it with --utxos")
    return report


def _broadcast(chain: "Node", tx: Transaction, max_fee: int | None) -> None:
    from kforge_script.build.vetting import limit_fee
    from kforge_script.chain import broadcast

    report = require_sendable(chain, tx)
    limit_fee(report.fee or 0, report.minimum_fee, max_fee)
    warn(f"{'Sent' if broadcast(chain, tx) else 'The node already has'} {tx.id.hex()}")


def _await_block(chain: "Node", tx: Transaction) -> None:
    """The next command will want to spend what this one made."""
    [spent, *_], give_up_at = tx.coins or (), time.monotonic() + _MINING_SECONDS
    while chain.pending(tx.id) or spent.outpoint in [c.outpoint for c in chain.coins(spent.script)]:
        if time.monotonic() > give_up_at:
            warn("It is still waiting to be mined.")
            return
        time.sleep(0.1)
    warn("It is mined.")
