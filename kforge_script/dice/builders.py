"""A checked transaction for the funding and for each branch."""

from collections.abc import Iterable
from fractions import Fraction
from math import ceil

from kforge_script.build import Built, InsufficientFundsError, Spend, build, prepare
from kforge_script.build.builder import with_warnings
from kforge_script.build.fees import Rate
from kforge_script.dice import formulas, plans
from kforge_script.dice.bet import Bet
from kforge_script.dice.plans import Plan
from kforge_script.dice.room import Room
from kforge_script.dice.seeds import HouseSeed, PlayerSeed
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import Coin, Output, ScriptPublicKey, Signer, Transaction, format_kas
from kforge_script.tx.mass import MINIMUM_FEE_RATE
from kforge_script.tx.parts import UNCONFIRMED

# The Room allows six inputs, of which it is one.
MAX_JOIN_COINS = 5


def prepare_funding(
    room: Room,
    key: Signer,
    coins: Iterable[Coin],
    also: Iterable[Output] = (),
    payload: bytes = b"",
) -> Built:
    """Spend the anchor, which must be among the key's UTXOs, into the room at output 0."""
    wallet = list(coins)
    anchor = next((coin for coin in wallet if coin.outpoint == room.anchor), None)
    if anchor is None:
        raise RefusedError(f"the anchor, {room.anchor}, is not among this key's UTXOs")
    if anchor.script != ScriptPublicKey.pay_to_key(key.public):
        raise RefusedError("the anchor is not this key's UTXO")
    return prepare(
        [Spend.of_key(anchor, key)], [room.output, *also], payer=key, coins=wallet, payload=payload
    )


def prepare_join(
    bet: Bet, seed: PlayerSeed, key: Signer, coins: Iterable[Coin], fee_rate: Rate | None = None
) -> Built:
    """Stake from the key's confirmed UTXOs, with only the seed's commitment. Change comes last."""
    _require_phase(bet, "open", "a join")
    if not isinstance(seed, PlayerSeed):
        raise InputError("a join takes a PlayerSeed, such as PlayerSeed.generate()")
    if bet.coin and bet.coin.amount != bet.room.amount:
        amounts = f"{format_kas(bet.coin.amount)}, not {format_kas(bet.room.amount)}"
        raise RefusedError(f"the room holds {amounts}, so it cannot be joined")
    if len(key.public) != 32:
        raise InputError("a player needs a Schnorr key")
    player = ScriptPublicKey.pay_to_key(key.public)
    plan = plans.join(bet, player, seed.commitment(bet.room.game_id))
    wallet = _confirmed(coins, key)
    # Selection takes one UTXO that suffices, or else the largest.
    usable = [
        c for n, c in enumerate(wallet) if n < MAX_JOIN_COINS or c.amount > bet.room.terms.stake
    ]
    try:
        return prepare([plan.spend], plan.outputs, payer=key, coins=usable, fee_rate=fee_rate)
    except InsufficientFundsError as error:
        if sum(coin.amount for coin in wallet[len(usable) :]) > error.missing:
            raise RefusedError(
                f"a join takes at most {MAX_JOIN_COINS} UTXOs; merge yours by paying yourself"
            ) from None
        raise


def _confirmed(coins: Iterable[Coin], key: Signer) -> list[Coin]:
    """The key's UTXOs that the scripts allow, largest first."""
    own = ScriptPublicKey.pay_to_key(key.public)
    allowed = (
        c for c in coins if c.script == own and c.daa_score != UNCONFIRMED and not c.covenant_id
    )
    return sorted(allowed, key=lambda coin: -coin.amount)


def prepare_player_reveal(
    bet: Bet,
    seed: PlayerSeed | bytes,
    key: Signer | None = None,
    coins: Iterable[Coin] = (),
    fee_rate: Rate | None = None,
    max_fee: int | None = None,
) -> Built:
    """The bare form, or with a key the signed form, whose fee the largest of `coins` can raise.

    The transaction holds the seed. Send it only once the join is confirmed to depth.
    """
    _require_phase(bet, "joined", "the player's reveal")
    secret = seed if isinstance(seed, bytes) else seed.reveal()
    if formulas.player_commitment(bet.room.game_id, secret) != bet.player_commit:
        raise RefusedError("this seed does not open the player's commitment")
    _require_signer(bet, key, bet.player)
    return _reveal(bet, plans.player_reveal(bet, secret, key), key, list(coins), fee_rate, max_fee)


