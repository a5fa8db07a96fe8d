"""Run many schedules: `python -m tools.simulation [GAME] [--seed FIRST] [--schedules N]`.

A schedule follows from its seed alone, so `--seed N --schedules 1 --log` replays a failure.
"""

import argparse
import json
import sys
import time
import traceback
from collections import Counter

from tools.simulation.schedule import SCHEDULES, run_schedule


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", nargs="?", choices=SCHEDULES, default="rooms")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--schedules", type=int, default=10_000)
    parser.add_argument("--log", action="store_true", help="print every fault and event")
    options = parser.parse_args()
    tally, failed = Counter(), []
    for seed in range(options.seed, options.seed + options.schedules):
        try:
            tally += run_schedule(seed, print if options.log else lambda line: None, options.game)
        except Exception:
            failed.append(seed)
            print(f"Seed {seed} fails:\n{traceback.format_exc(limit=-4)}", flush=True)
    print(json.dumps(dict(sorted(tally.items())), indent=1))
    passed = options.schedules - len(failed)
    print(f"{passed} passed, {len(failed)} failed, in {time.process_time():.0f} s of CPU", failed)
    return bool(failed)


sys.exit(main())
