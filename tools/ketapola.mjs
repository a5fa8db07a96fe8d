// A second opinion on Ketapola Dice, in the language whose arithmetic defines it.
// Reads one round to a line on standard input, and prints what each one gives.

import { createHash, createHmac } from "node:crypto";
import { createInterface } from "node:readline";

function play({ serverSeed, clientSeed, nonce, lowWeight, highWeight }) {
  const digest = createHmac("sha256", serverSeed).update(`${clientSeed}:${nonce}`).digest();
  const threshold = (lowWeight / (lowWeight + highWeight)) * (2 ** 32 - 1);
  const isLow = digest.readUInt32BE(0) < threshold;
  return {
    serverSeedHash: createHash("sha256").update(serverSeed).digest("hex"),
    digest: digest.toString("hex"),
    threshold,
    outcomeSide: isLow ? "LOW" : "HIGH",
    outcomeSum: (isLow ? 3 : 12) + 3 * (digest.readUInt32BE(4) % 3),
  };
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(play(JSON.parse(line))));
}
