"""`kforge dice channel` and `watch`, and `claim` for a channel's file."""

import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import repeat
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

from kforge_script.chain import Node
from kforge_script.cli.dice.options import Depth, Nodes
from kforge_script.cli.dice.showing import EventLog, show_events
from kforge_script.cli.options import ArmMainnet, File, Json
from kforge_script.cli.output import warn
from kforge_script.cli.stopping import interrupt_on
from kforge_script.dice.channel import ChannelTerms, Limits, odds
from kforge_script.dice.channel.bets import check_limits
from kforge_script.dice.channel.client import Waits
from kforge_script.dice.channel.journal import JOURNAL_PATTERN
from kforge_script.dice.channel.link import Link
from kforge_script.dice.channel.narration import describe_terms
from kforge_script.dice.channel.session import Session, Wager, finish
from kforge_script.dice.channel.terms import RESERVE, SETTLEMENT_FEE, returns_at
from kforge_script.dice.channel.watcher import Files, Watcher
from kforge_script.dice.events import Event, poll_until_done
from kforge_script.dice.narration import duration
from kforge_script.dice.terms import CONFIRMATION_DEPTH
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.tx import Address, PrivateKey, format_kas, require_armed
from kforge_script.tx.amounts import typed_kas

_USUAL = Limits()
_SCAN_SECONDS = 1
_HELP = (
    "Type a stake in KAS and a chance of winning in percent, such as 1 49.5. A stake alone keeps "
    "the last chance, Enter repeats the last bet, and q closes the channel."
)


def channel(
    url: str,
    /,
    *,
    node: Nodes,
    key: File,
    deposit: str,
    stake: str | None = None,
    chance: str = "50",
    bets: int | None = None,
    stop_loss: str | None = None,
    house: str | None = None,
    max_edge_bps: int = _USUAL.max_edge_bps,
    min_grace: int = _USUAL.min_grace,
    depth: Depth = CONFIRMATION_DEPTH,
    yes: bool = False,
    dir: Path = Path(),
    arm_mainnet: ArmMainnet = False,
    json: Json = False,
) -> int:
    """Open a channel with a house, bet in it at your own stake and odds, and close it.

    Args:
        url: Where the house listens, such as http://127.0.0.1:8080.
        key: Your key file. It pays the deposit, and is paid the balance.
        deposit: What you bring to the channel, in KAS.
        stake: What each bet stakes, in KAS.
        chance: Each bet's chance of winning, in percent.
        bets: How many bets to make. Without it, each is asked for.
        stop_loss: Make no bet that could take your loss beyond this, in KAS.
        house: Refuse any house but the one with this address.
        max_edge_bps: Refuse a higher edge, in hundredths of a percent.
        min_grace: Refuse less time to answer the house's notice, in DAA score.
        yes: Open the channel without being asked.
        dir: The folder for the channel's file, key and receipt.
    """
    sompi, loss = typed_kas(deposit), None if stop_loss is None else typed_kas(stop_loss)
    first = None if stake is None else Wager(typed_kas(stake), chance)
    if bets is not None and bets < 0:
        raise InputError("--bets cannot be negative")
    if bets is not None and first is None:
        raise InputError("--bets needs --stake")
    if depth < 0:
        raise InputError("the depth cannot be negative")
    if not sompi or (first and not first.stake):
        raise InputError("the deposit and the stake must be more than 0")
    if loss is not None and loss < (first.stake if first else 1):
        raise InputError(
            f"the first bet could pass the stop-loss of {format_kas(loss)}, so none would be made"
        )
    odds(returns_at(0), *(first or (sompi, chance)))
    link = Link(url)
    with closing(link), Node(node) as chain, EventLog(json) as log:
        require_armed(chain.network, arm_mainnet)
        wallet = PrivateKey.load(key, chain.network)
        pinned = Address.parse(house, chain.network) if house else None
        limits = Limits(max_edge_bps, min_grace, house=pinned)
        dir.mkdir(parents=True, exist_ok=True)
        session = Session(chain, wallet, link.ask, dir, limits, Waits(depth))
        keyboard = _Keyboard(log)
        session.approve = _Approval(session, first, log, None if yes else keyboard)
        prompt = _Prompt(keyboard, first, chance)
        wagers = prompt.wagers() if bets is None else repeat(first, bets)
        # An exception could fall between a write and its use, so a signal only asks to stop.
        interrupt_on("SIGTERM", "SIGHUP", first=session.stop)
        events = session.play(sompi, wagers, loss, persistent=bets is None)
        options = [part for each in node for part in ("--node", each)] + ["--key", key]
        options += ["--depth", str(depth), "--wait", *["--arm-mainnet"] * arm_mainnet]
        last = _show(map(prompt.note, events), log, options)
    return _conclude(last, json)


