// Starts Pyodide with kforge in it: in a worker, and in Node.js while the site is built.
import * as services from "./services.js";
import { loadPyodide } from "./vendor/pyodide/pyodide.mjs";

// Modules load straight from the archive, but templates are read as files.
const SETUP = `
import gc, sys, zipfile
gc.set_threshold(100_000)
with zipfile.ZipFile("/python.zip") as archive:
    archive.extractall("/unpacked", [n for n in archive.namelist() if n.startswith("kforge_templates/")])
sys.path_importer_cache.clear()
`;

export async function startPython(archive) {
  const python = await loadPyodide({ env: { PYTHONPATH: "/unpacked:/python.zip", HOME: "/tmp" } });
  python.registerJsModule("services", { ...services });
  python.FS.writeFile("/python.zip", await archive);
  python.runPython(SETUP);
  return python;
}
