"""What a player and a house's operator are told, against what the ledger shows."""

import json
import re
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from kforge_script import kas
from kforge_script.cli.dice import channel as commands
from kforge_script.dice import Terms
from kforge_script.dice.channel import verify
from kforge_script.dice.channel.client import SilenceError
from kforge_script.dice.channel.demo import PracticeTable
from kforge_script.dice.channel.keeper import ChannelPolicy
from kforge_script.dice.channel.narration import describe_proof
from kforge_script.dice.channel.session import Wager
from kforge_script.dice.channel.watcher import Files, Watcher
from kforge_script.dice.table import House, Policy
from kforge_script.dice.table.house.status import DRAIN_FILE
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import format_kas
from tests.channel.stage import TABLE
from tests.channel.test_clients import Scene

NODE = "ws://127.0.0.1:1"


@pytest.fixture
def s(tmp_path):
    with Scene(tmp_path) as scene:
        yield scene


@pytest.fixture
def play(s, kforge, monkeypatch):
    """`dice channel` against the scene, with these lines typed. The prompts are in `asked`."""

    def run(*options, typed=()):
        lines = iter(typed)

        def ask(self, prompt):
            run.asked.append(prompt)
            yield next(lines) + "\n"

        monkeypatch.setattr(commands._Keyboard, "ask", ask)
        given = ("--node", NODE, "--key", "k", "--deposit", 10, "--yes", "--dir", s.folder)
        return kforge("dice", "channel", "http://127.0.0.1:1", *given, *options)

    run.asked = []
    monkeypatch.setattr(commands, "Node", lambda urls: nullcontext(s.chain))
    monkeypatch.setattr(commands, "PrivateKey", SimpleNamespace(load=lambda *_: s.key))
    monkeypatch.setattr(commands, "Session", lambda *_: s.session())
    monkeypatch.setattr(commands, "interrupt_on", lambda *_, **__: None)
    return run


@pytest.mark.parametrize("ending", ["close", "claim", "notice", "forfeit", "punish"])
def test_the_fees_and_the_profit_are_the_players_own(ending):
    table = PracticeTable(kas(10))
    table.bet(kas(1), 50)
    receipt = table.end(ending)
    proof, terms = verify(receipt.history, receipt.transactions), table.player.terms
    profit = sum(coin.amount for coin in table.ledger.coins(terms.payee)) - kas(20)
    houses_reserve = kas("0.3") * (ending in ("forfeit", "punish"))
    fees = proof.balance + houses_reserve - kas(10) - profit
    assert (proof.to_dict()["profit"], proof.to_dict()["fees"]) == (profit, fees)
    assert f"The player's fees: {format_kas(fees)}." in describe_proof(proof)
    assert f"{'down' if profit < 0 else 'up'} {format_kas(abs(profit))}." in describe_proof(proof)


@pytest.mark.parametrize("pruned", [False, True])
def test_a_claim_reports_what_left_the_wallet(s, pruned):
    s.open()
    if pruned:
        s.chain.prune()
    last = s.finish()[-1].data
    assert last["ending"] == "SETTLE"
    assert s.held(s.key) == kas(40) + last["balance"] - last["fees"] == kas(50) + last["profit"]


def test_a_refused_bet_is_no_default(play):
    done = play("--json", typed=["1 99.9", "help", "0.5 40", "9 1", "0 10", "0.25", "", "q"])
    bets = [each for each in map(json.loads, done.out.splitlines()) if each["event"] == "bet"]
    assert [each["stake"] for each in bets] == [kas("0.5"), kas("0.25"), kas("0.25")]
    assert {each["threshold"] for each in bets} == {65_536 * 40 // 100}
    assert "Enter" not in play.asked[1]
    assert all("Enter for 0.5 KAS at 40%" in each for each in play.asked[3:6])
    assert "Enter repeats the last bet" in done.err
    assert "the stake must be more than 0" in done.out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--stake", 1, "--bets", 2, "--stop-loss", "0.5"), "stop-loss of 0.5 KAS"),
        (("--stop-loss", 0), "stop-loss of 0 KAS"),
        (("--bets", 2), "--bets needs --stake"),
        (("--stake", 1, "--bets=-1"), "--bets cannot be negative"),
    ],
)
def test_a_play_that_could_make_no_bet_costs_nothing(s, play, options, cause):
    done = play(*options)
    assert (done.status, s.held(s.key)) == (InputError.status, kas(50))
    assert cause in done.err


