"""Secret bytes that do not leak by accident, in memory or from their file."""

import re
from collections.abc import Callable
from typing import NoReturn

from kforge_script.errors import InputError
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
    """Stop a file that holds a key or a seed from being read as something that gets printed."""
    digits = text.strip().strip("\"'")
    if re.fullmatch(f"({'0[xX]' * name.endswith('.key')})?[0-9a-fA-F]{{64}}", digits):
        raise InputError(
            f"{name} looks like a key, so it is not shown; if it is a script of 32 bytes, "
            "put 0x in front of it, in a file whose name does not end in .key"
        )
    if digits.startswith("{") and '"houseSeed"' in digits and '"format"' in digits[:40]:
        raise InputError(f"{name} holds a house's secret, so it is not shown")


def read_secret(path: StrPath) -> bytes:
    """Read a file of 64 hex digits. No error quotes it."""
    # A key with a digit lost or added is still too close to the key to be quoted as a name.
    if re.fullmatch(r"""[\s'"]*(0[xX])?[0-9a-fA-F]{48,}[\s'"]*""", str(path)):
        raise InputError("give the name of the file that holds the key, never the key itself")
    found = re.fullmatch(r"(?:0[xX])?([0-9a-fA-F]{64})", read_text(path, 4096).strip())
    if not found:
        raise InputError(f"{path} must hold 64 hex digits and nothing else")
    return bytes.fromhex(found[1])
