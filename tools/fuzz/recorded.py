"""The contents of vectors/engine.jsonl.gz: the node's judgement of a few telling cases.

python -m tools.vectors engine.jsonl.gz
"""

import gzip
import io
import json
from collections.abc import Iterator

from kforge_script.formats import write_transaction
from kforge_script.tx import Transaction
from tools.fuzz.cases import case_and_input
from tools.fuzz.coverage import features
from tools.fuzz.values import CHAIN
from tools.reference_engine import judge

SEEDS = range(80_000)

# Random digests do not compress, and later cases still check them through their signatures.
_WITH_SIGNATURE_HASHES = 40
_ALWAYS_KEPT = 300


def engine_vectors() -> bytes:
    cases = list(_telling_cases())
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", mtime=0) as lines:
        for number, (tx, expected) in enumerate(zip(cases, judge(cases, CHAIN), strict=True)):
            if number >= _WITH_SIGNATURE_HASHES:
                for each in expected.get("inputs", ()):
                    del each["sighash"], each["sighashEcdsa"]
            record = {"transaction": write_transaction(tx), "expected": expected}
            lines.write(json.dumps(record, separators=(",", ":"), sort_keys=True).encode() + b"\n")
    return packed.getvalue()


def _telling_cases() -> Iterator[Transaction]:
    """The first cases, then each that is the first to bring some opcode to some outcome."""
    seen: set[tuple[str, str]] = set()
    for seed in SEEDS:
        tx, index = case_and_input(seed)
        found = features(tx, index)
        if seed < _ALWAYS_KEPT or not found <= seen:
            yield tx
        seen |= found
