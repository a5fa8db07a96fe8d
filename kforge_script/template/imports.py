"""Reading a `.kasm` file together with those that it imports."""

import os
from collections.abc import Mapping
from pathlib import Path

from kforge_script.contract import TemplateError
from kforge_script.contract.model import Place
from kforge_script.errors import InputError
from kforge_script.files import read_text
from kforge_script.template.compiler import Kasm
from kforge_script.template.parser import parse
from kforge_script.template.syntax import Module

MAX_SOURCE_SIZE = 1_000_000
MAX_IMPORTS = 32
SUFFIX = ".kasm"


def read_kasm(
    text: str, path: Path, label: str, texts: Mapping[str, str] | None, shipped: bool
) -> Kasm:
    """With `texts`, its imports are found there, by the names that `Source.texts` gives them."""
    return Kasm(path.stem, label, _module(text, path, label, {}, texts), shipped)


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
