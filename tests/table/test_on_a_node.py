"""The real commands against a real node. `python -m tools.table` runs the long versions."""

import os
import pty
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import termios
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from kforge_script.chain.rpc import Rpc
from kforge_script.tx import ScriptPublicKey, kas
from tests.chain.links import Link
from tests.conftest import installed
from tools.table import runs, tricks
from tools.table.processes import PATIENCE_SECONDS, Processes

GUIDE = Path(__file__).parents[2] / "docs" / "house.md"
SAMPLES = Path(__file__).parent / "samples"

_set_handler = signal.signal

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _own_signal_handlers(monkeypatch):
    """The commands that run in this process must not take over pytest's."""
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)


@pytest.fixture
def real(simnet, tmp_path):
    with Processes(simnet, tmp_path, rate=60) as stage:
        yield stage


def test_five_players_at_once_and_every_sompi_accounted_for(real):
    outcomes = runs.many_bets(real, bets=5)["outcomes"]
    assert outcomes.get("win", 0) + outcomes.get("lose", 0) == 5


def test_the_house_is_killed_and_the_node_restarted(real):
    runs.crashes(real, kills=3, restarts=1, players=1)


@pytest.mark.parametrize("run", [runs.dead_players, runs.cheats, runs.crowded, runs.secrets])
def test_scenario(real, run):
    run(real)


def test_a_miner_who_pays_rewards_to_optrue_stops_nobody(real, monkeypatch):
    key, mine = real.new_key(), real.chain.mine
    real.open_house(rooms=1)
    real.open_rooms()
    monkeypatch.setattr(real.chain, "mine", lambda blocks=1: mine(blocks, ScriptPublicKey(b"\x51")))
    for _ in range(2):
        finished = real.finish(real.play(key))
        assert (finished["outcome"] in ("win", "lose"), finished["valid"]) == (True, True)
        real.house.kill()
        real.restart_house()
    real.drain()
    assert real.balance(real.house_key) == kas(1_000) + real.status().profit


def test_a_link_that_closes_on_the_join_costs_no_ticket(real):
    key = real.new_key()
    real.open_house(rooms=1)
    room = real.open_rooms()[0].room
    with Link(real.chain) as link:
        link.cut_after(room.covenant.script)
        finished = real.finish(real.play(key, node=link.url))
    assert (link.cuts, finished["outcome"] in ("win", "lose")) == (1, True)
    assert len(list((real.folder / "tickets").glob("ticket-*"))) == 1


def test_a_house_waits_for_its_node_and_replaces_a_silent_link(real):
    key, real.rate = real.new_key(), 20
    with Link(real.chain) as link:
        link.refusing = True
        house = real.open_house(node=link.url, rooms=1, house_window=3_000)
        real.seen(house, "node-lost")
        link.refusing = False
        bet = real.open_rooms()[0]
        link.go_silent()
        tricks.settled(real, tricks.play_out(real, bet, key))


def hears_hangups():
    """Under nohup the house would rightly ignore them."""
    _set_handler(signal.SIGHUP, signal.SIG_DFL)


def test_a_paused_terminal_blocks_no_settlement_and_a_hangup_withdraws_the_rooms(real):
    key, owner = real.new_key(), real.as_owner_of(real.house_key)
    real.chain.fund(real.house_key, kas(100))
    command = [sys.executable, "-m", "kforge_script", "dice", "house", *map(str, owner)]
    keyboard, terminal = pty.openpty()
    with ExitStack() as stack:
        for descriptor in (keyboard, terminal):
            stack.callback(os.close, descriptor)
        house = subprocess.Popen(
            [*command, "--dir", real.house_folder],
            stdout=terminal,
            stderr=terminal,
            preexec_fn=hears_hangups,
        )
        stack.enter_context(house)
        stack.callback(house.kill)
        real.open_rooms(5)
        termios.tcflow(terminal, termios.TCOOFF)  # as Ctrl-S does
        for _ in range(3):
            assert real.finish(real.play(key))["outcome"] in ("win", "lose")
        kept = real.open_rooms(5)
        house.send_signal(signal.SIGHUP)
        real.until(lambda: house.poll() is not None)
    assert (house.returncode, any(map(real.holds, kept)), real.listed()) == (0, False, [])


def test_recover_rebuilds_a_house_from_its_key(real):
    key = real.new_key()
    real.open_house(rooms=2)
    bet = real.open_rooms(2)[0]
    real.house.kill()
    shutil.rmtree(real.house_folder)
    revealed = tricks.play_out(real, bet, key)
    owner = real.as_owner_of(real.house_key)[:-2]
    where = "--dir", real.house_folder, "--mirror", real.folder / "mirror.db"
    rebuilt = real.finish(real.start("recover", *owner, *where))
    assert rebuilt["message"].endswith(" ".join(map(str, where)))
    assert (rebuilt["openRooms"], len(rebuilt["games"])) == (1, 1)
    real.restart_house()
    tricks.settled(real, revealed)


