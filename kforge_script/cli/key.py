"""`kforge key`: make a key file, and show its address."""

from pathlib import Path

from cyclopts import App

from kforge_script.cli.options import File, Json, Network
from kforge_script.cli.output import emit, say, warn
from kforge_script.tx import PrivateKey

app = App(name="key", help="Make a key file, or show its address.")


def _show(key: PrivateKey, json: bool) -> None:
    if json:
        emit({"address": str(key.address), "publicKey": key.public.hex()})
    else:
        say(str(key.address))


@app.command
def new(file: Path, /, *, network: Network = "testnet-10", json: Json = False) -> None:
    """Write a new key, and print its address. On Linux and macOS the file has mode 600."""
    key = PrivateKey.generate(network)
    key.save(file)
    _show(key, json)
    warn(f"Saved {file}. Back it up, then pay this address from any wallet.")
    warn("Next: kforge utxos shows what it holds; deploy, pay and the dice commands take it.")


@app.command
def address(file: File, /, *, network: Network = "testnet-10", json: Json = False) -> None:
    """Print the address of a key file."""
    _show(PrivateKey.load(file, network), json)
