"""Regenerate the files in vectors/, byte for byte.

    python -m tools.vectors [--check] [--folder DIR] [NAME ...]

Exit status: 0 done or the same, 1 a file differs, 2 bad usage, 3 kaspa-reference is missing.
"""

import argparse
import gzip
import shutil
import sys
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

from tools import arena_vectors, channel_vectors, ketapola_vectors, reference_engine
from tools.fuzz.recorded import engine_vectors
from tools.vector_gate import README

FOLDER = Path(__file__).resolve().parents[1] / "vectors"
ENGINE = "engine.jsonl.gz"
GENERATORS: dict[str, Callable[[], bytes]] = {
    "channel.json": lambda: channel_vectors.generate().encode(),
    "arena.json": lambda: arena_vectors.generate(1).encode(),
    "arena-2.json": lambda: arena_vectors.generate(2).encode(),
    "ketapola.json": lambda: ketapola_vectors.generate().encode(),
    ENGINE: engine_vectors,
}


def holds(path: Path, data: bytes) -> bool:
    """Compressed bytes depend on the build of zlib, so only what they hold is compared."""
    unpack = gzip.decompress if path.suffix == ".gz" else bytes
    try:
        return unpack(path.read_bytes()) == unpack(data)
    except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error):
        return False


def regenerate(path: Path, *, check: bool) -> bool:
    """Whether the file is now what its generator gives."""
    data = GENERATORS[path.name]()
    if holds(path, data):
        print(f"{path.name} is the same.")
    elif check:
        print(f"{path.name} differs from what its generator gives.")
        return False
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        print(f"{path.name} is written. To commit a change, give a 'CERT-ATTEST: reason' line.")
    return True


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these files")
    parser.add_argument("--check", action="store_true", help="compare, and write nothing")
    parser.add_argument("--folder", type=Path, default=FOLDER)
    options = parser.parse_args(arguments)
    names = options.names or list(GENERATORS)
    if not GENERATORS.keys() >= set(names):
        parser.error(f"the files are {', '.join(GENERATORS)}")
    if ENGINE in names and not shutil.which(reference_engine.PROGRAM):
        print(f"{ENGINE} needs {reference_engine.PROGRAM} on PATH.", file=sys.stderr)
        return 3
    current = [regenerate(options.folder / name, check=options.check) for name in names]
    for path in options.folder.glob("[!.]*"):
        if path.name not in GENERATORS and not README.fullmatch(path.name):
            print(f"{path.name} has no generator.")
            current.append(False)
    return 0 if all(current) else 1


if __name__ == "__main__":
    sys.exit(main())
