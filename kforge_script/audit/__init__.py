"""What a stranger could do to a script, proven on the ledger where that is possible."""

from kforge_script.audit.auditor import audit, parties_of
from kforge_script.audit.report import Audit, AuditFinding, Take, Theft
from kforge_script.paths import Path, path_taken

__all__ = ["Audit", "AuditFinding", "Path", "Take", "Theft", "audit", "parties_of", "path_taken"]
