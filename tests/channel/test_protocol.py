"""The rules that the script cannot enforce, as each state machine keeps them."""

import copy
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kforge_script import Address, PrivateKey, kas
from kforge_script.dice.channel import Application, ChannelError, Limits, Player, Voucher, odds
from kforge_script.dice.channel.bets import voucher_data
from kforge_script.dice.channel.messages import message
from kforge_script.dice.channel.terms import MAX_POT, input_record
from kforge_script.errors import InputError, KforgeError, RefusedError
from tests.channel.stage import LIMITS, TABLE, Stage


@pytest.fixture
def s():
    return Stage().open()


def refusal(s, request, unspent=()):
    """The house's error, which must have changed nothing."""
    before = (len(s.saved), copy.copy(getattr(s, "account", None)))
    reply = s.house.answer(request, unspent)
    assert reply["type"] == "error"
    assert (len(s.saved), getattr(s, "account", None)) == before
    return f"{reply['code']}: {reply['message']}"


def asking(s, bet):
    return message("bet", channel=s.terms.id.hex(), bet=bet.to_dict())


def test_a_house_utxo_offered_as_the_players_is_refused():
    s = Stage()
    own = input_record(s.chain.fund(s.house_key, kas(50)), "simnet")
    assert "must not be the house's" in refusal(s, s.application.request() | {"inputs": [own]})


def test_a_house_utxo_under_the_players_address_is_never_signed():
    s = Stage()
    stolen = replace(s.chain.fund(s.house_key, kas(50)), script=s.wallet.address.script)
    s.application = Application("simnet", s.wallet, [stolen], kas(10))
    assert "not a free, confirmed UTXO" in refusal(
        s, s.sign(), s.chain.coins([s.wallet, s.house_key])
    )


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"network": "mainnet"}, "the house is on simnet"),
        ({"deposit": 1}, "the deposit must be at least"),
        ({"deposit": MAX_POT}, "the deposit must be at most"),
        ({"deposit": kas(50)}, "must cover the funding"),
        ({"inputs": []}, "1 to 16 inputs"),
        ({"player": "00" * 32}, "a point on the curve"),
        ({"payee": "kaspasim:nonsense"}, "malformed"),
        ({"version": 2}, "this side speaks 1"),
    ],
)
def test_an_unsafe_request_gets_no_offer(change, said):
    s = Stage()
    assert said in refusal(s, s.application.request() | change)


def test_the_house_signs_only_a_funding_that_it_can_leave_and_a_node_takes():
    s = Stage()
    fund = s.sign()
    assert "would refuse the funding" in refusal(
        s, fund | {"signatures": ["11" * 64 + "01"]}, s.coins
    )
    s.vouchers = {1: s.player.history.voucher}
    assert "voucher of round 0" in refusal(s, fund | {"bet": s.bet().to_dict()}, s.coins)
    assert s.house.answer(fund, s.coins)["type"] == "funded"
    assert "funded already" in refusal(s, fund, s.coins)


def test_an_anchor_is_signed_for_one_set_of_terms():
    s = Stage()
    first = s.sign()
    s.application = Application("simnet", s.wallet, [s.chain.fund(s.wallet, kas(9))], kas(5))
    second = s.sign()
    assert s.house.answer(first, s.coins)["type"] == "funded"
    assert refusal(s, second, s.chain.coins(s.wallet)).startswith("taken")


def test_backing_is_capped_by_the_deposit_by_the_channel_and_in_all():
    def backing(s, deposit):
        request = Application("simnet", s.wallet, s.chain.coins(s.wallet), deposit).request()
        return s.house.answer(request).get("terms", {}).get("backing")

    s = Stage(table=replace(TABLE, total_backing=kas(23)))
    assert [backing(s, kas(1)), backing(s, kas(9))] == [kas(10), kas(20)]
    s.open().house.anchors = s.chain.coins(s.house_key)
    assert [backing(s, kas(1)), backing(s, kas(9))] == [kas(1), None]


def test_offers_taken_early_cannot_tie_up_the_last_of_the_backing_cheaply():
    s = Stage(table=replace(TABLE, total_backing=kas(40)))
    s.house.anchors = [s.chain.fund(s.house_key, kas(100)) for _ in range(4)]
    signed = []
    for _ in range(4):
        s.application = Application("simnet", s.wallet, [s.chain.fund(s.wallet, kas(5))], kas(1))
        signed.append(s.sign())
    replies = [s.house.answer(fund, s.chain.coins(s.wallet)) for fund in signed]
    assert [each.get("code") for each in replies] == [None, None, "taken", "taken"]
    assert s.house.answer(s.application.request())["terms"]["backing"] == kas(1)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"payee": str(PrivateKey.generate().address)}, "not for the channel that was asked for"),
        ({"deposit": kas(9)}, "not for the channel that was asked for"),
        ({"fee": kas(1)}, "not for the channel that was asked for"),
        ({"edgeBps": 501}, "the edge is 501"),
        ({"window": 2**31}, "could hold your money"),
        ({"backing": kas(19)}, "did not sign the voucher"),
        ({"program": 2}, "knows only 1"),
    ],
)
def test_the_player_signs_nothing_for_a_bad_offer(change, said):
    s = Stage()
    offer = s.house.answer(s.application.request())
    with pytest.raises(KforgeError, match=said):
        s.sign(offer | {"terms": offer["terms"] | change})
    assert s.entries == []


