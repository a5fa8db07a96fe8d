"""What an audit finds, as plain data."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from kforge_script.paths import Path


class Finding(NamedTuple):
    """`path` indexes the audit's paths, and is None for the whole script.

    `place` is the file and line of `offset`, where there is a template.
    """

    rule: str
    message: str
    fix: str
    offset: int | None = None
    path: int | None = None
    place: str | None = None


@dataclass(frozen=True)
class Audit:
    """Unless it is `complete`, there may be more paths and more findings."""

    paths: tuple[Path, ...]
    findings: tuple[Finding, ...]
    complete: bool

    @property
    def clean(self) -> bool:
        return self.complete and not self.findings

    def to_dict(self) -> dict[str, Any]:
        return {
            "paths": [each.to_dict() for each in self.paths],
            "findings": [each._asdict() for each in self.findings],
            "complete": self.complete,
        }
