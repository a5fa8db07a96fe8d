"""A trace as one page of HTML, which needs nothing else and may load nothing else."""

import json
from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

from kforge_script.cli.page.data import page_data
from kforge_script.errors import InputError
from kforge_script.explain import Trace
from kforge_script.explain.trace_text import LAST_STEPS, lead_of, title
from kforge_script.files import open_bytes, write_file
from kforge_script.spans import as_text

_MARK = b'<meta name="generator" content="kforge trace">'


def trace_page(trace: Trace) -> str:
    frame, style, script = (
        files(__name__).joinpath(f"trace.{suffix}").read_text(encoding="utf-8")
        for suffix in ("html", "css", "js")
    )
    data = json.dumps(page_data(trace), separators=(",", ":"))
    return Template(frame).substitute(
        title=escape(as_text([title(lead_of(trace), trace.anatomy, trace.outcome, 120)])),
        text=escape(trace.text(LAST_STEPS)),
        # With no "<" in it, the data cannot end its element.
        data=data.replace("<", "\\u003c"),
        style=style,
        script=script,
        style_hash=_digest(style),
        script_hash=_digest(script),
    )


def write_page(trace: Trace, path: str) -> None:
    """Only an earlier page or an empty file is replaced: a slip must not cost a key."""
    if Path(path).exists() and not (Path(path).is_file() and _is_replaceable(path)):
        raise InputError(f"{path} exists and is not a trace's page; choose another name")
    write_file(path, trace_page(trace))


def _is_replaceable(path: str) -> bool:
    with open_bytes(path) as stream:
        start = stream.read(200)
    return not start or _MARK in start


def _digest(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
