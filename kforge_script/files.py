"""Reading users' files within a limit, and writing ours so that a crash loses nothing."""

import json
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, Self

from kforge_script.errors import InputError, key_in

StrPath = str | os.PathLike[str]

MAX_JSON_CONTAINERS = 1_000_000
MAX_JSON_VALUES = 4_000_000


class InMemory(str):
    """The name of what was piped or typed, with its `data`, to be read as often as a file."""

    data: bytes

    @classmethod
    def of(cls, name: str, data: bytes) -> Self:
        file = cls(name)
        file.data = data
        return file


def name_of(path: StrPath) -> str:
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def open_bytes(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file, or standard input for `-`."""
    if isinstance(path, InMemory) or str(path) == "-":
        yield BytesIO(path.data) if isinstance(path, InMemory) else sys.stdin.buffer
        return
    try:
        stream = Path(path).open("rb")  # noqa: SIM115 - only the opening is guarded
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    with stream:
        yield stream


def read_bytes(path: StrPath, limit: int) -> bytes:
    with open_bytes(path) as stream:
        data = stream.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"{name_of(path)} is larger than the limit of {limit:,} bytes")
    return data


def encoding_of(start: bytes) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark, going by the first four bytes."""
    return json.detect_encoding(start)


def read_text(path: StrPath, limit: int) -> str:
    data = read_bytes(path, limit)
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError:
        raise InputError(f"{name_of(path)} is not text in UTF-8 or UTF-16") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Left alone, the last of two values would win, and another reader might take the first."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for key, value in pairs:
            if fields[key] != value:
                raise InputError(f"{key[:40]!r} is given twice, with different values")
    return fields


JSON_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)


def limit_density(text: str, start: int = 0) -> None:
    """Parsed, each `[]` takes twenty times its room, so a limit on the text is not enough."""
    if len(text) - start <= MAX_JSON_CONTAINERS:
        return
    containers = text.count("[", start) + text.count("{", start)
    if containers > MAX_JSON_CONTAINERS or text.count(",", start) > MAX_JSON_VALUES:
        raise InputError(
            f"the JSON is over the limit of {MAX_JSON_CONTAINERS:,} lists and objects, "
            f"or {MAX_JSON_VALUES:,} values"
        )


def parse_json(data: bytes | str, name: str) -> Any:
    try:
        text = data if isinstance(data, str) else data.decode(encoding_of(data))
        limit_density(text)
        return JSON_DECODER.decode(text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{name} is not valid JSON: {error}") from None


def write_file(path: StrPath, text: str, *, secret: bool = False) -> None:
    """Put the whole text on disk, or none of it.

    A secret never replaces an existing file, and has mode 600 where files have modes.
    """
    target = Path(path)
    # A folder, a pipe or a device must not be replaced.
    if str(path) == "-" or key_in(str(path)) or (target.exists() and not target.is_file()):
        raise InputError(f"{path} is not a name that a file can be written to")
    if target.is_symlink():
        target = target.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    mode = 0o600 if secret else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            stream.write(text.encode())
            stream.flush()
            if not secret:
                _inherit_permissions(target, draft)
            sync(stream.fileno())
        if secret:
            target.touch(mode, exist_ok=False)  # This fails when the name is taken.
        draft.replace(target)
        _sync_folder(target.parent)
    except FileExistsError:
        raise InputError(f"{target} exists already, and a secret is never overwritten") from None
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}") from None
    finally:
        if draft.exists():
            draft.unlink()


def _inherit_permissions(old: Path, new: Path) -> None:
    """A web server that could read the old file must be able to read the new one."""
    with suppress(FileNotFoundError):
        held = old.stat()
        new.chmod(stat.S_IMODE(held.st_mode))
        if os.name == "posix":
            with suppress(PermissionError):
                os.chown(new, -1, held.st_gid)
                os.chown(new, held.st_uid, -1)


def sync(descriptor: int) -> None:
    """Return once what was written would survive a power cut."""
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where fsync stops at the drive's cache
        import fcntl

        with suppress(OSError):  # Network volumes refuse it, and have done what they can.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)
