import json
import re
import tracemalloc
from dataclasses import replace

import pytest

from kforge_script.errors import InputError
from kforge_script.formats import (
    documents,
    read_coin,
    read_coins,
    read_transaction,
    read_transactions,
    with_coins,
    write_coin,
    write_transaction,
)
from tests.conftest import RECORDINGS
from tests.formats.samples import as_rest
from tests.rules.spends import WALLET, payment, script_spend

TX = payment()
SDK = write_transaction(TX)
LINE, PRETTY = json.dumps(SDK), json.dumps(SDK, indent=2)
COIN = TX.coins[0]
OUTPOINT = {"transactionId": "ab" * 32, "index": 0}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / "file.json"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def respell_hex(text, change):
    return re.sub(r'"([0-9a-f]{40,})"', lambda found: f'"{change(found[1])}"', text)


VARIANTS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: f"{text}\n".replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "blank lines": lambda text: f"\n\n{text}\n \n".replace("\n", "\n\n"),
    "upper case": lambda text: respell_hex(text, str.upper),
    "0x": lambda text: respell_hex(text, "0x{}".format),
    "extra fields": lambda text: text.replace("{", '{"note": {"by": "é"},'),
    "ansi": lambda text: text.replace("{", '{"note": "é",').encode("cp1252"),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", ["sdk", "rpc", "wasm", "rest"])
def test_a_file_as_people_save_it_reads_like_the_clean_one(saved, name, variant):
    clean = (RECORDINGS / "formats" / f"{name}.json").read_text()
    assert list(read_transactions(saved(VARIANTS[variant](clean)))) == [read_transaction(clean)]


@pytest.mark.parametrize(
    "content",
    [
        f"{LINE}\n{LINE}",
        f"{PRETTY}\n{PRETTY}\n",
        f"\ufeff{LINE}\n\ufeff{LINE}\n",
        f"[{LINE}]\n[{LINE}]",
        json.dumps([SDK, {"transaction": SDK}], indent=1),
        {"block": {"header": {}, "transactions": [SDK, SDK]}},
        {"getBlockResponse": {"block": {"transactions": [SDK, SDK]}}},
        {"id": 1, "params": {"mempoolEntries": [{"fee": 1, "transaction": SDK}] * 2}},
    ],
    ids=range(8),
)
@pytest.mark.parametrize("chunk", [7, 65_536])
def test_batches_and_wrappers(saved, monkeypatch, content, chunk):
    monkeypatch.setattr(documents, "_CHUNK", chunk)
    assert list(read_transactions(saved(content))) == [TX, TX]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (LINE[:100], "not valid JSON"),
        ('{"inputs": [', "not valid JSON"),
        (PRETTY.replace('"gas": 0', '"gas" 0'), "not valid JSON"),
        (repr(SDK), "json.dumps"),
        ("Fetching...", "expected JSON"),
        ("PSKTzz", "the PSKT is not hex"),
        ('{"detail": "Not found"}', "its fields are detail"),
        ("[" * 100_000, "nested too deeply"),
        ('{"transaction":' * 20 + LINE + "}" * 20, "limit of 16"),
        ('{"gas": ' + "9" * 5_000 + "}", "thousands of digits"),
        (json.dumps({"inputs": [0] * 10_001}), "limit of 10,000"),
        (json.dumps({"inputs": [], "payload": "00" * 4_000_000}), "limit of 4,000,000"),
        (json.dumps({"transactions": [{**SDK, "gas": "x"}]}), "transactions[0].gas"),
    ],
    ids=range(13),
)
def test_one_bad_line_loses_no_other(saved, bad, message):
    first, error, *others = read_transactions(saved(f"{LINE}\n{bad}\n{LINE}\n{LINE}\n"))
    assert [first, *others] == [TX] * 3
    assert "file.json, line 2: " in str(error)
    assert message in str(error)


def test_one_bad_item_of_an_array_loses_no_other(saved):
    text = json.dumps([SDK, {**SDK, "gas": "GAS"}, 5, SDK], indent=2).replace('"GAS"', "GAS")
    first, broken, number, last = read_transactions(saved(text))
    assert first == last == TX
    assert "not valid JSON" in str(broken)
    assert "[2] must be an object" in str(number)


