"""Choosing the front end for whatever a user gives as a contract."""

from collections.abc import Iterable
from typing import Any

from kforge_script.contract import Catalog, Source
from kforge_script.template import load_source, shipped_sources
from kforge_script.template.artifact import load_artifact, parse_artifact


def source_of(template: Any) -> Source:
    """From a shipped template's name, a file, or a `Template`, `Covenant` or `Contract`."""
    source = getattr(template, "source", template)
    return source if isinstance(source, Source) else load_source(template)


def catalog_of(templates: Iterable[Any] = (), artifacts: Iterable[Any] = ()) -> Catalog:
    """Those given, then those shipped. An artifact is a file, or a contract from the SDK."""
    compiled = [source for each in artifacts for source in _artifact_sources(each)]
    return Catalog([*compiled, *map(source_of, templates)], shipped_sources)


def _artifact_sources(artifact: Any) -> list[Source]:
    if isinstance(getattr(artifact, "source", None), Source):
        return [artifact.source]
    write = getattr(artifact, "artifact_json", None) or getattr(artifact, "to_json", None)
    return [each.source for each in (parse_artifact(write()) if write else load_artifact(artifact))]
