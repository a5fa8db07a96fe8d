"""Reading a node's selected chain in stretches of bounded size, whatever its blocks hold.

`get_virtual_chain_from_block_v2` is the only call that gives the UTXOs that were spent. It fails
for a whole page if any script in it has no address (rpc/service/src/converter/consensus.rs), which
any miner can cause. Such a stretch is read from the blocks themselves.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, takewhile
from typing import Any

from kforge_script.chain.interface import Block, Changes, HistoryUnavailableError
from kforge_script.chain.rpc import RemoteError, Request
from kforge_script.formats import read_transaction
from kforge_script.tx import Transaction
from kforge_script.tx.transaction import COINBASE_LANE

# A node's own page is 2,480 blocks, which when full would take gigabytes.
STRETCH_TRANSACTIONS = 4_000
_BLOCKS_AT_ONCE = 32

# The node loads each block that it trims from a page, so far behind a busy tip, bodies cost less.
_MOST_TRIMMED = 250

# For each chain block, the ids that it accepted, joined. No reorg changes them.
_Page = dict[str, bytes]

CallEach = Callable[[str, list[Request]], list[Any]]


class History:
    def __init__(self, call_each: CallEach) -> None:
        self._call_each = call_each
        # The pages being read, last used last. Three, so that two readers can search old blocks
        # while another follows the tip.
        self._pages: deque[_Page] = deque(maxlen=3)

    def _call(self, method: str, request: Request) -> Any:
        return self._call_each(method, [request])[0]

    def changes(self, since: bytes) -> Changes:
        try:
            removed, added, page = self._page(since.hex())
        except RemoteError as error:
            if "cannot find" in str(error) or "retention" in str(error):
                raise HistoryUnavailableError(since) from None
            raise
        known = list(takewhile(page.__contains__, added))
        totals = accumulate(len(page[block]) // 32 for block in known)
        stretch = known[: max(1, sum(total <= STRETCH_TRANSACTIONS for total in totals))]
        if stretch and len(added) - len(stretch) <= _MOST_TRIMMED:
            with suppress(RemoteError):
                # A reorg between our calls can leave this with nothing added.
                if (changes := self._with_utxos(since.hex(), stretch[-1])).added:
                    return changes
        return Changes(removed, list(self._from_bodies(stretch, page)))

    def with_spent_utxos(self, block: bytes, tx: Transaction) -> Transaction:
        """Ask for this block alone, as the script with no address may be in another."""
        with suppress(RemoteError):
            parent = self._block(block.hex())["verboseData"]["selectedParentHash"]
            for added in self._with_utxos(parent, block.hex()).added:
                tx = next((each for each in added.transactions if each.id == tx.id), tx)
        return tx

    def newest(self, tips: list[str]) -> list[Block]:
        """What these blocks hold. No chain block has accepted it yet, and not all of it may be."""
        bodies = zip(tips, self._blocks(tips, bodies=True), strict=True)
        return [_read_block(tip, body["header"], body["transactions"]) for tip, body in bodies]

    def _page(self, start: str) -> tuple[list[bytes], list[str], _Page]:
        """The blocks removed, those added, and the ids that the first of those accepted."""
        page = next((each for each in self._pages if start in each), {})
        if page:
            self._pages.remove(page)
        # In the middle of a page, asking for its ids again would cost as much as reading it.
        in_hand = bool(page) and start != next(reversed(page))
        request = {"startHash": start, "includeAcceptedTransactionIds": not in_hand}
        reply = self._call("get_virtual_chain_from_block", request)
        added = reply["addedChainBlockHashes"]
        if not in_hand:
            page = {
                each["acceptingBlockHash"]: bytes.fromhex("".join(each["acceptedTransactionIds"]))
                for each in reply["acceptedTransactionIds"]
            }
        elif added and added[0] not in page:  # A reorg has left that page behind.
            return self._page(start)
        if page:
            self._pages.append(page)
        return _removed(reply), added, page

    def _block(self, block: str) -> Any:
        return self._call("get_block", {"hash": block, "includeTransactions": False})["block"]

    def _with_utxos(self, start: str, last: str) -> Changes:
        """The call takes no last block, but it leaves out those with too few confirmations."""
        sink = self._call("get_sink_blue_score", {})["blueScore"]
        confirmations = sink - self._block(last)["header"]["blueScore"]
        request = {
            "startHash": start,
            "dataVerbosityLevel": "Full",
            "minConfirmationCount": max(0, confirmations - 1),
        }
        reply = self._call("get_virtual_chain_from_block_v2", request)
        added = zip(
            reply["addedChainBlockHashes"], reply["chainBlockAcceptedTransactions"], strict=True
        )
        blocks = [
            _read_block(block, each["chainBlockHeader"], each["acceptedTransactions"])
            for block, each in added
        ]
        return Changes(_removed(reply), blocks)

    def _from_bodies(self, stretch: list[str], page: _Page) -> Iterator[Block]:
        for block, chain_block in zip(stretch, self._blocks(stretch, bodies=False), strict=True):
            ids, facts = page[block], chain_block["verboseData"]
            forms: dict[str, dict[str, Any]] = {
                ids[at : at + 32].hex(): {} for at in range(0, len(ids), 32)
            }
            merged = facts["mergeSetBluesHashes"] + facts["mergeSetRedsHashes"]
            # One id alone is the selected parent's coinbase.
            for body in self._blocks(merged if len(forms) > 1 else [], bodies=True):
                for tx in body["transactions"]:
                    if (names := tx["verboseData"])["transactionId"] in forms:
                        forms[names["transactionId"]][names["hash"]] = tx
            accepted = (tx for by_hash in forms.values() for tx in by_hash.values())
            yield _read_block(block, chain_block["header"], accepted)

    def _blocks(self, hashes: list[str], *, bodies: bool) -> Iterator[Any]:
        for at in range(0, len(hashes), _BLOCKS_AT_ONCE):
            batch = hashes[at : at + _BLOCKS_AT_ONCE]
            requests = [{"hash": each, "includeTransactions": bodies} for each in batch]
            yield from (reply["block"] for reply in self._call_each("get_block", requests))


def _removed(reply: Any) -> list[bytes]:
    return [bytes.fromhex(block) for block in reply["removedChainBlockHashes"]]


def _read_block(block: str, header: Any, accepted: Iterable[Any]) -> Block:
    spends = [read_transaction(tx) for tx in accepted if tx["subnetworkId"] != COINBASE_LANE.hex()]
    return Block(bytes.fromhex(block), header["daaScore"], spends)
