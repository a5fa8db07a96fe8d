"""A trace as one page of HTML, which needs nothing else and may load nothing else."""

import json
from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

from kforge_script.cli.page.data import page_data
from kforge_script.explain import Trace
from kforge_script.explain.layout import as_text, title
from kforge_script.explain.trace_text import LAST_STEPS, lead_of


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


def _digest(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
