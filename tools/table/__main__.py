"""Run scenarios in full, each on a new node: `python -m tools.table [NAME ...]`.

The benchmarks, `bet_time`, `many_rooms` and `following`, need an idle Linux machine.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

from kforge_script.chain import Simnet
from tools.table import benchmark, channels, runs
from tools.table.processes import Processes

SCENARIOS = {
    run.__name__: run
    for run in (
        *(runs.many_bets, runs.crashes, runs.dead_players, runs.cheats, runs.crowded),
        *(runs.secrets, runs.real_reorg, benchmark.bet_time, benchmark.many_rooms),
        channels.channel_kills,
        benchmark.following,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SCENARIOS))
    names = parser.parse_args().names or list(SCENARIOS)
    if unknown := set(names) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(unknown)}")
    for name in names:
        folder, start = Path(tempfile.mkdtemp(prefix=f"kforge-{name}-")), time.monotonic()
        print(f"{name}: its logs are in {folder} until it passes", flush=True)
        with Simnet() as node, Processes(node, folder) as stage:
            report = SCENARIOS[name](stage) or {}
        shutil.rmtree(folder)
        print(f"{name}: passed in {time.monotonic() - start:.0f} s", json.dumps(report), flush=True)


main()
