"""Where a command's transactions come from, with their UTXOs and the answers that scripts need."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self, TypeGuard, TypeVar

from cyclopts import Parameter

from kforge_script.cli.batches import Batches
from kforge_script.cli.output import warn
from kforge_script.cli.progress import Progress
from kforge_script.errors import InputError
from kforge_script.formats import Entry, read_coins, read_entries, with_coins
from kforge_script.formats.fields import parse_hex
from kforge_script.formats.reading import sound
from kforge_script.tx import Coin, Outpoint

if TYPE_CHECKING:
    from kforge_script.chain import Node
    from kforge_script.engine import Oracle

T = TypeVar("T")


def _not_empty(hint: object, value: str | None) -> None:
    """An unset shell variable must not turn a check that was asked for into none."""
    if value == "":
        raise ValueError("It is empty.")


Utxos = Annotated[
    str | None,
    Parameter(
        validator=_not_empty,
        allow_leading_hyphen=True,
        help="A file of the UTXOs spent: a listing, or the transactions that made them.",
    ),
]
NodeUrl = Annotated[
    str | None, Parameter(validator=_not_empty, help="A node to ask, such as ws://127.0.0.1:17210.")
]
Proofs = Annotated[
    Literal["valid", "invalid"] | None,
    Parameter(help="Your answer for every proof, in place of the node's verifiers'."),
]
SeqCommits = Annotated[
    list[str] | None,
    Parameter(help="BLOCK=COMMITMENT, or BLOCK=none, for OpChainblockSeqCommit. May be repeated."),
]


class Transactions:
    """The transactions of a file, with UTXOs from `--utxos` and `--node`. A context manager.

    Iterating streams them, and reports and counts the bad ones. `all` raises instead.
    `absent` holds the inputs of the latest one whose UTXOs the node does not have.
    """

    def __init__(self, file: str, utxos: str | None = None, node: str | None = None) -> None:
        if file == utxos == "-":
            raise InputError("standard input can hold the transactions or the UTXOs, not both")
        self.unreadable = 0
        self.node: Node | None = None
        self.absent: list[int] = []
        self._earlier: set[bytes] = set()
        self._file, self._url = file, node
        self._coins = {coin.outpoint: coin for coin in read_coins(utxos)} if utxos else {}
        size = Path(file).stat().st_size if file != "-" and Path(file).is_file() else None
        self._progress = Progress("transactions", size)
        self._shares_terminal = sys.stdout.isatty()
        self._open = ExitStack()

    def __enter__(self) -> Self:
        if self._url:
            from kforge_script.chain import Node

            self.node = self._open.enter_context(Node(self._url))
        self._open.enter_context(self._progress)
        return self

    def __exit__(self, *error: object) -> None:
        self._open.close()

    def __iter__(self) -> Iterator[Entry]:
        for each in self._entries():
            if self._is_sound(each):
                yield each

    def map(self, work: Callable[[Entry], T], show: Callable[[T], None]) -> None:
        """Show the work's result for each, in order. With no node, other processes may do it."""
        if self.node:
            for entry in self:
                show(work(entry))
            return

        def deliver(each: T | InputError) -> None:
            self._progress.advance()
            if self._is_sound(each):
                show(each)

        job = partial(_with_utxos, self._coins, work)
        Batches(self._file, job, deliver, self._before_read).run()

    def _is_sound(self, each: T | InputError) -> TypeGuard[T]:
        """Makes way for its output, or else reports it."""
        if isinstance(each, InputError):
            self.unreadable += 1
            self.warn(f"kforge: {each}")
            return False
        if self._shares_terminal:
            self._progress.clear()
        return True

    def all(self) -> Iterator[Entry]:
        yield from map(sound, self._entries())
        self._progress.clear()

    def warn(self, text: str) -> None:
        self._progress.clear()
        warn(text)

    def _entries(self) -> Iterator[Entry | InputError]:
        for each in read_entries(self._file, self._before_read):
            self._progress.advance()
            yield _with_utxos(self._coins, self._asked, each) if isinstance(each, Entry) else each

    def _before_read(self, position: int) -> None:
        sys.stdout.flush()  # Whoever feeds us may be waiting for the answers so far.
        self._progress.reach(position)

    def _asked(self, entry: Entry) -> Entry:
        if not self.node:
            return entry
        from kforge_script.chain.node import held_coins, with_held_coins

        held = held_coins(self.node, tx := entry.transaction)
        # Only a UTXO whose address we know has been looked for. One made further up the file
        # will be there by the time that this transaction is sent.
        self.absent = [
            index
            for index, each in enumerate(tx.inputs)
            if each.coin and each.coin.script.kind and each.outpoint not in held
            if each.outpoint.transaction_id not in self._earlier
        ]
        self._earlier.add(tx.id)
        # Merging refuses a contradiction in an amount or a script. In the rest, the node wins.
        return entry._replace(transaction=with_held_coins(with_coins(tx, held), held))


def _with_utxos(
    utxos: Mapping[Outpoint, Coin], work: Callable[[Entry], T], entry: Entry
) -> T | InputError:
    try:
        if utxos:
            entry = entry._replace(transaction=with_coins(entry.transaction, utxos))
        return work(entry)
    except InputError as error:
        return InputError(f"{entry.place}: {error}")


def oracle_from(proofs: str | None, seq_commits: list[str] | None) -> "Oracle":
    from kforge_script.engine import Oracle

    commitments: dict[bytes, bytes | None] = {}
    for pair in seq_commits or ():
        block, equals, answer = pair.partition("=")
        if not equals:
            raise InputError("--seq-commit takes BLOCK=COMMITMENT or BLOCK=none")
        commitments[parse_hex(block, "the block of --seq-commit", 32)] = (
            None if answer == "none" else parse_hex(answer, "the commitment of --seq-commit", 32)
        )
    verdict = None if proofs is None else proofs == "valid"
    return Oracle(lambda proof: verdict, commitments)
