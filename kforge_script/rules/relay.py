"""The mempool's rules: mass limits, standard scripts and the minimum fee."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kforge_script.engine.ops.signatures import MAX_MULTISIG_KEYS
from kforge_script.rules.report import Problem
from kforge_script.script import OPCODES, ScriptError, decode_number, instructions
from kforge_script.script.instructions import opcodes_of
from kforge_script.tx import Mass, Transaction, format_kas
from kforge_script.tx.mass import (
    MAX_COMPUTE_MASS,
    MAX_STORAGE_MASS,
    MAX_TRANSIENT_MASS,
    MINIMUM_FEE_RATE,
    storage_mass,
    storage_weight,
)

MAX_GAS = 1_000_000_000
MAX_STANDARD_SIG_OPS = 15

_WORST_CASE = bytes(
    (MAX_MULTISIG_KEYS if "Multi" in opcode.name else 1) * (opcode.family == "signature")
    for opcode in OPCODES
)

_MISTAKEN_SCRIPTS = (
    (rb"\x21.{33}\xac", "a 33-byte key needs OpCheckSigECDSA (0xab) in place of OpCheckSig"),
    (rb"\x20.{32}\xab", "a 32-byte key needs OpCheckSig (0xac) in place of OpCheckSigECDSA"),
    (rb"\x76\xa9\x14.{20}\x88\xac", "it is Bitcoin's P2PKH, which Kaspa lacks; pay the key itself"),
    (
        rb"\xa9.{21,33}\x87",
        "0xa9 is Bitcoin's OP_HASH160; Kaspa's P2SH starts with OpBlake2b (0xaa)",
    ),
    (rb"\x00\x14.{20}|[\x00\x51]\x20.{32}", "it is Bitcoin's SegWit, which Kaspa lacks"),
    (rb"\x6a.*", "nobody could spend it; Kaspa keeps data in the payload, and not behind OpReturn"),
    (rb"\x00\x00(\x20.{32}\xac|\x21.{33}\xab|\xaa\x20.{32}\x87)", "its version is given twice"),
    (rb".{32,33}|", "it is a bare key or hash, or empty; take the script from an address"),
)


def relay_problems(tx: Transaction, mass: Mass) -> Iterator[Problem]:
    if tx.is_coinbase:
        yield Problem("RejectCoinbase", "a coinbase exists only inside its block", "relay")
        return
    yield from _limits(tx, mass)
    yield from _standard_scripts(tx)
    fee = tx.fee
    if fee is not None and 0 <= fee < mass.minimum_fee:
        by_size = mass.charged > mass.compute
        yield Problem(
            "RejectInsufficientTransientFee" if by_size else "RejectInsufficientComputeFee",
            f"the fee is {fee:,} sompi and {mass.minimum_fee:,} is needed: {MINIMUM_FEE_RATE} a "
            f"gram on {mass.charged:,} ({'half the transient' if by_size else 'the compute'} "
            f"mass); pay {mass.minimum_fee - fee:,} more",
            "relay",
        )


def _limits(tx: Transaction, mass: Mass) -> Iterator[Problem]:
    """The mempool applies these, and they are consensus too: no block could hold more."""
    if tx.gas > MAX_GAS:
        yield Problem("RejectGas", f"gas of {tx.gas:,} is over a lane's limit of {MAX_GAS:,}")
    if mass.compute > MAX_COMPUTE_MASS:
        yield Problem(
            "RejectComputeMass",
            f"compute mass {mass.compute:,} is over the limit of {MAX_COMPUTE_MASS:,}; commit to "
            "less budget, or use fewer inputs and outputs",
        )
    if mass.transient > MAX_TRANSIENT_MASS:
        yield Problem(
            "RejectTransientMass",
            f"transient mass {mass.transient:,} is over the limit of {MAX_TRANSIENT_MASS:,}; "
            "a transaction holds at most 250,000 bytes",
        )
    if _covenant_ids_decide_storage(tx, mass):
        message = "the UTXOs' covenant ids are missing, and decide whether storage mass is too high"
        yield Problem("MissingCovenantId", message, "undecided")
    elif mass.storage and mass.storage > MAX_STORAGE_MASS:
        index, worst = max(enumerate(tx.outputs), key=lambda pair: storage_weight(pair[1]))
        yield Problem(
            "RejectStorageMass",
            f"storage mass {mass.storage:,} is over the limit of {MAX_STORAGE_MASS:,}: small "
            f"outputs are heavy, and output {index}, of {format_kas(worst.amount)}, weighs "
            f"{storage_weight(worst):,}; raise it, or merge it with another",
        )


def _covenant_ids_decide_storage(tx: Transaction, mass: Mass) -> bool:
    """A UTXO with a covenant id is larger, so spending it earns another credit."""
    if mass.storage is None or all(coin.covenant_known for coin in tx.coins or ()):
        return False
    coins = [c if c.covenant_known else replace(c, covenant_id=bytes(32)) for c in tx.coins or ()]
    with_ids = storage_mass(coins, tx.outputs) or 0
    return (with_ids > MAX_STORAGE_MASS) != (mass.storage > MAX_STORAGE_MASS)


def _standard_scripts(tx: Transaction) -> Iterator[Problem]:
    for index, output in enumerate(tx.outputs):
        if output.script.version:
            message = f"output {index} has script version {output.script.version}; only 0 is known"
            yield Problem("RejectScriptPublicKeyVersion", message, "relay")
        elif not output.script.kind:
            message = f"output {index} is neither P2PK nor P2SH; {_advice(output.script.script)}"
            yield Problem("RejectOutputScriptClass", message, "relay")
    for index, each in enumerate(tx.inputs):
        if not each.coin:
            continue
        kind = each.coin.script.kind
        if not kind:
            message = f"input {index} spends a UTXO whose script is not standard"
            yield Problem("RejectInputScriptClass", message, "relay", index)
        elif kind == "script-hash" and (count := _excess_sig_ops(each.signature_script)):
            yield Problem(
                "RejectSignatureCount",
                f"the redeem script of input {index} has {count} signature checks, counting "
                f"branches not taken, and nodes relay at most {MAX_STANDARD_SIG_OPS}",
                "relay",
                index,
            )


def _advice(script: bytes) -> str:
    """Paying the hash of a script that can never pass would lose the money."""
    for pattern, advice in _MISTAKEN_SCRIPTS:
        if re.fullmatch(pattern, script, re.DOTALL):
            return advice
    return "if it is a redeem script that can be spent, pay the script's hash"


def _excess_sig_ops(signature_script: bytes) -> int | None:
    try:
        redeem_script = b""
        for instruction in instructions(signature_script):
            redeem_script = instruction.item or b""
        # Both bounds overcount, and usually spare us the parsing. The first takes data for opcodes.
        if _surely_standard(redeem_script) or _surely_standard(opcodes_of(redeem_script)):
            return None
    except ScriptError:
        return None
    count = count_sig_ops(redeem_script)
    return count if count > MAX_STANDARD_SIG_OPS else None


def _surely_standard(opcodes: bytes) -> bool:
    return sum(opcodes.translate(_WORST_CASE).replace(b"\x00", b"")) <= MAX_STANDARD_SIG_OPS


def count_sig_ops(script: bytes) -> int:
    """Signature checks as relay counts them: in every branch, and none in a malformed script."""
    count, previous = 0, None
    try:
        for _, _, opcode, item in instructions(script):
            most = _WORST_CASE[opcode.code]
            if most > 1 and previous and len(previous) <= 8 and 0 < decode_number(previous) < most:
                most = decode_number(previous)
            count, previous = count + most, item
    except ScriptError:
        return 0
    return count
