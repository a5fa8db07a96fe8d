"""Guarding channels against a stale notice. A watcher needs no key."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from kforge_script.chain import Chain, Clock, Follower, NodeError
from kforge_script.dice.channel.channel import Channel, Duty
from kforge_script.dice.channel.history import ChannelHistory, Entry, last_of
from kforge_script.dice.channel.journal import JOURNAL_PATTERN, read_latest
from kforge_script.dice.channel.narration import about, progress_of
from kforge_script.dice.channel.on_chain import (
    Courier,
    Lookout,
    catch_up,
    found_by_address,
    last_seen,
)
from kforge_script.dice.events import Event
from kforge_script.errors import KforgeError, UndecidedError
from kforge_script.formats import Fields


class Watcher:
    """`lost` names the channels that the node cannot account for, and that are so unguarded."""

    def __init__(self, chain: Chain) -> None:
        self._chain, self._courier = chain, Courier(chain)
        self._follower = Lookout(chain, chain.tip())
        self._histories: dict[bytes, ChannelHistory] = {}
        self._shown: dict[bytes, Channel] = {}
        self.lost: set[bytes] = set()
        self._in_touch = False

    def guard(self, entries: list[Entry]) -> Iterator[Event]:
        """Take a channel's entries, or a newer copy of them. Only the last voucher matters."""
        history = ChannelHistory.begin(Fields(entries[0] if entries else {}))
        if result := last_of("result", entries):
            history = history.after_voucher(result)
        terms = history.terms
        if known := self._histories.get(terms.id):
            self._histories[terms.id] = max(known, history, key=lambda each: each.voucher.round)
            self._follower.sought |= self.lost & {terms.id}  # It has more rounds to look under.
            return
        channel, cursor = last_seen(self._chain, history, last_of("seen", entries))
        behind = Follower[Channel](self._chain, cursor)
        behind.put(terms.id, channel)
        # Even for an ending, as a reorg may have undone it since the file was written.
        _, pruned = catch_up(behind, until_ended=True)
        if pruned:
            self._follower.sought.add(terms.id)
        self._histories[terms.id], self._shown[terms.id] = history, channel
        self._follower.move(terms.id, behind.trails[terms.id])
        phase, ending = behind.trails[terms.id].phase, behind.trails[terms.id].ending
        message = f"Watching a channel that is {phase}."
        if ending:
            fate = "was never funded" if ending == "NEVER_FUNDED" else "has ended"
            message = f"This channel {fate}, so there is nothing to guard."
        yield about(terms, "watching", message, phase=phase)

    def tick(self) -> Iterator[Event]:
        follower = self._follower
        self._in_touch = False
        now = follower.look(self.lost)
        yield from self._take_in_steps()
        for name in sorted(self._follower.sought):
            yield from self._seek(name)
            self._follower.sought.remove(name)
        yield from self._take_in_steps()
        self._in_touch = True
        for channel, duty in self._punishments():
            yield from self._courier.push(channel, duty, Clock(now, self._chain.lag()))

    def _punishments(self) -> list[tuple[Channel, Duty]]:
        shown = self._shown.items()
        return [(c, duty) for name, c in shown if (duty := self._histories[name].punishment(c))]

    def _take_in_steps(self) -> Iterator[Event]:
        for name in sorted(self._follower.moved):
            del self._follower.moved[name]
            before, channel = self._shown[name], self._follower.trails[name]
            self._shown[name] = channel
            self._courier.rest(name)
            self.lost.discard(name)
            yield from progress_of(before, channel)

    def _seek(self, name: bytes) -> Iterator[Event]:
        channel = self._follower.trails[name]
        try:
            self._follower.move(name, found_by_address(self._chain, self._histories[name], channel))
        except UndecidedError as error:
            if channel.phase != "ended" and name not in self.lost:
                self.lost.add(name)
                yield about(channel.terms, "lost", f"Cannot guard this channel: {error}.")

    @property
    def is_at_rest(self) -> bool:
        """Whether the last tick went through, and left no stale notice standing."""
        return self._in_touch and not self._punishments()


class Files:
    """Hands a watcher each channel's file, again whenever it changes. A folder may gain files."""

    def __init__(self, watcher: Watcher, paths: Iterable[Path]) -> None:
        self._watcher, self._paths = watcher, list(paths)
        self._read: dict[Path, tuple[int, int] | None] = {}

    def scan(self) -> Iterator[Event]:
        """A file that cannot be read is reported once, and the others stay guarded."""
        for given in self._paths:
            for path in sorted(given.glob(JOURNAL_PATTERN)) if given.is_dir() else [given]:
                stamp = _stamp(path)
                if path in self._read and self._read[path] == stamp:
                    continue
                try:
                    yield from self._watcher.guard(read_latest(path))
                except NodeError:
                    raise
                except KforgeError as error:
                    yield Event("unreadable", f"Not watching {path}: {error}", {"file": str(path)})
                self._read[path] = stamp


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        held = path.stat()
    except OSError:
        return None
    return held.st_mtime_ns, held.st_size