def test_a_silent_house_is_narrated_from_the_retry_to_the_late_result(s, play):
    answer = s.ask

    def ask(request):
        if request["type"] == "bet":
            raise SilenceError("the link broke")
        return answer(request)

    s.ask = ask
    done = play("--stake", 1, "--bets", 1)
    (file,) = s.folder.glob("*.jsonl")
    command = f"kforge dice claim {file} --node {NODE} --key k"
    assert f"If this program dies, run: {command}" in done.err
    assert f"once that time is up run: {command}" in done.err
    assert "Each side also locks a reserve of 0.3 KAS" in done.err
    assert done.out.count("No answer yet to bet 1. Asking again") == 1
    assert re.search(r"on the chain. Bet 1: roll \d+ of 65536 \(under 32768 wins\)", done.out)


def test_a_drain_is_told_once_on_each_side(s):
    events = []
    for event in s.session().play(kas(10), [Wager(kas(1), 50)] * 5):
        events.append(event.name)
        s.keeper.wind_down(stopping=False, draining="ready" in events)
    assert events[events.index("bet") :][:3] == ["bet", "closing", "sent"]
    assert events.count("closing") == [each.name for each in s.events].count("draining") == 1


def test_a_drained_house_and_its_status_tell_rooms_from_channels(s, kforge):
    s.stop_house()
    (s.folder / DRAIN_FILE).touch()
    policy, channels = (
        Policy([Terms(kas(1))], rooms=0, depth=2),
        ChannelPolicy(TABLE, s.mirror.path),
    )
    with House(s.chain, s.house_key, s.folder, policy, channels=channels) as house:
        *_, last = house.run(s.chain.mine)
    assert last.message.startswith("Every room and channel ")
    assert "Rooms ended none" in kforge("dice", "status", s.folder).out


def test_a_watcher_says_when_it_has_nothing_to_guard(s, kforge, play):
    (empty := s.folder / "empty").mkdir()
    s.ending(s.open())
    assert "has ended" in next(Files(Watcher(s.chain), [s.folder]).scan()).message
    for folders in ([empty], [empty, s.folder]):
        done = kforge("dice", "watch", *folders, "--node", NODE, "--once")
        assert done.status == InputError.status
        assert f"no channel-*.jsonl in {empty}" in done.err
    assert "has ended" in done.out


def test_a_refusal_gives_the_largest_stake_or_the_least_deposit(s):
    with pytest.raises(RefusedError, match=r"must be at least 0\.1 KAS$"):
        list(s.session().play(kas("0.01"), []))
    player = s.open(bets=0).player
    with pytest.raises(RefusedError, match="stake at most") as refusal:
        player.bet(kas(9), 1)
    largest = kas(str(refusal.value).split()[-2])
    with pytest.raises(RefusedError):
        player.bet(largest + 1, 1)
    player.bet(largest, 1)


@pytest.mark.parametrize("suffix", [".key", ".receipt.json"])
def test_claim_points_from_a_key_or_a_receipt_to_the_file(s, kforge, suffix):
    s.open()
    s.finish()
    done = kforge("dice", "claim", s.journal.path.with_suffix(suffix), "--node", NODE)
    assert done.status == InputError.status
    assert str(s.journal.path) in done.err


def test_verify_lists_the_bets_and_claims_only_what_it_checked(kforge, tmp_path):
    table = PracticeTable(kas(10))
    *_, last = [table.bet(kas("0.1"), 50) for _ in range(21)]
    receipt = table.end().to_dict()

    def shown(**changes):
        (tmp_path / "r.json").write_text(json.dumps(receipt | changes))
        return " ".join(kforge("dice", "verify", tmp_path / "r.json").out.split())

    bare, first = shown(transactions=[]), receipt["bets"][0]
    assert "only the bets were checked" in bare
    assert "The last 20 of 21 bets: Bet 2:" in bare
    assert f"Bet 21: roll {last.roll} " in bare
    outcome = "won" if first["won"] else "lost"
    assert f"it was {outcome}" in shown(bets=[first | {"won": not first["won"]}])
    assert "its stake is 0.1 KAS" in shown(bets=[first | {"stake": 1}])
