"""One real house process, on a real node, that holds 10,000 channels. It needs Linux."""

import asyncio
import json
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from websockets.asyncio.client import connect

from kforge_script import PrivateKey, kas, pay
from kforge_script.build import build
from kforge_script.chain import Simnet
from kforge_script.dice.channel import Application, House, Limits, Player, Table
from kforge_script.dice.channel.journal import Journal
from kforge_script.dice.channel.link import Link
from kforge_script.dice.channel.store import STORE_FILE, Mirror, Store, usual_mirror
from tools.table.processes import Processes

HEADER = ("Channels", "Result")
CHANNELS, PLAYING, SECONDS = 10_000, 200, 10
_AT_ONCE, _STAKE = 100, 1_000


def _pieces(node, key):
    coins = [node.fund(key, kas(5_000))]
    outputs = [pay(key.address, kas(49))] * _AT_ONCE
    return node.confirm(build(outputs=outputs, payer=key, coins=coins))[:_AT_ONCE]


def _open_channels(stage) -> list[list[dict]]:
    """Through both state machines, straight into the house's store. Gives the players' entries."""
    node, key, wallet = stage.chain, stage.house_key, PrivateKey.generate()
    mirror = Mirror(usual_mirror(node.network, key.public))
    table = Table(leverage=1, total_backing=kas(5_000), max_unfunded=_AT_ONCE + 1)
    pairs, histories = list(zip(_pieces(node, key), _pieces(node, wallet), strict=True)), []
    with closing(Store(stage.house_folder / STORE_FILE, mirror, str(key.address))) as store:
        house = House(node.network, key, table, store.save)
        for _ in range(CHANNELS // _AT_ONCE):
            house.now, fundings = node.daa_score(), {}
            for anchor, coin in pairs:
                house.anchors, entries = [anchor], []
                asking = Application(node.network, wallet, [coin], kas("0.1"))
                offer = house.answer(asking.request())
                player, fund = asking.accept(offer, Limits(), bytes(32), entries.append)
                house.answer(fund, [coin])
                fundings[player.terms.id] = house.duty(house.accounts[player.terms.id]).build(None)
                node.submit(fundings[player.terms.id])
                histories.append(entries)
            while node.pending_spends(key):
                node.mine()
            node.mine()
            for name, funding in fundings.items():
                account = house.accounts[name]
                house.observe(account, account.channel.after(funding, node.daa_score()))
            store.cursor = node.tip()
            store.commit()
            pairs = [(funding.coin(1, 0), funding.coin(2, 0)) for funding in fundings.values()]
    return histories[: PLAYING + 1]


def _durable_write(folder: Path) -> float:
    times = []
    with (folder / "sync").open("wb", buffering=0) as stream:
        for _ in range(500):
            start = time.perf_counter()
            stream.write(bytes(400))
            os.fsync(stream.fileno())
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def _one_player(url: str, entries: list[dict], folder: Path) -> float:
    """The median from deciding on a bet to holding its checked result, with the player's file."""
    times = []
    with closing(Journal(folder)) as journal, closing(Link(url)) as link:
        journal.append(entries[0])
        player = Player.restore(entries, journal.append)
        for _ in range(1_000):
            start = time.perf_counter()
            player.result(link.ask(player.bet(_STAKE, 50)))
            times.append(time.perf_counter() - start)
    return statistics.median(times)


async def _many_players(url: str, histories: list[list[dict]]) -> tuple[int, float]:
    async def play(entries):
        player = Player.restore(entries, lambda entry: None)
        async with connect(Link(url).url, proxy=None, compression=None, open_timeout=60) as socket:
            while time.perf_counter() < start + SECONDS:
                await socket.send(json.dumps(player.bet(_STAKE, 50)))
                player.result(await socket.recv())
        return player.history.voucher.round - 1

    start = time.perf_counter()
    return sum(await asyncio.gather(*map(play, histories))), time.perf_counter() - start


def _cpu_seconds(process: Path) -> float:
    fields = (process / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def rows() -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as name, Simnet() as node:
        folder = Path(name)
        with Processes(node, folder, rate=10) as stage:
            os.environ["XDG_STATE_HOME"] = str(stage.state)
            first, *histories = _open_channels(stage)
            node.mine(2 * stage.depth)
            house = stage.open_house(0, rooms=0, listen="127.0.0.1:0")
            url, process = stage.seen(house, "listening")["url"], Path(f"/proc/{house.process.pid}")
            with closing(Link(url, 60)) as link:
                player = Player.restore(first, lambda entry: None)
                stage.until(lambda: player.is_ready(link.ask(player.status())))

            write, median = _durable_write(folder), _one_player(url, first, folder)
            yield (
                "The median bet",
                f"{median * 1e3:.2f} ms, beside {2 * write * 1e3:.2f} ms for two durable writes",
            )

            before = _cpu_seconds(process)
            bets, seconds = asyncio.run(_many_players(url, histories))
            each = (_cpu_seconds(process) - before) / bets
            yield (
                f"{PLAYING} players at once",
                f"{bets / seconds:,.0f} bets a second, at {each * 1e6:.0f} µs of the house's CPU",
            )

            peak = int((process / "status").read_text().partition("VmHWM:")[2].split()[0])
            yield f"The house with {CHANNELS:,} open", f"{peak / 1024:.0f} MB at the peak"
