"""Construct declarations for pushes and numbers, each of which both builds and parses.

They wrap the functions that the interpreter calls directly, as Construct is too slow for its loop.
"""

from typing import Any, BinaryIO

from construct import Bytes, ExprAdapter, GreedyBytes, StreamError, Subconstruct

from kforge_script.script.instructions import instructions, push
from kforge_script.script.numbers import decode_number, encode_fixed, encode_number

Number = ExprAdapter(
    GreedyBytes, lambda item, _: decode_number(item), lambda value, _: encode_number(value)
)


def fixed_number(size: int) -> Any:
    return ExprAdapter(
        Bytes(size), lambda item, _: decode_number(item), lambda value, _: encode_fixed(value, size)
    )


class Push(Subconstruct):  # type: ignore[misc]
    """A value as one stack item. It builds the shortest push, and parses any."""

    def _parse(self, stream: BinaryIO, context: Any, path: str) -> Any:
        start = stream.tell()
        instruction = next(instructions(stream.read()), None)
        if instruction is None or instruction.item is None:
            raise StreamError("expected a push", path=path)
        stream.seek(start + instruction.end)
        return self.subcon.parse(instruction.item)

    def _build(self, value: Any, stream: BinaryIO, context: Any, path: str) -> Any:
        stream.write(push(self.subcon.build(value)))
        return value
