// Hashes and signatures for Python. Bytes cross as hex, which needs no proxy to be freed.
import { DER } from "./vendor/curves/abstract/der.js";
import { schnorr, secp256k1 } from "./vendor/curves/secp256k1.js";
import { blake3 as hash } from "./vendor/hashes/blake3.js";
import { bytesToHex as hex, hexToBytes as bytes } from "./vendor/hashes/utils.js";

const OF_DIGEST = { prehash: false };

export const blake3 = (data, key) => hex(hash(bytes(data), key ? { key: bytes(key) } : {}));
export const isKey = (key) => secp256k1.utils.isValidPublicKey(bytes(key), true);
export const publicKey = (secret) => hex(secp256k1.getPublicKey(bytes(secret)));
export const signSchnorr = (digest, secret, entropy) =>
  hex(schnorr.sign(bytes(digest), bytes(secret), entropy ? bytes(entropy) : undefined));
export const signEcdsa = (digest, secret) => hex(secp256k1.sign(bytes(digest), bytes(secret), OF_DIGEST));
export const verifySchnorr = (...parts) => schnorr.verify(...parts.map(bytes));
export const verifyEcdsa = (...parts) => secp256k1.verify(...parts.map(bytes), OF_DIGEST);
export const toDer = (r, s) => DER.hexFromSig({ r: BigInt(r), s: BigInt(s) });

export function fromDer(der) {
  try {
    const { r, s } = DER.toSig(bytes(der));
    return `${r} ${s}`;
  } catch {
    return "";
  }
}
