"""Print tables for docs/performance.md: `python -m tools.benchmark [TABLE...]`. It needs Linux."""

import sys
from importlib import import_module

# `channels` takes minutes and a real node, so it runs only when it is named.
for name in sys.argv[1:] or ("peers", "waits", "features"):
    table = import_module(f"tools.benchmark.{name}")
    print(f"| {' | '.join(table.HEADER)} |\n{'|---' * len(table.HEADER)}|")
    for row in table.rows():
        print(f"| {' | '.join(row)} |", flush=True)
    print()
