"""How long a bet takes, and what many open rooms cost the house, at ten blocks a second."""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from kforge_script.build import Spend, build, pay
from kforge_script.dice import Bet
from kforge_script.dice.terms import CONFIRMATION_DEPTH
from kforge_script.tx import ScriptPublicKey, kas
from tools.table import tricks

RATE = 10
_WINDOWS = {"player_window": 18_000, "house_window": 36_000}


def _spread(seconds):
    return {"median": round(statistics.median(seconds), 2), "worst": round(max(seconds), 2)}


def _timed_bet(stage, key):
    start = time.monotonic()
    play = stage.play(key)
    stage.finish(play)
    return time.monotonic() - start


def bet_time(stage, bets=3):
    """From starting `kforge dice play` to its exit, with the default depth."""
    stage.rate, stage.depth, key = RATE, CONFIRMATION_DEPTH, stage.new_key(kas(100))
    stage.open_house(**_WINDOWS)
    stage.open_rooms(5)
    seconds = [_timed_bet(stage, key) for _ in range(bets)]
    return {"two depths": 2 * stage.depth / RATE, "seconds": _spread(seconds)}


_READER = """
import itertools, sys, time
from kforge_script.chain import Follower, Node

with Node(sys.argv[1]) as node:
    seen, start = itertools.count(), time.monotonic()
    follower = Follower(node, bytes.fromhex(sys.argv[2]))
    follower.on_transaction = lambda tx, block: next(seen)
    follower.sync()
    peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    print(next(seen), time.monotonic() - start, peak // 1_000)
"""


def _fill_blocks(node, coins, rounds, payee):
    for _ in range(rounds):
        for index, coin in enumerate(coins):
            node.submit(tx := build([Spend(coin, [b"\x51"])], change=coin.script, checked=False))
            coins[index] = tx.coin(0)
        node.mine(1, payee)
    node.mine(2)


def following(stage, transactions=60_000):
    """A new process catches up on busy blocks: a third, all, and more with OpTrue rewards."""
    node, key, width = stage.chain, stage.new_key(kas(8_100)), 200
    outputs = [pay(ScriptPublicKey.pay_to_script(b"\x51"), kas(40))] * width
    coins = node.confirm(build(outputs=outputs, payer=key, coins=stage.coins(key)))[:width]
    report, start, third = {}, node.tip(), transactions // 3 // width

    def measure(name, since):
        command = [sys.executable, "-c", _READER, node.url, since.hex()]
        count, seconds, peak = map(float, subprocess.check_output(command).split())
        report[name] = {"transactions": count, "a second": round(count / seconds), "peak MB": peak}

    _fill_blocks(node, coins, third, None)
    measure("a third", start)
    _fill_blocks(node, coins, 2 * third, None)
    measure("all", start)
    start = node.tip()
    _fill_blocks(node, coins, third, ScriptPublicKey(b"\x51"))
    measure("with OpTrue rewards", start)
    return report


def _settlement_delay(stage, key, bet):
    """From the block that brings the reveal to depth, until the node holds the settlement."""
    revealed = tricks.play_out(stage, bet, key)
    (coin,) = stage.chain.coins([revealed.coin.script])
    stage.until(lambda: stage.chain.daa_score() >= coin.daa_score + stage.depth)
    start = time.monotonic()
    while stage.holds(revealed) and not stage.pending_spend(revealed):
        assert time.monotonic() - start < 60, "the house has not settled"
        time.sleep(0.005)
        if time.monotonic() >= stage.next_block:
            stage.step()
    return time.monotonic() - start


def many_rooms(stage, rooms=1_000, bets=20):
    key, start = stage.new_key(kas(100)), time.monotonic()
    house = stage.open_house(10 * rooms, rooms=rooms, **_WINDOWS)
    early = []
    while len(listed := stage.listed()) < rooms:
        assert not house.ended, house.errors
        stage.run(100)
        if listed:
            bet = Bet(listed[-1]).after(listed[-1].funding)
            early.append(_settlement_delay(stage, key, bet))
    opening, stage.rate = time.monotonic() - start, RATE
    delays = [_settlement_delay(stage, key, bet) for bet in stage.open_rooms(rooms)[:bets]]
    whole_bet = _timed_bet(stage, key)
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{house.process.pid}/status").read_text())
    house.kill()
    start = time.monotonic()
    stage.seen(stage.restart_house(), "started")
    return {
        "seconds to restart": round(time.monotonic() - start, 1),
        "seconds to open the rooms": round(opening),
        "settlement delay while opening them": _spread(early),
        "settlement delay": _spread(delays),
        "a bet, less two depths": round(whole_bet - 2 * stage.depth / RATE, 2),
        "peak MB": int(peak[1]) // 1_000,
    }
