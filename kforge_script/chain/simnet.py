"""A private kaspad on loopback, which mines on demand. It stands in for the ledger in tests."""

import atexit
import os
import shutil
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import zip_longest
from typing import Any

from kforge_script.build import InsufficientFundsError, build, pay
from kforge_script.chain.interface import Holder, NotMinedError, script_held, spendable_coins
from kforge_script.chain.mempool import MAX_MISSED_BLOCKS
from kforge_script.chain.node import Node
from kforge_script.chain.rpc import NodeError
from kforge_script.errors import InputError, unsigned
from kforge_script.formats import read_transaction
from kforge_script.rules import check
from kforge_script.rules.locks import COINBASE_MATURITY
from kforge_script.tx import (
    Address,
    Coin,
    Output,
    PrivateKey,
    ScriptPublicKey,
    Transaction,
    format_kas,
    kas,
)
from kforge_script.tx.hashes import keyed_blake2b
from kforge_script.tx.parts import SEQUENCE_DISABLED

# Without every one of the network flags, a node listens widely and probes the router.
_FLAGS = (
    *("--simnet", "--utxoindex", "--enable-unsynced-mining", "--nologfiles", "--ram-scale=0.1"),
    *("--disable-upnp", "--nodnsseed", "--nogrpc", "--outpeers=0"),
)
_PATIENCE_SECONDS = 60
_REWARD, _REWARDS_AT_LEAST = kas(50), 200

# One transaction can spend only about 440 rewards.
_MOST_FUNDED = 400 * _REWARD


def require_fundable(amount: int) -> None:
    if amount > _MOST_FUNDED:
        raise InputError(f"a private node pays at most {format_kas(_MOST_FUNDED)} at a time")


def _free_port(wanted: int | None = None) -> int:
    """On a port that is taken, we would reach another node and mine on that."""
    try:
        with socket.create_server(("127.0.0.1", wanted or 0)) as listener:
            return int(listener.getsockname()[1])
    except OSError as error:
        raise InputError(
            f"cannot listen on port {wanted}: {os.strerror(error.errno or 0)}"
        ) from None


def _nobody() -> ScriptPublicKey:
    """A fresh address each time, so that listing its UTXOs stays quick."""
    return ScriptPublicKey.standard("script-hash", os.urandom(32))


def _redirect_reward(block: dict[str, Any], payee: ScriptPublicKey) -> None:
    """A template is made only for an address, but a miner may name any script in the coinbase."""
    coinbase = block["transactions"][0]
    payload = bytes.fromhex(coinbase["payload"])[:16]  # the blue score and the subsidy
    payload += struct.pack("<HB", payee.version, len(payee.script)) + payee.script
    coinbase["payload"] = payload.hex()
    level = [read_transaction(tx).hash for tx in block["transactions"]]
    while len(level) > 1:
        pairs = zip_longest(level[::2], level[1::2], fillvalue=bytes(32))
        level = [keyed_blake2b(b"MerkleBranchHash", left + right) for left, right in pairs]
    block["header"]["hashMerkleRoot"] = level[0].hex()


