"""The node's verdict on a whole transaction."""

from kforge_script.rules.report import InputReport, Problem, RejectedError, Report
from kforge_script.rules.verdict import check

__all__ = ["InputReport", "Problem", "RejectedError", "Report", "check"]
