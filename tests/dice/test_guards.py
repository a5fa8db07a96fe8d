from fractions import Fraction

import pytest
from blake3 import blake3

from kforge_script import dice
from kforge_script.dice import Terms, UnsafeRoomError
from kforge_script.dice.pricing import derive_fees, price
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import Address, Outpoint, PrivateKey, ScriptPublicKey, kas

HOUSE = PrivateKey.generate()
ANCHOR = Outpoint(bytes(range(32)), 1)


def compiled(terms, house=HOUSE.address, expiry=1_000_000, **options):
    return dice.compile_room(terms, house, ANCHOR, expiry, dice.HouseSeed.generate(), **options)


def test_the_formulas_are_the_published_ones():
    name, house, player = (bytes([n]) * 32 for n in (1, 2, 3))
    assert (
        dice.house_commitment(name, house)
        == blake3(b"KASPAFORGE_DICE_HOUSE_SEED_V1" + name + house).digest()
    )
    assert (
        dice.player_commitment(name, player)
        == blake3(b"KASPAFORGE_DICE_PLAYER_SEED_V1" + name + player).digest()
    )
    low, high = blake3(b"KASPAFORGE_DICE_ROLL_V1" + name + house + player).digest(2)
    assert dice.roll(name, house, player) == low + 256 * high
    assert [Terms(edge_bps=edge).threshold for edge in (100, 200)] == [32_440, 32_112]
    assert round(Terms(multiplier=100).overshoot_ppm) == 1_230
    assert Terms(multiplier="1.1", edge_bps=0).win_chance == Fraction(59_578, 65_536)


def test_a_game_id_depends_on_the_network_and_the_whole_anchor():
    anchors = [ANCHOR, Outpoint(ANCHOR.transaction_id, 0), Outpoint(bytes(32), 1)]
    ids = {
        dice.game_id(network, anchor) for network in ("mainnet", "testnet-10") for anchor in anchors
    }
    assert len(ids) == 6


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"margin": "1"}, "would not outbid its timeout; raise the margin"),
        ({"margin": "1.005", "stake": kas(1000)}, "would not outbid"),
        ({"margin": "20", "stake": kas(100)}, "could be skimmed; lower the margin"),
        ({"stake": kas("0.021"), "edge_bps": 5000}, "could not be mined .*raise the stake"),
        ({"stake": 1}, "stake under 0.02 KAS"),
        ({"stake": 10**19}, "lower the stake"),
        ({"multiplier": "1"}, "multiplier must be above 1"),
        ({"multiplier": "0"}, "multiplier must be above 1"),
        ({"multiplier": "1.01"}, "raise the stake or the multiplier"),
        ({"multiplier": "100000"}, "could never win"),
        ({"multiplier": "100"}, "1,230 ppm .*lower the multiplier"),
        ({"multiplier": "1.5", "stake": kas(1) + 1}, "not whole sompi"),
        ({"edge_bps": 10}, "would lose .* raise the stake or the edge"),
        ({"edge_bps": -1}, "edge must be"),
        ({"edge_bps": 10_000}, "edge must be"),
        ({"player_window": 599}, "player's window"),
        ({"house_window": 864_001}, "house's window"),
        ({"house_window": 2**32}, "house's window"),
    ],
)
def test_unsafe_terms_are_refused_with_the_term_to_change(changes, advice):
    with pytest.raises(UnsafeRoomError, match=advice):
        compiled(Terms(**changes))


@pytest.mark.parametrize("expiry", [0, -1, 500_000_000_000, 1_800_000_000_000])
def test_the_expiry_must_be_a_daa_score(expiry):
    with pytest.raises(UnsafeRoomError, match="expiry must be a DAA score"):
        compiled(Terms(), expiry=expiry)


@pytest.mark.parametrize("expiry", [1, 16, 17, 127, 128, 32_768, 2**31 - 1, 2**31, 499_999_999_999])
def test_the_reclaim_fee_is_exact_at_every_width_of_expiry(expiry):

    assert compiled(Terms(), expiry=expiry).fees == derive_fees(Terms(), expiry, 2)


@pytest.mark.parametrize(
    "script",
    [
        ScriptPublicKey.pay_to_script(b"\x51"),
        ScriptPublicKey.pay_to_key(HOUSE.ecdsa.public),
        ScriptPublicKey.pay_to_key(b"\xff" * 32),
    ],
)
def test_the_house_must_be_a_schnorr_key(script):
    with pytest.raises(UnsafeRoomError, match="Schnorr"):
        compiled(Terms(), Address.of(script, "simnet"))


def test_the_house_must_be_on_the_rooms_network():
    with pytest.raises(InputError, match="for simnet, not testnet-10"):
        compiled(Terms(), network="testnet-10")


def test_mainnet_must_be_armed():
    house = Address.of(HOUSE.address.script, "mainnet")
    with pytest.raises(RefusedError, match="--arm-mainnet"):
        compiled(Terms(), house)
    assert compiled(Terms(), house, arm_mainnet=True).network == "mainnet"


def test_a_player_does_not_mind_a_house_that_loses():
    terms = Terms(edge_bps=0)
    fees = price(terms, 1_000_000).fees
    room = dice.Room(terms, fees, "simnet", HOUSE.address, ANCHOR, 1_000_000, bytes(32))
    assert dice.check_room(room).house_profit < 0


def test_a_player_refuses_fees_that_the_terms_do_not_give():
    room = compiled(Terms())
    weak = dice.Room(**{**vars(room), "fees": room.fees._replace(reveal=1)})
    with pytest.raises(UnsafeRoomError, match="fees are not those"):
        dice.check_room(weak)
