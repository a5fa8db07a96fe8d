"""Guarding channels against a stale notice. A watcher needs no key."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from kforge_script.chain import Chain, Clock, Follower, NodeError
from kforge_script.dice.channel.channel import Channel
from kforge_script.dice.channel.history import Entry, History, last_of
from kforge_script.dice.channel.journal import JOURNAL_PATTERN, read_latest
from kforge_script.dice.channel.narration import about, progress_of
from kforge_script.dice.channel.on_chain import Courier, catch_up, last_seen
from kforge_script.dice.events import Event
from kforge_script.errors import InputError, KforgeError
from kforge_script.formats import Fields

# In DAA score. The blocks since such an ending are not worth reading.
_LONG_ENDED = 6_000


class Watcher:
    def __init__(self, chain: Chain) -> None:
        self._chain, self._courier = chain, Courier(chain)
        self._follower = Follower[Channel](chain, chain.tip())
        self._histories: dict[bytes, History] = {}
        self._shown: dict[bytes, Channel] = {}
        self._noticed: set[bytes] = set()
        self._in_touch = False

    def guard(self, entries: list[Entry]) -> Iterator[Event]:
        """Take a channel's entries, or a newer copy of them. Only the last voucher matters."""
        history = History.begin(Fields(entries[0] if entries else {}))
        if result := last_of("result", entries):
            history = history.after_voucher(result)
        terms = history.terms
        if terms.network != self._chain.network:
            raise InputError(
                f"the channel is on {terms.network}, and the node on {self._chain.network}"
            )
        if known := self._histories.get(terms.id):
            self._histories[terms.id] = max(known, history, key=lambda each: each.voucher.round)
            return
        channel, cursor = last_seen(self._chain, history, last_of("seen", entries))
        behind = Follower[Channel](self._chain, cursor)
        behind.put(terms.id, channel)
        if channel.coin or not channel.is_deep(self._chain.daa_score(), _LONG_ENDED):
            catch_up(behind, until_ended=True)
        self._histories[terms.id], self._shown[terms.id] = history, channel
        self._follower.move(terms.id, behind.trails[terms.id])
        phase = behind.trails[terms.id].phase
        yield about(terms, "watching", f"Watching a channel that is {phase}.", phase=phase)

    def tick(self) -> Iterator[Event]:
        follower = self._follower
        self._in_touch = False
        now, _ = catch_up(follower)
        self._in_touch = True
        for name in sorted(follower.moved):
            follower.moved.remove(name)
            before, channel = self._shown[name], follower.trails[name]
            self._shown[name] = channel
            self._courier.rest(name)
            (self._noticed.add if channel.phase == "noticed" else self._noticed.discard)(name)
            yield from progress_of(before, channel)
        for name in sorted(self._noticed):
            if duty := self._histories[name].punishment(follower.trails[name]):
                clock = Clock(now, self._chain.lag())
                yield from self._courier.push(follower.trails[name], duty, clock)

    @property
    def is_at_rest(self) -> bool:
        """Whether the last tick went through, and left no stale notice standing."""
        stale = (self._histories[name].punishment(self._shown[name]) for name in self._noticed)
        return self._in_touch and not any(stale)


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
