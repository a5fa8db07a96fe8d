"""A Kaspa node as a `Chain`."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, Self

from kforge_script.chain.history import History
from kforge_script.chain.interface import (
    TOLERABLE_LAG,
    Block,
    Changes,
    Holder,
    replace_coins,
    scripts_held,
)
from kforge_script.chain.refusals import ALREADY_KNOWN, MEMPOOL_RULES, in_node_order, rule_in
from kforge_script.chain.rpc import (
    NodeAwayError,
    NodeError,
    RemoteError,
    Request,
    Rpc,
    Transport,
    node_url,
)
from kforge_script.contract import rejection
from kforge_script.errors import InputError, RefusedError, UndecidedError, expect
from kforge_script.formats import read_coin, read_transaction, write_transaction
from kforge_script.rules import Problem, RejectedError, check
from kforge_script.script import pushed_items
from kforge_script.tx import Address, Coin, Outpoint, ScriptPublicKey, Transaction, network_named
from kforge_script.tx.parts import SCORES_PER_SECOND

_MEMPOOL_ONLY = {"includeOrphanPool": False, "filterTransactionPool": False}
_REFUSAL = re.compile(r"Rejected transaction \w+: (.*?)`?$", re.DOTALL)

# A node that lags gives way to the next, at most once in so many seconds.
_SWITCH_SECONDS = 10
LOOKUP_SECONDS = 15


class UnknownOutcomeError(NodeAwayError, UndecidedError):
    def __init__(self, tx: Transaction, cause: Exception) -> None:
        super().__init__(
            f"transaction {tx.id.hex()} may or may not have been sent, as the link broke: {cause}"
        )


class Node:
    """A connection to a node that is synced, keeps the UTXO index, and is on the right network.

    Given several URLs, it moves to the next when one fails or lags. Given `wait`, it calls that
    with the cause and tries again, for as long as no node can be used at the start.
    Use it in a `with` block, or call `close`.
    """

    def __init__(
        self,
        url: str | Sequence[str],
        network: str | None = None,
        *,
        wait: Callable[[NodeError], object] | None = None,
        transport: Transport | None = None,
    ) -> None:
        self.network = network_named(network) if network else ""
        self._urls = [node_url(each) for each in ([url] if isinstance(url, str) else url)]
        if not self._urls:
            raise InputError("give the URL of a node, such as ws://127.0.0.1:17210")
        self._usable, self._switched_at = False, -float(_SWITCH_SECONDS)
        self._sink: tuple[bytes, int] = (b"", 0)
        self._rpc, self._history = transport or Rpc(), History(self._call_each)
        try:
            while not self._usable:
                try:
                    self._connect()
                except NodeAwayError as error:
                    if wait is None:
                        raise
                    wait(error)
        except BaseException:
            self._rpc.close()
            raise

    @property
    def url(self) -> str:
        return self._urls[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._rpc.close()

    def _connect(self) -> None:
        errors: list[NodeError] = []
        for _ in self._urls:
            try:
                # What answers after a restart may be another node, so each connection is vetted.
                self._rpc.connect(self.url)
                self._vet(self._introduction())
            except NodeError as error:
                errors.append(error)
                self._give_way()
            else:
                self._usable = True
                return
        hopeful = any(isinstance(error, NodeAwayError) for error in errors)
        raise (NodeAwayError if hopeful else NodeError)("; ".join(map(str, errors)))

    def _introduction(self) -> Any:
        try:
            return self._rpc.call_each("get_server_info", [None])[0]
        except NodeAwayError as error:
            # A port of the other encoding takes the connection, and drops it at the first message.
            raise NodeAwayError(f"{error}. {self._rpc.wrong_port}") from None

    def _give_way(self) -> None:
        self._usable, self._urls = False, [*self._urls[1:], self._urls[0]]

    def _vet(self, server: dict[str, Any]) -> None:
        self.network = self.network or server["networkId"]
        if server["networkId"] != self.network:
            raise NodeError(f"the node is on {server['networkId']}, not {self.network}")
        if not server["hasUtxoIndex"]:
            raise NodeError("the node keeps no UTXO index; restart it with --utxoindex")
        if not server["isSynced"]:
            raise NodeAwayError("the node is not synced: it has no recent block, or no peers")

    def _call(self, method: str, request: Request | None = None) -> Any:
        return self._call_each(method, [request])[0]

    def _call_each(self, method: str, requests: Sequence[Request | None]) -> list[Any]:
        """A link that turns out to be broken is replaced, and the question asked once more."""
        if self._usable:
            with suppress(NodeAwayError):
                return self._call_once(method, requests)
        return self._call_once(method, requests)

    def _call_once(self, method: str, requests: Sequence[Request | None]) -> list[Any]:
        if not self._usable:
            self._connect()
        try:
            answers = self._rpc.call_each(method, requests)
            if method == "get_server_info":
                # A node that has fallen out of sync is noticed before its clock is believed.
                self._vet(answers[0])
        except NodeAwayError:
            self._give_way()
            raise
        return answers

    def _addresses(self, holders: Holder | Iterable[Holder]) -> list[str]:
        return [str(Address.of(s, self.network)) for s in scripts_held(holders) if s.kind]

    def daa_score(self) -> int:
        return int(self._call("get_server_info")["virtualDaaScore"])

    def lag(self) -> int:
        if (tip := self.tip()) != self._sink[0]:
            reply = self._call("get_block", {"hash": tip.hex(), "includeTransactions": False})
            self._sink = (tip, reply["block"]["header"]["timestamp"])
        lag = max(0, time.time_ns() // 1_000_000 - self._sink[1]) * SCORES_PER_SECOND // 1_000
        rested = time.monotonic() - self._switched_at >= _SWITCH_SECONDS
        if lag > TOLERABLE_LAG and rested and len(self._urls) > 1:
            self._switched_at = time.monotonic()
            self._give_way()
        return lag

    def fee_rate(self) -> Fraction:
        return Fraction(self._call("get_fee_estimate")["estimate"]["priorityBucket"]["feerate"])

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
        if len(self._urls) > 1:
            self.lag()  # A node that has stalled must give way, even if it lacks this block.
        start = since or bytes.fromhex(self._call("get_block_dag_info")["pruningPointHash"])
        return self._history.changes(start)

    def with_spent_utxos(self, block: bytes, tx: Transaction) -> Transaction:
        return self._history.with_spent_utxos(block, tx)

    def newest_blocks(self) -> list[Block]:
        """The DAG's tips, which the UTXO index reflects before `changes` does."""
        return self._history.newest(self._call("get_block_dag_info")["tipHashes"])

    def submit(self, tx: Transaction) -> None:
        self._send("submit_transaction", tx)

    def replace(self, tx: Transaction) -> None:
        self._send("submit_transaction_replacement", tx)

    def _send(self, method: str, tx: Transaction) -> None:
        expect("what is submitted", tx, Transaction)
        if any(each.sig_op_count if tx.version else each.compute_budget for each in tx.inputs):
            # The SDK would drop the stray field and send another transaction than this.
            raise RejectedError(tx, in_node_order(check(tx).faults))
        bare = write_transaction(replace_coins(tx, [None] * len(tx.inputs)))
        request = {"transaction": self._rpc.transaction(bare), "allowOrphan": False}
        self.daa_score()  # A link found broken now leaves no doubt about what was sent.
        try:
            self._call_once(method, [request])
        except NodeError as error:
            if refusal := _REFUSAL.search(str(error)):
                raise self._rejection(tx, refusal[1]) from None
            self._look_up(tx, lambda: self._call(method, request))

    def _look_up(self, tx: Transaction, send_again: Callable[[], object]) -> None:
        """The node may have taken the transaction before the link broke, so ask it again.

        No refusal is believed now: the cause may be the transaction itself, relayed or mined.
        """
        give_up_at = time.monotonic() + LOOKUP_SECONDS
        while True:
            try:
                try:
                    send_again()
                except RemoteError as error:
                    if rule_in(str(error)) not in ALREADY_KNOWN and not self._holds_output_of(tx):
                        raise
                return
            except NodeError as error:
                if isinstance(error, RemoteError) or time.monotonic() > give_up_at:
                    raise UnknownOutcomeError(tx, error) from None
                time.sleep(0.2)

    def _holds_output_of(self, tx: Transaction) -> bool:
        held = self.coins([output.script for output in tx.outputs])
        return any(coin.outpoint.transaction_id == tx.id for coin in held)

    def _rejection(self, tx: Transaction, reason: str) -> RefusedError:
        """The node decides. Our own check only adds the fix, and names a script's error."""
        rule = rule_in(reason)
        if rule == "RejectDisallowedOrphan":
            reason = f"a UTXO that it spends is spent already, or does not exist: {reason}"
        if rule in MEMPOOL_RULES:
            return RejectedError(tx, [Problem(rule, reason, "relay")])
        known = with_held_coins(tx, held_coins(self, tx))
        faults = check(known, daa_score=self.daa_score(), median_time=self.median_time()).faults
        if rule and all(fault.rule != rule for fault in faults):
            return rejection(known, [Problem(rule, reason, "relay")])
        faults = sorted(in_node_order(faults), key=lambda fault: fault.rule != rule)
        return rejection(known, [*faults, Problem("NodeRefused", reason, "relay")])


