// All that Python asks of the browser.
export * from "./crypto.js";
export * from "./lock.js";
export * from "./sockets.js";
export * from "./storage.js";
