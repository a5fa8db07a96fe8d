"""Splitting a stream into JSON values, holding one at a time and going on after a bad one.

The values may be one to a line, spread over many lines, or the items of an outermost array.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from kforge_script.errors import InputError
from kforge_script.files import JSON_DECODER, encoding_of, limit_density

MAX_CHARACTERS = 32_000_000

_CHUNK = 1 << 16
_LARGE = 1 << 20
_WRAPPED = 200  # No whole transaction is this short, so mail or xxd has broken the line.
_GAP = re.compile(r"(?:[\s,\ufeff]+|```[a-z]*)*")  # with the fences that chats put around code
# Most files need none of these, so they are compiled only when they are used.
_MEMBER = r'["\u201c]\w{1,60}["\u201d]\s*:'
_ENCODED = r"(?i)(PSK[TB].*|(0x)?[0-9a-f]{60,})\s*"
_HEX_LINE = r"(?i)\s*[0-9a-f]+\s*"
_decode = JSON_DECODER.raw_decode

# What chats, web pages and word processors make of pasted JSON, and what Python prints for it.
_HINTS = {
    r"'|True|False|None": "in Python, print json.dumps(...)",
    r"[^\S \t\r\n]": "the text has non-breaking spaces or the like; replace them with plain ones",
    r"[\xad\u200b-\u200f\u2060\ufeff]": "the text has invisible characters; remove them",
    r"[\u201c-\u201e]": "the text has curly quotes; replace them with straight ones",
    r"(?<=[0-9])n": "that is a JavaScript BigInt; print serializeToSafeJSON() instead",
    r'\\"': "the quotes are escaped; put a quote at each end, or remove the backslashes",
    r"[]}]|,\s*[]}]": "a comma may be left over",
}

# Called before each read, with the number of bytes read so far.
OnRead = Callable[[int], None]


class Document(NamedTuple):
    """`value` is an `InputError` where the text there is not JSON."""

    value: Any
    line: int
    path: str = ""
    text: str = ""  # the value as it was written

    def unparsed(self) -> "Document":
        """The same to a reader, which takes JSON in a string, but far cheaper to hold and send."""
        is_object = isinstance(self.value, dict)
        return Document(self.text, self.line, self.path) if is_object else self


class _Window:
    """The part of a stream that is read and not yet passed."""

    def __init__(self, stream: BinaryIO, on_read: OnRead | None) -> None:
        head = stream.read(4)
        self.decoder = codecs.getincrementaldecoder(encoding_of(head))("replace")
        self.stream, self.on_read, self.bytes_read = stream, on_read, len(head)
        self.text, self.start = self.decoder.decode(head), 0
        self.line, self.column, self.vetted = 1, 0, False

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
        self.bytes_read, self.vetted = self.bytes_read + len(data), False
        return bool(data)

    def grow_value(self) -> bool:
        _limit_length(len(self.text) - self.start)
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
        """Pass a broken value: its line, those that cannot start another, and its closing brace."""
        indent = self.column
        while self.skip(re.compile(r"[^\n]*")):
            self.move(self.start + 1)
            first = self.skip(re.compile(r"[^\S\r\n]*"))
            at_member = re.compile(_MEMBER).match(self.text, self.start)
            if self.column <= indent and first not in "}\r\n" and not at_member:
                return

    def take_json(self) -> tuple[Any, str]:
        while True:
            if not self.vetted:
                limit_density(self.text, self.start)
                self.vetted = True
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
            except InputError:
                raise
            except ValueError:
                raise InputError("a number has thousands of digits") from None
            else:
                text = self.text[self.start : end]
                self.move(end)
                return value, text

    def _not_json(self, error: json.JSONDecodeError) -> InputError:
        if error.pos == len(self.text):
            return InputError("the JSON is cut short")
        lines = self.text.count("\n", self.start, error.pos)
        column = error.colno if lines else self.column + error.pos - self.start + 1
        fault = error.msg.removesuffix(" at").lower()
        marks = (mark for mark in _HINTS if re.compile(mark).match(self.text, error.pos))
        hint = "".join(f"; {_HINTS[mark]}" for mark in marks)
        return InputError(
            f"not valid JSON: {fault} at line {self.line + lines}, column {column}{hint}"
        )

    def take_hex(self) -> str:
        lines = [self._line()]
        if not re.fullmatch(_ENCODED, lines[0]):
            raise InputError("expected JSON, a PSKT, a PSKB or a transaction in hex")
        self.move(self.start + len(lines[0]))
        width = len(lines[0])
        # Every line but the last is as long as the first.
        while len(lines[-1]) == width <= _WRAPPED and re.fullmatch(_HEX_LINE, line := self._line()):
            _limit_length(len(lines) * width)
            lines.append(line)
            self.move(self.start + len(line))
        return "".join(map(str.strip, lines))

    def _line(self) -> str:
        while (end := self.text.find("\n", self.start)) < 0 and self.grow_value():
            pass
        return self.text[self.start : end + 1 or None]


def _limit_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise InputError(f"one value is over the limit of {MAX_CHARACTERS:,} characters")


def documents(stream: BinaryIO, on_read: OnRead | None = None) -> Iterator[Document]:
    window = _Window(stream, on_read)
    if window.grow() and "\x00" in window.text[:64]:
        yield Document(InputError("this is not text; unpack it, or give its hex (xxd -p -c0)"), 1)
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
            is_json = array_line or first in '{"'
            value, text = window.take_json() if is_json else (window.take_hex(), "")
        except InputError as error:
            yield Document(error, line, path)
            window.skip_value()
            array_line = 0 if array_line == line else array_line
        else:
            yield Document(value, line, path, text)
    if array_line:
        yield Document(InputError("the array that starts here is cut short"), array_line)
