"""Replacing sources by bytecode, while the site is built."""

import marshal
import re
import sys
from importlib import import_module
from importlib.util import MAGIC_NUMBER
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

_ENTRIES = ("kforge_script.web.browser.table", "kforge_script.cli.playground", "construct")
_NEVER_NEEDED = re.compile(
    r"_pyrepl|doctest|multiprocessing|pickletools|pydoc|unittest|wsgiref|xml"
    r"|encodings/(cp(?!437)|euc|iso|koi|mac|shift)"
    r"|kforge_script/(cli/dice|dice/probe|dice/table|ketapola|testing|transact)"
    r"|cyclopts/(cli|completion|docs|ext)/"
)
_UNCHECKED_HEADER = MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)  # PEP 552


def precompiled(archive: Any) -> bytes:
    """Bytecode is larger, so of others' modules it replaces only those that the pages import."""
    for entry in _ENTRIES:
        import_module(entry)
    result = BytesIO()
    with ZipFile(BytesIO(archive.to_bytes())) as sources, ZipFile(result, "w") as target:
        for name in sources.namelist():
            data = sources.read(name)
            module = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            ours, imported = name.startswith("kforge_"), module in sys.modules
            if _NEVER_NEEDED.match(name) and not imported:
                continue
            if name.endswith(".py") and (ours or imported):
                code = compile(data, name, "exec", dont_inherit=True, optimize=0 if ours else 2)
                name, data = f"{name}c", _UNCHECKED_HEADER + marshal.dumps(code)
            target.writestr(ZipInfo(name), data, ZIP_DEFLATED)
    return result.getvalue()
