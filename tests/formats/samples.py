"""The formats that kforge reads and does not write."""

from kforge_script.tx import Address, mass_of


def as_rest(tx):
    return {
        "transaction_id": tx.id.hex(),
        "hash": tx.hash.hex(),
        "mass": str(mass_of(tx).compute),
        "version": tx.version,
        "subnetwork_id": tx.subnetwork_id.hex(),
        "payload": tx.payload.hex() or None,
        "inputs": [
            {
                "transaction_id": tx.id.hex(),
                "index": index,
                "previous_outpoint_hash": each.outpoint.transaction_id.hex(),
                "previous_outpoint_index": str(each.outpoint.index),
                "previous_outpoint_address": str(Address.of(each.coin.script, "mainnet")),
                "previous_outpoint_amount": each.coin.amount,
                "signature_script": each.signature_script.hex(),
                "sig_op_count": None if tx.version else str(each.sig_op_count),
                "compute_budget": each.compute_budget if tx.version else None,
                "covenant_id": each.coin.covenant_id and each.coin.covenant_id.hex(),
            }
            for index, each in enumerate(tx.inputs)
        ],
        "outputs": [
            {
                "index": index,
                "amount": each.amount,
                "script_public_key": each.script.script.hex(),
                "covenant_authorizing_input": each.covenant and each.covenant.authorizing_input,
                "covenant_id": each.covenant and each.covenant_id.hex(),
            }
            for index, each in enumerate(tx.outputs)
        ],
    }


def as_grpc(sdk, rename=str):
    """The SDK's dictionary with gRPC's names, numbers as text, and nothing for a zero."""
    if isinstance(sdk, list):
        return [as_grpc(each, rename) for each in sdk]
    if not isinstance(sdk, dict):
        return str(sdk) if type(sdk) is int else sdk
    names = {"value": "amount", "script": "scriptPublicKey"}
    fields = {names.get(key, key): value for key, value in sdk.items() if value and key != "id"}
    if "utxo" in fields:
        fields["verboseData"] = {"utxoEntry": fields.pop("utxo")}
    return {rename(key): as_grpc(value, rename) for key, value in fields.items()}
