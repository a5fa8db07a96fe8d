"""Time, chance and processes, all under the control of one seed."""

import os
import random
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

from greenlet import getcurrent, greenlet

from kforge_script.tx import PrivateKey
from tools.simulation.network import Crash, Network, View

_IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


class Party:
    """Runs one program at a time, which gives way whenever it would sleep."""

    def __init__(self, world, name, *amounts):
        self.world, self.name, self.key = world, name, PrivateKey.generate()
        self.view = View(world.truth, world.on_send)
        self.folder = world.folder / name
        self.started_with = sum(amounts)
        self._process = None
        for amount in amounts:
            world.truth.fund(self.key, amount)
        world.parties.append(self)

    @property
    def balance(self):
        return sum(coin.amount for coin in self.world.truth.coins(self.key))

    @property
    def running(self):
        return bool(self._process)

    def start(self, events):
        """`events` is a generator, to which `self.sleep` is the way to wait."""

        def main():
            with suppress(Crash):
                for event in events:
                    self.world.note(self, event)
                    self.view.burn()
            events.close()

        self.view.fuse, self._process = None, greenlet(main)
        self._process.switch()

    def sleep(self):
        getcurrent().parent.switch()
        self.view.burn()

    def kill(self):
        if self.running:
            self.view.fuse = 0
            self._process.switch()

    def step(self):
        """Each subclass first decides what to start."""
        if self.running:
            self._process.switch()


class World:
    def __init__(self, seed, folder, log):
        self.chance, self.folder, self._log = random.Random(seed), folder, log
        self.scores = 0
        self.parties, self.watchers = [], []
        self.tally, self.ending = Counter(), False

    def say(self, line):
        self._log(f"{self.scores:>5} {line}")

    def note(self, party, event):
        self.tally[f"event {event.name}"] += 1
        name = event.data.get("gameId") or event.data.get("channelId", "")
        message = event.message.replace(str(self.folder), "")
        self.say(f"{party.name:8} {event.name} {name[:8]} {message}")

    def on_send(self, view, tx):
        for watcher in self.watchers:
            watcher(view, tx)

    def step(self, blocks=1):
        self.scores += blocks
        self.truth.mine(blocks)
        for party in self.parties:
            party.view.follow(blocks)
        for party in self.chance.sample(self.parties, len(self.parties)):
            party.step()


@contextmanager
def seeded_world(seed, log):
    entropy = random.Random(f"entropy {seed}")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=_IN_MEMORY))
        world = World(seed, Path(folder), log)

        def now():
            return 1_800_000_000 + world.scores / 10

        stack.callback(random.setstate, random.getstate())
        random.seed(seed)
        for module, name, stand_in in (
            (os, "urandom", entropy.randbytes),
            (os, "fsync", lambda descriptor: None),
            (time, "time", now),
            (time, "monotonic", now),
        ):
            stack.enter_context(patch.object(module, name, stand_in))
        stack.enter_context(patch.dict(os.environ, XDG_STATE_HOME=str(world.folder / "state")))
        world.truth = Network()
        world.truth.mine()  # A block that no reorg reaches, as a pruning point is.
        try:
            yield world
        finally:
            for party in world.parties:
                party.kill()
