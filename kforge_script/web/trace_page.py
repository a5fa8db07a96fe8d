"""A trace as one page of HTML, which needs nothing else and may load nothing else."""

import json
import re
from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

from kforge_script.engine import Oracle
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.errors import InputError
from kforge_script.explain.trace_text import LAST_STEPS, lead_of, title
from kforge_script.explain.traces import Trace
from kforge_script.files import open_bytes, write_file
from kforge_script.spans import as_text
from kforge_script.web.trace_data import trace_data

_MARK = b'<meta name="generator" content="kforge trace">'
_STYLES = ("look.css", "stepper.css")
_MODULES = ("dom.js", "recording.js", "listings.js", "values.js", "stepper.js")
_START = 'document.querySelector("main").append(stepper(JSON.parse(byId("trace").textContent)));'


def trace_page(trace: Trace, oracle: Oracle = NO_ANSWERS) -> str:
    style = "".join(_read(f"pages/{name}") for name in _STYLES)
    # Joined into one, the modules need not import each other.
    modules = "".join(_read(f"pages/{name}") for name in _MODULES)
    script = re.sub(r"(?m)^import .*\n", "", modules) + _START
    data = json.dumps(trace_data(trace, oracle), separators=(",", ":"))
    return Template(_read("trace.html")).substitute(
        title=escape(as_text([title(lead_of(trace), trace.anatomy, trace.outcome, 120)])),
        text=escape(trace.text(LAST_STEPS)),
        # With no "<" in it, the data cannot end its element.
        data=data.replace("<", "\\u003c"),
        style=style,
        script=script,
        style_hash=_digest(style),
        script_hash=_digest(script),
    )


def write_page(page: str, path: str) -> None:
    """Only an earlier page or an empty file is replaced: a slip must not cost a key."""
    if Path(path).exists() and not (Path(path).is_file() and _is_replaceable(path)):
        raise InputError(f"{path} exists and is not a trace's page; choose another name")
    write_file(path, page)


def _is_replaceable(path: str) -> bool:
    with open_bytes(path) as stream:
        start = stream.read(200)
    return not start or _MARK in start


def _read(name: str) -> str:
    return files("kforge_script.web").joinpath(name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
