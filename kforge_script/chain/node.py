"""A Kaspa node as a `Chain`."""

from collections.abc import Iterable
from typing import Any, Self

from kforge_script.chain.holders import Holder, scripts_held
from kforge_script.chain.interface import Block, Changes, HistoryUnavailableError, replace_coins
from kforge_script.chain.refusals import MEMPOOL_RULES, in_node_order, rule_in
from kforge_script.chain.rpc import NodeError, RemoteError, Rpc
from kforge_script.errors import RefusedError
from kforge_script.formats import read_coin, read_transaction, write_transaction
from kforge_script.rules import Problem, RejectedError, check
from kforge_script.script import pushed_items
from kforge_script.tx import Address, Coin, Outpoint, ScriptPublicKey, Transaction, network_named
from kforge_script.tx.arguments import expect
from kforge_script.tx.transaction import COINBASE_LANE

__all__ = ["Node", "NodeError", "find_coins", "held_coins", "with_held_coins"]

_MEMPOOL_ONLY = {"includeOrphanPool": False, "filterTransactionPool": False}


class Node:
    """A connection to a node that is synced, keeps the UTXO index, and is on the right network.

    Use it in a `with` block, or call `close`.
    """

    def __init__(self, url: str, network: str | None = None) -> None:
        self.network = network_named(network) if network else ""
        self._vetted = False
        self._rpc = Rpc(url)
        try:
            self._connect()
        except BaseException:
            self._rpc.close()
            raise

    @property
    def url(self) -> str:
        return self._rpc.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._rpc.close()

    def _connect(self) -> None:
        # What answers after a restart may be another node, so each connection is vetted.
        self._vetted = False
        self._rpc.connect()
        self._vet(self._rpc.call("get_server_info"))
        self._vetted = True

    def _vet(self, server: dict[str, Any]) -> None:
        self.network = self.network or server["networkId"]
        if server["networkId"] != self.network:
            raise NodeError(f"the node is on {server['networkId']}, not {self.network}")
        if not server["hasUtxoIndex"]:
            raise NodeError("the node keeps no UTXO index; restart it with --utxoindex")
        if not server["isSynced"]:
            raise NodeError("the node is not synced: it has no recent block, or no peers")

    def _call(self, method: str, request: dict[str, Any] | None = None) -> Any:
        if not (self._vetted and self._rpc.connected):
            self._connect()
        return self._rpc.call(method, request)

    def _addresses(self, holders: Holder | Iterable[Holder]) -> list[str]:
        return [str(Address.of(s, self.network)) for s in scripts_held(holders) if s.kind]

    def daa_score(self) -> int:
        # Asked this way, a node that has fallen behind is noticed before its clock is believed.
        server = self._call("get_server_info")
        self._vet(server)
        return int(server["virtualDaaScore"])

    def median_time(self) -> int:
        return int(self._call("get_block_dag_info")["pastMedianTime"])

    def tip(self) -> bytes:
        return bytes.fromhex(self._call("get_sink")["sink"])

    def coins(self, holders: Holder | Iterable[Holder]) -> list[Coin]:
        addresses = self._addresses(holders)
        reply = self._call("get_utxos_by_addresses", {"addresses": addresses}) if addresses else {}
        return [read_coin(entry) for entry in reply.get("entries", ())]

    def pending(self, transaction_id: bytes) -> Transaction | None:
        request = {"transactionId": transaction_id.hex(), **_MEMPOOL_ONLY}
        try:
            reply = self._call("get_mempool_entry", request)
        except RemoteError as error:
            if "not found" in str(error):
                return None
            raise
        return read_transaction(reply["mempoolEntry"]["transaction"])

    def pending_spends(self, holders: Holder | Iterable[Holder]) -> list[Transaction]:
        request = {"addresses": self._addresses(holders), **_MEMPOOL_ONLY}
        entries = self._call("get_mempool_entries_by_addresses", request)["entries"]
        found = (read_transaction(each["transaction"]) for e in entries for each in e["sending"])
        return list({tx.id: tx for tx in found}.values())

    def changes(self, since: bytes | None) -> Changes:
        start = since or bytes.fromhex(self._call("get_block_dag_info")["pruningPointHash"])
        request = {"startHash": start.hex(), "dataVerbosityLevel": "Full"}
        try:
            reply = self._call("get_virtual_chain_from_block_v2", request)
        except RemoteError as error:
            if "cannot find" in str(error) or "retention" in str(error):
                raise HistoryUnavailableError(start) from None
            raise
        removed = [bytes.fromhex(block) for block in reply["removedChainBlockHashes"]]
        pairs = zip(
            reply["addedChainBlockHashes"], reply["chainBlockAcceptedTransactions"], strict=True
        )
        return Changes(removed, [_block(*pair) for pair in pairs])

    def submit(self, tx: Transaction) -> None:
        self._send("submit_transaction", tx)

    def replace(self, tx: Transaction) -> None:
        self._send("submit_transaction_replacement", tx)

    def _send(self, method: str, tx: Transaction) -> None:
        from kaspa import Transaction as SdkTransaction

        expect("what is submitted", tx, Transaction)
        if any(each.sig_op_count if tx.version else each.compute_budget for each in tx.inputs):
            # The SDK would drop the stray field and send another transaction than this.
            raise RejectedError(tx, in_node_order(check(tx).faults))
        spelled = write_transaction(replace_coins(tx, [None] * len(tx.inputs)))
        try:
            self._call(
                method, {"transaction": SdkTransaction.from_dict(spelled), "allowOrphan": False}
            )
        except RemoteError as error:
            raise self._rejection(tx, _reason(error)) from None

    def _rejection(self, tx: Transaction, reason: str) -> RefusedError:
        """The node decides. Our own check only adds the fix, and names a script's error."""
        rule = rule_in(reason)
        if rule == "RejectDisallowedOrphan":
            reason = f"a coin that it spends is spent already, or does not exist: {reason}"
        if rule in MEMPOOL_RULES:
            return RejectedError(tx, [Problem(rule, reason, "relay")])
        known = find_coins(self, tx)
        faults = check(known, daa_score=self.daa_score(), median_time=self.median_time()).faults
        if rule and all(fault.rule != rule for fault in faults):
            return RejectedError(known, [Problem(rule, reason, "relay")])
        faults = sorted(in_node_order(faults), key=lambda fault: fault.rule != rule)
        return RejectedError(known, [*faults, Problem("NodeRefused", reason, "relay")])


