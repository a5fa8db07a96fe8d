"""The one model of a known script, the one recogniser, and the one recorded run."""

from kforge_script.contract.anatomy import Anatomy, Part, dissect_input
from kforge_script.contract.catalog import Catalog, recognise
from kforge_script.contract.failure import Failure
from kforge_script.contract.model import (
    Branch,
    Compiled,
    Contract,
    Field,
    Place,
    Requirement,
    Site,
    Source,
    SourceMap,
    TemplateError,
)
from kforge_script.contract.recording import RecordedRun, explained, rejection
from kforge_script.contract.steps import Item
from kforge_script.contract.types import Type

__all__ = [
    "Anatomy",
    "Branch",
    "Catalog",
    "Compiled",
    "Contract",
    "Failure",
    "Field",
    "Item",
    "Part",
    "Place",
    "RecordedRun",
    "Requirement",
    "Site",
    "Source",
    "SourceMap",
    "TemplateError",
    "Type",
    "dissect_input",
    "explained",
    "recognise",
    "rejection",
]
