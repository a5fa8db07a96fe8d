"""Every other feature on a small and a large input, as a whole command and as a Python call."""

import os
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from kforge_script import (
    Ledger,
    PrivateKey,
    Template,
    check,
    dice,
    disassemble,
    inspect,
    kas,
    ketapola,
    trace,
    write_transaction,
)
from kforge_script.audit import audit
from kforge_script.formats import Pskt, read_pskt, read_transactions, write_coin
from kforge_script.transact import review, sweep
from kforge_script.tx.curve import verify_schnorr
from tools.benchmark import workloads
from tools.benchmark.timing import KFORGE, duration, process, write_lines

HEADER = ("Command", "Input", "Whole process", "Peak memory", "In Python")


def _row(command: str, what: str, arguments: list, call: Callable[[], object]) -> tuple[str, ...]:
    seconds, megabytes = process(KFORGE, *command.split(), *arguments)
    if seconds < 2:
        call()  # The first call pays for imports and for parsing the templates.
    verify_schnorr.cache_clear()
    start = time.perf_counter()
    call()
    inside = time.perf_counter() - start
    return f"`{command}`", what, duration(seconds), f"{megabytes:.0f} MB", duration(inside)


def _batches(folder: Path) -> Iterator[tuple[str, ...]]:
    records = workloads.bet_records(250)
    for count in (1, 10_000, 100_000):
        file = write_lines(folder / "batch.jsonl", records, count)
        what = f"{count:,} dice transactions" if count > 1 else "one transaction"
        for command, options, work in (
            ("check", [], check),
            ("convert", ["--to", "rpc"], lambda tx: write_transaction(tx, "rpc")),
        ):
            yield _row(
                command,
                what,
                [file, "--json", *options],
                lambda work=work, file=file: deque(map(work, read_transactions(file)), 0),
            )


def _spends(folder: Path) -> Iterator[tuple[str, ...]]:
    for what, tx in (
        ("a settlement", workloads.bare_settlement()),
        ("a 175 KB contract", workloads.large_contract()),
    ):
        file, script = (
            write_lines(folder / "spend.json", [write_transaction(tx)], 1),
            tx.witness(0)[-1],
        )
        (folder / "script.hex").write_text(script.hex())
        yield _row("inspect", what, [file], lambda tx=tx: inspect(tx).text())
        yield _row("trace", what, [file], lambda tx=tx: trace(tx, 0).text())
        yield _row("audit", what, [file], lambda script=script: audit(script))
        yield _row("disasm", what, [folder / "script.hex"], lambda s=script: disassemble(s))


def _templates(folder: Path) -> Iterator[tuple[str, ...]]:
    for lines in (10, 10_000):
        file = folder / "long.kasm"
        file.write_text("branch spend(n: number)\n" + "OpDup OpDrop [n]\n" * lines + "7 OpEqual\n")
        yield _row("compile", f"{lines:,} lines", [file], lambda f=file: Template.load(f).compile())
    for size in (2, 40):
        text = Template.load("token").source.texts["token.sil"]
        (file := folder / "token.sil").write_text(text.replace("= 2", f"= {size}"))
        values = {"amount": 5, "owner": PrivateKey.generate().public}
        yield _row(
            "compile",
            f"a SilverScript token of {size} inputs and outputs",
            [file, "amount=5", f"owner={values['owner'].hex()}"],
            lambda f=file, v=values: Template.load(f).compile(**v),
        )


def _games(folder: Path) -> Iterator[tuple[str, ...]]:
    yield _row("dice demo", "one bet", ["--out", folder], lambda: dice.play_demo(dice.Terms()))
    room, bet = folder / "room.json", folder / "transactions.jsonl"
    others = [write_transaction(workloads.contract_spend()) for _ in range(100)]
    crowd = write_lines(folder / "crowd.jsonl", others, 10_000)
    crowd.write_text(crowd.read_text() + bet.read_text())
    for what, file in (("one bet", bet), ("among 10,000 others", crowd)):
        yield _row(
            "dice verify",
            what,
            [room, file],
            lambda f=file: dice.verify(dice.load_room(room), read_transactions(f)),
        )
    rounds = [_ketapola_round(nonce) for nonce in range(1_000)]
    for count in (10, 1_000_000):
        file = write_lines(folder / "rounds.jsonl", rounds, count)
        yield _row(
            "ketapola verify",
            f"{count:,} rounds",
            [file],
            lambda f=file: deque(ketapola.verify_file(f), 0),
        )


def _payments(folder: Path) -> Iterator[tuple[str, ...]]:
    key, ledger, draft = PrivateKey.generate(), Ledger(), folder / "draft.pskt"
    key.save(folder / "key")
    for count in (1, 10_000):
        utxos = [ledger.fund(key, kas(1)) for _ in range(count)]
        file = write_lines(folder / "utxos.jsonl", list(map(write_coin, utxos)), count)
        yield _row(
            "pay",
            f"a sweep, from a list of {count:,}",
            [str(key.address), "all", "--key", folder / "key", "--utxos", file],
            lambda utxos=utxos: sweep(key.address, key, utxos),
        )
        tx = sweep(key.address, key.address, utxos)[0].transaction
        draft.write_text(Pskt.of(tx).encode())
        yield _row(
            "sign",
            f"a PSKT with {len(tx.inputs)} in",
            [draft, "--key", folder / "key", "--yes"],
            lambda: review(read_pskt(draft.read_text()), key).sign().extract(),
        )


def _ketapola_round(nonce: int) -> dict:
    seed = os.urandom(32).hex()
    side, total = ketapola.Round(seed, "client", nonce, 48, 48).roll()
    given = {"serverSeed": seed, "clientSeed": "client", "nonce": nonce}
    return given | {"lowWeight": 48, "highWeight": 48, "outcomeSide": side, "outcomeSum": total}


def rows() -> Iterator[tuple[str, ...]]:
    with tempfile.TemporaryDirectory() as folder:
        for group in (_batches, _spends, _templates, _payments, _games):
            yield from group(Path(folder))
