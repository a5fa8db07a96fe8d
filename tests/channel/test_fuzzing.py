"""Whatever is in a message or a channel's file, only our own errors are raised."""

import copy
import json
import random
from contextlib import suppress

import pytest

from kforge_script import kas
from kforge_script.dice.channel import Player, Receipt, verify
from kforge_script.dice.channel.client import Client, Waits
from kforge_script.dice.channel.journal import Journal, read_latest, read_receipt
from kforge_script.dice.channel.watcher import Watcher
from kforge_script.errors import KforgeError
from kforge_script.formats import Fields
from tests.channel.stage import LIMITS, Stage
from tests.channel.test_protocol import places

TRIES = 100
JUNK = [
    *(None, True, 1.5, [], [[]], [{}], {}, "", "\ud800", "\x00", "²", "0x", "9" * 5_000, "a:b"),
    *(-1, 0, 1, 2**32, 2**62 - 1, 2**63, 2**64 - 1, 2**64),
    *(byte * size for byte in ("00", "ff") for size in (1, 32, 48, 64, 65, 104)),
]


def spoiled(document):
    """Copies with junk in one place each, or a list that is too short or too long."""
    chance, everywhere = random.Random(1), list(places(document))
    for _ in range(TRIES):
        inner = spoilt = copy.deepcopy(document)
        *path, name = chance.choice(everywhere)
        for each in path:
            inner = inner[each]
        held = inner[name]
        near = [held[:-2], held * 2, held[::-1]] * 4 if isinstance(held, str | list) else []
        inner[name] = chance.choice(JUNK + near)
        yield spoilt


def survives(read, document):
    """The document itself must be taken, or the tries would show nothing."""
    read(document)
    for each in spoiled(document):
        with suppress(KforgeError):
            read(each)


def forget(entry):
    pass


@pytest.fixture(scope="module")
def claimed():
    s = Stage().open().play(1)
    s.player.bet(kas(1), 50)
    s.player.claim()
    s.claim(s.player.history.unanswered)
    steps = s.channel.steps_record()
    s.entries.append({"type": "seen", "cursor": s.chain.tip().hex(), "steps": steps})
    return s


def test_an_offer():
    s = Stage()
    offer = s.house.answer(s.application.request())
    survives(lambda each: s.application.accept(json.dumps(each), LIMITS, bytes(32), forget), offer)


def test_a_request_to_open_that_the_house_follows_up():
    s = Stage()

    def apply(request):
        for name in {**s.house._offers} if s.house.answer(request)["type"] == "offer" else ():
            signatures = ["00" * 65] * len(request["inputs"])
            fund = {"version": 1, "type": "fund", "channel": name.hex(), "signatures": signatures}
            assert s.house.answer(fund)["type"] == "error"
        s.house._offers.clear()

    request = s.application.request()
    survives(apply, request)
    vast = request["inputs"][0] | {"amount": 2**62 - 1}
    apply(request | {"inputs": [vast | {"outpoint": f"{'11' * 32}:{n}"} for n in range(16)]})


def take_refusal(player, reply):
    with pytest.raises(KforgeError):
        player.result(reply)


@pytest.mark.parametrize("kind", ["status", "result", "closed", "error"])
def test_a_reply(kind):
    s = Stage().open()
    player = s.player
    ask, take = {
        "status": (player.status, Player.is_ready),
        "result": (lambda: player.bet(kas(1), 50), Player.result),
        "closed": (lambda: player.close(s.channel), Player.closed),
        "error": (dict, take_refusal),
    }[kind]
    survives(lambda each: take(copy.copy(player), json.dumps(each)), s.house.answer(ask()))


def test_a_file_that_a_player_resumes_from(claimed):
    def resume(entries):
        client = Client.resume(claimed.chain, entries, forget, None, Waits())
        list(client.tick())
        client.conclude(entries)

    survives(resume, claimed.entries)


def test_a_file_that_is_watched(claimed):
    def watch(entries):
        watcher = Watcher(claimed.chain)
        return [*watcher.guard([dict(Fields(each).data) for each in entries]), *watcher.tick()]

    survives(watch, claimed.entries)


def test_a_receipt(claimed):
    def prove(document):
        receipt = Receipt.read(Fields(document))
        verify(receipt.history, receipt.transactions).to_dict()

    mined = [step.transaction for step in claimed.channel.steps]
    survives(prove, Receipt.of(claimed.entries, mined).to_dict())


def test_the_bytes_of_a_file(claimed, tmp_path):
    path, chance = tmp_path / "channel-1.jsonl", random.Random(1)
    whole = "".join(json.dumps(entry) + "\n" for entry in claimed.entries).encode()
    for _ in range(TRIES // 3):
        cut = chance.choice((0, chance.randrange(len(whole))))
        junk = chance.choice((b"", b"\n", b"\xff", b"\x00" * 9, b"[" * 9_000, b"\n[]\n"))
        path.write_bytes(whole[:cut] + junk + chance.choice((b"", whole[cut:])))
        for read in (read_receipt, read_latest, lambda path: Journal.reopen(path)[0].close()):
            with suppress(KforgeError):
                read(path)
