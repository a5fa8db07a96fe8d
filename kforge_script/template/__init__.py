"""The `.kasm` front end."""

from kforge_script.contract import TemplateError, recognise
from kforge_script.template.imports import MAX_SOURCE_SIZE, read_kasm

__all__ = ["MAX_SOURCE_SIZE", "TemplateError", "read_kasm", "recognise"]
