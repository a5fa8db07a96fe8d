"""Each cheat is right in every way but one, and fails there on our engine and the node's."""

from dataclasses import replace

import pytest

from kforge_script import PrivateKey, kas
from kforge_script.build import Signature, Spend, build, pay
from kforge_script.dice.channel import SignedBet, Voucher
from kforge_script.engine import run_input
from kforge_script.rules import RejectedError, check
from kforge_script.testing import rejected
from kforge_script.tx import Binding
from kforge_script.tx.parts import UNCONFIRMED
from kforge_script.tx.transaction import genesis_id
from tests.channel.stage import Stage
from tests.conftest import installed
from tools.reference_engine import judge

THIEF = PrivateKey.generate()
FEE = kas("0.008")
CHEATS = {}


def cheat(reason, **makers):
    CHEATS.update({name: (make, reason) for name, make in makers.items()})


def played():
    return Stage().open().play()


def forge(s, witness, outputs=None, extra=(), sequence=0, score=None, **options):
    """By default, all but a fee goes to the player."""
    coin = replace(s.channel.utxo, daa_score=score or s.channel.utxo.daa_score)
    items = [Signature(item) if isinstance(item, PrivateKey) else item for item in witness]
    spend = Spend(coin, [*items, s.terms.covenant(s.channel.floor).script], sequence)
    outputs = outputs or [pay(s.terms.payee, coin.amount - FEE)]
    return build([spend, *extra], outputs, checked=False, **options)


def going_on(s, floor, fee=FEE):
    return [s.terms.covenant(floor).output(s.channel.utxo.amount - fee)]


def close(s, house=None, player=None, **options):
    return forge(s, [house or s.house_key, player or s.key], **options)


def forfeit(s, key=None, **options):
    return forge(s, [key or s.key], **options)


def punish(s, voucher=None, **options):
    voucher = voucher or s.player.history.voucher
    return forge(s, [voucher.signature, voucher.data], **options)


def claim(s, bet=None, voucher=None, key=None, outputs=None, **options):
    bet = bet or s.bet()
    witness = [key or s.key, (voucher or s.vouchers[bet.round]).signature, bet.signature, bet.data]
    return forge(s, witness, outputs or going_on(s, bet.round), **options)


def shown(s, result, key):
    return [key or s.house_key, result.house_seed, result.bet.signature, result.bet.data]


def notice(s, result=None, key=None, outputs=None):
    result = result or s.results[-1]
    return forge(s, shown(s, result, key), outputs or going_on(s, -result.bet.round - 1))


def settle(s, result=None, key=None, short=0, payee=None, **options):
    result = result or s.result_of(s.bet())
    kept = s.terms.backed - result.balance + short
    owed = pay(payee or s.terms.payee, s.channel.utxo.amount - kept)
    return forge(s, shown(s, result, key), [owed, pay(s.house_key.address, kept - FEE)], **options)


def claimed():
    return played().claim()


def stale():
    return played().notice(1)


def on(make, cheating):
    return lambda: cheating(make())


def claiming(*choices):
    """The player's balance is 10 KAS, the pot 30, and a bet may gain 15."""
    return on(lambda: Stage().open(), lambda s: claim(s, s.bet(*choices)))


def a_rich_player_wins_more_than_the_pot():
    s = Stage(deposit=kas(1)).open()
    s.vouchers[1] = Voucher.sign(
        s.terms.id,
        (1).to_bytes(8, "little") + kas(10).to_bytes(8, "little") + bytes(32),
        s.house_key,
    )
    return claim(s, s.bet(kas(1), kas(2) + 1, 1))


def a_forged_voucher(s, round=4):
    data = round.to_bytes(8, "little") + s.terms.pot.to_bytes(8, "little") + bytes(32)
    s.vouchers[round] = Voucher.sign(s.terms.id, data, s.key)
    return s.vouchers[round]


def another_channels_voucher(s):
    return Voucher.sign(bytes(32), s.player.history.voucher.data, s.house_key)


def with_a_covenant_id(s):
    tx = punish(s, version=1)
    return tx.with_output(0, covenant=Binding(0, genesis_id(tx, 0, [0])))


