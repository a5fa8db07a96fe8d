"""Building the static site: our pages, the pinned packages, and our Python as bytecode."""

import gzip
import json
import posixpath
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from kforge_script.errors import InputError
from kforge_script.web.packages import (
    CURVES,
    HASHES,
    PYODIDE,
    QR_CODES,
    cache_folder,
    files_of,
    run_node_tool,
)

_HERE = Path(__file__).parent
_PYTHON_PACKAGES = (
    *("kforge_script", "kforge_templates"),
    *("attr", "attrs", "construct", "cyclopts", "docstring_parser"),
)
_PYODIDE_FILES = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip")
_NOBLE_MODULES = ("hashes/blake3.js", "curves/secp256k1.js")
_DOWNLOADS = ("vendor/pyodide/pyodide.asm.wasm", "vendor/pyodide/python_stdlib.zip", "python.zip")
SETTINGS = "site.json"
_IMPORT = re.compile(r"^((?:import|export) [^;]*?from ')([^']+)", re.MULTILINE)
_SITES_KEPT = 8


def built_site(*, arm_mainnet: bool = False, on_build: Callable[[], None] = lambda: None) -> Path:
    """The folder of the site, in the cache. It is built again only if a source has changed.

    Each file has a gzipped twin, so that a server need not compress as it answers.
    """
    pages = {path.name: path.read_bytes() for path in sorted((_HERE / "pages").iterdir())}
    python = dict(python_files())
    sources = repr((arm_mainnet, pages, python, (_HERE / "precompile.mjs").read_bytes()))
    site = cache_folder() / f"site-{sha256(sources.encode()).hexdigest()[:20]}"
    if not site.exists():
        on_build()
        with tempfile.TemporaryDirectory(dir=site.parent) as scratch:
            draft = Path(scratch) / "site"
            _build(draft, pages, python, arm_mainnet)
            with suppress(OSError):  # Another process has built the same site meanwhile.
                draft.rename(site)
    site.touch()
    for stale in sorted(site.parent.glob("site-*"), key=lambda p: -p.stat().st_mtime)[_SITES_KEPT:]:
        shutil.rmtree(stale, ignore_errors=True)
    return site


def require_room_for_site(folder: Path) -> None:
    """Only an earlier site is written over: a slip must not cost someone's own index.html."""
    if folder.exists() and any(folder.iterdir()) and not (folder / "python.zip").exists():
        raise InputError(f"{folder} holds other files than a kforge site; choose another folder")


def copy_site(site: Path, folder: Path) -> None:
    shutil.copytree(site, folder, ignore=shutil.ignore_patterns("*.gz"), dirs_exist_ok=True)


def _build(site: Path, pages: Mapping[str, bytes], python: Mapping[str, bytes], arm: bool) -> None:
    for name, data in (*pages.items(), *_vendor_files()):
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(data)
    with ZipFile(site / "python.zip", "w") as archive:
        for name, data in python.items():
            archive.writestr(ZipInfo(name), data)
    (site.parent / "package.json").write_text('{"type": "module"}')
    run_node_tool("node", _HERE / "precompile.mjs", folder=site)
    size = sum((site / name).stat().st_size for name in _DOWNLOADS)
    (site / SETTINGS).write_text(json.dumps({"armMainnet": arm, "downloadSize": size}))
    for path in [each for each in site.rglob("*.*") if each.suffix != ".zip"]:
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), 6, mtime=0))


def python_files() -> Iterator[tuple[str, bytes]]:
    for package in _PYTHON_PACKAGES:
        spec = find_spec(package)
        assert spec
        folder = Path(str(spec.origin)).parent
        for path in sorted(folder.rglob("*")):
            if path.suffix in (".py", ".kasm", ".sil"):
                yield f"{package}/{path.relative_to(folder).as_posix()}", path.read_bytes()
    for path in sorted((_HERE / "browser" / "standins").glob("[!_]*.py")):
        yield path.name, path.read_bytes()


def _vendor_files() -> Iterator[tuple[str, bytes]]:
    pyodide, qr_codes = files_of(PYODIDE), files_of(QR_CODES)
    yield from ((f"vendor/pyodide/{name}", pyodide[name]) for name in _PYODIDE_FILES)
    yield "vendor/pyodide/pyodide-lock.json", pyodide["pyodide-lock.json"]
    yield "vendor/pyodide/package.json", pyodide["package.json"]  # for its licence and source
    yield "vendor/uqr/index.js", qr_codes["dist/index.mjs"]
    yield "vendor/uqr/LICENSE", qr_codes["LICENSE"]
    noble = {
        f"{package.name.removeprefix('@noble/')}/{name}": data
        for package in (HASHES, CURVES)
        for name, data in files_of(package).items()
    }
    wanted = ["hashes/LICENSE", "curves/LICENSE", *_NOBLE_MODULES]
    for name in wanted:
        text, imported = _with_relative_imports(name, noble[name].decode())
        wanted += sorted(imported - set(wanted))
        yield f"vendor/{name}", text.encode()


def _with_relative_imports(name: str, text: str) -> tuple[str, set[str]]:
    """A worker has no import map, so it cannot find a module by its package's name."""
    root = "../" * name.count("/")
    text = _IMPORT.sub(lambda found: found[1] + found[2].replace("@noble/", root), text)
    paths = (posixpath.join(posixpath.dirname(name), path) for _, path in _IMPORT.findall(text))
    return text, set(map(posixpath.normpath, paths))