def _show(events: Iterable[Event], log: EventLog, claim_options: Sequence[str] = ()) -> Event:
    """Gives the last event unshown. It says how to finish each channel without this process."""
    commands: dict[str, str] = {}
    try:
        for event in events:
            log.show([event] * (event.name != "finished"))
            name = event.data.get("channelId", "")
            if event.name == "opening":
                commands[name] = shlex.join(
                    ["kforge", "dice", "claim", event.data["file"], *claim_options]
                )
                if not event.data["again"]:
                    log.put(partial(warn, f"If this program dies, run: {commands[name]}"))
            elif event.name in ("finished", "abandoned"):
                commands.pop(name, None)
            elif name in commands and event.name == "mined" and event.data["branch"] == "CLAIM":
                advice = (
                    "This program waits, and takes the pot if the house does not settle. You may "
                    f"quit with Ctrl-C twice, and once that time is up run: {commands[name]}"
                )
                log.put(partial(warn, advice))
    finally:
        for command in commands.values():
            log.put(partial(warn, f"To finish: {command}"))
    return event


def _conclude(last: Event, json: bool) -> int:
    """After the log, which drops lines when bets come faster than its reader takes them."""
    show_events([last], json)
    return {True: 0, False: RefusedError.status, None: UndecidedError.status}[last.data["valid"]]


class _Keyboard:
    """Lines of standard input, read aside so that the channel stays watched meanwhile."""

    def __init__(self, log: EventLog) -> None:
        self.log = log
        self._lines: SimpleQueue[str] = SimpleQueue()

    def ask(self, prompt: str) -> Iterator[str | None]:
        """None until the line has come, and then the line. It is empty at the end of input."""
        self.log.put(partial(print, prompt, end="", file=sys.stderr, flush=True))
        Thread(target=self._read, daemon=True).start()
        while True:
            try:
                yield self._lines.get(timeout=0.05)
                return
            except Empty:
                yield None

    def _read(self) -> None:
        line = b""
        # Unbuffered, as a thread that holds a buffer's lock at exit aborts the process.
        with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as stream:
            line = stream.readline(1_000)
        self._lines.put(line.decode(errors="replace"))


class _Approval:
    """Asks once, and again only if a later offer's terms are different."""

    def __init__(
        self, session: Session, first: Wager | None, log: EventLog, keyboard: _Keyboard | None
    ) -> None:
        self._session, self._first, self._log, self._keyboard = session, first, log, keyboard
        self._shown = ""

    def __call__(self, terms: ChannelTerms) -> None:
        if first := self._first:
            check_limits(terms, terms.deposit, first.stake, *odds(terms.returns, *first))
        offer = (
            f"On {terms.network}, with {Address.of(terms.anchor.script, terms.network)}:\n"
            f"  {describe_terms(terms)}.\n"
            f"  Each side also locks a reserve of {format_kas(RESERVE)}, and what fees leave of "
            "yours comes back.\n"
            f"  You pay {format_kas(terms.fee)} to open, and about as much to close. A claim, even "
            f"if the house is at fault, costs you its fee and {format_kas(SETTLEMENT_FEE)}.\n"
            f"  If the house stalls, the pot is yours {duration(terms.window)} after your claim.\n"
            f"  If this program dies, you must claim within {duration(terms.grace)}."
        )
        if offer != self._shown:
            self._log.put(partial(warn, offer))
            if self._keyboard and not self._agrees(self._keyboard):
                raise RefusedError("no channel was opened")
            self._shown = offer

    def _agrees(self, keyboard: _Keyboard) -> bool:
        for line in keyboard.ask("Open the channel? [y/N] "):
            if line == "":
                raise InputError("nobody answered; pass --yes to open without being asked")
            if line or self._session.stopping:
                break
        return (line or "").strip().lower() in ("y", "yes")


