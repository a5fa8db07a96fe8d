"""The work that people wait for, each beside its baseline and its target."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kforge_script import Ledger, PrivateKey, Template, kas, write_transaction
from kforge_script.build import Spend, build
from tools.benchmark import sources, workloads
from tools.benchmark.timing import KFORGE, duration, process, write_lines

HEADER = ("Work", "Time", "Baseline", "Ratio", "Target")
Row = tuple[str, ...]


def _row(work: str, seconds: float, baseline: str, its_seconds: float, target: str) -> Row:
    beside = f"{baseline}: {duration(its_seconds)}"
    return work, duration(seconds), beside, f"{seconds / its_seconds:.2f}×", target


def _fastest(measure: Callable[..., float], *arguments: object) -> float:
    return min(measure(*arguments) for _ in range(3))


def _pytest(folder: Path, *options: str) -> float:
    """Only kforge's plugin is loaded, as any other would pad the baseline."""
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "kforge"]
    start = time.perf_counter()
    subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def mutation(folder: Path) -> Iterator[Row]:
    for language in ("kasm", "sil"):
        (project := folder / language).mkdir()
        sources.write_suite(project, language, 30)
        mutated = _fastest(_pytest, project, "--kforge-mutate", "--kforge-strict")
        work = f"Mutation of 30 requirements in `.{language}`"
        yield _row(work, mutated, "the suite", _fastest(_pytest, project), "3×")


def _mining(count: int) -> float:
    ledger, key = Ledger(), PrivateKey.generate()
    for _ in range(count):
        ledger.submit(
            last := build([Spend.of_key(ledger.fund(key, kas(1)), key)], change=key.address)
        )
    start = time.process_time()
    ledger.mine(count)
    seconds = time.process_time() - start
    if ledger.pending(last.id):
        raise AssertionError("every transaction must be mined")
    return seconds


def mining(folder: Path) -> Iterator[Row]:
    many, few = _fastest(_mining, 10_000), _fastest(_mining, 1_000)
    yield _row("`Ledger.mine`, 10,000 pending", many, "1,000", few, "10×")


def _compiling(text: str) -> float:
    start = time.process_time()
    Template.parse(text).compile()
    return time.process_time() - start


def compiling(folder: Path) -> Iterator[Row]:
    for shape, write in (
        ("a `.kasm` tree", sources.branch_tree),
        ("a `.kasm` chain", sources.branch_chain),
        ("SilverScript", sources.entries),
    ):
        many, few = (_fastest(_compiling, write(count)) for count in (100, 10))
        yield _row(f"Compiling 100 branches, {shape}", many, "10", few, "10×")
    times = []
    for count in (40, 4):
        (file := folder / "tree.kasm").write_text(sources.branch_tree(count))
        times.append(process(KFORGE, "compile", file).seconds)
    yield _row("`compile` with its audit, a tree of 40", times[0], "4", times[1], "10×")


def _on_cores(cores: set[int], file: Path) -> float:
    os.sched_setaffinity(0, cores)  # of this thread, and so of its children
    return process(KFORGE, "check", file, "--json").seconds


def checking(folder: Path) -> Iterator[Row]:
    records, cores = workloads.bet_records(250), os.sched_getaffinity(0)
    whole = write_lines(folder / "batch.jsonl", records, 100_000)
    part = write_lines(folder / "part.jsonl", records, 100_000 // len(cores))
    with ThreadPoolExecutor(len(cores)) as threads:
        on_all, on_one = (
            _fastest(lambda some=some: threads.submit(_on_cores, some, whole).result())
            for some in (cores, {min(cores)})
        )
        # The most that these cores can give: they may share caches, or be one core's two threads.
        apart = _fastest(lambda: max(threads.map(lambda core: _on_cores({core}, part), cores)))
    work = f"`check`, 100,000 transactions, {len(cores)} cores"
    yield _row(work, on_all, "one core", on_one, "0.59× on two")
    yield _row("The same, split by hand, a process for each core", apart, "one core", on_one, "")


def repeated_scripts(folder: Path) -> Iterator[Row]:
    """What one more transaction costs when its script has been seen, and when it has not."""
    for command, what, make, new in (
        ("inspect", "dice settlement", workloads.bare_settlement, 500),
        ("inspect", "unknown contract", workloads.contract_spend, 500),
        ("audit", "dice settlement", workloads.bare_settlement, 3),
    ):
        records = [write_transaction(make()) for _ in range(1 + new)]

        def seconds(records: list[dict], count: int, command: str = command) -> float:
            file = write_lines(folder / "batch.jsonl", records, count)
            return process(KFORGE, command, file, "--json").seconds

        first = _fastest(seconds, records, 1)
        repeated = (seconds(records[:1], 5_001) - first) / 5_000
        distinct = (seconds(records, 1 + new) - first) / new
        yield _row(f"`{command}`, a repeated {what}", repeated, "a new one", distinct, "")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for group in (mutation, mining, compiling, checking, repeated_scripts):
            yield from group(Path(folder))
