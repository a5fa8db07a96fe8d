import io
import json
import tracemalloc

import pytest

from kforge_script.ketapola import Round, Tally, reading, verify, verify_file

# The outcomes and the hash agree with tools/ketapola.mjs.
SEED = "22b9a688ba864bf48aa647973d3614b72d7e68cc3c90948e55cc7eb0c6d8e99f"
HASH = "351de21972b1e5025de6ed51f89d919d72a7bbe772bbdadc34709532a656f96f"
INPUTS = {"serverSeed": SEED, "clientSeed": "player", "nonce": 0, "lowWeight": 48, "highWeight": 48}
FLAT = INPUTS | {"outcomeSide": "LOW", "outcomeSum": 3}
GOOD = INPUTS | {"expected": {"outcomeSide": "LOW", "outcomeSum": 3}}
LINE = json.dumps(GOOD) + "\n"
ROLL = ("ketapola", "roll", "--client-seed", "player", "--nonce", 0, "--json")


def sheet(delimiter=",", **cells):
    row = FLAT | cells
    return f"{delimiter.join(row)}\n{delimiter.join(map(str, row.values()))}\n"


@pytest.fixture
def check(kforge, tmp_path):
    def run(text, *options, encoding="utf-8"):
        (tmp_path / "rounds").write_bytes(text.encode(encoding))
        return kforge("ketapola", "verify", tmp_path / "rounds", *options)

    return run


@pytest.fixture
def stdin(monkeypatch):
    return lambda text: monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode()))
    )


def test_roll_takes_the_seed_three_ways_and_never_prints_it(kforge, tmp_path, stdin):
    (tmp_path / "seed").write_bytes(f"{SEED}\r\n".encode("utf-16"))
    stdin(SEED + "\n")
    for way in (
        ("--server-seed", SEED),
        ("--server-seed-file", tmp_path / "seed"),
        ("--server-seed-file", "-"),
    ):
        status, out, err = kforge(*ROLL, *way)
        assert (status, err) == (0, "")
        assert json.loads(out).items() >= (GOOD["expected"] | {"serverSeedHash": HASH}).items()
        assert SEED not in out


@pytest.mark.parametrize("nonce", ["1.5", "007", "0x10", "-1", 2**53, 2**53 + 1])
def test_roll_never_rounds_a_nonce(kforge, nonce):
    status, _, err = kforge(*ROLL[:4], f"--nonce={nonce}", "--server-seed", SEED)
    assert status == 2
    assert err.startswith("kforge: nonce")


def test_roll_keeps_spaces_and_says_so(kforge):
    _, out, err = kforge(*ROLL, "--server-seed", SEED + " ")
    assert json.loads(out)["serverSeedHash"] != HASH
    assert "spaces or capitals" in err


@pytest.mark.parametrize(
    "seeds",
    [
        (),
        ("--server-seed", SEED, "--server-seed-file", "-"),
        ("--server-seed", SEED[:-1]),
        ("--server-seed-file", SEED),
    ],
)
def test_roll_refuses_without_echoing_the_seed(kforge, seeds):
    status, out, err = kforge(*ROLL, *seeds)
    assert (status, out) == (2, "")
    assert SEED[:16] not in err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps([GOOD]),
        json.dumps(GOOD, indent=1),
        f"\n{LINE}\r\n",
        json.dumps(FLAT | {"nonce": 0.0, "outcomeSum": "3", "commitment": HASH.upper()}),
        sheet(),
        sheet().replace("\n", "\r"),
        sheet("\t").replace("outcome", "expected.outcome").replace("serverSeed", "Server Seed"),
        "sep=;\r\nMy rounds;;\r\n\r\n" + sheet(";", lowWeight="48,5", nonce="0,00") + ";;;\r\n",
        sheet() + sheet().splitlines()[0],
    ],
)
def test_every_spelling_reads_alike(check, text, encoding):
    status, out, _ = check(text, encoding=encoding)
    assert (status, out.splitlines()[0]) == (0, "1 of 1 rounds verified.")


