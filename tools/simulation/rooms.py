"""The parties to dice rooms: an honest house and players, and those who try to cheat them."""

import json
import shutil
import sqlite3
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from functools import partial

from kforge_script import dice
from kforge_script.chain import NodeError, broadcast, spendable_coins
from kforge_script.dice import Bet, HouseSeed, PlayerSeed, Terms
from kforge_script.dice.channel.keeper import NO_NEW_CHANNELS
from kforge_script.dice.room_file import room_from, room_record
from kforge_script.dice.table import House, Limits, Policy, claim, play, read_offers
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.tx import kas
from tools.simulation.world import Party

DEPTH, WINDOW = 4, 4_000
TERMS = Terms(player_window=WINDOW, house_window=WINDOW)
OFFERS = ([TERMS], [TERMS, replace(TERMS, multiplier=3)], [replace(TERMS, reveals="signed")])


class Operator(Party):
    """Its supervisor restarts the house whenever it is not `held` down."""

    channels = NO_NEW_CHANNELS

    def __init__(self, world, name="house", twin_of=None):
        super().__init__(world, name, *([] if twin_of else [kas(300)]))
        self.key = twin_of.key if twin_of else self.key
        self.house, self.held, self.drained, self.backup = None, False, False, None
        self.database, self.lobby = self.folder / "house.db", self.folder / "lobby.json"
        self.change_terms()

    def change_terms(self):
        chance = self.world.chance
        self.policy = Policy(chance.choice(OFFERS), 1, DEPTH, chance.choice((700, 50_000, 50_000)))

    def _run(self):
        with suppress(NodeError):  # at the start, where the command waits
            self.house = House(self.view, self.key, self.folder, self.policy, None, self.channels)
            # Not `close`, which a process that is killed never reaches.
            keeper = self.house.channels
            with closing(self.house._books), closing(keeper._store) if keeper else nullcontext():
                for event in self.house.run(self.sleep):
                    self.drained = event.name == "drained"
                    yield event
                self.house.close()

    def step(self):
        if self.running:
            super().step()
        elif not (self.held or self.drained):
            self.start(self._run())

    def stop(self):
        if self.running:
            self.house.stop()

    def drain(self):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "drain").touch()

    def back_up(self):
        if self.database.exists():
            self.backup = shutil.copy(self.database, self.folder / "backup")

    def restore(self):
        """The last backup, or with none, nothing but the key."""
        self.kill()
        self.database.unlink(missing_ok=True)
        if self.backup:
            shutil.copy(self.backup, self.database)

    def damage(self):
        self.kill()
        column = self.world.chance.choice(("room", "steps", "sealed_seed"))
        last_live = "SELECT max(rowid) FROM rooms WHERE outcome ISNULL AND steps != '[]'"
        if self.database.exists():
            with closing(sqlite3.connect(self.database)) as db, db:
                db.execute(f"UPDATE rooms SET {column} = x'ff00' WHERE rowid = ({last_live})")


class Player(Party):
    """Bets with `--yes` and no limits at any of the lobbies, and claims every ticket at the end."""

    def __init__(self, world, name, lobbies):
        super().__init__(world, name, *world.chance.choice(([kas(20)], [kas(1), kas("0.5")] * 2)))
        self._lobbies, self._bets_left, self._finished = lobbies, world.chance.randint(1, 2), set()

    def _play(self, lobby):
        limits = Limits(DEPTH, patience=3)
        offers = partial(read_offers, str(lobby))

        def approve(room):
            age = self.view.ledger.daa_score() - (offers().daa_score or float("inf"))
            assert age <= 300, "a player took a room from a stale lobby"
            return True

        yield from play(self.view, offers, self.key, self.folder, limits, approve, self.sleep)

    def _claim(self, ticket):
        yield from claim(self.view, ticket, key=self.key, depth=DEPTH, wait=self.sleep)

    def _politely(self, events, ticket=None):
        """A refusal is an answer. Any other error is a fault of the product's."""
        try:
            for event in events:
                ticket = event.data.get("ticket", ticket)
                if event.name in ("finished", "race-lost"):
                    self._finished.add(str(ticket))
                yield event
        except (RefusedError, UndecidedError, NodeError) as error:
            if "does not verify" in str(error):
                raise
            self.world.say(f"{self.name:8} gives up: {error}")

    def forget_endings(self):
        """A deep reorg has undone what was reported, and the player looks again."""
        self._finished.clear()

    def step(self):
        chance = self.world.chance
        lobbies = [lobby for lobby in self._lobbies if lobby.exists()]
        tickets = [t for t in sorted(self.folder.glob("ticket-*")) if str(t) not in self._finished]
        if self.running:
            super().step()
        elif tickets:
            ticket = chance.choice(tickets)
            self.start(self._politely(self._claim(ticket), ticket))
        elif self._bets_left and lobbies and not self.world.ending and chance.random() < 0.25:
            self._bets_left -= 1
            self.start(self._politely(self._play(chance.choice(lobbies))))


