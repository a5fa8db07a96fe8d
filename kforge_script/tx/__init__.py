"""Transactions and UTXOs, with their hashes, masses, addresses and keys."""

from kforge_script.tx.address import Address, network_named, require_armed
from kforge_script.tx.amounts import SOMPI_PER_KAS, format_kas, kas
from kforge_script.tx.keys import PrivateKey, PublicKey, Signer
from kforge_script.tx.mass import Mass, mass_of
from kforge_script.tx.parts import Binding, Coin, Input, Outpoint, Output, ScriptPublicKey
from kforge_script.tx.sighash import HashType, signature_hash
from kforge_script.tx.transaction import Transaction

__all__ = [
    "SOMPI_PER_KAS",
    "Address",
    "Binding",
    "Coin",
    "HashType",
    "Input",
    "Mass",
    "Outpoint",
    "Output",
    "PrivateKey",
    "PublicKey",
    "ScriptPublicKey",
    "Signer",
    "Transaction",
    "format_kas",
    "kas",
    "mass_of",
    "network_named",
    "require_armed",
    "signature_hash",
]