def _wait_until(done: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not done():
        if time.monotonic() > deadline:
            raise NodeError(f"kaspad has not {what} in {_PATIENCE_SECONDS} seconds")
        time.sleep(0.002)


class Simnet(Node):
    """Starts `kaspad` from PATH in a temporary folder. Closing stops it and removes the folder."""

    def __init__(self, port: int | None = None, json_port: int | None = None) -> None:
        program = shutil.which("kaspad")
        if program is None:
            raise InputError("kaspad is not on PATH; tools/install_node.sh builds it")
        port, self._faucet = _free_port(port), PrivateKey.generate()
        self._cleanup = ExitStack()
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kforge-simnet-"))
        self._peer_address = f"127.0.0.1:{_free_port()}"
        self._command = [program, *_FLAGS, f"--appdir={folder}"]
        self._command += [f"--listen={self._peer_address}", f"--rpclisten-borsh=127.0.0.1:{port}"]
        self.json_url = f"ws://127.0.0.1:{_free_port(json_port)}"  # for a browser
        self._command += [f"--rpclisten-json={self.json_url.removeprefix('ws://')}"]
        self._start()
        self._cleanup.callback(self.stop)
        atexit.register(self.close)
        try:
            super().__init__(f"ws://127.0.0.1:{port}", "simnet")
            self._cleanup.callback(super().close)
            self.mine()  # With a recent block, other clients find it synced.
        except BaseException:
            self.close()
            raise

    def _start(self, *flags: str) -> None:
        # In a session of its own, so that Ctrl-C reaches us first and we stop it in good order.
        self._process = subprocess.Popen(
            [*self._command, *flags],
            stdout=subprocess.DEVNULL,
            start_new_session=os.name == "posix",
        )

    def _connect(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return super()._connect()
            except NodeError:
                if self._process.poll() is not None:
                    raise NodeError("kaspad has stopped; is its port taken?") from None
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def _vet(self, server: dict[str, Any]) -> None:
        """Our own node is fit for use even before its first block."""

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()

    def restart(self, *flags: str) -> None:
        """Start again on the same data and port. The mempool is lost."""
        self.stop()
        self._start(*flags)
        self._connect()

    def join(self, other: "Simnet") -> None:
        """Restart as a peer of `other`, and wait until both have one tip.

        If the two have mined apart, the one with fewer blocks goes through a real reorg.
        """
        self.restart(f"--addpeer={other._peer_address}")
        _wait_until(lambda: self.tip() == other.tip(), "synced with its peer")

    def close(self) -> None:
        atexit.unregister(self.close)
        self._cleanup.close()

    def _send(self, method: str, tx: Transaction) -> None:
        # The SDK cannot submit a block that holds such a sequence, so all mining would stop.
        unminable = any(each.sequence >= SEQUENCE_DISABLED for each in tx.inputs)
        if unminable and not check(tx, daa_score=self.daa_score()).faults:
            raise InputError("this node cannot mine a sequence of 2**63 or more; use a smaller one")
        super()._send(method, tx)

    def _mine_block(self, payee: ScriptPublicKey) -> dict[str, Any]:
        address = Address.of(payee if payee.kind else _nobody(), self.network)
        request = {"payAddress": str(address), "extraData": []}
        block: dict[str, Any] = self._call("get_block_template", request)["block"]
        if not payee.kind:
            _redirect_reward(block, payee)
        reply = self._call("submit_block", {"block": block, "allowNonDaaBlocks": False})
        if reply["report"]["type"] != "success":
            raise NodeError(f"the node refused its own block: {reply['report']}")
        return block

    def mine(self, blocks: int = 1, to: Address | ScriptPublicKey | None = None) -> None:
        """Mine, and wait until `coins` shows the result. The rewards go to nobody by default."""
        payee = to.on(self.network).script if isinstance(to, Address) else to or _nobody()
        block = None
        for _ in range(unsigned("the number of blocks", blocks)):
            block = self._mine_block(payee)
        if block:
            _wait_until(lambda: self._is_indexed(block), "updated its UTXO index")

    def _is_indexed(self, block: dict[str, Any]) -> bool:
        """The index trails the chain. It has caught up once it holds the block's own reward."""
        score, rewards = block["header"]["daaScore"] + 1, block["transactions"][0]["outputs"]
        if not rewards:
            return True
        script = ScriptPublicKey.from_prefixed(bytes.fromhex(rewards[0]["scriptPublicKey"]))
        indexed = not script.kind or any(
            (coin.daa_score or 0) >= score for coin in self.coins([script])
        )
        # With another miner at work, this block may never be the one that is paid.
        return indexed or self.daa_score() != score

    def advance(self, scores: int) -> None:
        self.mine(scores)

    def confirm(self, tx: Transaction) -> list[Coin]:
        """Submit, mine until it is in, and give the UTXOs that it makes."""
        self.submit(tx)
        for _ in range(MAX_MISSED_BLOCKS):
            self.mine()
            if not self.pending(tx.id):
                score = self.daa_score()
                return [tx.coin(index, score) for index in range(len(tx.outputs))]
        raise NotMinedError(tx)

    def fund(self, target: Holder, amount: int) -> Coin:
        """Pay a covenant, a key, an address or a script out of mining rewards, and confirm it."""
        return self.confirm(self._payment(pay(script_held(target), amount)))[0]

    def _payment(self, output: Output) -> Transaction:
        require_fundable(output.amount)
        faucet = self._faucet
        while True:
            coins = spendable_coins(self, faucet.address.script)
            try:
                return build(outputs=[output], payer=faucet, coins=coins)
            except InsufficientFundsError as error:
                self.mine(_REWARDS_AT_LEAST + error.missing // _REWARD, faucet.address)
                self.mine(COINBASE_MATURITY + 1)