def _reason(error: RemoteError) -> str:
    _, _, after_id = str(error).partition("Rejected transaction ")[2].partition(": ")
    return after_id.rstrip("`") or str(error)


def _block(block_hash: str, accepted: dict[str, Any]) -> Block:
    reward = COINBASE_LANE.hex()
    spends = [tx for tx in accepted["acceptedTransactions"] if tx["subnetworkId"] != reward]
    score = accepted["chainBlockHeader"]["daaScore"]
    return Block(bytes.fromhex(block_hash), score, [read_transaction(tx) for tx in spends])


def find_coins(node: Node, tx: Transaction) -> Transaction:
    """The transaction with each coin as the node has it, where the node has it."""
    return with_held_coins(tx, held_coins(node, tx))


def with_held_coins(tx: Transaction, held: dict[Outpoint, Coin]) -> Transaction:
    return replace_coins(tx, [held.get(each.outpoint, each.coin) for each in tx.inputs])


def held_coins(node: Node, tx: Transaction) -> dict[Outpoint, Coin]:
    """The node's coins, confirmed or not, among which are those that the transaction can spend.

    A node finds coins only by address, so we try those that the transaction shows or implies.
    """
    scripts = [output.script for output in tx.outputs]
    for each in tx.inputs:
        if each.coin:
            scripts.append(each.coin.script)
        elif items := pushed_items(each.signature_script):
            scripts.append(ScriptPublicKey.pay_to_script(items[-1]))
    found: dict[Outpoint, Coin] = {coin.outpoint: coin for coin in node.coins(scripts)}
    for each in tx.inputs:
        parent = None if each.outpoint in found else node.pending(each.outpoint.transaction_id)
        if parent and each.outpoint.index < len(parent.outputs):
            found[each.outpoint] = parent.coin(each.outpoint.index)
    return found
