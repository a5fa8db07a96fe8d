import json
import random
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from kforge_script.errors import InputError
from kforge_script.ketapola import Round, verify
from tests.conftest import installed, public_file
from tools.ketapola_vectors import PLAIN, at_edge, exact_side, generate, record

ROOT = Path(__file__).resolve().parents[2]
VECTORS = ROOT / "vectors/ketapola.json"


def page_accepts(text):
    """Run the page's verifier in a Python that cannot see our package."""
    page = (ROOT / "docs/ketapola.md").read_text(encoding="utf-8")
    (code,) = (b for b in re.findall(r"```python\n(.*?)```", page, re.S) if "def is_fair" in b)
    assert len(code.splitlines()) <= 20
    command = [sys.executable, "-I", "-S", "-c", f"{code}\nprint(all_fair(open(0, 'rb').read()))"]
    output = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    return {b"True": True, b"False": False}[output.strip()]


def assert_javascript_agrees(records):
    lines = "".join(json.dumps(each) + "\n" for each in records)
    command = [installed("node"), ROOT / "tools/ketapola.mjs"]
    output = subprocess.run(command, input=lines, capture_output=True, text=True, check=True).stdout
    for ours, line in zip(records, output.splitlines(), strict=True):
        theirs = json.loads(line)
        theirs["threshold"] = float(theirs["threshold"])
        assert theirs.items() <= (ours | ours["expected"]).items()
        assert verify(ours)


def random_round(rng):
    client_seed = "".join(rng.choices('aZ0 :,"\\\n\0é\u2028ක🎲', k=rng.randrange(40)))
    weight = rng.choice(
        [
            lambda: rng.randint(1, 100),
            lambda: rng.uniform(0.001, 100),
            lambda: rng.randint(1, 2**70),
            lambda: rng.choice([5e-324, 1e-300, 1, 1.7e308]),
        ]
    )
    server_seed = rng.choice([str.lower, str.upper])(rng.randbytes(32).hex())
    nonce = rng.getrandbits(rng.randint(1, 53))
    round_ = Round(server_seed, client_seed, nonce, weight(), weight())
    if rng.random() < 0.5:
        return round_
    return at_edge(round_, rng.choice([-1, 0, 0, 0.5, 1]), rng.choice([1, 0.1, 3**30, 1e-9]))


def test_the_twelve_published_vectors(kforge):
    path = public_file("ketapola-vectors.json")
    status, out, _ = kforge("ketapola", "verify", path)
    assert (status, out.splitlines()[0]) == (0, "12 of 12 rounds verified.")
    assert page_accepts(path.read_text(encoding="utf-8"))


def test_our_vectors_regenerate_byte_for_byte():
    assert generate().encode() == VECTORS.read_bytes()


def test_the_page_verifier_accepts_our_vectors():
    assert page_accepts(VECTORS.read_text())


@pytest.mark.parametrize(
    "rounds",
    [
        [],
        [record(PLAIN) | {"serverSeedHash": "0" * 64}],
        [record(PLAIN) | {"expected": {"outcomeSide": "LOW", "outcomeSum": 6}}],
    ],
)
def test_the_page_verifier_can_refuse(rounds):
    assert not page_accepts(json.dumps(rounds))


def test_javascript_agrees_with_our_vectors():
    assert_javascript_agrees(json.loads(VECTORS.read_bytes()))


def test_javascript_agrees_on_ten_thousand_random_rounds():
    rng = random.Random(1)
    rounds = [random_round(rng) for _ in range(10_000)]
    assert sum(each.draws[0] == each.threshold for each in rounds) > 500
    assert sum(each.roll().side != exact_side(each) for each in rounds) > 100
    assert_javascript_agrees([record(each) for each in rounds])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        *(({"nonce": n}, "nonce") for n in (-1, 2**53, 1.5, True, "1")),
        *(({"low_weight": w}, "lowWeight") for w in (0, -1, float("nan"), 10**400, True)),
        ({"high_weight": float("inf")}, "highWeight"),
        *(({"server_seed": s}, "serverSeed") for s in ("", "0x" + "0" * 64, "g" * 64, b"0" * 64)),
        *(({"client_seed": s}, "clientSeed") for s in (7, "\ud800")),
    ],
)
def test_impossible_rounds_are_refused_by_name(change, named):
    with pytest.raises(InputError, match=named):
        replace(PLAIN, **change)


def test_the_server_seed_stays_out_of_the_repr():
    assert PLAIN.server_seed[:8] not in repr(PLAIN)
