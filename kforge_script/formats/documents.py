"""Splitting a stream into JSON values, holding one at a time and going on after a bad one.

The values may be one to a line, spread over many lines, or the items of an outermost array.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from kforge_script.errors import InputError
from kforge_script.files import encoding_of
from kforge_script.formats import pskt

MAX_CHARACTERS = 32_000_000

_CHUNK = 1 << 16
_LARGE = 1 << 20
_GAP = re.compile(r"[\s,\ufeff]*")
_INDENT = re.compile(r"[ \t]*")
_decode = json.JSONDecoder().raw_decode

# Called before each read, with the number of bytes read so far.
OnRead = Callable[[int], None]


class Document(NamedTuple):
    """`value` is an `InputError` where the text there is not JSON."""

    value: Any
    line: int
    path: str = ""


class _Window:
    """The part of a stream that is read and not yet passed."""

    def __init__(self, stream: BinaryIO, on_read: OnRead | None) -> None:
        head = stream.read(4)
        self.decoder = codecs.getincrementaldecoder(encoding_of(head))("replace")
        self.stream, self.on_read, self.bytes_read = stream, on_read, len(head)
        self.text, self.start = self.decoder.decode(head), 0
        self.line, self.column = 1, 0

    def grow(self) -> bool:
        """Read on, unless the stream has ended."""
        if self.on_read:
            self.on_read(self.bytes_read)
        held = len(self.text) - self.start
        # A slow pipe gets its answer line by line, and a large value is parsed only a few times.
        read = (
            self.stream.read if held > _LARGE else getattr(self.stream, "read1", self.stream.read)
        )
        data = read(max(_CHUNK, min(held, MAX_CHARACTERS + 1 - held)))
        self.text, self.start = self.text[self.start :] + self.decoder.decode(data), 0
        self.bytes_read += len(data)
        return bool(data)

    def grow_value(self) -> bool:
        if len(self.text) - self.start > MAX_CHARACTERS:
            raise InputError(f"one value is over the limit of {MAX_CHARACTERS:,} characters")
        return self.grow()

    def move(self, end: int) -> None:
        if lines := self.text.count("\n", self.start, end):
            self.line += lines
            self.column = end - self.text.rfind("\n", self.start, end) - 1
        else:
            self.column += end - self.start
        self.start = end

    def skip(self, pattern: re.Pattern[str]) -> str:
        """Pass a run of characters, and give the next one, or none at the end."""
        while True:
            found = pattern.match(self.text, self.start)
            self.move(found.end() if found else self.start)
            if self.start < len(self.text) or not self.grow():
                return self.text[self.start : self.start + 1]

    def skip_value(self) -> None:
        """Pass a broken value: its line, those indented further, and its closing brace."""
        indent = self.column
        while self.skip(re.compile(r"[^\n]*")):
            self.move(self.start + 1)
            first = self.skip(_INDENT)
            if self.column <= indent and first not in "}\r\n":
                return

    def take_json(self) -> Any:
        while True:
            try:
                value, end = _decode(self.text, self.start)
            except json.JSONDecodeError as error:
                # No token spans lines, so only a fault in the last line may be a want of text.
                if self.text.find("\n", error.pos) >= 0:
                    raise self._not_json(error) from None
                fault = self._not_json(error)
                if not self.grow_value():
                    raise fault from None
            except RecursionError:
                raise InputError("the JSON is nested too deeply") from None
            except ValueError:
                raise InputError("a number has thousands of digits") from None
            else:
                self.move(end)
                return value

    def _not_json(self, error: json.JSONDecodeError) -> InputError:
        if error.pos == len(self.text):
            return InputError("the JSON is cut short")
        lines = self.text.count("\n", self.start, error.pos)
        column = error.colno if lines else self.column + error.pos - self.start + 1
        fault = error.msg.removesuffix(" at").lower()
        hint = "; in Python, print json.dumps(...)" if self.text[error.pos] == "'" else ""
        return InputError(
            f"not valid JSON: {fault} at line {self.line + lines}, column {column}{hint}"
        )

    def take_pskt(self) -> str:
        while (end := self.text.find("\n", self.start)) < 0 and self.grow_value():
            pass
        end = len(self.text) if end < 0 else end
        line = self.text[self.start : end]
        if not pskt.is_encoded(line):
            raise InputError("expected JSON, or hex that starts with PSKT or PSKB")
        self.move(end)
        return line


def documents(stream: BinaryIO, on_read: OnRead | None = None) -> Iterator[Document]:
    window = _Window(stream, on_read)
    if window.grow() and "\x00" in window.text[:64]:
        yield Document(InputError("this is not text; if it is compressed, unpack it"), 1)
        return
    array_line = count = 0  # where the open array starts, if there is one, and its items so far
    while first := window.skip(_GAP):
        line = window.line
        if first == ("]" if array_line else "["):
            array_line, count = 0 if array_line else line, 0
            window.move(window.start + 1)
            continue
        path = f"[{count}]" if array_line else ""
        count += 1
        try:
            value = window.take_json() if array_line or first in '{"' else window.take_pskt()
        except InputError as error:
            yield Document(error, line, path)
            window.skip_value()
            array_line = 0 if array_line == line else array_line
        else:
            yield Document(value, line, path)
    if array_line:
        yield Document(InputError("the array that starts here is cut short"), array_line)
