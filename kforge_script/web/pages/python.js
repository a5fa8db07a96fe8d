// Starts Pyodide with kforge in it: in a worker, and in Node.js while the site is built.
import { loadPyodide } from "./vendor/pyodide/pyodide.mjs";

// Modules load straight from the archive, but templates are read as files.
const SETUP = `
import gc, sys, types, zipfile
gc.set_threshold(100_000)
sys.modules["pdb"] = types.ModuleType("pdb")  # Only construct's debugger needs it, and it is slow to load.
with zipfile.ZipFile("/python.zip") as archive:
    archive.extractall("/unpacked", [n for n in archive.namelist() if n.startswith("kforge_templates/")])
sys.path_importer_cache.clear()
`;

// The first key builds the curve's tables, which is best done while Pyodide is on its way.
async function warmServices() {
  const services = await import("./services.js");
  services.publicKey("01".repeat(32));
  return services;
}

export async function startPython(archive) {
  const env = { PYTHONPATH: "/unpacked:/python.zip", HOME: "/tmp" };
  const [python, services] = await Promise.all([loadPyodide({ env }), warmServices()]);
  python.registerJsModule("services", { ...services });
  python.FS.writeFile("/python.zip", await archive);
  python.runPython(SETUP);
  return python;
}
