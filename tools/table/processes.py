"""The real commands, as separate processes, against a real node."""

import json
import os
import subprocess
import sys
import time
from itertools import count, takewhile

from kforge_script.chain import Simnet
from kforge_script.tx import kas
from tools.table.stage import DEPTH, TERMS, Stage

PATIENCE_SECONDS = 90


class Command:
    """`kforge dice ... --json`, with its output in files so that it can never block on a pipe."""

    def __init__(self, log, arguments, state, stdin=subprocess.DEVNULL):
        self._out, self._err = log.with_suffix(".out"), log.with_suffix(".err")
        command = [sys.executable, "-m", "kforge_script", "dice", *map(str, arguments), "--json"]
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=out,
                stderr=err,
                env=os.environ | {"XDG_STATE_HOME": str(state)},
            )

    @property
    def ended(self):
        return self.process.poll() is not None

    @property
    def errors(self):
        return self._err.read_text()

    def events(self, name=None):
        whole = self._out.read_text().split("\n")[:-1]
        return [e for e in map(json.loads, whole) if name in (None, e.get("event"))]

    def result(self):
        """The last event of a command that has succeeded."""
        assert self.process.returncode == 0, (self.process.returncode, self.errors, self.events())
        return self.events()[-1]

    def kill(self):
        self.process.kill()
        self.process.wait()


class Processes(Stage):
    """Use it in a `with` block. Keys are kept apart from all that the commands write."""

    def __init__(self, node: Simnet, folder, rate=40, depth=DEPTH):
        super().__init__(node, folder / "written")
        self.rate, self.depth, self.house = rate, depth, None
        self.commands, self.key_files, self.state = [], {}, folder / "state"
        self._key_folder, self.next_block = folder / "keys", 0
        for each in (self.folder, self._key_folder):
            each.mkdir(parents=True)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for command in self.commands:
            command.kill()

    def step(self, *, mine=True):
        time.sleep(max(0, self.next_block - time.monotonic()))
        self.next_block = max(self.next_block + 1 / self.rate, time.monotonic())
        if mine:
            self.chain.mine()

    def patience(self):
        deadline = time.monotonic() + PATIENCE_SECONDS
        return takewhile(lambda _: time.monotonic() < deadline, count())

    def start(self, *arguments, **options):
        log = self.folder / f"{len(self.commands):04}-{arguments[0]}"
        self.commands.append(Command(log, arguments, self.state, **options))
        return self.commands[-1]

    def finish(self, command, *, mine=True):
        self.until(lambda: command.ended, mine=mine)
        return command.result()

    def as_owner_of(self, key, node=None):
        if key.public not in self.key_files:
            self.key_files[key.public] = self._key_folder / f"{len(self.key_files)}.key"
            key.save(self.key_files[key.public])
        url = node or self.chain.url
        return "--node", url, "--key", self.key_files[key.public], "--depth", self.depth

    def open_house(self, funds=1_000, node=None, **options):
        usual = {"player_window": TERMS.player_window, "house_window": TERMS.house_window}
        self._options = [
            part
            for name, value in (usual | options).items()
            for part in (f"--{name.replace('_', '-')}", value)
        ]
        if funds:
            self.chain.fund(self.house_key, kas(funds))
        return self.restart_house(node)

    def restart_house(self, node=None):
        owner = self.as_owner_of(self.house_key, node)
        self.house = self.start("house", *owner, "--dir", self.house_folder, *self._options)
        return self.house

    def play(self, key, source=None, node=None):
        where = ("--dir", self.folder / "tickets")
        owner = self.as_owner_of(key, node)
        return self.start("play", source or self.lobby, *owner, *where, "--yes")

    def claim(self, ticket, *options):
        return self.start("claim", ticket, "--node", self.chain.url, *options)

    def seen(self, command, name, *, mine=True):
        """Wait for a command's first event of this name."""

        def first():
            ended = command.ended
            found = command.events(name)
            assert found or not ended, (command.errors, command.events())
            return found

        return self.until(first, mine=mine)[0]

    def drain(self):
        self.finish(self.start("drain", self.house_folder))
        assert self.finish(self.house)["event"] == "drained"