def test_an_array_that_is_cut_short_says_so(saved):
    first, error = read_transactions(saved(f"[{LINE},"))
    assert first == TX
    assert "cut short" in str(error)


def test_a_value_over_the_limit_is_passed_over(saved, monkeypatch):
    monkeypatch.setattr(documents, "MAX_CHARACTERS", 100_000)
    error, tx = read_transactions(saved(f'{{"payload": "{"0" * 300_000}"}}\n{LINE}'))
    assert "over the limit of 100,000 characters" in str(error)
    assert tx == TX


@pytest.mark.parametrize("content", ["", " \n", "[]", '{"transactions": []}'])
def test_a_file_without_transactions_is_an_error(saved, content):
    with pytest.raises(InputError, match="holds no transaction"):
        list(read_transactions(saved(content)))


def test_read_transaction_takes_only_one():
    with pytest.raises(InputError, match="several"):
        read_transaction([SDK, SDK])


@pytest.mark.parametrize("layout", ["{}", "[{}]"])
def test_a_batch_is_streamed(saved, layout):
    line = json.dumps(write_transaction(payment(payload=bytes(10_000))))
    path = saved(layout.format(",\n".join([line] * 300)))
    tracemalloc.start()
    try:
        assert sum(tx.version for tx in read_transactions(path)) == 300
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 5
    finally:
        tracemalloc.stop()


def test_a_rest_spend_of_175_kilobytes(saved):
    tx = script_spend("OpDrop 1", bytes(175_000))
    [found] = read_transactions(saved(json.dumps(as_rest(tx), indent=1).encode("utf-16")))
    assert found.hash == tx.hash


REST_ENTRY = {
    "amount": str(COIN.amount),
    "scriptPublicKey": {"scriptPublicKey": WALLET.script.hex()},
    "blockDaaScore": "100",
    "isCoinbase": False,
}


@pytest.mark.parametrize(
    "listing",
    [
        [{"address": "", "outpoint": OUTPOINT, "utxoEntry": REST_ENTRY}],
        {"entries": [{"outpoint": OUTPOINT, "utxoEntry": write_coin(COIN, "rpc")}]},
        [{"entry": write_coin(COIN)}],
        write_coin(COIN),
    ],
    ids=["rest", "rpc", "wasm", "sdk"],
)
def test_coin_listings_read_as_they_are(saved, listing):
    assert read_coins(saved(listing)) == [
        replace(COIN, covenant_known="covenantId" in str(listing))
    ]


def test_transactions_serve_as_coins(saved):
    spent, made = read_coins(saved(LINE))
    assert (spent, made) == (COIN, replace(TX.coin(0), daa_score=None))


def test_an_incomplete_transaction_makes_coins_under_its_stated_id(saved):
    tx = payment(lock_time=5)
    assert read_coins(saved(as_rest(tx)))[1].outpoint == tx.coin(0).outpoint


def test_a_listing_completes_a_coin_and_erases_nothing():
    tx = TX.with_input(0, coin=replace(COIN, daa_score=None, covenant_id=b"\x07" * 32))
    listed = read_coin({"outpoint": OUTPOINT, "utxoEntry": REST_ENTRY})
    assert with_coins(tx, [listed]).coins == (replace(COIN, covenant_id=b"\x07" * 32),)


def test_coins_that_disagree_are_refused():
    with pytest.raises(InputError, match="different amounts"):
        with_coins(TX, [replace(COIN, amount=1)])
    bound = TX.with_input(0, coin=replace(COIN, covenant_id=b"\x08" * 32))
    with pytest.raises(InputError, match="different covenant ids"):
        with_coins(bound, [replace(COIN, covenant_id=b"\x07" * 32)])


def test_an_empty_file_is_not_an_empty_listing(tmp_path):
    (file := tmp_path / "coins.json").write_text("[]")
    assert read_coins(file) == []
    file.write_text("")
    with pytest.raises(InputError, match="is empty"):
        read_coins(file)
