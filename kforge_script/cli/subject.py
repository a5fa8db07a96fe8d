"""Telling what a FILE_OR_HEX argument is: a transaction, an address, bytes, or a contract."""

import os
import re
import sys
from io import BytesIO, TextIOWrapper
from typing import Literal, NamedTuple

from kforge_script.errors import InputError
from kforge_script.files import encoding_of, name_of, open_bytes, read_bytes, read_text
from kforge_script.formats.fields import parse_hex
from kforge_script.script import assemble
from kforge_script.script.instructions import MAX_SCRIPT_SIZE
from kforge_script.tx import Address
from kforge_script.tx.secret import refuse_secret

Kind = Literal["transaction", "address", "bytes", "template", "artifact"]

MAX_PIPED_SIZE = 64_000_000
_MAX_HEX_SIZE = 12 * MAX_SCRIPT_SIZE  # room for UTF-16, and a gap after each byte
_HEAD_SIZE = 1 << 16

_ADDRESS = re.compile(r"[\"']?kaspa[a-z]*:", re.IGNORECASE)
_JSON = re.compile(r"[{\[]\s*([\"{\[}\]]|$)|\"?PSK[TB]", re.IGNORECASE)
_ARTIFACT = re.compile(r'"(contracts|contract_name|compiler_version|abi)"\s*:')
_TEMPLATE = re.compile(r"^\s*(branch|param|state|option|import|fragment)\s", re.MULTILINE)
_SILVERSCRIPT = re.compile(r"^\s*(pragma\s+silverscript|contract\s+\w+\s*\()", re.MULTILINE)
_OPCODE = re.compile(r"(?<!\S)(Op[A-Z0-9]|OP_|op_)\w*(?!\S)")
_HEX_PREFIX = re.compile(r"\b0[xX]")


class Subject(NamedTuple):
    """`data` holds bytes, which may have been `assembled`, and `address` an address.

    Any other kind is read from `file`, which is `-` for what was typed or piped.
    """

    kind: Kind
    file: str = "-"
    data: bytes = b""
    address: Address | None = None
    assembled: bool = False


def read_subject(argument: str) -> Subject:
    """After `-`, a file of that name comes first, then a shipped template, then the text."""
    # Unlike pathlib's, these tests take hex that is too long to be a file's name.
    if argument != "-" and os.path.isfile(argument):  # noqa: PTH113
        return _from_file(argument, argument)
    if argument == "-" or os.path.exists(argument):  # noqa: PTH110
        _replay(read_bytes(argument, MAX_PIPED_SIZE))
        return _from_file("-", name_of(argument))
    text = argument.strip()
    if _JSON.match(text):
        _replay(text.encode(errors="replace"))
        return _from_file("-", "the argument")
    if _ADDRESS.match(text) or _OPCODE.search(text) or not re.search(r"[^0-9a-fA-FxX\s\"']", text):
        return _from_text(text, "the argument")
    from kforge_script.frontends import shipped_names

    if text in shipped_names():
        return Subject("template", text)
    if re.search(r"[./\\]", text):
        raise InputError(f"cannot read {text[:200]}: No such file or directory")
    return _from_text(
        text, f"the argument is no file or template ({', '.join(shipped_names())}), and"
    )


def _replay(data: bytes) -> None:
    """A pipe can be read only once, so the reader that comes after us is given a copy."""
    sys.stdin = TextIOWrapper(BytesIO(data))


def _from_file(file: str, name: str) -> Subject:
    with open_bytes(file) as stream:
        start = stream.read(_HEAD_SIZE)
        stream.seek(0)
    head = start.decode(encoding_of(start), "replace").lstrip()
    if file != "-":  # piped hex is what `kforge asm` printed
        refuse_secret(head, name)
    if file.endswith(".sil") or _SILVERSCRIPT.search(head):
        return Subject("template", file)
    if file.endswith(".kasm") or (not _JSON.match(head) and _TEMPLATE.search(head)):
        return Subject("template", file)
    if _JSON.match(head):
        return Subject("artifact" if _ARTIFACT.search(head) else "transaction", file)
    return _from_text(read_text(file, _MAX_HEX_SIZE), name)


def _from_text(text: str, name: str) -> Subject:
    if _OPCODE.search(text):
        return Subject("bytes", data=assemble(text), assembled=True)
    text = text.strip().strip("\"'")
    if _ADDRESS.match(text):
        return Subject("address", address=Address.parse(text))
    digits = "".join(_HEX_PREFIX.sub("", text).split())
    if not digits and text.lower() != "0x":
        raise InputError(f"{name} is empty")
    if len(digits) > 2 * MAX_SCRIPT_SIZE:
        raise InputError(f"{name} is longer than the limit of {MAX_SCRIPT_SIZE:,} bytes")
    return Subject("bytes", data=parse_hex(digits, name))
