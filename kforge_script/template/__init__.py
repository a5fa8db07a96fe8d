"""Covenant source to bytes, and bytes back to names."""

from kforge_script.template.library import load_source, parse_source, shipped_names, shipped_sources
from kforge_script.template.program import Program
from kforge_script.template.recognition import recognise
from kforge_script.template.source import Source
from kforge_script.template.syntax import Branch, Field, Place, Requirement, TemplateError, Word

__all__ = [
    "Branch",
    "Field",
    "Place",
    "Program",
    "Requirement",
    "Source",
    "TemplateError",
    "Word",
    "load_source",
    "parse_source",
    "recognise",
    "shipped_names",
    "shipped_sources",
]
