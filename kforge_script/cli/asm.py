"""`kforge asm` and `kforge disasm`. Any bytes survive the round trip."""

import os
import re
from typing import Annotated

from cyclopts import Parameter

from kforge_script.cli.options import File, Json
from kforge_script.cli.output import emit
from kforge_script.cli.subject import read_subject
from kforge_script.errors import InputError
from kforge_script.files import name_of, read_text
from kforge_script.script import assemble, disassemble
from kforge_script.script.assembly import Listing
from kforge_script.script.instructions import MAX_SCRIPT_SIZE
from kforge_script.tx.secret import SECRET_SIZE, refuse_secret

_MAX_TEXT_SIZE = 100 * MAX_SCRIPT_SIZE  # room for an indented line to each byte
_PATH = re.compile(r'[^\s"#]*[./\\][^\s"#]*')


def asm(*file_or_words: File, json: Json = False) -> None:
    """Turn assembly into hex. Give a file, or the words themselves."""
    text = " ".join(file_or_words)
    # Unlike pathlib's, this test takes text that is too long to be a file's name.
    if text == "-" or os.path.isfile(text) or _PATH.fullmatch(text):  # noqa: PTH113
        file, text = text, read_text(text, _MAX_TEXT_SIZE)
        refuse_secret(text, name_of(file))
    if not text.strip():
        raise InputError("there is no assembly; give a file, `-`, or words such as OpDup 5 OpEqual")
    script = assemble(text)
    if json:
        emit(_record(script))
    else:
        print("0x" * (len(script) in (0, SECRET_SIZE)) + script.hex())  # or it would pass for a key


def disasm(
    file_or_hex: File,
    /,
    *,
    offsets: Annotated[bool, Parameter(help="Add each instruction's offset as a comment.")] = False,
    json: Json = False,
) -> None:
    """Turn hex, or an address's script, into assembly that `kforge asm` turns back."""
    subject = read_subject(file_or_hex)
    if subject.kind not in ("bytes", "address"):
        raise InputError(f"give a script in hex, not this {subject.kind}; see `kforge inspect`")
    script = subject.address.script.script if subject.address else subject.data
    if json:
        emit(_record(script))
    else:
        print("\n".join(Listing(script).lines(offsets=offsets)))


def _record(script: bytes) -> dict[str, object]:
    return {"hex": script.hex(), "size": len(script), "asm": disassemble(script)}
