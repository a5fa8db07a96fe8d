"""The SilverScript front end: sources, which the SDK compiles, and artifacts."""

from kforge_script.silverscript.artifact import Artifact, read_artifacts
from kforge_script.silverscript.source import SilverScript

__all__ = ["Artifact", "SilverScript", "read_artifacts"]
