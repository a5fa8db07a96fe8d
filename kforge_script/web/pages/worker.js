// Runs one Python module off the page's thread, and calls its `answer` one request at a time.

// Pyodide tries this to see what kind of worker it is in, which the security policy would report.
globalThis.importScripts = undefined;

const here = (name) => new URL(name, import.meta.url);
const settings = fetch(here("site.json")).then((response) => response.json());

// Pyodide fetches its own files, so their progress is read from a copy of each response.
const plainFetch = fetch;
let received = 0;
globalThis.fetch = async (...request) => {
  const response = await plainFetch(...request);
  if (!response.ok) throw new Error(`${response.url} gave status ${response.status}`);
  count(response.clone().body.getReader());
  return response;
};

async function count(reader) {
  const { downloadSize } = await settings;
  for (let chunk; (chunk = (await reader.read()).value); ) {
    postMessage({ progress: Math.min(1, (received += chunk.length) / downloadSize) });
  }
}

async function start(module) {
  const archive = fetch(here("python.zip")).then(async (file) => new Uint8Array(await file.arrayBuffer()));
  const { startPython } = await import("./python.js");
  return (await startPython(archive)).pyimport(module).answer;
}

let answer, queue = Promise.resolve(), timer;

async function run({ id, module, method, args }) {
  try {
    answer ??= await start(module);
    const request = JSON.stringify({ method, args, settings: await settings });
    // Stack switching lets Python's blocking calls wait for a promise.
    const reply = JSON.parse(WebAssembly.Suspending ? await answer.callPromising(request) : answer(request));
    postMessage({ id, method, reply });
    // A page's own timers slow down when its tab is hidden, and a worker's do not.
    clearTimeout(timer);
    if (reply.pollIn !== undefined) timer = setTimeout(enqueue, 1000 * reply.pollIn, { method: "poll", args: {} });
  } catch (error) {
    postMessage({ id, method, crash: String(error.message ?? error) });
    if (answer && method === "poll") timer = setTimeout(enqueue, 5000, { method, args });
  }
}

const enqueue = (request) => (queue = queue.then(() => run(request)));
onmessage = ({ data }) => enqueue(data);
