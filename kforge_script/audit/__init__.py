"""What a stranger could do to a script, proven on the ledger where that is possible."""

from kforge_script.audit.auditor import audit
from kforge_script.audit.report import Audit, Finding
from kforge_script.paths import Path, path_taken

__all__ = ["Audit", "Finding", "Path", "audit", "path_taken"]
