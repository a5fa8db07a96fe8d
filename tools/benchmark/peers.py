"""Each measurement beside its peer's."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import Path

from kaspa.experimental import silverscript

from kforge_script import Ledger, PrivateKey, Template, dice, kas, run_input, write_transaction
from kforge_script.tx import Transaction
from kforge_script.tx.curve import verify_schnorr
from tools.benchmark import workloads
from tools.benchmark.timing import KFORGE
from tools.reference_engine import native_microseconds

HEADER = ("Work", "kforge", "Peer", "Ratio", "Target")
BATCHES = 10
Row = tuple[str, str, str, str, str]

CASHSCRIPT = ("cashscript@0.12.1", "cashc@0.12.1", "@bitauth/libauth@3.1.0-next.8")


def microseconds(work: Callable, make: Callable, size: int) -> float:
    """The mean of the fastest batch, in which each subject is new and is used once."""
    means = []
    for _ in range(BATCHES):
        subjects = [make() for _ in range(size)]
        verify_schnorr.cache_clear()
        start = time.perf_counter()
        for subject in subjects:
            work(subject)
        means.append((time.perf_counter() - start) / size * 1e6)
    return min(means)


def run_scripts(tx: Transaction) -> None:
    for index in range(len(tx.inputs)):
        if (run := run_input(tx, index)).error or run.assumptions:
            raise AssertionError("a benchmark's script must pass")


def ours(make: Callable[[], Transaction], size: int) -> float:
    return microseconds(run_scripts, lambda: workloads.unseen(make()), size)


def beside_the_sdk() -> Row:
    def debug_call(call: tuple) -> None:
        constructor, arguments = call
        if not silverscript.debug_call(workloads.CONTRACT, "open", arguments, constructor).success:
            raise AssertionError("a benchmark's script must pass")

    mine = ours(workloads.contract_spend, 40)
    peer = microseconds(debug_call, workloads.contract_call, 40)
    work = "A small SilverScript contract's spend"
    return (
        work,
        f"{mine:,.1f} µs",
        f"SDK `debug_call`: {peer:,.0f} µs",
        f"{peer / mine:.0f}× faster",
        "30×",
    )


def _cashscript_microseconds(size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        install = [
            "npm",
            "install",
            "--prefix",
            folder,
            "--ignore-scripts",
            "--no-audit",
            "--silent",
        ]
        subprocess.run([*install, *CASHSCRIPT], check=True, stdout=sys.stderr)
        script = shutil.copy(Path(__file__).with_name("cashscript.mjs"), folder)
        return float(subprocess.check_output(["node", script, str(BATCHES), str(size)]))


def beside_cashscript() -> Row:
    htlc = Template.load("htlc")

    def values() -> tuple:
        receiver, sender = PrivateKey.generate(), PrivateKey.generate()
        return receiver, {"receiver": receiver.public, "sender": sender.public}, os.urandom(32)

    def test(subject: tuple) -> None:
        key, parties, secret = subject
        ledger, digest = Ledger(), sha256(secret).digest()
        covenant = htlc.compile(**parties, digest=digest, delay=600, sha256=True)
        utxo = ledger.fund(covenant, kas(1))
        ledger.submit(covenant.spend(utxo, "claim", sig=key, secret=secret, to=key.address))

    mine, peer = microseconds(test, values, 40), _cashscript_microseconds(40)
    beside = f"CashScript: {peer:,.0f} µs"
    return "A whole test of an HTLC", f"{mine:,.0f} µs", beside, f"{peer / mine:.0f}× faster", "40×"


def beside_the_native_engine() -> Iterator[Row]:
    for work, make, size, target in (
        ("A join's scripts", workloads.join, 50, 1.75),
        ("A signed reveal with a fee UTXO", workloads.raised_reveal, 50, 1.75),
        ("A signed reveal alone", workloads.signed_reveal, 50, 1.75),
        ("A payment with 100 signed inputs", workloads.payment, 1, 1.3),
        ("A bare reveal", workloads.bare_reveal, 50, 6),
        ("A bare settlement", workloads.bare_settlement, 50, 6),
        ("A 175 KB contract, 6,000 opcodes run", workloads.large_contract, 1, 5),
    ):
        mine, peer = (
            ours(make, size),
            statistics.median(native_microseconds([make() for _ in range(3)])),
        )
        ratio = f"{mine / peer:.2f}× its time"
        yield work, f"{mine:,.1f} µs", f"native: {peer:,.1f} µs", ratio, f"{target}×"


def whole_bets() -> Iterator[Row]:
    for work, terms in (("new terms each", workloads.fresh_terms), ("the same terms", dice.Terms)):
        each = microseconds(dice.play_demo, terms, 20)
        yield f"A whole bet on the ledger, {work}", f"{1e6 / each:,.0f} a second", "", "", ""


def process_milliseconds(*command: str | Path) -> float:
    times = []
    for _ in range(21):
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def whole_process() -> Row:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "join.json")
        file.write_text(json.dumps(write_transaction(workloads.join())))
        mine = process_milliseconds(KFORGE, "check", file)
    peer = process_milliseconds(sys.executable, "-c", "pass")
    beside = f"`python -c pass`: {peer:.0f} ms"
    return "`kforge check`, whole process", f"{mine:.0f} ms", beside, "", "150 ms"


def rows() -> Iterator[Row]:
    yield beside_cashscript()
    yield beside_the_sdk()
    yield from beside_the_native_engine()
    yield from whole_bets()
    yield whole_process()
