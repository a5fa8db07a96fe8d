"""Finding template files: the user's own, and those that ship with kforge."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import kforge_templates

from kforge_script.contract import TemplateError
from kforge_script.contract.model import Place
from kforge_script.errors import InputError
from kforge_script.files import StrPath, read_text
from kforge_script.template.compiler import Kasm
from kforge_script.template.parser import parse
from kforge_script.template.syntax import Module

MAX_SOURCE_SIZE = 1_000_000
MAX_IMPORTS = 32
SUFFIX = ".kasm"

SHIPPED = Path(kforge_templates.__file__).parent


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob(f"*{SUFFIX}"))


def shipped_sources() -> Iterator[Kasm]:
    """Each is parsed only once it is reached."""
    yield from map(_shipped, shipped_names())


@cache
def _shipped(name: str) -> Kasm:
    source = _from_file(SHIPPED / f"{name}{SUFFIX}")
    source.facts = kforge_templates.FACTS.get(name)
    return source


def load_source(name_or_path: StrPath) -> Kasm:
    """A bare name, such as "htlc", is a shipped template. Anything else is a file."""
    if isinstance(name_or_path, str) and name_or_path in shipped_names():
        return _shipped(name_or_path)
    path = Path(name_or_path)
    if not path.suffix and str(path) != "-" and not os.path.lexists(path):
        raise InputError(
            f"{path} is no file, and no shipped template: {', '.join(shipped_names())}"
        )
    return _from_file(path)


def parse_source(text: str, name: str = "template") -> Kasm:
    """A template given as text. Its imports are looked for in the current folder."""
    if len(text) > MAX_SOURCE_SIZE:
        raise InputError(f"the template is larger than the limit of {MAX_SOURCE_SIZE:,} bytes")
    return source_in(text, Path(f"{name}{SUFFIX}"))


def _from_file(path: Path) -> Kasm:
    text = read_text(path, MAX_SOURCE_SIZE)
    return source_in(text, path)


def label_of(path: Path) -> str:
    if path.parent == SHIPPED:
        return path.name
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def source_in(text: str, path: Path, texts: Mapping[str, str] | None = None) -> Kasm:
    """With `texts`, its imports are found there, by the names that `Source.texts` gives them."""
    label = label_of(path) if texts is None else str(path)
    return Kasm(path.stem, label, _module(text, path, label, {}, texts))


def _module(
    text: str,
    path: Path,
    label: str,
    loaded: dict[str, Module | None],
    texts: Mapping[str, str] | None,
) -> Module:
    """`loaded` holds None for a file that is still being read."""
    resolve = os.path.realpath if texts is None else os.path.normpath
    seen: set[str] = set()

    def import_file(name: str, place: Place) -> Module:
        if not name.endswith(SUFFIX) or not name.isprintable():
            raise TemplateError(place, f"only a {SUFFIX} file can be imported")
        target = path.parent / name
        real = resolve(target)
        if real in seen:
            raise TemplateError(place, f"{name} is imported already")
        seen.add(real)
        if real in loaded:
            if module := loaded[real]:
                return module
            raise TemplateError(place, f"{name} imports itself")
        if len(loaded) > MAX_IMPORTS:
            raise TemplateError(place, f"a template imports at most {MAX_IMPORTS} files")
        its_label = os.path.normpath(Path(label).parent / name)
        if texts is not None and its_label not in texts:
            raise TemplateError(place, f"{name} is not among the stored files")
        try:
            imported = read_text(target, MAX_SOURCE_SIZE) if texts is None else texts[its_label]
        except InputError as error:
            raise TemplateError(place, str(error)) from None
        return _module(imported, target, its_label, loaded, texts)

    loaded[resolve(path)] = None
    module = loaded[resolve(path)] = parse(text, label, import_file)
    return module
