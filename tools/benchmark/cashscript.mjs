// Prints the microseconds of one covenant test in CashScript: the mean of the fastest batch.
import { createHash, randomBytes } from "node:crypto";
import { secp256k1 } from "@bitauth/libauth";
import { compileString } from "cashc";
import * as cash from "cashscript";

const [batches, size] = process.argv.slice(2).map(Number);
const htlc = compileString(`
contract Htlc(pubkey receiver, pubkey sender, bytes32 digest, int delay) {
    function claim(sig s, bytes secret) {
        require(secret.length == 32);
        require(sha256(secret) == digest);
        require(checkSig(s, receiver));
    }
    function refund(sig s) {
        require(this.age >= delay);
        require(checkSig(s, sender));
    }
}`);

function values() {
  const keys = [randomBytes(32), randomBytes(32)], secret = randomBytes(32);
  const [receiver, sender] = keys.map(secp256k1.derivePublicKeyCompressed);
  return { key: keys[0], receiver, sender, secret };
}

async function test({ key, receiver, sender, secret }) {
  const provider = new cash.MockNetworkProvider();
  const digest = createHash("sha256").update(secret).digest();
  const contract = new cash.Contract(htlc, [receiver, sender, digest, 600n], { provider });
  const utxo = cash.randomUtxo({ satoshis: 100_000n });
  provider.addUtxo(contract.address, utxo);
  const claim = new cash.TransactionBuilder({ provider })
    .addInput(utxo, contract.unlock.claim(new cash.SignatureTemplate(key), secret))
    .addOutput({ to: contract.address, amount: 99_000n });
  // What `send` does, without the half second that it then sleeps. `debug` throws on a failure.
  const hex = claim.build();
  claim.debug();
  await provider.sendRawTransaction(hex);
}

const means = [];
while (means.length < batches) {
  const subjects = Array.from({ length: size }, values), start = performance.now();
  for (const each of subjects) await test(each);
  means.push(((performance.now() - start) / size) * 1e3);
}
console.log(Math.min(...means));
