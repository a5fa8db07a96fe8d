"""The SDK's SilverScript compiler, which is loaded only when a source is compiled."""

import json
import re
from collections.abc import Sequence
from typing import Any

from kforge_script.contract import TemplateError
from kforge_script.errors import InputError, UndecidedError
from kforge_script.silverscript.artifact import Artifact, read_artifacts
from kforge_script.silverscript.outline import Lines

_SYNTAX = re.compile(r"parse error: +--> ([0-9]+):([0-9]+).*\n *= (?:error: )?([^\n]*)", re.DOTALL)
_SPAN = re.compile(r"(.*) \(at bytes ([0-9]+)\.\.[0-9]+\)", re.DOTALL)


def compile_source(text: str, arguments: Sequence[Any], lines: Lines) -> Artifact:
    try:
        from kaspa.experimental import silverscript
    except ImportError:
        raise UndecidedError(
            f"{lines.file} needs the compiler in the `kaspa` package; without it, give an artifact"
        ) from None
    try:
        compiled = silverscript.compile(text, arguments)
    except silverscript.SilverScriptError as error:
        raise _placed(str(error).removeprefix("unsupported feature: "), text, lines) from None
    document = json.loads(compiled.artifact_json())
    [artifact] = read_artifacts(document, lines.file)
    artifact.texts = {f"{artifact.name}.json": json.dumps(document, separators=(",", ":"))}
    return artifact


def _placed(message: str, text: str, lines: Lines) -> InputError:
    if found := _SYNTAX.match(message):
        reason = found[3] if found[3].count(",") < 6 else "this cannot follow what is before it"
        return TemplateError(lines.at(int(found[1]), int(found[2])), f"syntax error: {reason}")
    if found := _SPAN.fullmatch(message):
        before = text.encode()[: int(found[2])].decode(errors="ignore")
        return TemplateError(lines.place(len(before)), found[1])
    return InputError(f"{lines.file}: {message}")
