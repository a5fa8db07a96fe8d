"""Run seeded cases through our interpreter and the node's, and print where they differ."""

import argparse
import sys
from collections import Counter

from tools.fuzz.cases import case_and_input
from tools.fuzz.compare import fuzz
from tools.fuzz.coverage import features, gaps


def main() -> int:
    parser = argparse.ArgumentParser("python -m tools.fuzz", description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000, help="how many transactions")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first")
    parser.add_argument("--coverage", action="store_true", help="only list what they never reach")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.cases)
    if options.coverage:
        found = {feature for seed in seeds for feature in features(*case_and_input(seed))}
        print(*gaps(found), f"{len(found):,} pairs of opcode and outcome", sep="\n")
        return bool(gaps(found))
    tally: Counter[str] = Counter()
    for disagreement in fuzz(seeds, tally):
        print(disagreement, flush=True)
    for what, count in sorted(tally.items()):
        print(f"{count:>11,} {what}")
    return bool(tally["transactions that disagree"])


if __name__ == "__main__":
    sys.exit(main())