@pytest.mark.parametrize(
    ("delimiter", "low", "high"),
    [
        (",", "23276.456", "4271690.839"),
        (";", "23276,456", "4.271.690,839"),
        (",", '"23,276,456"', '"4,271,690,839.00"'),
        (";", "23\u202f276\u202f456", "4'271'690'839"),
        (",", "0.23276456", "42.71690839"),
    ],
)
def test_weights_are_read_to_the_last_digit(check, delimiter, low, high):
    assert check(sheet(delimiter, lowWeight=low, highWeight=high)).status == 0
    lower = low.replace("456", "454")
    assert check(sheet(delimiter, lowWeight=lower, highWeight=high)).status == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (sheet(serverSeed="1.11111E+63"), "serverSeed '1.11111E+63' is ambiguous"),
        (sheet(serverSeed="0"), "serverSeed '0' is ambiguous"),
        (sheet(";", clientSeed="1,23457E+17"), "clientSeed '1,23457E+17' is ambiguous"),
        (sheet(nonce="1e+06"), "nonce '1e+06' is ambiguous"),
        (sheet(nonce="1.000"), "nonce '1.000' is ambiguous"),
        (sheet(";", lowWeight="1.500"), "write 1500 or 1.5000"),
        (sheet(";", nonce="1.234.5"), "write a plain number"),
        (sheet(nonce="007"), "leading zeros"),
        (sheet(nonce=2**53 + 1), "JavaScript"),
        (sheet(lowWeight="48,5"), "8 cells under 7 headings"),
        (sheet(clientSeed='"open'), "line 2 is not valid CSV"),
        (sheet(sum=6), "outcomeSum is given twice"),
        (sheet(outcomeSide="\x1b[2J"), r"'\x1b[2J'"),
        (sheet().replace("nonce", "n"), "has no nonce"),
        (json.dumps(GOOD | {"outcomeSum": 6}), "outcomeSum is given twice"),
        (json.dumps(GOOD | {"nonce": None}), "has no nonce"),
        (json.dumps(GOOD | {"serverSeedHash": ""}), "serverSeedHash must be"),
        (LINE + LINE[:50], "Round 2 (line 2): unreadable"),
        ("[1]", "must be an object"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(LINE + " " * 1_000_001, "line 2 is longer than", id="long"),
        ("hello", "neither JSON nor"),
        *((empty, "no rounds") for empty in ("", "\n \n", "[]", sheet().splitlines()[0])),
    ],
)
def test_what_cannot_be_read_is_named(check, text, cause):
    status, out, err = check(text)
    assert status == 2
    assert cause in out + err


def test_other_encodings_are_not_guessed(check):
    assert "CSV UTF-8" in check(sheet(clientSeed="é"), encoding="cp1252").err


def test_a_huge_array_is_refused_with_the_way_out(check, monkeypatch):
    monkeypatch.setattr(reading, "MAX_DOCUMENT", 100)
    assert "a round to a line" in check(json.dumps([GOOD], indent=1)).err


@pytest.mark.parametrize("record", [INPUTS, INPUTS | {"expected": {}, "serverSeedHash": HASH}])
def test_nothing_to_compare_is_not_verified(check, record):
    assert check(LINE + json.dumps(record)).status == 3
    assert not verify(record)
    assert Tally().verdict == "undecided"


def test_every_mismatch_is_listed(kforge, stdin):
    changes = [{"outcomeSum": 0}, {"nonce": -1}, {"outcomeSide": "HIGH"}, {"commitment": SEED}]
    stdin(LINE + "\n" + "\n".join(json.dumps(FLAT | change) for change in changes))
    status, out, _ = kforge("ketapola", "verify", "-", "--json")
    *listed, summary = map(json.loads, out.splitlines())
    assert status == 1
    assert [(each["line"], each["problems"][0].split()[0]) for each in listed] == [
        (3, "outcomeSum"),
        (4, "nonce"),
        (5, "outcomeSide"),
        (6, "serverSeedHash"),
    ]
    assert summary.items() >= {"valid": False, "rounds": 5, "verified": 1, "mismatch": 3}.items()


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        ({"serverSeed": SEED.upper()}, "would pass with serverSeed in lower case;"),
        ({"serverSeed": f" {SEED}"}, "would pass with serverSeed trimmed of spaces;"),
        ({"clientSeed": "Player "}, "would pass with clientSeed"),
        ({"clientSeed": "7", "outcomeSum": 4}, "clientSeed is all digits"),
    ],
)
def test_a_likely_cause_is_noted_and_the_round_still_fails(check, cells, note):
    status, out, _ = check(sheet(commitment=HASH, **cells))
    assert status == 1
    assert note in out


def test_a_decomposed_accent_is_noted():
    side, total = Round(SEED, "caf\u00e9", 0, 48, 48).roll()
    changes = {"clientSeed": "cafe\u0301", "outcomeSide": side, "outcomeSum": total}
    assert "composed Unicode (NFC)" in verify(FLAT | changes).hint


def test_a_plain_forgery_gets_no_excuse():
    assert [verify(FLAT | {"outcomeSum": face}).hint for face in (6, 9)] == [None, None]


def test_memory_does_not_grow_with_the_file(tmp_path):
    (tmp_path / "rounds").write_text(LINE * 5000)
    tracemalloc.start()
    verified = sum(map(bool, verify_file(tmp_path / "rounds")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert verified == 5000
    assert peak < len(LINE) * 5000 / 5


def test_progress_goes_to_a_terminal(check, monkeypatch):
    monkeypatch.setattr("kforge_script.cli.progress._DELAY", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "1 rounds checked" in check(LINE).err
