"""The rules of consensus on shape, amounts, lanes and covenant bindings."""

from collections.abc import Iterator

from kforge_script.rules.report import Problem
from kforge_script.tx import Outpoint, Transaction, format_kas
from kforge_script.tx.amounts import MAX_SOMPI
from kforge_script.tx.transaction import genesis_id

MAX_INPUTS = MAX_OUTPUTS = 1_000
MAX_SIGNATURE_SCRIPT = 250_000
MAX_OUTPUT_SCRIPT = 10_000


def consensus_problems(tx: Transaction) -> Iterator[Problem]:
    for rules in (_header, _inputs, _outputs, _balance, _bindings):
        yield from rules(tx)


def _header(tx: Transaction) -> Iterator[Problem]:
    if tx.version > 1:
        yield Problem("UnknownTxVersion", f"version {tx.version} is unknown; use 0 or 1")
    lane = tx.subnetwork_id
    system_lane = not any(lane[1:])
    allowed = lane[0] <= 1 if system_lane else tx.version > 0 and not any(lane[4:])
    if not allowed:
        yield Problem(
            "SubnetworksDisabled",
            f"lane {lane.hex()} is not allowed: use the native lane (all zeros) or, in version 1, "
            "a 4-byte name followed by 16 zero bytes",
        )
    if tx.gas and (system_lane or tx.version == 0):
        yield Problem("TxHasGas", "gas must be 0, except in a user lane in version 1")
    if tx.incomplete:
        yield Problem(
            "MissingFields",
            f"fields are missing: the source omits {', '.join(tx.omitted) or 'some'}, and with "
            "zeros for them the stated id, hash or mass is not the computed one; fetch the whole "
            "transaction from a node",
            "undecided",
        )


def _inputs(tx: Transaction) -> Iterator[Problem]:
    if not tx.inputs and not tx.is_coinbase:
        yield Problem("NoTxInputs", "the transaction has no inputs")
    if len(tx.inputs) > MAX_INPUTS:
        yield Problem("TooManyInputs", f"{len(tx.inputs):,} inputs are over the limit of 1,000")
    first_spends: dict[Outpoint, int] = {}
    for index, each in enumerate(tx.inputs):
        if (first := first_spends.setdefault(each.outpoint, index)) != index:
            message = f"inputs {first} and {index} spend the same UTXO"
            yield Problem("TxDuplicateInputs", message, input=index)
        if (size := len(each.signature_script)) > MAX_SIGNATURE_SCRIPT:
            message = f"input {index} has a signature script of {size:,} bytes, over 250,000"
            yield Problem("TooBigSignatureScript", message, input=index)
        if tx.version and each.sig_op_count:
            message = f"input {index} must have sigOpCount 0: version 1 uses computeBudget"
            yield Problem("SigopCountInV1", message, input=index)
        if not tx.version and each.compute_budget:
            message = f"input {index} must have computeBudget 0: version 0 uses sigOpCount"
            yield Problem("ComputeBudgetInV0", message, input=index)


def _outputs(tx: Transaction) -> Iterator[Problem]:
    if len(tx.outputs) > MAX_OUTPUTS:
        yield Problem("TooManyOutputs", f"{len(tx.outputs):,} outputs are over the limit of 1,000")
    for index, output in enumerate(tx.outputs):
        if output.amount <= 0:
            yield Problem("TxOutZero", f"output {index} pays nothing; remove it or raise it")
        if output.amount > MAX_SOMPI:
            yield Problem("TxOutTooHigh", f"output {index} pays more KAS than will ever exist")
        if (size := len(output.script.script)) > MAX_OUTPUT_SCRIPT:
            message = f"output {index} has a script of {size:,} bytes, over 10,000"
            yield Problem("TooBigScriptPublicKey", message)


def _balance(tx: Transaction) -> Iterator[Problem]:
    paid = sum([output.amount for output in tx.outputs])
    if paid > MAX_SOMPI:
        yield Problem("TotalTxOutTooHigh", "the outputs total more KAS than will ever exist")
    if tx.coins is None:
        unknown = [str(index) for index, each in enumerate(tx.inputs) if not each.coin]
        listed = ", ".join(unknown[:8]) + (" and more" if len(unknown) > 8 else "")
        message = f"the UTXO is not given for input {listed}; supply it with --utxos or --node"
        yield Problem("MissingCoins", message, "undecided")
    elif tx.coins:
        held = sum([coin.amount for coin in tx.coins])
        if held > MAX_SOMPI:
            yield Problem("InputAmountTooHigh", "the inputs total more KAS than will ever exist")
        if not all(coin.amount for coin in tx.coins):
            yield Problem("MassIncomputable", "an input spends a UTXO of 0, which cannot exist")
        if paid > held:
            excess = format_kas(paid - held)
            yield Problem("SpendTooHigh", f"the outputs pay {excess} more than the inputs hold")


def _bindings(tx: Transaction) -> Iterator[Problem]:
    bound = [(index, each.covenant) for index, each in enumerate(tx.outputs) if each.covenant]
    if not bound:
        return
    for index, binding in bound:
        if tx.version == 0:
            message = f"output {index} has a covenant binding, which needs version 1"
            yield Problem("CovenantBindingInV0", message)
        if binding.authorizing_input >= len(tx.inputs):
            message = f"output {index} is authorized by input {binding.authorizing_input}"
            yield Problem("AuthInputOutOfBounds", f"{message}, which does not exist")
    for (author, claimed), outputs in tx.covenants.geneses.items():
        expected, coin = genesis_id(tx, author, outputs), tx.inputs[author].coin
        if claimed != expected and coin and not coin.covenant_known:
            yield Problem(
                "MissingCovenantId",
                f"output {outputs[0]} claims covenant {claimed.hex()}, and the source does not say "
                f"whether the UTXO of input {author} carries it; give that UTXO with --utxos or "
                f"--node; to start a covenant with these amounts, the id is {expected.hex()}",
                "undecided",
            )
        elif claimed != expected:
            yield Problem(
                "WrongGenesisCovenantId",
                f"output {outputs[0]} claims covenant {claimed.hex()}, which input {author} does "
                f"not carry; to start a covenant with these amounts, the id is {expected.hex()}",
            )
