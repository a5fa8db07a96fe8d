"""Choosing the front end for whatever a user gives as a contract."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import kforge_templates

from kforge_script.contract import Catalog, Source
from kforge_script.errors import InputError
from kforge_script.files import InMemory, StrPath, name_of, parse_json, read_text
from kforge_script.template.compiler import Kasm
from kforge_script.template.parser import MAX_SOURCE_SIZE, Importer

MAX_ARTIFACT_SIZE = 32_000_000
SILVERSCRIPT = re.compile(r"^[ \t]*(pragma\s+silverscript|contract\s+\w+\s*\()", re.MULTILINE)
_CONTRACT_NAME = re.compile(r"^[ \t]*contract\s+(\w+)", re.MULTILINE)
_JSON = re.compile(r'\s*{\s*"[^"]*"\s*:')
_SHIPPED = Path(kforge_templates.__file__).parent


@cache
def _shipped_files() -> dict[str, Path]:
    """SilverScript comes last, as recognising it may load the compiler."""
    return {p.stem: p for kind in ("*.kasm", "*.sil") for p in sorted(_SHIPPED.glob(kind))}


def shipped_names() -> list[str]:
    return list(_shipped_files())


def shipped_sources(script: bytes) -> Iterator[Source]:
    """Those that the script may come from. No other is read, as that takes time."""
    for name in _shipped_files():
        if script.endswith(kforge_templates.ENDINGS.get(name, b"")):
            yield _shipped(name)


@cache
def _shipped(name: str) -> Source:
    [source] = _in_file(_shipped_files()[name])
    source.facts = kforge_templates.FACTS.get(name, "")
    return source


def source_of(contract: Any) -> Source:
    """The one contract in what `sources_of` takes."""
    first, *others = sources = sources_of(contract)
    if others:
        names = ", ".join(each.name for each in sources)
        raise InputError(f"the artifact holds {names}; choose one, as in FILE#{first.name}")
    return first


def sources_of(given: Any) -> list[Source]:
    """From a shipped template's name, a file, an artifact's JSON, or a compiled object.

    That object is the SDK's or our own. `FILE#NAME` is one of an artifact's contracts.
    """
    if isinstance(source := getattr(given, "source", given), Source):
        return [source]
    if write := getattr(given, "artifact_json", None) or getattr(given, "to_json", None):
        return _named(_in_artifact(json.loads(write())), given.contract_name)
    if isinstance(given, dict):
        return _in_artifact(given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a contract is a name, a file or an artifact, not {type(given).__name__}")
    if given in shipped_names():
        return [_shipped(given)]
    if not (os.path.lexists(given) or given == "-" or isinstance(given, InMemory)):
        file, _, name = str(given).rpartition("#")
        if os.path.lexists(file):
            return _named(_in_file(file), name)
        if not Path(given).suffix:
            names = ", ".join(shipped_names())
            raise InputError(f"{given} is no file, and no shipped template: {names}")
    return _in_file(given)


def parse_source(text: str, name: str | None = None) -> Source:
    """From text in either language. Imports are looked for in the current folder."""
    name = name or next(iter(_CONTRACT_NAME.findall(text)), "template")
    return _in_text(text, Path(f"{name}{'.sil' if SILVERSCRIPT.search(text) else '.kasm'}"))


def source_from(texts: Mapping[str, str]) -> Source:
    """From a source's own `texts`, reading no file."""
    if not texts:
        raise InputError("there is no source")
    file, text = next(iter(texts.items()))
    if _JSON.match(text):
        return _named(_in_artifact(parse_json(text, file), file), file.removesuffix(".json"))[0]
    return _in_text(text, Path(file), texts)


def catalog_of(templates: Iterable[Any] = (), artifacts: Iterable[Any] = ()) -> Catalog:
    """Those given, then those shipped."""
    if isinstance(templates, str) or isinstance(artifacts, str):
        raise InputError("`templates` and `artifacts` are lists, not str")
    given = [source for each in (*artifacts, *templates) for source in sources_of(each)]
    return Catalog(given, shipped_sources)


def _in_file(file: StrPath) -> list[Source]:
    path = Path(file)
    is_source = path.suffix in (".kasm", ".sil")
    text = read_text(file, MAX_SOURCE_SIZE if is_source else MAX_ARTIFACT_SIZE)
    if not is_source and (path.suffix == ".json" or _JSON.match(text)):
        return _in_artifact(parse_json(text, name_of(file)), name_of(file))
    return [_in_text(text, path)]


def _in_text(text: str, path: Path, texts: Mapping[str, str] | None = None) -> Source:
    if len(text) > MAX_SOURCE_SIZE:
        raise InputError(f"the template is larger than the limit of {MAX_SOURCE_SIZE:,} bytes")
    label = _label(path) if texts is None else str(path)
    source: Source
    if path.suffix == ".sil" or SILVERSCRIPT.search(text):
        from kforge_script.silverscript.source import SilverScript

        source = SilverScript(path.stem, label, text)
    else:
        source = Kasm(path.stem, Importer(texts).parse(text, path, label))
    return source if path.parent == _SHIPPED else source.vetted()


def _label(path: Path) -> str:
    if path.parent == _SHIPPED:
        return path.name
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _in_artifact(document: Any, name: str = "the artifact") -> list[Source]:
    from kforge_script.silverscript.artifact import read_artifacts

    return [*read_artifacts(document, name)]


def _named(sources: list[Source], name: str) -> list[Source]:
    if chosen := [each for each in sources if each.name == name]:
        return chosen
    raise InputError(f"there is no contract {name}, only {', '.join(s.name for s in sources)}")
