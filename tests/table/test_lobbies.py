"""A player trusts no lobby, whether it is a file or comes from a server."""

import json
import random
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kforge_script.dice import UnsafeRoomError
from kforge_script.dice.room_file import room_record
from kforge_script.dice.table import Limits, lobby, read_offers
from kforge_script.dice.table.player.choice import vet_room
from kforge_script.errors import InputError, KforgeError, RefusedError
from kforge_script.formats import Fields
from kforge_script.tx import ScriptPublicKey
from tests.table.stage import upto
from tools.table import tricks
from tools.table.stage import DEPTH, TERMS


@pytest.fixture(scope="module")
def serve():
    """Gives a loopback URL that answers with these bytes, or by calling this with the handler."""
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = answers[int(self.path[1:])]
            with suppress(OSError):
                if callable(answer):
                    answer(self)
                else:
                    self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + answer)

        def log_message(self, *parts):
            pass

    def url_of(answer):
        answers.append(answer)
        return f"http://127.0.0.1:{server.server_port}/{len(answers) - 1}"

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield url_of
        server.shutdown()


@pytest.fixture(params=["path", "url"])
def offer(request, serve, tmp_path):
    def source(content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (tmp_path / "offer.json").write_bytes(data)
        return serve(data) if request.param == "url" else str(tmp_path / "offer.json")

    return source


def listing(*records):
    return {"format": 1, "rooms": list(records)}


def refusal(stage, source, **options):
    stage.chain.sent.clear()
    with pytest.raises(KforgeError) as caught:
        list(stage.play(stage.new_key(), source, **{"patience": 0} | options))
    assert stage.chain.sent == stage.tickets() == []
    return caught.value


def test_lying_rooms_are_refused_and_an_honest_one_among_them_is_played(table, offer):
    room = table.listed()[0]
    honest = room_record(room)
    dearer = replace(room, terms=replace(TERMS, edge_bps=400))
    lies = [
        ("threshold is not", honest | {"threshold": 40_000}),
        ("script is not", room_record(dearer) | {"script": honest["script"]}),
        ("output 0 is not this room", room_record(dearer)),
        ("fees are not", room_record(replace(room, fees=room.fees._replace(house_timeout=1)))),
        ("window must be", room_record(replace(room, terms=replace(TERMS, house_window=10**8)))),
        ("not been funded", room_record(replace(room, funding=None))),
        ("program 3", honest | {"program": 3}),
        ("script is not", honest | {"program": 1}),
        ("has no format", {}),
    ]
    for complaint, record in lies:
        assert complaint in str(refusal(table, offer(record)))
        assert complaint in str(refusal(table, offer(listing(record))))
    source = offer(listing(*(record for _, record in lies), honest))
    assert upto(table.play(table.new_key(), source), "finished").data["valid"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"max_stake": TERMS.stake - 1}, "over your --max-stake"),
        ({"max_edge_bps": 99}, "over your --max-edge-bps"),
        ({"depth": 31}, "under 20 times the depth"),
        ({"approve": lambda room: False}, "no bet was made"),
    ],
)
def test_the_players_limits_hold(table, options, complaint):
    assert complaint in str(refusal(table, table.lobby, **options))


def test_a_copy_does_not_stand_in_for_a_room_that_is_taken(table, offer):
    bet = table.open_rooms()[0]
    table.stop_house()
    table.confirm(bet, tricks.join(table, bet, table.new_key())[0])
    table.chain.fund(bet.covenant, bet.room.amount)
    assert "is taken" in str(refusal(table, offer(room_record(bet.room))))


def test_a_room_near_its_expiry_is_refused(table, offer):
    room = table.listed()[0]
    table.chain.mine(room.expiry - table.chain.daa_score() - 99)
    assert "near or past its expiry" in str(refusal(table, offer(room_record(room))))


def test_a_padded_room_is_refused_before_it_can_swell_a_ticket(table, offer):
    room = table.listed()[0]
    coin = replace(room.funding.coins[0], script=ScriptPublicKey(bytes(2_000_000), 1))
    padded = replace(room, funding=room.funding.with_input(0, coin=coin))
    assert "is padded" in str(refusal(table, offer(room_record(padded))))


def test_a_folder_without_a_lobby_or_a_room_is_named(tmp_path):
    with pytest.raises(InputError, match="holds neither"):
        read_offers(str(tmp_path))


def test_a_room_on_another_network_is_refused(table):
    with pytest.raises(UnsafeRoomError, match="the node on testnet-10"):
        vet_room(Fields(room_record(table.listed()[0])), "testnet-10", Limits(DEPTH))


def test_after_a_lost_race_only_the_approved_terms_are_taken(table):
    bet = table.open_rooms()[0]

    def swap_the_terms(room):
        table.chain.submit(tricks.join(table, bet, table.new_key())[0])
        table.policy = replace(table.policy, terms=replace(TERMS, edge_bps=400))
        table.restart_house()
        table.open_rooms()
        return True

    with pytest.raises(RefusedError, match="no free room"):
        list(table.play(table.new_key(), approve=swap_the_terms, patience=0.05))
    assert table.tickets() == []


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "not valid JSON"),
        (b"<html>", "not valid JSON"),
        (b'{"format": 1, "rooms": [', "not valid JSON"),
        (b"[" * 100_000, "nested too deeply"),
        ([], "must be an object"),
        ({"format": 2, "rooms": []}, "has format 2"),
        ({"format": 1, "rooms": 5}, "must be a list"),
        (listing(*[{}] * 5_001), "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_lobby_is_named(offer, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read_offers(offer(content))


def endless(handler):
    handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    while True:
        handler.wfile.write(bytes(1 << 20))


def dripping(handler):
    for byte in b"HTTP/1.0 200 OK\r\n\r\n":
        handler.wfile.write(bytes([byte]))
        threading.Event().wait(0.03)


def looping(handler):
    handler.wfile.write(f"HTTP/1.0 302 Found\r\nLocation: {handler.path}\r\n\r\n".encode())


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (lambda handler: handler.send_error(404), "404"),
        (lambda handler: handler.wfile.write(b"nonsense"), "cannot fetch"),
        (looping, "redirect"),
        (endless, "larger than the limit"),
        (dripping, "cannot fetch"),
    ],
)
def test_a_broken_server_is_named(serve, monkeypatch, answer, complaint):
    if answer is dripping:
        monkeypatch.setattr(lobby, "_FETCH_SECONDS", 0.2)
    with pytest.raises(InputError, match=complaint):
        read_offers(serve(answer))


def _places(value, path=()):
    if isinstance(value, dict | list):
        for name in value if isinstance(value, dict) else range(len(value)):
            yield (*path, name)
            yield from _places(value[name], (*path, name))


ODDITIES = [None, -1, 0, 1, 2**63, 2**64 - 1, 10**30, 1.5, "", "00", "\x1b[2J", [], {}, True, [[]]]


def test_a_mangled_room_is_refused_cleanly_or_is_still_the_same_room(table):
    chance, room = random.Random(1), table.listed()[0]
    text, real = json.dumps(room_record(room)), table.open_rooms()[0]
    for *parents, name in _places(json.loads(text)):
        for oddity in chance.sample(ODDITIES, 5):
            record = place = json.loads(text)
            for parent in parents:
                place = place[parent]
            place[name] = oddity
            with suppress(InputError, RefusedError):
                bet = vet_room(Fields(record), "simnet", Limits(DEPTH))
                assert (bet.coin, bet.room.terms) == (real.coin, TERMS), (parents, name, oddity)
