"""The real commands, as separate processes, against a real node."""

import json
import os
import subprocess
from urllib.request import ProxyHandler, build_opener

import pytest

from kforge_script import kas
from tools.table import channels
from tools.table.processes import Processes

pytestmark = pytest.mark.slow


@pytest.fixture
def stage(simnet, tmp_path):
    with Processes(simnet, tmp_path, rate=10) as stage:
        yield stage


def test_players_open_at_once_beside_rooms_and_one_is_asked_for_each_bet(stage):
    keys = [stage.new_key() for _ in range(3)]
    url = channels.open_house(stage)
    asked = channels.play(stage, url, keys[0], stdin=subprocess.PIPE)
    with asked.process.stdin as keyboard:
        keyboard.write(b"0.1 49.5\n\nnonsense\n99 50\n0.2 KAS at 10%\nq\n")
    wagers = ("--stake", "0.01", "--chance", "50", "--bets", 100)
    others = [channels.play(stage, url, key, *wagers) for key in keys[1:]]
    results = [stage.finish(each) for each in (asked, *others)]
    assert [each["bets"] for each in results] == [3, 100, 100]
    assert "over the balance" in asked.events("refused")[0]["message"]
    for key, result in zip(keys, results, strict=True):
        assert stage.balance(key) == kas(5) + result["balance"] - result["fees"]
        assert result["fees"] <= kas("0.008")

    proof = stage.finish(stage.start("verify", results[1]["receipt"], "--node", stage.chain.url))
    assert (proof["valid"], proof["mined"]) == (True, True)
    with build_opener(ProxyHandler({})).open(f"{url}/health") as reply:
        assert json.load(reply)["healthy"]
    stage.open_rooms()
    assert stage.finish(stage.play(stage.new_key(), f"{url}/lobby.json"))["valid"]
    channels.check_books(stage, list(zip(keys, results, strict=True)))


def test_each_side_is_killed_in_mid_bet(stage):
    assert channels.channel_kills(stage, kills=2)["bets"] > 0


def test_a_house_is_rebuilt_from_its_mirror_and_a_watcher_sees_it_settle(stage):
    key, url = stage.new_key(), channels.open_house(stage)
    player = channels.play(stage, url, key, "--stake", "0.001", "--bets", 100_000)
    stage.seen(player, "bet")
    player.kill()
    stage.house.kill()
    file = player.events("opening")[-1]["file"]
    watcher = stage.start("watch", file, "--node", stage.chain.url)
    stage.seen(watcher, "watching")

    stage.house_folder = stage.folder / "new"
    owner = stage.as_owner_of(stage.house_key)[:4]
    rebuilt = stage.finish(stage.start("recover", *owner, "--dir", stage.house_folder))
    assert (rebuilt["channels"]["open"], rebuilt["channels"]["doubted"]) == (1, 1)
    stage.restart_house()
    result = stage.finish(stage.claim(file, "--wait", "--depth", stage.depth))
    assert (result["ending"], result["valid"]) == ("SETTLE", True)
    stage.until(lambda: "SETTLE" in [event["branch"] for event in watcher.events("mined")])
    assert stage.start("watch", file, "--node", stage.chain.url, "--once").process.wait(120) == 0


def test_a_killed_house_starts_on_a_full_disk_and_settles(stage):
    key, url = stage.new_key(), channels.open_house(stage)
    player = channels.play(stage, url, key, "--stake", "0.001", "--bets", 100_000)
    stage.seen(player, "bet")
    player.kill()
    stage.house.kill()
    command = ["sh", "-c", 'ulimit -f 0 && exec "$@"', "sh", *stage.house.process.args]
    environment = os.environ | {"XDG_STATE_HOME": str(stage.state)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as house:
        try:
            assert any(json.loads(line)["event"] == "channel-store-lost" for line in house.stdout)
            file = player.events("opening")[-1]["file"]
            result = stage.finish(stage.claim(file, "--wait", "--depth", stage.depth))
        finally:
            house.kill()
    assert (result["ending"], result["valid"]) == ("SETTLE", True)
