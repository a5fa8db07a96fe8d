"""A private kaspad on loopback, which mines on demand. It stands in for the ledger in tests."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from typing import Any

from kforge_script.build import InsufficientFundsError, build
from kforge_script.chain.funding import Fundable, output_to
from kforge_script.chain.interface import spendable_coins
from kforge_script.chain.node import Node
from kforge_script.chain.rpc import NodeError
from kforge_script.errors import InputError
from kforge_script.rules.locks import COINBASE_MATURITY
from kforge_script.tx import Address, Coin, Output, PrivateKey, ScriptPublicKey, Transaction

# Without every one of the network flags, a node listens widely and probes the router.
_FLAGS = (
    *("--simnet", "--utxoindex", "--enable-unsynced-mining", "--nologfiles", "--ram-scale=0.1"),
    *("--disable-upnp", "--nodnsseed", "--nogrpc", "--outpeers=0"),
)
_PATIENCE_SECONDS = 60
_REWARD, _REWARDS_AT_LEAST = 50 * 10**8, 200
_NOBODY = Address.of(ScriptPublicKey.pay_to_script(b"\x6a"), "simnet")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Simnet(Node):
    """Starts `kaspad` from PATH in a temporary folder. Closing stops it and removes the folder."""

    def __init__(self, port: int | None = None) -> None:
        program = shutil.which("kaspad")
        if program is None:
            raise InputError("kaspad is not on PATH; tools/install_node.sh builds it")
        self._faucet = PrivateKey.generate()
        self._cleanup = ExitStack()
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kforge-simnet-"))
        port = port or _free_port()
        self._command = [program, *_FLAGS, f"--appdir={folder}"]
        self._command += [
            f"--listen=127.0.0.1:{_free_port()}",
            f"--rpclisten-borsh=127.0.0.1:{port}",
        ]
        self._start()
        self._cleanup.callback(self.stop)
        try:
            super().__init__(f"ws://127.0.0.1:{port}", "simnet")
            self._cleanup.callback(super().close)
            self._mine_block(_NOBODY)  # With a recent block, other clients find it synced.
        except BaseException:
            self._cleanup.close()
            raise

    def _start(self) -> None:
        # In a session of its own, so that Ctrl-C reaches us first and we stop it in good order.
        self._process = subprocess.Popen(
            self._command, stdout=subprocess.DEVNULL, start_new_session=os.name == "posix"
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

    def restart(self) -> None:
        """Start again on the same data and port. The mempool is lost."""
        self.stop()
        self._start()
        self._connect()

    def close(self) -> None:
        self._cleanup.close()

    def _mine_block(self, payee: Address) -> None:
        request = {"payAddress": str(payee), "extraData": []}
        block = self._call("get_block_template", request)["block"]
        reply = self._call("submit_block", {"block": block, "allowNonDaaBlocks": False})
        if reply["report"]["type"] != "success":
            raise NodeError(f"the node refused its own block: {reply['report']}")

    def mine(self, blocks: int = 1, to: Address = _NOBODY) -> None:
        for _ in range(blocks):
            self._mine_block(to)

    def advance(self, scores: int) -> None:
        self.mine(scores)

    def confirm(self, tx: Transaction) -> list[Coin]:
        """Submit, mine until it is in, and give the coins that it makes."""
        self.submit(tx)
        while self.pending(tx.id):
            self.mine()
        return [tx.coin(index, self.daa_score()) for index in range(len(tx.outputs))]

    def fund(self, target: Fundable, amount: int) -> Coin:
        """Pay a covenant, a key, an address or a script out of mining rewards, and confirm it."""
        return self.confirm(self._payment(output_to(target, amount)))[0]

    def _payment(self, output: Output) -> Transaction:
        faucet = self._faucet
        while True:
            coins = spendable_coins(self, faucet.address.script)
            try:
                return build(outputs=[output], payer=faucet, coins=coins)
            except InsufficientFundsError as error:
                self.mine(_REWARDS_AT_LEAST + error.missing // _REWARD, faucet.address)
                self.mine(COINBASE_MATURITY + 1)