class _Prompt:
    """Asks for each bet. Its defaults come from the last bet that was made, never a refused one."""

    def __init__(self, keyboard: _Keyboard, first: Wager | None, chance: str) -> None:
        self._keyboard, self._chance = keyboard, chance
        self._last = self._tried = first

    def note(self, event: Event) -> Event:
        if event.name == "bet":
            self._last = self._tried
        return event

    def wagers(self) -> Iterator[Wager | None]:
        while True:
            last = self._last
            again = f", Enter for {format_kas(last.stake)} at {last.chance}%" if last else ""
            question = f"Stake and chance, such as 1 49.5{again}, or q to close: "
            for line in self._keyboard.ask(question):
                if line is None:
                    yield None
            words = [word for word in (line or "").lower().split() if word not in ("kas", "at")]
            if not line or words[:1] in (["q"], ["quit"], ["exit"], ["close"]):
                return
            try:
                self._tried = self._read(words) if words else last
            except InputError as error:
                self._keyboard.log.put(partial(warn, str(error)))
            else:
                yield self._tried

    def _read(self, words: list[str]) -> Wager:
        if len(words) > 2 or words[0] in ("help", "h", "?"):
            raise InputError(_HELP)
        usual = self._last.chance if self._last else self._chance
        return Wager(typed_kas(words[0]), words[1].removesuffix("%") if words[1:] else usual)


def claim_channel(
    path: Path, node: list[str], key: str | None, depth: int, wait: bool, armed: bool, json: bool
) -> int:
    interrupt_on("SIGTERM")
    with EventLog(json) as log, log.waiting_for(node) if wait else Node(node) as chain:
        require_armed(chain.network, armed)
        wallet = PrivateKey.load(key, chain.network) if key else None
        last = _show(finish(chain, path, Waits(depth), wallet, stay=wait), log)
    return _conclude(last, json)


def watch(
    *files: Path,
    node: Nodes,
    once: bool = False,
    arm_mainnet: ArmMainnet = False,
    json: Json = False,
) -> int:
    """Guard channels, and punish a house that gives notice of an old bet. Needs no key.

    Args:
        files: Channels' files, or folders of them. Each is read again when it changes.
        once: Look once and leave, as from cron. Exits with 0 only if each channel was guarded.
    """
    if not files:
        raise InputError("give a channel's file, or a folder of them")
    for path in files:
        if not path.exists():
            raise InputError(f"there is no file or folder {path}")
    empty = [path for path in files if path.is_dir() and not any(path.glob(JOURNAL_PATTERN))]
    for path in empty:
        warn(f"There is no {JOURNAL_PATTERN} in {path}, so nothing there is guarded yet.")
    if once and len(empty) == len(files):
        return InputError.status
    interrupt_on("SIGTERM", "SIGHUP")
    unreadable: list[Event] = []
    with (
        suppress(KeyboardInterrupt),
        EventLog(json, of_house=True) as log,
        Node(node) if once else log.waiting_for(node) as chain,
    ):
        require_armed(chain.network, arm_mainnet)
        watcher = Watcher(chain)
        shelf = Files(watcher, files)

        def tick() -> Iterator[Event]:
            for event in shelf.scan():
                unreadable.extend([event] * (event.name == "unreadable"))
                yield event
            yield from watcher.tick()

        def is_done() -> bool:
            return once and watcher.is_at_rest

        events = poll_until_done(tick, is_done, lambda: time.sleep(_SCAN_SECONDS))
        log.show(events)
        if once and (unreadable or empty):
            return InputError.status
        return UndecidedError.status if watcher.lost else 0
    # Stopped by a signal, which for one look means that it was not finished.
    return UndecidedError.status if once else 0
