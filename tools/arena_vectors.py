"""The contents of vectors/arena*.json: enough for another implementation to prove itself.

Every key and seed here is public. vectors/README.md describes the fields.
"""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any

from kforge_script import dice
from kforge_script.dice import Bet, HouseSeed, PlayerSeed, Room, Terms
from kforge_script.dice.pricing import price
from kforge_script.dice.room_file import room_record
from kforge_script.formats import write_transaction
from kforge_script.tx import Coin, Outpoint, PrivateKey, Transaction, kas
from kforge_script.tx.curve import sign_schnorr

FORMAT = 1
SCORE = 600_000_000
NETWORKS = ("mainnet", "testnet-10", "simnet", "devnet")
MULTIPLIERS = ("1.01", "1.1", "1.5", "1.98", "2", "3", "10", "32", "100", "64880", "64881")

# Rolls that a wrong byte order, a signed reading or a dropped zero byte would get wrong.
AWKWARD_ROLLS = (0, 0x0080, 0x7FFF, 0x8000, 0xFF00, 0xFFFF)

Json = dict[str, Any]


def public_bytes(label: str) -> bytes:
    return sha256(f"kforge Arena vectors: {label}".encode()).digest()


def as_program(room: Room, program: int) -> Room:
    return replace(room, program=program, fees=price(room.terms, room.expiry, program).fees)


@dataclass(frozen=True)
class Party:
    """A signer whose signatures repeat, as BIP 340's auxiliary randomness is all zeros."""

    secret: bytes

    @property
    def public(self) -> bytes:
        return PrivateKey(self.secret).public

    def sign(self, digest: bytes) -> bytes:
        return sign_schnorr(digest, self.secret, bytes(32))

    def coin(self, label: str, index: int = 0) -> Coin:
        script = PrivateKey(self.secret).address.script
        return Coin(Outpoint(public_bytes(label), index), kas(100), script, SCORE)


HOUSE, PLAYER = Party(public_bytes("house")), Party(public_bytes("player"))


@dataclass(frozen=True)
class Table:
    """One funded room. Its bets are alternative histories, of which a chain could hold one."""

    name: str
    room: Room
    house_seed: HouseSeed

    @classmethod
    def open(cls, name: str, terms: Terms, network: str, program: int) -> "Table":
        seed, anchor = HouseSeed(public_bytes(f"{name} seed")), HOUSE.coin(f"{name} anchor", 1)
        address = PrivateKey(HOUSE.secret, network).address
        room = dice.compile_room(terms, address, anchor.outpoint, SCORE + 36_000, seed)
        room = as_program(room, program)
        funding = dice.build_funding(room, HOUSE, [anchor])
        return cls(name, replace(room, funding=funding, since=public_bytes("block")), seed)

    def seeds_rolling(self, rolls: set[int]) -> dict[int, PlayerSeed]:
        found, game_id, house_seed = {}, self.room.game_id, self.house_seed.reveal()
        for seed in (public_bytes(f"player seed {number}") for number in count()):
            if (rolled := dice.roll(game_id, house_seed, seed)) in rolls:
                found.setdefault(rolled, PlayerSeed(seed))
            if len(found) == len(rolls):
                return found
        raise AssertionError

    def play(self, seed: PlayerSeed, form: str, timeout_in: str | None = None) -> Bet:
        bet = Bet(self.room)
        while bet.phase != "ended":
            due = bet.phase == timeout_in
            bet = bet.after(dice.build_timeout(bet) if due else self._next(bet, seed, form), SCORE)
        return bet

    def _next(self, bet: Bet, seed: PlayerSeed, form: str) -> Transaction:
        if bet.phase == "unfunded":
            return self.room.funding
        if bet.phase == "open":
            return dice.build_join(bet, seed, PLAYER, [PLAYER.coin("stake")])
        build, secret, party = {
            "joined": (dice.build_player_reveal, seed, PLAYER),
            "revealed": (dice.build_house_reveal, self.house_seed, HOUSE),
        }[bet.phase]
        if form == "bare":
            return build(bet, secret)
        # Where the fees are reserved for the bare form, a signature needs a coin to pay for it.
        coins = [party.coin(f"{bet.phase} fee")] if self.room.terms.reveals == "either" else []
        return build(bet, secret, party, coins)


def _bets(table: Table) -> Iterator[Json]:
    threshold, either = table.room.terms.threshold, table.room.terms.reveals == "either"
    edges, usual = (threshold - 1, threshold), "bare" if either else "signed"
    plays = [(rolled, "signed") for rolled in edges]
    plays += [(rolled, "bare") for rolled in (*edges, *AWKWARD_ROLLS) if either]
    seeds = table.seeds_rolling({rolled for rolled, _ in plays})
    for rolled, form in plays:
        yield _bet_record(f"roll {rolled}, {form}", table.play(seeds[rolled], form))
    for phase in ("open", "joined", "revealed"):
        bet = table.play(seeds[threshold], usual, phase)
        yield _bet_record(str(bet.outcome), bet)
    if table.room.cancellable:
        bet = Bet(table.room).after(table.room.funding, SCORE)
        yield _bet_record("cancelled", bet.after(dice.build_room_cancel(bet, HOUSE), SCORE))


def _bet_record(name: str, bet: Bet) -> Json:
    steps = [
        {
            "branch": step.branch,
            "script": step.transaction.witness(step.input)[-1].hex(),
            "hash": step.transaction.hash.hex(),
            "transaction": write_transaction(step.transaction),
        }
        for step in bet.steps[1:]
    ]
    return {
        "name": name,
        "playerCommit": bet.player_commit and bet.player_commit.hex(),
        "playerSeed": bet.player_seed and bet.player_seed.hex(),
        "roll": bet.roll,
        "outcome": bet.outcome,
        "steps": steps,
    }


def _saved(seed: HouseSeed) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        seed.save(path := Path(folder, "house.secret"))
        return json.loads(path.read_bytes())


def _table_record(table: Table) -> Json:
    return {
        "name": table.name,
        "room": room_record(table.room),
        "houseSecret": _saved(table.house_seed),
        "bets": list(_bets(table)),
    }


def generate(program: int) -> str:
    anchors = [Outpoint(public_bytes("anchor"), index) for index in (0, 258)]
    signed = Terms(kas("2.5"), "3.2", 200, "signed", "1.5", 6_000, 72_000)
    offers = (("either", Terms(), "testnet-10"), ("signed", signed, "simnet"))
    tables = [Table.open(*offer, program) for offer in offers]
    vectors = {
        "format": FORMAT,
        "program": program,
        "keys": {"house": HOUSE.secret.hex(), "player": PLAYER.secret.hex()},
        "thresholds": [
            {"multiplier": each, "edgeBps": edge, "threshold": Terms(1, each, edge).threshold}
            for each in MULTIPLIERS
            for edge in (0, 100, 200)
        ],
        "gameIds": [
            {"network": name, "anchor": str(anchor), "gameId": dice.game_id(name, anchor).hex()}
            for name in NETWORKS
            for anchor in anchors
        ],
        "rooms": [_table_record(table) for table in tables],
    }
    return json.dumps(vectors, indent=1) + "\n"
