"""Spend paths and findings, for any script."""

from kforge_script.audit.auditor import audit, spend_paths
from kforge_script.audit.labels import path_taken
from kforge_script.audit.report import Audit, Cost, Finding, Item, Path

__all__ = ["Audit", "Cost", "Finding", "Item", "Path", "audit", "path_taken", "spend_paths"]
