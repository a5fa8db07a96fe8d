"""The house's server on loopback, with the ledger behind it."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from kforge_script import kas
from kforge_script.dice.channel import server as serving
from kforge_script.dice.channel.client import SilenceError
from kforge_script.dice.channel.link import Link, socket_url
from kforge_script.dice.channel.messages import MAX_MESSAGE_SIZE, message
from kforge_script.dice.channel.session import Wager
from kforge_script.errors import InputError
from tests.channel.test_clients import Scene

TABLE = json.dumps(message("table"))


@pytest.fixture
def s(tmp_path, monkeypatch):
    monkeypatch.setattr(serving, "MAX_CONNECTIONS", 3)
    with Scene(tmp_path) as scene, closing(serving.bind("127.0.0.1:0")) as listener:
        scene.healthy, lobby = True, tmp_path / "lobby.json"
        server = serving.Server(
            listener, scene.keeper, scene.chain.coins, lobby, lambda: scene.healthy
        )
        scene.port, scene.url = listener.getsockname()[1], socket_url(server.url)
        server.start()
        yield scene
        server.stop()


def get(s, path):
    with closing(HTTPConnection("127.0.0.1", s.port, timeout=30)) as connection:
        connection.request("GET", path)
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read())


def test_a_whole_channel_over_a_websocket(s):
    with (
        closing(Link(f"http://127.0.0.1:{s.port}/lobby.json", 30)) as link,
        ThreadPoolExecutor(1) as aside,
    ):

        def ask(request):
            reply = aside.submit(link.ask, request)
            while request["type"] == "fund" and not reply.done():
                s.run_house()
            return reply.result()

        s.ask = ask
        last = list(s.session().play(kas(10), [Wager(kas("0.1"), 50)] * 20))[-1].data
    assert (last["bets"], last["valid"], last["ending"]) == (20, True, "CLOSE")


def test_the_lobby_and_the_health_check(s):
    assert get(s, "/lobby.json")[0] == 503
    (s.folder / "lobby.json").write_text('{"rooms": []}')
    assert get(s, "/lobby.json") == (200, {"rooms": []})
    assert get(s, "/health")[0] == 200
    s.healthy = False
    assert get(s, "/health") == (503, {"healthy": False, "daaScore": s.chain.daa_score()})


def test_bad_messages_get_errors_and_a_huge_one_ends_the_connection(s):
    with connect(s.url, proxy=None) as client:
        for bad in ("{", b"\x00\xff", "[]", '{"version":1}', " " * (MAX_MESSAGE_SIZE + 1)):
            client.send(bad)
            assert json.loads(client.recv(30))["code"] == "malformed"
        client.send(TABLE)
        assert json.loads(client.recv(30))["edgeBps"] == 100
        client.send(" " * (4 * MAX_MESSAGE_SIZE))
        with pytest.raises(WebSocketException, match="too big"):
            client.recv(30)


def test_too_many_messages_are_told_to_slow_down(s, monkeypatch):
    monkeypatch.setattr(serving, "RATE", 100)
    with connect(s.url, proxy=None) as client:
        for _ in range(5):
            client.send(TABLE)
        replies = [json.loads(client.recv(30)) for _ in range(4)]
    assert [reply.get("code") for reply in replies[::3]] == [None, "busy"]


def test_connections_are_limited_and_silent_ones_are_dropped(s, monkeypatch):
    with ExitStack() as held:
        for _ in range(3):
            held.enter_context(connect(s.url, proxy=None))
        with closing(Link(s.url)) as link, pytest.raises(SilenceError):
            link.ask(message("table"))
    monkeypatch.setattr(serving, "_HTTP_SECONDS", 0.05)
    with socket.create_connection(("127.0.0.1", s.port), 30) as silent:
        assert silent.recv(1) == b""


@pytest.mark.parametrize(
    "address", ["8080", ":8080", "127.0.0.1", "127.0.0.1:99999", "127.0.0.1:²"]
)
def test_it_listens_only_at_a_host_and_a_port(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        serving.bind(address)


def test_a_house_is_named_by_its_address_or_its_lobby():
    names = ["house.test:80", "http://house.test:80/", "ws://house.test:80/channel"]
    assert set(map(socket_url, names)) == {"ws://house.test:80/channel"}
    assert socket_url("https://house.test/dice/lobby.json") == "wss://house.test/dice/channel"
    with pytest.raises(InputError):
        socket_url("ftp://house.test")
