import kaspa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kforge_script.errors import InputError
from kforge_script.formats import write_transaction
from kforge_script.tx import Address, HashType, PrivateKey, ScriptPublicKey, curve, signature_hash
from tools.fuzz.cases import case

NETWORKS = ["mainnet", "testnet", "simnet", "devnet"]
SDK_HASH_TYPES = {
    HashType.ALL: kaspa.SighashType.All,
    HashType.NONE: getattr(kaspa.SighashType, "None"),
    HashType.SINGLE: kaspa.SighashType.Single,
    HashType.ALL_ANYONECANPAY: kaspa.SighashType.AllAnyOneCanPay,
    HashType.NONE_ANYONECANPAY: kaspa.SighashType.NoneAnyOneCanPay,
    HashType.SINGLE_ANYONECANPAY: kaspa.SighashType.SingleAnyOneCanPay,
}
SECRET = b"\x42" * 32

scripts = st.one_of(
    st.binary(min_size=32, max_size=33).map(ScriptPublicKey.pay_to_key),
    st.binary().map(ScriptPublicKey.pay_to_script),
)


def in_sdk(tx):
    return kaspa.Transaction.from_dict(write_transaction(tx))


@given(scripts, st.sampled_from(NETWORKS))
def test_addresses(script, network):
    theirs = kaspa.address_from_script_public_key(kaspa.ScriptPublicKey(0, script.script), network)
    assert str(Address.of(script, network)) == theirs.to_string()
    assert Address.parse(theirs.to_string(), network).script == script


@given(st.binary())
def test_script_hashes(script):
    theirs = kaspa.pay_to_script_hash_script(script)
    assert ScriptPublicKey.pay_to_script(script).script.hex() == theirs.script


@pytest.mark.parametrize("network", NETWORKS)
def test_a_key_s_address(network):
    theirs = kaspa.PrivateKey(SECRET.hex()).to_address(network)
    assert str(PrivateKey(SECRET, network).address) == theirs.to_string()


def test_any_one_mistyped_character_or_another_network_is_refused():
    text = str(PrivateKey(SECRET, "mainnet").address)
    for place in range(len(text)):
        with pytest.raises(InputError):
            Address.parse(text[:place] + "qz"[text[place] == "q"] + text[place + 1 :])
    with pytest.raises(InputError, match="for mainnet, not testnet"):
        Address.parse(text, "testnet")


def test_ids_and_signature_hashes():
    for tx in map(case, range(100)):
        theirs, last = in_sdk(tx), len(tx.inputs) - 1
        assert tx.id.hex() == theirs.id
        for ecdsa in (False, True):
            for ours, kind in SDK_HASH_TYPES.items():
                digest = kaspa.compute_sighash(theirs, last, kind, ecdsa)
                assert signature_hash(tx, last, ours, ecdsa).hex() == digest.to_string()


def test_the_sdk_s_signatures_verify():
    for tx in map(case, range(10)):
        pushed = kaspa.create_input_signature(in_sdk(tx), 0, kaspa.PrivateKey(SECRET.hex()))
        signature = bytes.fromhex(pushed)[1:-1]
        assert curve.verify_schnorr(signature, signature_hash(tx, 0), PrivateKey(SECRET).public)
