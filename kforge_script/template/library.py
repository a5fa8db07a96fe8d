"""Finding template files: the user's own, and those that ship with kforge."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import kforge_templates

from kforge_script.contract.model import Place
from kforge_script.errors import InputError
from kforge_script.files import StrPath, read_text
from kforge_script.template.compiler import Kasm
from kforge_script.template.parser import parse
from kforge_script.template.syntax import Module, TemplateError
from kforge_script.tx.secret import refuse_secret

MAX_SOURCE_SIZE = 1_000_000
MAX_IMPORTS = 32
SUFFIX = ".kasm"

_SHIPPED = Path(kforge_templates.__file__).parent


def shipped_names() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob(f"*{SUFFIX}"))


def shipped_sources() -> Iterator[Kasm]:
    """Each is parsed only once it is reached."""
    yield from map(_shipped, shipped_names())


@cache
def _shipped(name: str) -> Kasm:
    source = _from_file(_SHIPPED / f"{name}{SUFFIX}")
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
    return _source(text, Path(f"{name}{SUFFIX}"))


def silverscript_error(name: str) -> InputError:
    return InputError(
        f"{name} is SilverScript; compile it to an artifact, and give that. With the Python SDK: "
        "kaspa.experimental.silverscript.compile(source, arguments).artifact_json()"
    )


def _from_file(path: Path) -> Kasm:
    if path.suffix == ".sil":
        raise silverscript_error(str(path))
    text = read_text(path, MAX_SOURCE_SIZE)
    refuse_secret(text, str(path))  # a syntax error would quote its line
    return _source(text, path)


def _label(path: Path) -> str:
    if path.parent == _SHIPPED:
        return path.name
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _source(text: str, path: Path) -> Kasm:
    return Kasm(path.stem, _label(path), _module(text, path, {}))


def _module(text: str, path: Path, loaded: dict[str, Module | None]) -> Module:
    """`loaded` holds None for a file that is still being read."""

    seen: set[str] = set()

    def import_file(name: str, place: Place) -> Module:
        if not name.endswith(SUFFIX) or not name.isprintable():
            raise TemplateError(place, f"only a {SUFFIX} file can be imported")
        target = path.parent / name
        real = os.path.realpath(target)
        if real in seen:
            raise TemplateError(place, f"{name} is imported already")
        seen.add(real)
        if real in loaded:
            if module := loaded[real]:
                return module
            raise TemplateError(place, f"{name} imports itself")
        if len(loaded) > MAX_IMPORTS:
            raise TemplateError(place, f"a template imports at most {MAX_IMPORTS} files")
        try:
            imported = read_text(target, MAX_SOURCE_SIZE)
        except InputError as error:
            raise TemplateError(place, str(error)) from None
        return _module(imported, target, loaded)

    loaded[os.path.realpath(path)] = None
    module = loaded[os.path.realpath(path)] = parse(text, _label(path), import_file)
    return module
