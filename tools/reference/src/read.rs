//! From a line of JSON to the node's types. Only our own tools write these lines, so a malformed
//! one is a bug, and panics.

use std::collections::HashMap;

use kaspa_consensus_core::tx::*;
use kaspa_hashes::Hash;
use kaspa_txscript::SeqCommitAccessor;
use serde_json::Value;

/// A made-up selected chain: each block's sequence commitment.
pub struct Chain(HashMap<Hash, Hash>);

impl SeqCommitAccessor for Chain {
    fn is_chain_ancestor_from_pov(&self, block: Hash) -> Option<bool> {
        Some(self.0.contains_key(&block))
    }

    fn seq_commitment_within_depth(&self, block: Hash) -> Option<Hash> {
        self.0.get(&block).copied()
    }
}

pub fn chain(value: &Value) -> Option<Chain> {
    let pair = |(block, commitment): (&String, &Value)| {
        (block.parse().expect("a block hash"), hash(commitment))
    };
    Some(Chain(value.as_object()?.iter().map(pair).collect()))
}

pub fn transaction(value: &Value) -> (Transaction, Vec<UtxoEntry>) {
    let version = number(&value["version"]);
    let inputs = value["inputs"].as_array().expect("inputs");
    let tx = Transaction::new(
        version,
        inputs.iter().map(|each| input(each, version)).collect(),
        value["outputs"].as_array().expect("outputs").iter().map(output).collect(),
        number(&value["lockTime"]),
        value["subnetworkId"].as_str().expect("subnetworkId").parse().expect("20 bytes"),
        number(&value["gas"]),
        bytes(&value["payload"]),
    );
    tx.set_storage_mass(number(&value["storageMass"]));
    (tx, inputs.iter().map(|each| coin(&each["utxo"])).collect())
}

fn input(value: &Value, version: u16) -> TransactionInput {
    let spent = &value["previousOutpoint"];
    let spent = TransactionOutpoint::new(hash(&spent["transactionId"]), number(&spent["index"]));
    let (witness, sequence) = (bytes(&value["signatureScript"]), number(&value["sequence"]));
    if version == 0 {
        return TransactionInput::new(spent, witness, sequence, number(&value["sigOpCount"]));
    }
    let budget = number(&value["computeBudget"]);
    TransactionInput::new_with_compute_budget(spent, witness, sequence, budget)
}

fn output(value: &Value) -> TransactionOutput {
    let binding = value["covenant"].as_object().map(|binding| {
        CovenantBinding::new(number(&binding["authorizingInput"]), hash(&binding["covenantId"]))
    });
    TransactionOutput::with_covenant(number(&value["value"]), lock(value), binding)
}

fn coin(value: &Value) -> UtxoEntry {
    assert!(value.is_object(), "every input needs its utxo");
    UtxoEntry::new(
        number(&value["amount"]),
        lock(value),
        number(&value["blockDaaScore"]),
        value["isCoinbase"] == true,
        value["covenantId"].is_string().then(|| hash(&value["covenantId"])),
    )
}

fn lock(owner: &Value) -> ScriptPublicKey {
    let lock = &owner["scriptPublicKey"];
    ScriptPublicKey::from_vec(number(&lock["version"]), bytes(&lock["script"]))
}

/// An absent number is zero.
fn number<T: TryFrom<u64>>(value: &Value) -> T {
    let wide = if value.is_null() { Some(0) } else { value.as_u64() };
    wide.and_then(|wide| wide.try_into().ok()).expect("an unsigned integer that fits its field")
}

fn bytes(value: &Value) -> Vec<u8> {
    hex::decode(value.as_str().unwrap_or_default()).expect("hex")
}

fn hash(value: &Value) -> Hash {
    Hash::from_slice(&bytes(value))
}
