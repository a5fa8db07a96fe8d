"""One module for each family of opcodes."""

from kforge_script.engine.ops import (
    arithmetic,
    byte_strings,
    covenants,
    flow,
    hashes,
    introspection,
    locks,
    oracle,
    signatures,
    stack,
)

__all__ = [
    "arithmetic",
    "byte_strings",
    "covenants",
    "flow",
    "hashes",
    "introspection",
    "locks",
    "oracle",
    "signatures",
    "stack",
]
