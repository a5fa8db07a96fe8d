// The page's side of the worker, and the bar that shows it loading.
import { byId } from "./dom.js";

function startWorker() {
  // A worker from a blob inherits the page's content security policy, whatever the host sends.
  const source = `import ${JSON.stringify(new URL("worker.js", import.meta.url))};`;
  const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
  const policy = globalThis.trustedTypes?.createPolicy("worker", { createScriptURL: () => url });
  return new Worker(policy?.createScriptURL("") ?? url, { type: "module" });
}

export function showCrash(text) {
  byId("loading").hidden = true;
  byId("crash").hidden = false;
  const pre = byId("crash").querySelector("pre");
  pre.textContent = text;
  pre.scrollTop = pre.scrollHeight; // A traceback ends with its error.
}

// Gives a function that calls into `module`. `onReply` also hears the replies to the worker's polls.
export function runPython(module, onReply = () => {}) {
  const worker = startWorker(), waiting = new Map();
  let lastId = 0, crashedIn;
  const hideCrash = (byId("crash").querySelector("button").onclick = () => (byId("crash").hidden = true));
  worker.onerror = ({ message }) => showCrash(message ?? "The page's files could not be loaded.");
  worker.onmessage = ({ data: { id, method, reply, crash, progress } }) => {
    if (progress) return (byId("loading").querySelector("progress").value = 0.85 * progress);
    if (crash) {
      crashedIn = method;
      showCrash(crash);
    } else {
      if (method === crashedIn) hideCrash();
      onReply(reply);
    }
    byId("loading").hidden = true;
    waiting.get(id)?.(reply ?? { error: "kforge met an error of its own, which is shown at the top." });
    waiting.delete(id);
  };
  return (method, args = {}) => {
    worker.postMessage({ id: ++lastId, module, method, args });
    return new Promise((resolve) => waiting.set(lastId, resolve));
  };
}
