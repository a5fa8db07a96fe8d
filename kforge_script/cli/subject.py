"""Telling what a FILE_OR_HEX argument is: a transaction, an address, bytes, or a contract."""

import os
from typing import Literal, NamedTuple

from kforge_script.errors import InputError
from kforge_script.files import InMemory, encoding_of, name_of, open_bytes, read_bytes, read_text
from kforge_script.formats.fields import parse_hex
from kforge_script.formats.raw import is_transaction
from kforge_script.script import assemble
from kforge_script.script.instructions import MAX_SCRIPT_SIZE
from kforge_script.tx import Address
from kforge_script.tx.secret import SECRET_SIZE, refuse_secret

Kind = Literal["transaction", "address", "bytes", "template", "artifact"]

MAX_PIPED_SIZE = 64_000_000
_MAX_HEX_SIZE = 12 * MAX_SCRIPT_SIZE  # room for UTF-16, and a gap after each byte
_HEAD_SIZE = 1 << 16

_JSON_STARTS = ("{", "[", '"{', "psk", '"psk')
_DECLARATIONS = ("branch ", "param ", "state ", "import ", "fragment ", "pragma ", "contract ")
_ARTIFACT_KEYS = ('"contracts"', '"contract_name"', '"compiler_version"', '"abi"')


class Subject(NamedTuple):
    """`data` holds bytes, which may have been `assembled`, and `address` an address.

    Any other kind is read from `file`.
    """

    kind: Kind
    file: str = ""
    data: bytes = b""
    address: Address | None = None
    assembled: bool = False


def read_subject(argument: str) -> Subject:
    """After `-`, a file of that name comes first, then a shipped template, then the text."""
    # Unlike pathlib's, these tests take hex that is too long to be a file's name.
    if argument != "-" and os.path.isfile(argument):  # noqa: PTH113
        return _from_file(argument)
    if argument == "-" or os.path.exists(argument):  # noqa: PTH110
        return _from_file(InMemory.of(name_of(argument), read_bytes(argument, MAX_PIPED_SIZE)))
    name = "the argument"
    if argument.isidentifier() and argument.lower().strip("0123456789abcdef"):
        from kforge_script.frontends import shipped_names

        if argument in shipped_names():
            return Subject("template", argument)
        name = f"the argument is no file or template ({', '.join(shipped_names())}), and"
    elif set(argument) & set("./\\") and not (set(argument) & set("{[") or _is_assembly(argument)):
        raise InputError(f"cannot read {argument[:200]}: No such file or directory")
    return _from_file(InMemory.of(name, argument.encode(errors="replace")))


def _from_file(file: str) -> Subject:
    with open_bytes(file) as stream:
        start = stream.read(_HEAD_SIZE)
    head = start.decode(encoding_of(start), "replace").lstrip()
    if file.endswith((".kasm", ".sil")):
        return Subject("template", file)
    if head[:4].lower().startswith(_JSON_STARTS):
        is_artifact = any(key in head for key in _ARTIFACT_KEYS)
        return Subject("artifact" if is_artifact else "transaction", file)
    if any(line.lstrip().startswith(_DECLARATIONS) for line in head.splitlines()):
        return Subject("template", file)
    if "\ufffd" in head[:-1] and len(start) != SECRET_SIZE:  # not text, and no key's bytes
        return _from_bytes(read_bytes(file, MAX_SCRIPT_SIZE), file)
    text = read_text(file, _MAX_HEX_SIZE)
    refuse_secret(text, file)
    if _is_assembly(text):
        return Subject("bytes", data=assemble(text), assembled=True)
    text = text.strip().strip("\"'")
    if text[:5].lower() == "kaspa":
        return Subject("address", address=Address.parse(text))
    if not text:
        raise InputError(f"{file} is empty")
    digits = "".join(word.removeprefix("0x").removeprefix("0X") for word in text.split())
    if len(digits) > 2 * MAX_SCRIPT_SIZE:
        raise InputError(f"{file} is longer than the limit of {MAX_SCRIPT_SIZE:,} bytes")
    return _from_bytes(parse_hex(digits, file), file)


def _is_assembly(text: str) -> bool:
    return any(
        word.startswith(("Op", "OP_", "op_")) and word.isidentifier() for word in text.split()
    )


def _from_bytes(data: bytes, name: str) -> Subject:
    if is_transaction(data):
        return Subject("transaction", InMemory.of(name, data.hex().encode()))
    return Subject("bytes", data=data)