def test_a_game_in_a_gap_of_history_is_settled(real):
    key = real.new_key()
    real.open_house(rooms=2)
    bet = real.open_rooms(2)[0]
    real.house.kill()
    with closing(sqlite3.connect(real.house_folder / "house.db")) as db, db:
        db.execute("UPDATE house SET cursor = ?", [bytes(range(32))])
    real.chain.mine(2_600)  # more than a node's page
    revealed = tricks.play_out(real, bet, key)
    real.seen(real.restart_house(), "history-gap")
    tricks.settled(real, revealed)
    real.drain()
    assert real.balance(real.house_key) == kas(1_000) + real.status().profit


def test_a_second_house_a_closed_log_and_an_interrupted_player(real, kforge):
    key, owner = real.new_key(), real.as_owner_of(real.house_key)
    real.chain.fund(real.house_key, kas(10))
    arguments = ["dice", "house", *map(str, owner), "--dir", str(real.house_folder)]
    command = [sys.executable, "-m", "kforge_script", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as house:
        try:
            house.stdout.close()
            real.open_rooms()
            second = kforge(*arguments)
            assert (second.status, "another house is running" in second.err) == (1, True)
            play = real.play(key)
            ticket = real.seen(play, "revealed") and play.events("joining")[0]["ticket"]
            play.process.send_signal(signal.SIGINT)
            assert play.process.wait(PATIENCE_SECONDS) == 130
            assert f"To finish: kforge dice claim {ticket}" in play.errors
            assert f"--depth {real.depth} --wait" in play.errors
            assert real.finish(real.claim(ticket, "--wait"))["outcome"] in ("win", "lose")
        finally:
            house.kill()


@pytest.mark.parametrize(
    ("flaw", "complaint"),
    [
        ({"isSynced": False}, "not synced"),
        ({"hasUtxoIndex": False}, "--utxoindex"),
        ({"networkId": "mainnet"}, "--arm-mainnet"),
    ],
)
def test_every_command_refuses_an_unfit_node(real, kforge, monkeypatch, flaw, complaint):
    call, owner = Rpc.call_each, real.as_owner_of(real.house_key)

    def flawed(rpc, method, requests):
        changes = flaw if method == "get_server_info" else {}
        return [answer | changes for answer in call(rpc, method, requests)]

    monkeypatch.setattr(Rpc, "call_each", flawed)
    for arguments, words in (
        # A house waits for a node to sync.
        *[(("house", "--dir", real.house_folder), complaint)] * ("isSynced" not in flaw),
        (("play", SAMPLES / "lobby.json", "--yes"), complaint),
        (("claim", SAMPLES / "ticket.json"), complaint.replace("--arm-mainnet", "is for simnet")),
    ):
        finished = kforge("dice", *arguments, *owner)
        assert finished.status in (1, 2)
        assert words in finished.err
    assert not real.house_folder.exists()


def test_a_second_private_node_does_not_mine_on_the_first(simnet, kforge):
    score, finished = simnet.daa_score(), kforge("simnet", "--port", simnet.url.split(":")[-1])
    assert (finished.status, simnet.daa_score()) == (2, score)
    assert "cannot listen on port" in finished.err


def test_an_amount_that_cannot_be_paid_is_refused_before_anything_is_made(kforge, tmp_path):
    finished = kforge("simnet", tmp_path / "a.key", "--amount", 1_000_000)
    assert (finished.status, "at most 20,000 KAS" in finished.err) == (2, True)
    assert not (tmp_path / "a.key").exists()


def test_the_banner_gives_the_shortest_window_held_and_a_warning_stops_nothing(real):
    real.open_house(rooms=1)
    real.open_rooms()
    real.house.kill()
    lobby = real.key_files[real.house_key.public].with_name("lobby.json")
    house = real.open_house(0, house_window=36_000, lobby=lobby)
    assert "away for over 60 seconds" in real.seen(house, "started")["message"]
    assert "warning:" in house.errors
    assert "--lobby" not in house.errors


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def test_the_guides_recipe(tmp_path):
    """As written, but for its two port numbers. An ellipsis in its output stands for anything."""
    installed("kaspad")
    recipe = re.search(r"```console\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]
    ports = {"17510": free_port(), "8000": free_port()}
    recipe = re.sub("|".join(ports), lambda found: ports[found[0]], recipe)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with ExitStack() as running:
        for index, (command, shown) in enumerate(re.findall(r"\$ (.*)\n(.*)\n", recipe)):
            log, expected = tmp_path / f"{index}.log", ".*".join(map(re.escape, shown.split("…")))
            process = subprocess.Popen(
                ["bash", "-c", f"exec {command.removesuffix('&')} > {log.name} 2>&1"],
                cwd=tmp_path,
                env=os.environ | {"PATH": path},
            )
            running.enter_context(process)
            running.callback(process.terminate)
            if not command.endswith("&"):
                assert process.wait(PATIENCE_SECONDS) == 0, log.read_text()
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not (log.exists() and re.search(expected, log.read_text())):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.02)
    assert len(list(tmp_path.glob("receipt-*.json"))) == 1
