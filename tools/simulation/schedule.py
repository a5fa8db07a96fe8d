"""One schedule: a random mix of faults, then calm, a drain, and the audit."""

from tools.simulation import audit
from tools.simulation.network import View
from tools.simulation.rooms import DEPTH, WINDOW, Operator, Player, Rogue, Stranger
from tools.simulation.world import seeded_world

# At the longest, the faults and the calm between them leave everyone back within the window.
MOST_FAULTS, LONGEST_STEP, MOST_STEPS = 6, 110, 3


class Schedule:
    def __init__(self, world):
        self.world, self.chance, self.truth = world, world.chance, world.truth
        world.watchers.append(audit.SeedWatch())
        self.house, self.rogue = Operator(world), Rogue(world)
        self.stranger, self.twin = Stranger(world, self.house.lobby), None
        lobbies = [self.house.lobby, self.house.lobby, self.rogue.lobby]
        self.players = [
            Player(world, f"player {n}", lobbies) for n in range(self.chance.randint(1, 3))
        ]
        self.honest = [self.house, self.house, *self.players]
        self._healing = []

    def faults(self):
        """Each may leave something in `_healing`, which ends it a little later."""
        house, stranger = self.house, self.stranger
        return {
            **{f"node {fault}": lambda fault=fault: self._node(fault) for fault in View.FAULTS},
            "censoring": lambda: self._switch_on(self.truth, "censoring"),
            "rewards with no address": lambda: self._switch_on(self.truth, "poisoning"),
            "crash": self._crash,
            "house away": lambda: (house.kill(), self._switch_on(house, "held")),
            "house stopped": lambda: (house.stop(), self._switch_on(house, "held")),
            "other terms": lambda: (house.kill(), house.change_terms()),
            "old database": house.restore,
            "damaged row": house.damage,
            "second house": self._second_house,
            "shallow reorg": self._shallow_reorg,
            "deep reorg": self._deep_reorg,
            "join and reveal": lambda: stranger.join(revealing=True),
            "join and never reveal": lambda: stranger.join(revealing=False),
            "rogue house": self.rogue.open_rooms,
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

    def _second_house(self):
        self.twin = self.twin or Operator(self.world, "twin", twin_of=self.house)

    def _reorg(self, depth):
        censoring, self.truth.censoring = self.truth.censoring, False
        undone = self.truth.reorg(min(depth, self.world.scores))
        self.truth.censoring = censoring
        self.world.scores += 1
        for party in (self.stranger, self.rogue, *self.players):
            party.forget_endings()
        return undone

    def _shallow_reorg(self):
        """Less deep than anyone waits, so a stranger is free to take what it empties."""
        self._reorg(self.chance.randint(1, DEPTH - 1))
        self.stranger.join(revealing=True)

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
        if self.twin:
            self.twin.kill()
            self.twin.held = True
        house.drain()
        scripts = {party.key.address.script for party in self.honest}
        pace = [1, 1, 1, DEPTH, DEPTH, 1, 1, DEPTH, 30, 110, 110] * 2 + [
            1,
            1,
            DEPTH,
            WINDOW // 5,
        ] * 25
        for blocks in pace:
            world.step(blocks)
            if house.drained and not self.truth._mempool.reports:
                assert not audit.unfinished(self.truth, {house.key.address.script}), (
                    "drained too soon"
                )
                if not audit.unfinished(self.truth, scripts):
                    break
        else:
            raise AssertionError(
                "an honest party's money is still locked, or the house is not drained"
            )
        audit.check_house(self.truth, house, world.tally)
        for player in self.players:
            audit.check_player(self.truth, player, world.tally)


def run_schedule(seed, log=lambda line: None):
    """Gives a tally of what happened, or raises."""
    with seeded_world(seed, log) as world:
        Schedule(world).run()
        return world.tally
