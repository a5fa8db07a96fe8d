"""The pinned npm packages that the site is made from, fetched once and checked at every use."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from base64 import b64encode
from hashlib import sha512
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from kforge_script.errors import InputError


class Package(NamedTuple):
    """`integrity` is the tarball's SHA-512, as `npm view NAME dist.integrity` gives it."""

    name: str
    version: str
    integrity: str


PYODIDE = Package(
    "pyodide",
    "314.0.8",
    "74Wq1kXOC+CCEzAfxuRAO701nAcCMLjf8NrwvWpu8S41dVMXwXmLQ05dYB+F4e46AdnGo0oq7YHSVUpHsoarLQ==",
)
HASHES = Package(
    "@noble/hashes",
    "2.5.1",
    "mhnBGOEFngMqupzVZ3fN0kiDrb5SMM9mXnG3FE4FlUSR+wRlaUr1P5GGvTc7aaiZfW5ZtDwPMILuy7IyNpIE4g==",
)
CURVES = Package(
    "@noble/curves",
    "2.5.2",
    "3bU/EFdhd0MOqZOtnbY3LleUMT4ZFoGJxSWo8vZkmDnsxcQ3iUPHJ0F9PV6nQHo3RAaAG9VGy/OJYQUCk93meQ==",
)
QR_CODES = Package(
    "uqr",
    "0.1.3",
    "0rjE8iEJe4YmT9TOhwsZtqCMRLc5DXZUI2UEYUUg63ikBkqqE5EYWaI0etFe/5KUcmcYwLih2RND1kq+hrUJXA==",
)


def cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kforge" / "web"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run_node_tool(name: str, *arguments: str | Path, folder: Path) -> None:
    program = shutil.which(name)
    if program is None:
        raise InputError(f"the site is built with Node.js, and {name} is not on PATH")
    done = subprocess.run([program, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"{name} failed: {done.stderr.strip()[-2000:]}")


def files_of(package: Package) -> dict[str, bytes]:
    with tarfile.open(fileobj=BytesIO(_tarball(package))) as archive:
        streams = ((member.name, archive.extractfile(member)) for member in archive)
        return {name.removeprefix("package/"): each.read() for name, each in streams if each}


def _tarball(package: Package) -> bytes:
    kept = cache_folder() / f"{package.name.lstrip('@').replace('/', '-')}-{package.version}.tgz"
    if kept.exists() and _is_pinned(data := kept.read_bytes(), package):
        return data
    # npm knows which registry, proxy and certificates this machine uses.
    with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
        wanted = f"{package.name}@{package.version}"
        run_node_tool("npm", "pack", "--ignore-scripts", wanted, folder=Path(folder))
        fetched = Path(folder) / kept.name
        if not _is_pinned(data := fetched.read_bytes(), package):
            raise InputError(f"the {wanted} that npm fetched does not have its pinned hash")
        fetched.replace(kept)
    return data


def _is_pinned(data: bytes, package: Package) -> bool:
    return b64encode(sha512(data).digest()).decode() == package.integrity
