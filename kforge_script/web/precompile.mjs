// Run by Node.js in a draft of the site. Only Pyodide's own Python can write bytecode for it, and
// without bytecode every visitor would spend most of the start compiling.
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

// Node.js would print the whole line at fault, which in Pyodide is a megabyte long.
process.on("uncaughtException", ({ message }) => {
  console.error(message);
  process.exit(1);
});

const { startPython } = await import(pathToFileURL("python.js"));
const python = await startPython(new Uint8Array(readFileSync("python.zip")));
const precompiled = python.pyimport("kforge_script.web.browser.bytecode").precompiled;
for (const name of ["python.zip", "vendor/pyodide/python_stdlib.zip"]) {
  writeFileSync(name, precompiled(new Uint8Array(readFileSync(name))).toJs());
}
