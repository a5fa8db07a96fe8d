"""Ketapola Dice: a server commits to a seed, rolls with it, and reveals it for anyone to check."""

from kforge_script.ketapola.scheme import Outcome, Round, commit
from kforge_script.ketapola.verdicts import Finding, Tally, Verdict, verify, verify_file

__all__ = ["Finding", "Outcome", "Round", "Tally", "Verdict", "commit", "verify", "verify_file"]
