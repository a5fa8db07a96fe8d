"""Channels with real processes, each side killed while bets are flying."""

import json
import random
import signal
import socket
import time
from pathlib import Path

from kforge_script.dice.channel.terms import SETTLEMENT_FEE
from kforge_script.tx import kas

_DEPOSIT = 5


def open_house(stage):
    """On a port that stays the same across restarts."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    return stage.seen(stage.open_house(rooms=1, listen=address), "listening")["url"]


def play(stage, url, key, *options, **piping):
    where = ("--dir", stage.folder / "channels", "--deposit", _DEPOSIT, "--yes")
    return stage.start("channel", url, *stage.as_owner_of(key), *where, *options, **piping)


def _play_on(stage, url, key):
    return play(stage, url, key, "--stake", "0.0001", "--chance", "49.5", "--bets", 100_000)


def _in_mid_bet(stage, player):
    """Wait until the player's file grows, and then for a random part of a bet."""
    path = Path(stage.seen(player, "opening")["file"])
    stage.seen(player, "ready")
    size = path.stat().st_size
    stage.until(lambda: path.stat().st_size > size + 5_000 or player.ended)
    time.sleep(random.random() / 200)
    return path


def check_books(stage, results):
    """Each player holds what its bets came to less its fees, and the house has the rest."""
    for key, result in results:
        assert result["valid"], result
        won = result["balance"] - kas(_DEPOSIT)
        spent = kas(10) + won - stage.balance(key)
        assert result["ending"] in ("CLOSE", "SETTLE"), result
        assert 0 < spent <= result["fees"] + SETTLEMENT_FEE < kas("0.05"), (spent, result)
    stage.drain()
    status = stage.status()
    assert status.profit == stage.balance(stage.house_key) - kas(1_000)
    lost = sum(result["balance"] - kas(_DEPOSIT) for _, result in results)
    assert status.channels.profit >= -lost - kas("0.01") * len(results)
    assert status.channels.bets >= sum(result["bets"] for _, result in results)


def channel_kills(stage, kills=50):
    stage.rate = 10
    keys = [stage.new_key() for _ in range(2 * kills + 1)]
    url, results, unanswered = open_house(stage), [], 0

    player = None
    for _ in range(kills):
        if player is None:
            player = _play_on(stage, url, key := keys.pop())
        _in_mid_bet(stage, player)
        stage.house.kill()
        stage.seen(stage.restart_house(), "listening")
        if player.events("claiming") or player.ended:  # The restart outlasted its patience.
            results.append((key, stage.finish(player)))
            player = None
    if player:
        player.process.send_signal(signal.SIGINT)
        results.append((key, stage.finish(player)))
    channels = len(results)

    claims = []
    for _ in range(kills):
        path = _in_mid_bet(stage, player := _play_on(stage, url, key := keys.pop()))
        player.kill()
        unanswered += json.loads(path.read_text().splitlines()[-1])["type"] == "bet"
        claim = stage.claim(path, "--wait", "--depth", stage.depth)
        claims.append((key, claim, len(player.events("bet"))))
    for key, claim, shown in claims:
        results.append((key, stage.finish(claim)))
        assert results[-1][1]["bets"] >= shown
    check_books(stage, results)
    return {
        "bets": sum(result["bets"] for _, result in results),
        "channels that the house's kills took": channels,
        "players killed with a bet unanswered": unanswered,
    }