def test_a_player_refuses_a_short_grace_and_another_house_by_its_limits():
    s = Stage()
    offer = s.house.answer(s.application.request())
    with pytest.raises(RefusedError, match="to answer a notice"):
        s.application.terms_in(offer, Limits())
    with pytest.raises(RefusedError, match="the house is"):
        s.application.terms_in(offer, replace(LIMITS, house=s.wallet.address))


def test_a_whole_balance_can_be_deposited_for_another_payee():
    s, payee = Stage(), Address.parse(str(PrivateKey.generate().address))
    s.application = Application("simnet", s.wallet, s.coins, None, payee=payee)
    s.open().mine(s.player.closed(s.house.answer(s.player.close(s.channel))))
    assert s.chain.coins(s.wallet) == []
    assert [coin.amount for coin in s.chain.coins(payee)] == [kas(50) - s.channel.fees]


def test_no_seed_is_shown_before_the_funding_is_deep(s):
    s.house.now -= 1
    assert refusal(s, s.player.bet(kas(1), 50)).startswith("busy")


def test_the_house_repeats_its_answer_and_never_takes_a_second_bet_for_a_round(s):
    request = s.player.bet(kas(1), 50)
    first, again = s.house.answer(request), s.house.answer(request)
    assert s.saved[-1] == s.player.history.unanswered
    assert (first["houseSeed"], first["voucher"]["data"]) == (
        again["houseSeed"],
        again["voucher"]["data"],
    )
    assert "voucher of round 2" in refusal(s, asking(s, s.bet(kas(1), kas(2), 100)))
    s.player.result(again)
    s.play(1)
    assert "voucher of round 3" in refusal(s, request)


def test_bet_0_is_never_answered(s):
    assert "voucher of round 1" in refusal(s, asking(s, s.account.bet))


def test_the_house_refuses_a_bet_over_the_limits_or_from_a_stranger(s):
    assert "over the balance" in refusal(s, asking(s, s.bet(kas(11), kas(12), 9)))
    assert "did not sign" in refusal(s, asking(s, s.bet(key=s.wallet)))
    assert refusal(s, asking(s, s.bet()) | {"channel": "00" * 32}).startswith("unknown")


def test_a_bet_taken_from_a_claim_gets_no_voucher_that_could_punish_a_notice(s):
    bet = s.bet(kas(1), kas(2), 100)
    s.claim(bet).house.duty(s.account)
    assert s.saved[-1] == bet
    assert refusal(s, asking(s, bet)).startswith("ending")


def test_the_house_keeps_the_first_of_two_claims_with_one_id(s):
    opened, lost = s.channel, s.rigged(lambda roll: roll > 100, kas(1), kas(2), 100)
    s.claim(lost)
    first = s.house.duty(s.account).build(None)
    won = s.rigged(lambda roll: roll < 30_000, kas(1), kas(2), 30_000)
    claim = (
        s.channel.steps[-1]
        .transaction.with_witness(0, 2, won.signature)
        .with_witness(0, 3, won.data)
    )
    s.house.observe(s.account, opened.after(claim, s.channel.moved_at))
    assert s.house.duty(s.account).build(None).outputs == first.outputs


def test_a_shallow_claim_is_not_settled(s):
    s.claim().house.now -= 1
    assert s.house.duty(s.account) is None


def test_no_bet_follows_a_close_or_a_notice(s):
    s.house.answer(s.player.close(s.channel))
    assert refusal(s, asking(s, s.bet(kas(1), kas(2), 9))).startswith("ending")
    with pytest.raises(RefusedError, match="ending"):
        s.player.bet(kas(1), 50)
    other = Stage().open().wait(TABLE.idle)
    assert other.house.duty(other.account).branch == "NOTICE"
    assert refusal(other, other.player.bet(kas(1), 50)).startswith("ending")


