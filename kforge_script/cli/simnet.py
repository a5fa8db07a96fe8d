"""`kforge simnet`: a private node with a miner and funded keys."""

import sys
import time
from contextlib import suppress
from pathlib import Path

from kforge_script.chain import Simnet
from kforge_script.chain.simnet import require_fundable
from kforge_script.cli.options import Json
from kforge_script.cli.output import emit, say
from kforge_script.cli.stopping import interrupt_on
from kforge_script.errors import InputError
from kforge_script.tx import PrivateKey, format_kas, kas
from kforge_script.tx.amounts import typed_kas


def simnet(
    *keys: Path,
    port: int = 17510,
    json_port: int | None = None,
    amount: str = "1000",
    rate: int = 10,
    json: Json = False,
) -> None:
    """Run a private kaspad on loopback, and mine until interrupted. Its chain is then deleted.

    Args:
        keys: Key files to fund. One that does not exist is made.
        port: The port for RPC.
        json_port: The port for RPC in JSON, which a browser speaks. By default any that is free.
        amount: What each key is given, in KAS, up to 20,000.
        rate: Blocks a second.
    """
    sompi = typed_kas(amount)
    if not (0 < port < 65_536 and 0 <= (json_port or 0) < 65_536 and rate > 0 and sompi >= kas(1)):
        raise InputError("the port must be 1 to 65535, and the rate and the amount at least 1")
    require_fundable(sompi)
    for path in keys:
        if not path.exists():
            PrivateKey.generate().save(path)
    owners = [PrivateKey.load(path) for path in keys]
    # The node is in a session of its own, and would outlive a closed terminal.
    interrupt_on("SIGTERM", "SIGHUP")
    with suppress(KeyboardInterrupt), Simnet(port, json_port) as node:
        for owner in owners:
            node.fund(owner, sompi)
        if json:
            urls = {"url": node.url, "jsonUrl": node.json_url}
            emit({**urls, "funded": [str(path) for path in keys], "amount": sompi})
        else:
            say(f"Mining at {node.url}. Each key holds {format_kas(sompi)}.")
            say(f"A browser reaches it at {node.json_url}.")
        sys.stdout.flush()
        while True:
            node.mine()
            time.sleep(1 / rate - time.monotonic() % (1 / rate))
