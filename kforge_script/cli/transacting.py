"""What the commands that make transactions share: where UTXOs come from, and what is printed."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from kforge_script.cli.convert import encoded_line
from kforge_script.cli.options import ArmMainnet, Json
from kforge_script.cli.output import emit, warn
from kforge_script.cli.sources import NodeUrl, Utxos
from kforge_script.errors import InputError, RefusedError
from kforge_script.explain.transaction_text import contract_text, summary_lines
from kforge_script.formats import Pskt, encode_bundle, write_transaction
from kforge_script.formats.reading import UtxoListing, read_listing
from kforge_script.rules import Report, check
from kforge_script.tx import Address, Coin, PrivateKey, ScriptPublicKey, Transaction, require_armed
from kforge_script.tx.address import prefix_of
from kforge_script.tx.amounts import typed_kas
from kforge_script.tx.mass import MINIMUM_FEE_RATE

if TYPE_CHECKING:
    from kforge_script.build import Built
    from kforge_script.chain import Node
    from kforge_script.chain.lineage import Holdings
    from kforge_script.transact import Instance

_MINING_SECONDS = 5

MaxFee = Annotated[
    str | None,
    Parameter(help="The highest fee to allow, in KAS. By default 0.1, or twice the minimum."),
]


@Parameter(name="*")
@dataclass
class Lookup:
    """UTXOs come from the listing if there is one, and otherwise from the node."""

    node: NodeUrl = None
    utxos: Utxos = None
    arm_mainnet = True  # Looking moves no money.

    def __post_init__(self) -> None:
        self.chain: Node | None = None
        self.network: str | None = None

    @cached_property
    def listing(self) -> UtxoListing:
        if not self.utxos:
            raise InputError("give --node URL, or to work offline --utxos FILE")
        return read_listing(self.utxos)

    @property
    def asked(self) -> "Node | None":
        """The node, if UTXOs come from it."""
        return None if self.utxos else self.chain

    @contextmanager
    def connected(self, *named: str | None) -> Iterator[None]:
        """Sets `chain` and `network`, on which these names, the listing and the node must agree."""
        names = list(filter(None, (*named, *(self.listing.networks if self.utxos else ()))))
        if len(set(map(prefix_of, names))) > 1:
            listed = " and ".join(sorted(set(names)))
            raise InputError(f"one network is needed, and the addresses and files name {listed}")
        self.network = next(iter(names), None)
        require_armed(self.network or "", self.arm_mainnet)
        if not self.node:
            yield
            return
        from kforge_script.chain import Node

        with Node(self.node) as self.chain:
            network, actual = self.network, self.chain.network
            # An address cannot say which testnet it is for, and reads as testnet-10.
            if network not in (None, actual, "testnet-10" * actual.startswith("testnet")):
                raise InputError(
                    f"the node is on {actual}, not {network}; for a key's address there, "
                    f"run kforge key address FILE --network {actual}"
                )
            require_armed(actual, self.arm_mainnet)
            self.network = actual
            yield

    def coins(self, *scripts: ScriptPublicKey) -> list[Coin]:
        if self.asked:
            return self.asked.coins(scripts)
        return [utxo for utxo in self.listing.unspent if utxo.script in scripts]

    def holdings(self, instance: "Instance") -> "Holdings":
        if self.asked:
            return instance.find(self.asked)
        return instance.after(*self.listing.transactions).among(self.listing.unspent)


@Parameter(name="*")
@dataclass
class Delivery(Lookup):
    send: Annotated[bool, Parameter(help="Broadcast it, if it is fully signed.")] = False
    max_fee: MaxFee = None
    arm_mainnet: ArmMainnet = False
    json: Json = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.send and not self.node:
            raise InputError("--send needs --node")

    @property
    def fee_limit(self) -> int | None:
        return None if self.max_fee is None else typed_kas(self.max_fee)

    def deliver(self, pskts: Sequence[Pskt]) -> None:
        """Print the finished transactions, or what cosigners need, and then broadcast."""
        reports = [check(each.transaction) for each in pskts]
        # Another tool's PSKT may not say how many signatures a script takes, so the script does.
        fails = any(each.error for report in reports for each in report.inputs)
        if not fails and all(each.is_complete for each in pskts):
            self._hand_over(reports)
            return
        if len(pskts) == 1:
            print(encoded_line("pskt", pskts[0].encode(), self.json))
        else:
            print(encoded_line("pskb", encode_bundle(pskts), self.json))
        warn(_standing(reports))
        if self.send:
            raise RefusedError("nothing was sent, as it is not fully signed")

    def _hand_over(self, reports: Sequence[Report]) -> None:
        if chain := self.chain:
            from kforge_script.transact.sending import check_now, is_mined_within, send
        for report in reports:
            emit(write_transaction(tx := report.transaction))
            sys.stdout.flush()
            if chain and self.send:
                new = send(chain, tx, self.fee_limit)
                warn(f"{'Sent' if new else 'The node already has'} {tx.id.hex()}")
                continue
            for problem in (check_now(chain, tx) if chain else report).faults:
                warn(f"warning: a node would refuse it now: {problem.message}")
        if not (chain and self.send):
            warn("Nothing was sent. Next: kforge send, or run this again with --send.")
        elif is_mined_within(_MINING_SECONDS, chain, tx):  # The next command may spend from it.
            warn("It is mined.")
        else:
            warn("It is still waiting to be mined.")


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

    def wallet(self, network: str) -> tuple[PrivateKey | Address, list[Coin]]:
        """Who pays, and with which UTXOs."""
        if bool(self.key) == bool(self.from_):
            raise InputError(
                "give either --key FILE, or --from ADDRESS to leave signing to a wallet"
            )
        payer = (
            PrivateKey.load(self.key, network)
            if self.key
            else Address.parse(self.from_ or "", network)
        )
        if not self.asked:
            return payer, self.listing.unspent
        from kforge_script.chain import spendable_coins

        return payer, spendable_coins(self.asked, payer)

    def fees(self) -> dict[str, Any]:
        estimate = self.chain.fee_rate() if self.chain and self.fee_rate is None else 0
        # At the minimum rate nothing competes, so storage mass need not be paid for.
        rate = estimate if estimate > MINIMUM_FEE_RATE else self.fee_rate
        return {"fee_rate": rate, "max_fee": self.fee_limit}

    def finish(self, built: Sequence["Built"], **notes: Any) -> None:
        for each in built:
            for warning in each.warnings:
                warn(f"kforge: {warning}")
            warn("\n".join(summary_lines(each.transaction, self.network)))
        self.deliver([Pskt.of(each.transaction, network=self.network, **notes) for each in built])


def record_moves(instance: "Instance", spends: Iterable[Transaction], path: str) -> None:
    """Before anything is printed, as the file may be the only way to the new state."""
    moved, first = instance.after(*spends), instance.covenant.contract
    new = moved.moves[len(instance.moves) :]
    for move in new:
        successor = first.source.compile(move.state, base=first)
        warn(f"Output {move.made.index} is {contract_text(successor)}")
    if new and path != "-":
        moved.save(path)


def _standing(reports: Sequence[Report]) -> str:
    counts = [count for report in reports for count in report.signatures]
    made, needed = map(sum, zip(*counts or [(0, 0)], strict=True))
    if made < needed:
        return f"It has {made} of {needed} signatures. Next: kforge sign, with each missing key."
    return "Its scripts do not pass, and may need more signatures; kforge check says why."