def prepare_house_reveal(
    bet: Bet,
    seed: HouseSeed,
    key: Signer | None = None,
    coins: Iterable[Coin] = (),
    fee_rate: Rate | None = None,
    max_fee: int | None = None,
    payload: bytes = b"",
) -> Built:
    """The settlement, which pays whoever won. The forms are as for `prepare_player_reveal`.

    `payload` goes only on one whose fee is raised.
    """
    _require_phase(bet, "revealed", "a settlement")
    if seed.commitment(bet.room.game_id) != bet.room.house_commit:
        raise RefusedError("this seed does not open the house's commitment")
    _require_signer(bet, key, bet.room.house.script)
    plan = plans.house_reveal(bet, seed.reveal(), key)
    return _reveal(bet, plan, key, list(coins), fee_rate, max_fee, payload)


def _require_phase(bet: Bet, phase: str, action: str) -> None:
    if bet.phase != phase:
        raise RefusedError(f"{action} needs a bet that is {phase}, and this one is {bet.phase}")


def _require_signer(bet: Bet, key: Signer | None, party: ScriptPublicKey | None) -> None:
    if key is None and bet.room.terms.reveals == "signed":
        raise RefusedError("this room takes only signed reveals, so a key is needed")
    if key and ScriptPublicKey.pay_to_key(key.public) != party:
        raise RefusedError("this is not the key of the side whose turn it is")


def _reveal(
    bet: Bet,
    plan: Plan,
    key: Signer | None,
    coins: list[Coin],
    fee_rate: Rate | None,
    max_fee: int | None,
    payload: bytes = b"",
) -> Built:
    reserved = plan.spend.coin.amount - plan.outputs[0].amount
    if key is None and (coins or fee_rate):
        raise InputError("only the signed form can pay another fee, so a key is needed")
    if fee_rate is None and (key is None or bet.room.terms.reveals == "signed"):
        return prepare([plan.spend], plan.outputs, max_fee=reserved)
    # By default, just enough to replace the bare form.
    rate = fee_rate or ceil(Fraction(bet.room.terms.margin) * MINIMUM_FEE_RATE) + 1
    fee_coin = _confirmed(coins, key)[:1] if key else []
    return prepare(
        [plan.spend],
        plan.outputs,
        payer=key,
        coins=fee_coin,
        fee_rate=rate,
        max_fee=max_fee,
        payload=payload,
    )


build_funding = with_warnings(prepare_funding)
build_join = with_warnings(prepare_join)
build_player_reveal = with_warnings(prepare_player_reveal)
build_house_reveal = with_warnings(prepare_house_reveal)


def build_room_cancel(bet: Bet, key: Signer, fee_rate: Rate | None = None) -> Transaction:
    """Take an open room back at once. The fee comes out of the room."""
    _require_phase(bet, "open", "cancelling")
    if not bet.room.cancellable:
        raise RefusedError("a room of program 1 cannot be cancelled; it can only time out")
    _require_signer(bet, key, bet.room.house.script)
    return build([plans.cancel(bet, key)], change=bet.room.house, fee_rate=fee_rate)


def build_timeout(bet: Bet) -> Transaction:
    """The timeout of whichever phase the bet is in. It is valid from `bet.deadline`."""
    if bet.coin is None:
        raise RefusedError(f"a bet that is {bet.phase} has nothing to time out")
    plan = plans.timeout(bet)
    return build([plan.spend], plan.outputs, lock_time=plan.lock_time)


def build_room_timeout(bet: Bet) -> Transaction:
    _require_phase(bet, "open", "the room's timeout")
    return build_timeout(bet)


def build_player_reveal_timeout(bet: Bet) -> Transaction:
    _require_phase(bet, "joined", "the player's timeout")
    return build_timeout(bet)


def build_house_reveal_timeout(bet: Bet) -> Transaction:
    _require_phase(bet, "revealed", "the house's timeout")
    return build_timeout(bet)
