"""The SDK's SilverScript compiler, which is loaded only when a source is compiled."""

import json
import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from kforge_script.contract import TemplateError
from kforge_script.errors import InputError, UndecidedError
from kforge_script.silverscript.artifact import Artifact, read_artifacts
from kforge_script.silverscript.outline import Lines, Statement

_SYNTAX = re.compile(r"parse error: +--> ([0-9]+):([0-9]+).*\n *= (?:error: )?([^\n]*)", re.DOTALL)
_SPAN = re.compile(r"(.*) \(at bytes ([0-9]+)\.\.[0-9]+\)", re.DOTALL)

# A type error that no author makes, and how the compiler words it.
_PROBE, _PROBE_ERROR = " require(byte[77](tx.inputs[0].sigScript) == true); ", "byte[77] and bool"


class UnplacedError(InputError):
    """The compiler did not say where."""

    def __init__(self, file: str, reason: str) -> None:
        super().__init__(f"{file}: {reason}")
        self.reason = reason


def compile_source(text: str, arguments: Sequence[Any], file: str = "") -> Artifact:
    try:
        from kaspa.experimental import silverscript
    except ImportError:
        raise UndecidedError(
            f"{file} needs the compiler in the `kaspa` package; without it, give an artifact"
        ) from None
    try:
        compiled = silverscript.compile(text, arguments)
    except silverscript.SilverScriptError as error:
        raise _placed(str(error).removeprefix("unsupported feature: "), text, file) from None
    except UnicodeEncodeError:
        raise InputError(f"{file} is not valid Unicode") from None
    [artifact] = read_artifacts(json.loads(compiled.artifact_json()), file)
    return artifact


def _placed(message: str, text: str, file: str) -> InputError:
    lines = Lines(text, file)
    if found := _SYNTAX.match(message):
        reason = found[3] if found[3].count(",") < 6 else "this cannot follow what is before it"
        return TemplateError(lines.at(int(found[1]), int(found[2])), f"syntax error: {reason}")
    if found := _SPAN.fullmatch(message):
        before = text.encode()[: int(found[2])].decode(errors="ignore")
        return TemplateError(lines.place(len(before)), found[1])
    return UnplacedError(file, message)


def statement_at_fault(
    error: UnplacedError, text: str, arguments: Sequence[Any], statements: Sequence[Statement]
) -> Statement | None:
    """The compiler tells only its first type error, so one of ours hides any that comes later."""

    def hidden(each: Statement, before: str = "", after: str = "") -> bool:
        opener, closer = ("{", "}") if each.bare else ("", "")
        probed = opener + before + text[each.start : each.end] + after + closer
        try:
            compile_source(text[: each.start] + probed + text[each.end :], arguments)
        except InputError as first:
            return _PROBE_ERROR in str(first)
        return False

    ordered = sorted(statements)
    past = bisect_left(ordered, True, key=lambda each: not hidden(each, before=_PROBE))
    if past == 0:
        return None
    suspect = ordered[past - 1]
    if suspect.keyword == "return":  # which nothing may follow
        return suspect if error.reason.startswith("return value") else None
    return None if hidden(suspect, after=_PROBE) else suspect