class Cheat(Party):
    """Sees the true chain and every seed ever sent, and takes each timeout the moment it is due."""

    def __init__(self, world, name):
        super().__init__(world, name, *[kas(150)] * 3)
        self.bets = {}

    def _now(self, bet):
        """The bet as the chain has it."""
        return dice.find_bet(self.world.truth, bet.room)[0]

    def _try(self, build):
        with suppress(RefusedError, InputError):
            broadcast(self.world.truth, build())

    def _coins(self):
        return spendable_coins(self.world.truth, self.key)

    def step(self):
        for name, (bet, secret) in list(self.bets.items()):
            if bet.outpoint and not self.world.truth.utxo(bet.outpoint):
                self.bets[name] = (bet := self._now(bet), secret)
            self._move(bet, secret)

    def forget_endings(self):
        self.bets = {name: (self._now(bet), seed) for name, (bet, seed) in self.bets.items()}

    def _time_out(self, bet):
        if bet.coin and self.world.truth.daa_score() >= bet.deadline:
            self._try(lambda: dice.build_timeout(bet))


class Stranger(Cheat):
    """Keeps every room that was ever listed, outbids others for it, and may never reveal."""

    def __init__(self, world, lobby):
        super().__init__(world, "stranger")
        self._lobby, self._kept = lobby, {}

    def step(self):
        for fields in read_offers(str(self._lobby)).rooms if self._lobby.exists() else ():
            self._kept.setdefault(fields.text("houseCommit"), fields)
        super().step()

    def join(self, *, revealing):
        for fields in reversed(list(self._kept.values())[-3:]):
            room = room_from(fields)
            bet, seed = Bet(room).after(room.funding), PlayerSeed.generate()
            if self.world.truth.utxo(bet.outpoint) and room.house_commit not in self.bets:
                self._try(partial(dice.build_join, bet, seed, self.key, self._coins(), 300))
                self.bets[room.house_commit] = (bet, seed if revealing else None)
                return

    def _move(self, bet, seed):
        if seed and bet.phase == "joined" and bet.player == self.key.address.script:
            key = self.key if bet.room.terms.reveals == "signed" else None
            self._try(lambda: dice.build_player_reveal(bet, seed, key))
        elif bet.player == self.key.address.script:
            self._time_out(bet)


class Rogue(Cheat):
    """A house that slips in a huge stake, cancels under a join, and settles only what it wins."""

    def __init__(self, world):
        super().__init__(world, "rogue")
        self.lobby = world.folder / "rogue.json"

    def open_rooms(self):
        truth = self.world.truth
        for anchor, stake in zip(self._coins(), (1, 100), strict=False):
            seed, terms = HouseSeed.generate(), replace(TERMS, stake=kas(stake))
            where = (self.key.address, anchor.outpoint, truth.daa_score() + 2_000)
            with suppress(RefusedError):
                room = dice.compile_room(terms, *where, seed)
                funding = dice.build_funding(room, self.key, [anchor])
                truth.submit(funding)
                room = replace(room, funding=funding, since=truth.tip())
                self.bets[room.house_commit] = (Bet(room), seed)
        rooms = [room_record(bet.room) for bet, _ in self.bets.values()]
        self.lobby.write_text(json.dumps({"format": 1, "rooms": rooms}))

    def _move(self, bet, seed):
        if bet.phase == "open" and self.world.truth.pending_spends(bet.coin.script):
            if self.world.chance.random() < 0.3:
                self._try(lambda: dice.build_room_cancel(bet, self.key, 500))
        elif bet.phase == "revealed" and not bet.room.player_wins(seed.reveal(), bet.player_seed):
            self._try(lambda: dice.build_house_reveal(bet, seed))
