"""Working through a file of transactions on all cores, with the results in the file's order.

This process splits the file into JSON values, and the others read them and do the work. Whatever
they cannot do is done here, so the results never depend on them.
"""

import gc
import os
import stat
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, Generic, NamedTuple, TypeVar

from kforge_script.errors import InputError
from kforge_script.files import name_of, open_bytes
from kforge_script.formats import Entry
from kforge_script.formats.documents import Document, OnRead, documents
from kforge_script.formats.reading import Fruitless, entries_in, no_transaction

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor

T = TypeVar("T")

# In bytes of input. Up to the first, the work takes about as long as starting processes would.
POOL_THRESHOLD, BATCH_SIZE = 2_000_000, 250_000

# Splitting the file is a sixth of the work, so more workers than this would only wait.
_MAX_WORKERS = 8
_BATCHES_PER_WORKER = 3

_Job = Callable[[list[Document], Fruitless], Iterator[Any]]
_job: _Job  # in a worker


class _Batch(NamedTuple):
    documents: list[Document]
    start: int
    future: "Future[tuple[Iterable[Any], Fruitless]] | None"


class _GivenUpError(Exception):
    """The file has held nothing but junk for too long."""


class Batches(Generic[T]):
    """`deliver` gets each result, or each bad value's error. `work` and results must pickle."""

    def __init__(
        self,
        file: str,
        work: Callable[[Entry], T | InputError],
        deliver: Callable[[T | InputError], None],
        on_read: OnRead,
    ) -> None:
        self._file, self._deliver, self._on_read = file, deliver, on_read
        self._job: _Job = partial(_results, name_of(file), work)
        self._workers = min(_cores(), _MAX_WORKERS)
        self._pool: ProcessPoolExecutor | None = None
        self._gathered: list[Document] = []
        self._start = 0  # where in the file those begin
        self._waiting: deque[_Batch] = deque()
        self._fruitless, self._empty = Fruitless(), True

    def run(self) -> None:
        try:
            with open_bytes(self._file) as stream, suppress(_GivenUpError):
                for document in documents(stream, partial(self._before_read, stream)):
                    self._gathered.append(document.unparsed() if self._pool else document)
                self._catch_up(self._start)
        finally:
            if self._pool:
                self._pool.shutdown(cancel_futures=True)
        if self._empty:
            raise no_transaction(self._file)

    def _before_read(self, stream: BinaryIO, position: int) -> None:
        # Whoever feeds us may be waiting for the answers so far.
        if position < POOL_THRESHOLD or self._workers < 2 or _may_block(stream):
            self._catch_up(position)
        elif position - self._start >= BATCH_SIZE and self._gathered:
            self._close_batch(position, self._submit())
            ahead = self._workers * _BATCHES_PER_WORKER * BATCH_SIZE
            while len(self._waiting) > 1 and position - self._waiting[0].start > ahead:
                self._finish(self._waiting.popleft())
        self._on_read(position)

    def _close_batch(self, position: int, future: "Future[Any] | None") -> None:
        self._waiting.append(_Batch(self._gathered, self._start, future))
        self._gathered, self._start = [], position

    def _catch_up(self, position: int) -> None:
        self._close_batch(position, None)
        while self._waiting:
            self._finish(self._waiting.popleft())

    def _submit(self) -> "Future[Any] | None":
        try:
            self._pool = self._pool or _new_pool(self._workers, self._job)
            return self._pool.submit(_work, self._gathered)
        except (ImportError, OSError, RuntimeError):  # a browser, a sandbox, or a worker killed
            self._workers = 1
            return None

    def _finish(self, batch: _Batch) -> None:
        # A worker counts junk from zero, which is right unless the batch before ended in some.
        if batch.future and not self._fruitless.count and not batch.future.exception():
            results, self._fruitless = batch.future.result()
        else:
            results = self._job(batch.documents, self._fruitless)
        for each in results:
            self._empty = False
            self._deliver(each)
        if self._fruitless.too_many:
            raise _GivenUpError


def _results(
    name: str, work: Callable[[Entry], Any], found: list[Document], fruitless: Fruitless
) -> Iterator[Any]:
    for each in entries_in(found, name, fruitless):
        yield work(each) if isinstance(each, Entry) else each


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _may_block(stream: BinaryIO) -> bool:
    from select import select

    try:
        is_file = stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
        return not (is_file or select([stream], [], [], 0)[0])
    except OSError:  # Windows cannot tell for a pipe
        return True


def _new_pool(workers: int, job: _Job) -> "ProcessPoolExecutor":
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # Spawned, so that they behave alike on every system.
    context = get_context("spawn")
    return ProcessPoolExecutor(workers, context, _start_worker, (job, gc.get_threshold()[0]))


def _start_worker(job: _Job, gc_threshold: int) -> None:
    import signal
    from multiprocessing import parent_process
    from threading import Thread

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    global _job  # sent once, as it may hold a long list of UTXOs
    _job = job
    gc.set_threshold(gc_threshold)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    Thread(target=end_with_parent, daemon=True).start()


def _work(found: list[Document]) -> tuple[list[Any], Fruitless]:
    fruitless = Fruitless()
    return list(_job(found, fruitless)), fruitless
