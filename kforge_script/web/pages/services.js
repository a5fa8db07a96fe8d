// All that Python asks of the browser.
import * as sockets from "./sockets.js";
import * as storage from "./storage.js";

export * from "./crypto.js";
export * from "./lock.js";

// Pyodide cannot raise a DOMException, and Python would wait for ever on a promise that gave one.
function fail(cause) {
  throw new Error(cause?.message || cause?.name || "no reason was given");
}

export const appendLine = (...parts) => storage.appendLine(...parts).catch(fail);
export const readLines = (journal) => storage.readLines(journal).catch(fail);

export function openSocket(url) {
  try {
    return sockets.openSocket(url);
  } catch (cause) {
    fail(cause);
  }
}