def test_a_close_needs_the_newest_voucher_and_the_players_signature(s):
    stale = Player.restore(s.entries, lambda entry: None).close(s.channel)
    s.play()
    assert "newest voucher" in refusal(s, stale)
    assert "did not sign" in refusal(s, s.player.close(s.channel) | {"fee": 500_000})


def test_a_restarted_player_has_one_bet_for_its_round_and_never_closes_over_it(s):
    request = s.player.bet(kas(1), 50)
    player = Player.restore(s.entries, s.entries.append)
    assert player.repeat() == request
    for forbidden in (lambda: player.bet(kas(2), 50), lambda: player.close(s.channel)):
        with pytest.raises(RefusedError):
            forbidden()
    player.claim()
    claim = player.duty(s.channel, s.house.now).build(None)
    assert claim.witness(0)[3].hex() == request["bet"]["data"]


def test_a_bet_that_could_not_be_saved_is_not_made(s):
    def full(entry):
        raise OSError

    player = Player.restore(s.entries, full)
    with pytest.raises(OSError):  # noqa: PT011
        player.bet(kas(1), 50)
    assert player.history.unanswered is None


@pytest.mark.parametrize("lie", ["seed", "balance", "round", "signature", "type", "error"])
def test_the_player_shows_no_result_for_a_wrong_answer(s, lie):
    reply = s.house.answer(s.player.bet(kas(1), 50))
    true = Voucher(*map(bytes.fromhex, reply["voucher"].values()))

    def voucher(round=true.round, balance=true.balance, key=s.house_key):
        data = voucher_data(round, balance, true.house_commit)
        return {"voucher": Voucher.sign(s.terms.id, data, key).to_dict()}

    lies = {
        "seed": {"houseSeed": "ab" * 32},
        "balance": voucher(balance=true.balance - 1),
        "round": voucher(round=1),
        "signature": voucher(key=s.wallet),
        "type": {"type": "closed"},
        "error": ChannelError("refused", "no").to_message(),
    }
    with pytest.raises(KforgeError):
        s.player.result(reply | lies[lie])
    assert s.player.result(reply).balance == true.balance


def test_a_later_voucher_shows_a_house_that_its_records_are_old(s):
    old = s.account.bet
    s.play().account.bet = old
    assert s.house.answer(s.player.bet(kas(1), 50))["code"] == "ending"
    assert s.wait(TABLE.idle).house.duty(s.account) is None
    s.player.claim()
    s.mine(s.player.duty(s.channel, s.house.now).build(None))
    assert s.house.duty(s.account).build(None).witness(0)[3] == s.player.history.unanswered.data


JUNK = st.sampled_from(
    [None, True, -1, 2**64, 1.5, "", "zz", "ab" * 33, [], [None], {}, {"a": 1}, "\ud800"]
)


@pytest.fixture(scope="module")
def requests():
    s = Stage().open()
    spare = Application("simnet", s.wallet, s.chain.coins(s.wallet), kas(1))
    s.house.anchors = s.chain.coins(s.house_key)
    _, fund = spare.accept(s.house.answer(spare.request()), LIMITS, bytes(32), lambda entry: None)
    close = Player.restore(s.entries, lambda entry: None).close(s.channel)
    return s, [spare.request(), fund, s.player.bet(kas(1), 50), close]


def places(value, path=()):
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for name, each in items:
        yield (*path, name)
        yield from places(each, (*path, name))


@settings(max_examples=300)
@given(st.data(), JUNK)
def test_a_malformed_message_gets_an_error_and_changes_nothing(requests, data, junk):
    s, valid = requests
    request = copy.deepcopy(data.draw(st.sampled_from(valid)))
    *path, name = data.draw(st.sampled_from(list(places(request))))
    inner = request
    for each in path:
        inner = inner[each]
    inner[name] = junk
    refusal(s, json.dumps(request), s.chain.coins(s.wallet))


@pytest.mark.parametrize(
    "text", ["", "[]", "{", "[" * 9_000, " " * 20_000, b"\xff\xfe\x00"], ids=len
)
def test_what_is_no_message_gets_an_error(s, text):
    assert refusal(s, text).startswith("malformed")


def test_the_payout_is_rounded_and_never_the_edge():
    assert odds(64_880, kas(1), "49.5") == (kas(2), 32_440)
    assert odds(64_880, kas(1), " 0.01% ") == (64_880 * kas(1) // 6, 6)
    for chance in ("0", "99", "-5", "nan", "inf", "1e999999999", "half", "49,5"):
        with pytest.raises(InputError, match="the chance must be"):
            odds(64_880, kas(1), chance)


def test_a_player_who_bets_on_cannot_keep_a_house_from_draining(s):
    s.house.closing = s.house.draining = True
    s.wait(TABLE.patience).play(1)
    assert s.house.duty(s.account).branch == "NOTICE"