def with_held_coins(tx: Transaction, held: dict[Outpoint, Coin]) -> Transaction:
    """The transaction with each UTXO as the node has it, where the node has it."""
    return replace_coins(tx, [held.get(each.outpoint, each.coin) for each in tx.inputs])


def held_coins(node: Node, tx: Transaction) -> dict[Outpoint, Coin]:
    """The node's UTXOs, confirmed or not, among which are those that the transaction can spend.

    A node finds UTXOs only by address, so we try those that the transaction shows or implies.
    """
    scripts = []
    for each in tx.inputs:
        items = pushed_items(each.signature_script)
        if each.coin:
            scripts.append(each.coin.script)
        elif items:
            scripts.append(ScriptPublicKey.pay_to_script(items[-1]))
    found = {coin.outpoint: coin for coin in node.coins(scripts)}
    for each in tx.inputs:
        parent = None if each.outpoint in found else node.pending(each.outpoint.transaction_id)
        if parent and each.outpoint.index < len(parent.outputs):
            found[each.outpoint] = parent.coin(each.outpoint.index)
    # A P2PK witness does not show its key, but change may. A payee can hold a great many UTXOs,
    # so each is asked about only while an input is still unknown, and change is usually last.
    for script in dict.fromkeys(output.script for output in reversed(tx.outputs)):
        if any(each.coin is None and each.outpoint not in found for each in tx.inputs):
            found |= {coin.outpoint: coin for coin in node.coins([script])}
    return found
