// The playground's input in a link's fragment, which a browser never sends to a server.

const MAX_UNPACKED = 12_000_000;

export async function toFragment(state) {
  const packed = new Blob([JSON.stringify(state)]).stream().pipeThrough(new CompressionStream("deflate-raw"));
  return new Uint8Array(await new Response(packed).arrayBuffer()).toBase64({ alphabet: "base64url", omitPadding: true });
}

export async function fromFragment(fragment) {
  let size = 0;
  const bounded = new TransformStream({
    transform: (chunk, out) => ((size += chunk.length) > MAX_UNPACKED ? out.error(new Error("too large")) : out.enqueue(chunk)),
  });
  const packed = new Blob([Uint8Array.fromBase64(fragment, { alphabet: "base64url" })]).stream();
  return new Response(packed.pipeThrough(new DecompressionStream("deflate-raw")).pipeThrough(bounded)).json();
}
