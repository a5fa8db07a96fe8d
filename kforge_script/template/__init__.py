"""The `.kasm` language, and the templates that ship with kforge."""

from kforge_script.contract import TemplateError, recognise
from kforge_script.template.library import load_source, parse_source, shipped_names, shipped_sources

__all__ = [
    "TemplateError",
    "load_source",
    "parse_source",
    "recognise",
    "shipped_names",
    "shipped_sources",
]
