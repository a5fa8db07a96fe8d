"""Compiling a template with the NAME=VALUE arguments of a command."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kforge_script.cli.output import say
from kforge_script.contract import Contract, Field, Source
from kforge_script.contract.values import SIGNATURE_TYPES
from kforge_script.errors import InputError
from kforge_script.tx import Address, PrivateKey, Signer, format_kas

Values = Annotated[
    str,
    Parameter(
        help="NAME=VALUE, where @KEY_FILE stands for a key. A .kasm amount is in KAS, and a "
        "SilverScript int that counts money is in sompi."
    ),
]


def compile_typed(
    source: Source, pairs: Iterable[str], network: str | None
) -> tuple[Contract, str]:
    """Compile with values as typed. The network defaults to the first address's, or simnet."""
    values = {
        name: source.field(name).from_text(_with_address(source.field(name), text, network))
        for name, text in split_pairs(pairs).items()
    }
    network = source.network_for(values, network)
    return source.compile(values, network), network


def split_pairs(pairs: Iterable[str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError("a value is NAME=VALUE")
        if name.strip() in texts:
            raise InputError(f"{name.strip()} is given twice")
        texts[name.strip()] = text.strip()
    return texts


def _with_address(field: Field, text: str, network: str | None) -> str:
    if field.type.name.endswith("address") and text.startswith("@"):
        if network is None:
            raise InputError(f"{field.name} is an address, so a key file needs --network")
        return str(_key_file(text).on(network).address)
    return with_public_keys(field, text, b"", {})


def _key_file(word: str) -> PrivateKey:
    return PrivateKey.load(Path.home() / word[3:] if word.startswith("@~/") else word[1:])


def with_public_keys(field: Field, text: str, script: bytes, signers: dict[bytes, Signer]) -> str:
    """Each @KEY_FILE becomes its public key. Those that stand for signatures join `signers`."""
    signs = field.type.name.partition("[")[0] in SIGNATURE_TYPES
    if not (signs or "pubkey" in field.type.name):
        return text

    def public_key(word: str) -> str:
        if not word.startswith("@"):
            if Path(word[:250]).is_file():
                raise InputError(f"{field.name} takes a key file with @ in front, as in @{word}")
            return Address.parse(word).script.payload.hex() if signs and ":" in word else word
        key = _key_file(word)
        ecdsa = field.type.name == "ecdsa_pubkey" or (signs and key.ecdsa.public in script)
        signer = key.ecdsa if ecdsa else key
        if signs:
            signers[signer.public] = signer
        return signer.public.hex()

    words = text.split(",") if "[" in field.type.name and not text.startswith("[") else [text]
    return ",".join(public_key(word.strip()) for word in words)


def show_amounts(contract: Contract) -> None:
    """Say each amount back, since sompi are easily typed where KAS are meant."""
    fields = contract.source.fields
    amounts = {n: v for n, v in contract.values.items() if fields[n].type.name == "sompi"}
    if amounts:
        say()
    for name, amount in amounts.items():
        say((f"{name} is {format_kas(amount)}", "bold yellow"), f" ({amount:,} sompi)")
