"""The `.kasm` front end."""

from kforge_script.contract import TemplateError, recognise

__all__ = ["TemplateError", "recognise"]
