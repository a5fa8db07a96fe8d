"""One schedule: a random mix of faults, then calm, a drain, and the audit."""

from tools.simulation import audit, channel_audit, channels
from tools.simulation.network import View
from tools.simulation.rooms import DEPTH, WINDOW, Operator, Player, Rogue, Stranger
from tools.simulation.world import seeded_world

# At the longest, the faults and the calm between them leave everyone back within the window.
MOST_FAULTS, LONGEST_STEP, MOST_STEPS = 6, 110, 3


class Schedule:
    """The faults of nodes, miners and processes, which any cast of parties must survive."""

    def __init__(self, world, house, players, others):
        self.world, self.chance, self.truth = world, world.chance, world.truth
        self.house, self.players, self._others = house, players, others
        self.honest = [house, house, *players]
        self._healing = []

    def faults(self):
        """Each may leave something in `_healing`, which ends it a little later."""
        house = self.house
        return {
            **{f"node {fault}": lambda fault=fault: self._node(fault) for fault in View.FAULTS},
            "censoring": lambda: self._switch_on(self.truth, "censoring"),
            "rewards with no address": lambda: self._switch_on(self.truth, "poisoning"),
            "crash": self._crash,
            "house away": lambda: (house.kill(), self._switch_on(house, "held")),
            "house stopped": lambda: (house.stop(), self._switch_on(house, "held")),
            "old database": house.restore,
            "shallow reorg": self._shallow_reorg,
            "deep reorg": self._deep_reorg,
        }

    def _switch_on(self, target, name):
        setattr(target, name, True)
        self._healing.append(lambda: setattr(target, name, False))

    def _node(self, fault):
        party = self.chance.choice(self.honest)
        self.world.say(f"... of {party.name}")
        party.view.suffer(fault)
        self._healing.append(lambda: party.view.suffer(None))

    def _crash(self):
        self.chance.choice(self.honest).view.fuse = self.chance.randrange(40)

    def _reorg(self, depth):
        censoring, self.truth.censoring = self.truth.censoring, False
        undone = self.truth.reorg(min(depth, self.world.scores))
        self.truth.censoring = censoring
        self.world.scores += 1
        for party in (*self._others, *self.players):
            party.forget_endings()
        return undone

    def _shallow_reorg(self):
        """Less deep than anyone waits, so a stranger is free to take what it empties."""
        self._reorg(self.chance.randint(1, DEPTH - 1))

    def _deep_reorg(self):
        """Honest miners take again some of what it undoes."""
        for tx in self._reorg(self.chance.randint(DEPTH, 150)):
            if self.chance.random() < 0.7:
                self.truth.offer(tx)

    def run(self):
        faults, chance = self.faults(), self.chance
        self._calm(chance.randrange(3, 12))
        for _ in range(chance.randint(1, MOST_FAULTS)):
            for name in chance.sample(sorted(faults), chance.choice((1, 1, 2, 3))):
                self.world.say(f"FAULT {name}")
                self.world.tally[f"fault {name}"] += 1
                faults[name]()
            for _ in range(chance.randint(1, MOST_STEPS)):
                self.world.step(chance.choice((1, 1, DEPTH, LONGEST_STEP)))
            while self._healing:
                self._healing.pop()()
            self.world.say("HEALED")
            self._calm(chance.randrange(8))
        self._end()

    def _calm(self, steps):
        for _ in range(steps):
            if self.chance.random() < 0.1:
                self.house.back_up()
            self.world.step(self.chance.choice((1, 1, 2, DEPTH)))

    def _end(self):
        world, house = self.world, self.house
        world.ending = True
        world.say("DRAINING")
        house.drain()
        pace = [1, 1, 1, DEPTH, DEPTH, 1, 1, DEPTH, 30, 110, 110] * 2
        for blocks in pace + [1, 1, DEPTH, WINDOW // 5] * 25:
            world.step(blocks)
            if self._is_over():
                self._audit()
                return
        raise AssertionError("an honest party's money is still locked, or the house is not drained")


class RoomSchedule(Schedule):
    def __init__(self, world):
        world.watchers.append(audit.SeedWatch())
        house, self.rogue = Operator(world), Rogue(world)
        self.stranger, self.twin = Stranger(world, house.lobby), None
        lobbies = [house.lobby, house.lobby, self.rogue.lobby]
        players = [Player(world, f"player {n}", lobbies) for n in range(world.chance.randint(1, 3))]
        super().__init__(world, house, players, [self.stranger, self.rogue])
        house.view.stretch = self.chance.choice((None, 3, 10))
        self._has_lagged = False

    def faults(self):
        house, stranger = self.house, self.stranger
        return super().faults() | {
            "other terms": lambda: (house.kill(), house.change_terms()),
            "damaged row": house.damage,
            "second house": self._second_house,
            "join and reveal": lambda: stranger.join(revealing=True),
            "join and never reveal": lambda: stranger.join(revealing=False),
            "rogue house": self.rogue.open_rooms,
            "fee spike": self._fee_spike,
            "house dead, lobby kept": self._house_dead,
            "player's node far behind": self._far_behind,
        }

    def _fee_spike(self):
        """It begins as the house is about to settle."""
        self.stranger.join(revealing=True)
        for _ in range(3):
            self.world.step()
        self._switch_on(self.truth, "censoring")
        self._switch_on(self.truth, "spiking")
        for _ in range(3):
            self.world.step(31)

    def _house_dead(self):
        if not self._healing:
            self.house.kill()
            self._switch_on(self.house, "held")
            self.world.step(310)

    def _far_behind(self):
        """For over half a window, from just when a join has become deep. The house is well."""
        if self._healing or self._has_lagged or self.house.held:
            return
        self._has_lagged, player = True, self.players[0]
        player.view.suffer("down")
        for _ in range(3):
            self.world.step(DEPTH)
        player.view.suffer("lagging")
        player.view.fault = "down"
        for _ in range(3):
            self._calm(4)
            self.world.step(WINDOW // 5)
        player.view.fault = "lagging"
        self._healing.append(lambda: player.view.suffer(None))

    def _second_house(self):
        self.twin = self.twin or Operator(self.world, "twin", twin_of=self.house)

    def _shallow_reorg(self):
        super()._shallow_reorg()
        self.stranger.join(revealing=True)

    def _end(self):
        if self.twin:
            self.twin.kill()
            self.twin.held = True
        super()._end()

    def _is_over(self):
        if not self.house.drained or self.truth._mempool.reports:
            return False
        assert not audit.unfinished(self.truth, {self.house.key.address.script}), "drained too soon"
        return not audit.unfinished(self.truth, {party.key.address.script for party in self.honest})

    def _audit(self):
        audit.check_house(self.truth, self.house, self.world.tally)
        for player in self.players:
            audit.check_player(self.truth, player, self.world.tally)


class ChannelSchedule(Schedule):
    """The house keeps a room open too, from the same wallet and in the same books."""

    def __init__(self, world):
        house, self.crook = channels.ChannelOperator(world), channels.Crook(world)
        self.swindler, self.wire = channels.Swindler(world, house), channel_audit.Wire(house)
        house.on_reply, world.on_request = self.wire.on_reply, self.wire.on_request
        world.watchers.append(self.wire)
        players = [
            channels.ChannelPlayer(world, f"player {n}", [house, self.crook])
            for n in range(world.chance.randint(1, 2))
        ]
        super().__init__(world, house, players, [self.swindler, self.crook])
        self.swindler.plan()

    def faults(self):
        return super().faults() | {
            "swindler": self.swindler.plan,
            "full disk": self._full_disk,
            "player away": self._player_away,
            "player gone, with a watcher": self._player_gone,
            "old database, and no mirror": self._amnesia,
        }

    def _calm(self, steps):
        """A channel takes a few more steps to open than a room does."""
        super()._calm(steps + 3)

    def _full_disk(self):
        self._switch_on(self.house, "disk_is_full")
        if self.chance.random() < 0.7:
            self.house.kill()

    def _player_away(self):
        (player := self.chance.choice(self.players)).kill()
        if not player.held:
            self._switch_on(player, "held")

    def _player_gone(self):
        if not (player := self.players[0]).was_too_late:
            player.kill()
            player.held = player.was_too_late = True
            self._others.append(channels.Guard(self.world, player))

    def _amnesia(self):
        """Rarer than the rest, as it excuses the house from most of the audit."""
        if self.chance.random() < 0.4:
            self.house.restore_with_no_mirror()

    def _is_over(self):
        gone = self.players[0]
        gone.held = gone.was_too_late and self.world.scores < 3 * WINDOW // 2
        if self.truth._mempool.reports or not all(player.is_done for player in self.players):
            return False
        return self.house.drained or (self.house.amnesiac and self.world.scores > 2 * WINDOW)

    def _audit(self):
        truth, house, tally = self.truth, self.house, self.world.tally
        channel_audit.check_house(truth, house, self.wire, tally)
        if not house.amnesiac:
            audit.check_house(truth, house, tally)
        for player in self.players:
            channel_audit.check_player(truth, player, [house, self.crook], tally)


SCHEDULES = {"rooms": RoomSchedule, "channels": ChannelSchedule}


def run_schedule(seed, log=lambda line: None, game="rooms"):
    """Gives a tally of what happened, or raises."""
    with seeded_world(seed, log) as world:
        SCHEDULES[game](world).run()
        return world.tally
