"""Secret bytes that do not leak by accident, in memory or from their file."""

from collections.abc import Callable
from typing import NoReturn

from kforge_script.errors import InputError, key_in
from kforge_script.files import StrPath, read_text

SECRET_SIZE = 32


class Secret:
    """32 bytes that cannot be printed, copied or pickled."""

    __slots__ = ("_expose",)

    def __init__(self, secret: bytes) -> None:
        if not isinstance(secret, bytes) or len(secret) != SECRET_SIZE:
            raise InputError(f"a {type(self).__name__} is made from exactly {SECRET_SIZE} bytes")
        # Held in a closure, so that tools which print an object's attributes show nothing.
        self._expose: Callable[[], bytes] = lambda: secret

    def __repr__(self) -> str:
        return f"{type(self).__name__}(hidden)"

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")


def refuse_secret(text: str, name: str) -> None:
    """Stop a key from being read as a script, which would be printed."""
    if name.endswith(".key") or (key_in(text) and "0x" not in text.lower()):
        raise InputError(
            f"{name} looks like a key, so it is not shown; if it is a script of 32 bytes, "
            "put 0x in front of it, and do not keep it in a file whose name ends in .key"
        )


def read_secret(path: StrPath) -> bytes:
    """Read a file of 64 hex digits. No error quotes it."""
    if key_in(str(path)):
        raise InputError("give the name of the file that holds the key, never the key itself")
    if secret := key_in(read_text(path, 4096)):
        return secret
    raise InputError(f"{path} must hold 64 hex digits and nothing else")
