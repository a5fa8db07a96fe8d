"""Whatever the cores do, a command prints what one process would."""

import json
import subprocess
import sys

import pytest

from kforge_script import Ledger, PrivateKey, Template, dice, kas, write_transaction
from kforge_script.cli import batches
from kforge_script.cli.main import run
from kforge_script.formats import documents, write_coin

SEVEN = 'branch go(n: number)\n7 OpEqual require "it is seven"\n'


def line(tx):
    return json.dumps(write_transaction(tx)) + "\n"


@pytest.fixture
def bet():
    return "".join(map(line, dice.play_demo(dice.Terms()).transactions))


@pytest.fixture
def both_ways(monkeypatch, capsys):
    """Runs a command alone and then with workers. Gives the result, and the results made here."""

    def compare(*arguments, command="check"):
        alone = run([command, *map(str, arguments)]), capsys.readouterr()
        here, entries_in = [], batches.entries_in
        monkeypatch.setattr(batches, "entries_in", lambda *a: here.extend(a[0]) or entries_in(*a))
        monkeypatch.setattr(batches, "_cores", lambda: 2)
        monkeypatch.setattr(batches, "POOL_THRESHOLD", 0)
        monkeypatch.setattr(batches, "BATCH_SIZE", 1)
        monkeypatch.setattr(documents, "_CHUNK", 4096)
        assert (run([command, *map(str, arguments)]), capsys.readouterr()) == alone
        return *alone, len(here)

    return compare


@pytest.mark.parametrize("form", [[], pytest.param(["--json"], marks=pytest.mark.slow)])
def test_workers_explain_failures_and_report_bad_lines_in_order(both_ways, bet, tmp_path, form):
    (template := tmp_path / "seven.kasm").write_text(SEVEN)
    seven = Template.load(template).compile()
    utxo = Ledger().fund(seven, kas(1))
    spend = seven.spend(utxo, "go", n=7, to=PrivateKey.generate().address)
    (utxos := tmp_path / "utxos").write_text(json.dumps(write_coin(utxo)))
    too_deep_to_pickle = "[" * 600 + "]" * 600 + "\n"
    odd = line(spend.with_witness(0, 0, b"\x08")) + "{broken\n"
    (file := tmp_path / "batch").write_text((bet * 2 + odd) * 5 + too_deep_to_pickle + bet * 2)
    status, printed, here = both_ways(file, "--template", template, "--utxos", utxos, *form)
    assert (status, printed.err.count("not valid JSON")) == (2, 5)
    assert printed.out.count("it is seven") >= 5
    assert here < 30


@pytest.mark.parametrize("to", ["pskb", pytest.param("wasm", marks=pytest.mark.slow)])
def test_workers_convert_up_to_the_same_depth_of_wrappers(both_ways, bet, tmp_path, to):
    first = bet.partition("\n")[0]
    wrapped = ['{"transaction":' * n + first + "}" * n + "\n" for n in (16, 17)]
    (file := tmp_path / "batch").write_text(bet * 3 + "".join(wrapped) + bet * 3)
    status, printed, here = both_ways(file, "--to", to, command="convert")
    assert (status, printed.err.count("nested deeper")) == (2, 1)
    assert printed.out
    assert here < 10


@pytest.mark.slow
def test_junk_ends_the_file_at_the_same_line(both_ways, bet, tmp_path):
    (file := tmp_path / "batch").write_text(bet * 3 + '{"no": "transaction"}\n' * 1500 + bet)
    assert "stopped, as the last 1,000" in both_ways(file)[1].err


def test_it_works_where_there_are_no_processes(both_ways, bet, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "multiprocessing", None)
    (file := tmp_path / "batch").write_text(bet * 5)
    status, _, here = both_ways(file, "--json")
    assert (status, here) == (0, 20)


@pytest.mark.slow
def test_a_pipe_that_pauses_gets_every_answer_so_far(bet):
    count = 2 * batches.POOL_THRESHOLD // len(bet)
    feed = f"import sys; print({bet!r} * {count}, flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", feed], **pipes) as feeder:
        command = [sys.executable, "-m", "kforge_script", "check", "-", "--json"]
        with subprocess.Popen(command, stdin=feeder.stdout, stdout=subprocess.PIPE) as checker:
            answers = [checker.stdout.readline() for _ in range(4 * count)]
            feeder.stdin.close()
    assert (answers, checker.returncode) == (answers[:4] * count, 0)
    assert len(set(answers)) == 4
