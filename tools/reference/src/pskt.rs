//! The wallet's own PSKT crate, as another party to a signing.
//!
//! A question has `copies`, a list of PSKTs or PSKBs to combine, or else a `transaction` to make a
//! PSKT of. With a `secret`, the key signs every input. The answer has the `id`, the `pskt` and the
//! `pskb`, and for a finalized version 0 PSKT the `extracted` signature scripts, which have passed.

use std::error::Error;

use kaspa_consensus_core::config::params::MAINNET_PARAMS;
use kaspa_consensus_core::hashing::sighash::{
    calc_schnorr_signature_hash, SigHashReusedValuesUnsync,
};
use kaspa_wallet_pskt::bundle::Bundle;
use kaspa_wallet_pskt::pskt::{
    Combiner, Creator, InputBuilder, OutputBuilder, SignInputOk, Signature, Signer, PSKT,
};
use secp256k1::{Keypair, Message, SECP256K1};
use serde_json::{json, Value};

use crate::read;

type Outcome<T> = Result<T, Box<dyn Error>>;

pub fn answer(question: &Value) -> Value {
    take_part(question).unwrap_or_else(|error| json!({"error": error.to_string()}))
}

fn take_part(question: &Value) -> Outcome<Value> {
    let mut pskt = match question["copies"].as_array() {
        Some(copies) => combine(copies)?,
        None => create(&question["transaction"])?,
    };
    if let Some(secret) = question["secret"].as_str() {
        pskt = sign(pskt, &Keypair::from_seckey_str(SECP256K1, secret)?)?;
    }
    let mut answer = json!({
        "id": pskt.calculate_id().to_string(),
        "pskt": pskt.to_hex()?,
        "pskb": Bundle::from(pskt.clone()).serialize()?,
    });
    // The crate cannot extract version 1, for want of compute budgets.
    if pskt.global.tx_version == 0 && pskt.inputs.iter().all(|i| i.final_script_sig.is_some()) {
        let tx = pskt.finalizer().extractor()?.extract_tx(&MAINNET_PARAMS)?.tx;
        answer["extracted"] = tx.inputs.iter().map(|i| hex::encode(&i.signature_script)).collect();
    }
    Ok(answer)
}

fn decode(text: &str) -> Outcome<PSKT<Combiner>> {
    if text.starts_with("PSKB") {
        return Ok(Bundle::deserialize(text)?.0.remove(0).into());
    }
    Ok(PSKT::from_hex(text)?)
}

fn combine(copies: &[Value]) -> Outcome<PSKT<Signer>> {
    let mut texts = copies.iter().filter_map(Value::as_str);
    let mut combined = decode(texts.next().ok_or("no copies")?)?;
    for text in texts {
        combined = (combined + decode(text)?)?;
    }
    Ok(combined.signer())
}

fn create(value: &Value) -> Outcome<PSKT<Signer>> {
    let (tx, utxos) = read::transaction(value);
    let mut pskt = PSKT::<Creator>::default().constructor().set_tx_version(tx.version);
    for (input, utxo) in tx.inputs.iter().zip(utxos) {
        let mut input_of = InputBuilder::default();
        input_of.previous_outpoint(input.previous_outpoint).utxo_entry(utxo).sig_op_count(1);
        pskt = pskt.input(input_of.build()?);
    }
    for output in &tx.outputs {
        let mut output_of = OutputBuilder::default();
        output_of.amount(output.value).script_public_key(output.script_public_key.clone());
        pskt = pskt.output(output_of.build()?)?;
    }
    Ok(pskt.signer())
}

fn sign(pskt: PSKT<Signer>, key: &Keypair) -> Result<PSKT<Signer>, String> {
    pskt.pass_signature_sync(|tx, hash_types| {
        let digests = SigHashReusedValuesUnsync::new();
        let signed = hash_types.into_iter().enumerate().map(|(index, kind)| {
            let digest = calc_schnorr_signature_hash(&tx.as_verifiable(), index, kind, &digests);
            let signature = key.sign_schnorr(Message::from_digest(digest.as_bytes()));
            let signature = Signature::Schnorr(signature);
            SignInputOk { signature, pub_key: key.public_key(), key_source: None }
        });
        Ok(signed.collect())
    })
}
