"""One module for each family of opcodes, mirroring kaspa-txscript's `opcodes/mod.rs`."""

from kforge_script.engine.ops import (  # noqa: F401 - importing registers the handlers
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