def as_a_close(s):
    tx = claim(s)
    player, *_, script = tx.witness(0)
    witness = [Signature(s.house_key).make(tx, 0), player, script]
    return tx.with_input(0, signature_script=Spend(tx.coins[0], witness).signature_script())


def settling_a_win_as_a_loss(roll):
    def make():
        s = Stage().open()
        bet = s.rigged(lambda rolled: rolled == roll, kas(1), kas("1.9"), roll + 1)
        return settle(s.claim(bet), s.result_of(bet), short=kas("1.9"))

    return make


def settling_before_the_grace(s):
    tx = settle(s, s.results[-1])
    early = replace(tx, lock_time=s.channel.deadline - 1)
    return early.with_witness(0, 0, Signature(s.house_key).make(early, 0))


def forfeiting_before_the_window(s):
    early = replace(forfeit(s), lock_time=s.channel.deadline - 1)
    return early.with_witness(0, 0, Signature(s.key).make(early, 0))


cheat(
    "there is one input",
    pinning_with_a_second_input=on(
        stale, lambda s: punish(s, extra=[Spend.of_key(s.chain.fund(THIEF, kas(1)), THIEF)])
    ),
)
cheat("its sequence is 0", pinning_with_a_relative_lock=on(stale, lambda s: punish(s, sequence=9)))
cheat(
    "the player has signed the close",
    the_house_closes_alone=on(played, lambda s: close(s, player=s.house_key)),
)
cheat(
    "the house has signed the close",
    the_player_closes_alone=on(played, lambda s: close(s, house=s.key)),
)
cheat(
    "a close pays the player first",
    the_house_makes_a_claim_look_like_a_close=on(played, as_a_close),
)
cheat(
    "there is a claim",
    forfeiting_an_open_channel=on(played, forfeit),
    forfeiting_after_a_notice=on(stale, forfeit),
)
cheat("the house's window has passed", forfeiting_early=on(claimed, forfeiting_before_the_window))
cheat(
    "the player has signed the forfeit",
    a_stranger_forfeits=on(claimed, lambda s: forfeit(s, THIEF)),
)
cheat(
    "the UTXO is confirmed",
    forfeiting_a_claim_in_the_mempool=on(claimed, lambda s: forfeit(s, score=UNCONFIRMED)),
    settling_a_notice_in_the_mempool=on(stale, lambda s: settle(s, score=UNCONFIRMED)),
)
cheat(
    "the house signed the later voucher",
    punishing_with_a_forgery=on(stale, lambda s: punish(s, a_forged_voucher(s))),
    punishing_with_another_channels_voucher=on(
        stale, lambda s: punish(s, another_channels_voucher(s))
    ),
)
cheat(
    "there is a notice",
    punishing_an_open_channel=on(played, punish),
    punishing_ones_own_claim=on(claimed, punish),
)
cheat(
    "the voucher is later than the notice",
    punishing_an_honest_notice=on(lambda: played().notice(), punish),
)
cheat(
    "a punishment has one output",
    a_relayer_takes_the_houses_reserve=on(
        stale,
        lambda s: punish(
            s,
            outputs=[
                pay(s.terms.payee, s.channel.utxo.amount - kas("0.3")),
                pay(THIEF.address, kas("0.29")),
            ],
        ),
    ),
)
cheat(
    "the house signed the voucher",
    claiming_a_forgery=on(played, lambda s: claim(s, voucher=a_forged_voucher(s))),
)
cheat("there is no claim yet", claiming_again=on(claimed, claim))
cheat(
    "the player has signed the claim",
    the_house_claims_an_old_bet=on(played, lambda s: claim(s, s.results[1].bet, key=s.house_key)),
)
cheat("the stake is not negative", a_negative_stake=claiming(-kas(1), kas(1), -65_536))
cheat(
    "the payout is not negative",
    a_payout_that_no_settlement_could_pay=claiming(0, -kas(20), 65_536),
)
cheat(
    "the stake is within the balance",
    staking_more_than_the_balance=claiming(kas(10) + 1, kas(11), 1),
)
cheat("the odds leave the house its edge", better_odds=claiming(kas(1), kas(2), 32_441))
cheat("a win is within the table's limit", gaining_over_the_limit=claiming(kas(1), kas(16) + 1, 1))
cheat("the pot covers a win", winning_more_than_the_pot=a_rich_player_wins_more_than_the_pot)
cheat(
    "the player's grace has passed",
    settling_early=on(lambda: played().notice(), settling_before_the_grace),
)
cheat(
    "the bet is no older than the claim or notice",
    dropping_the_claimed_bet=on(claimed, lambda s: settle(s, s.results[-1])),
    settling_below_the_notice=on(lambda: played().notice(), lambda s: settle(s, s.results[-2])),
)
cheat(
    "a bet is 104 bytes",
    claiming_a_bet_with_no_seed=on(
        played, lambda s: claim(s, SignedBet.sign(s.terms.id, s.bet().data[:72], s.key))
    ),
)
cheat(
    "the player signed the bet",
    the_house_bets_for_the_player=on(
        claimed, lambda s: settle(s, s.result_of(s.bet(kas(1), 0, 0, key=s.house_key)))
    ),
    a_claim_that_cannot_be_settled=on(played, lambda s: claim(s, s.bet(key=THIEF))),
)
cheat(
    "the house has signed the notice or settlement",
    a_stranger_takes_the_houses_part=on(claimed, lambda s: settle(s, key=THIEF)),
    the_player_gives_a_stale_notice_to_punish_it=on(
        played, lambda s: notice(s, s.results[1], s.key)
    ),
)
cheat(
    "the seed opens the house's commitment",
    choosing_another_seed=on(
        claimed, lambda s: settle(s, s.result_of(s.bet())._replace(house_seed=bytes(32)))
    ),
)
cheat("the version is 0", tagging_the_payout=on(stale, with_a_covenant_id))
cheat(
    "output 0 pays the right script",
    diverting_a_settlement=on(claimed, lambda s: settle(s, payee=THIEF.address)),
    diverting_a_punishment=on(
        stale, lambda s: punish(s, outputs=[pay(THIEF.address, s.channel.utxo.amount - FEE)])
    ),
    claiming_a_round_that_no_bet_reaches=on(played, lambda s: claim(s, outputs=going_on(s, 5))),
    noticing_a_round_that_no_voucher_passes=on(
        played, lambda s: notice(s, outputs=going_on(s, -99))
    ),
)
cheat(
    "output 0 holds enough",
    settling_a_sompi_short=on(claimed, lambda s: settle(s, short=1)),
    settling_the_highest_winning_roll_as_a_loss=settling_a_win_as_a_loss(0x8000),
    claiming_away_the_houses_money=on(
        played, lambda s: claim(s, outputs=going_on(s, 4, s.terms.amount - s.terms.least + 1))
    ),
    burning_the_reserve_in_a_notice=on(
        played, lambda s: notice(s, outputs=going_on(s, -4, kas("0.01") + 1))
    ),
    burning_the_pot_in_a_punishment=on(
        stale, lambda s: punish(s, outputs=[pay(s.terms.payee, s.terms.pot)])
    ),
)


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_fails_for_its_reason(name):
    make, reason = CHEATS[name]
    tx = make()
    with rejected(reason):
        if faults := check(tx).faults:
            raise RejectedError(tx, faults)


def test_an_honest_spend_at_each_limit_passes():
    honest = [
        *(on(played, each) for each in (close, claim, notice)),
        *(on(claimed, each) for each in (settle, forfeit)),
        *(on(stale, each) for each in (punish, claim, settle)),
        claiming(kas(10), kas(11), 1),
        claiming(kas(1), kas(2), 32_440),
        claiming(kas(1), kas(16), 1),
    ]
    assert [check(make()).faults for make in honest] == [[]] * len(honest)


def test_the_nodes_engine_refuses_each_cheat_alike():
    installed("kaspa-reference")
    cheats = {name: make() for name, (make, _) in CHEATS.items()}
    for (name, tx), answer in zip(cheats.items(), judge(cheats.values()), strict=True):
        assert answer["inputs"][0]["error"], name
        assert run_input(tx, 0).error == answer["inputs"][0]["error"], name
