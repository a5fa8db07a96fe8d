"""Print tables for docs/performance.md: `python -m tools.benchmark [TABLE...]`. It needs Linux."""

import sys
from compileall import compile_dir
from importlib import import_module

import kforge_script

compile_dir(kforge_script.__path__[0], quiet=1)  # as pip does, or each command would pay for it

# `channels` takes minutes and a real node, so it runs only when it is named.
# The browser's figures come from `python -m tools.benchmark.web`.
for name in sys.argv[1:] or ("peers", "waits", "features"):
    table = import_module(f"tools.benchmark.{name}")
    print(f"| {' | '.join(table.HEADER)} |\n{'|---' * len(table.HEADER)}|")
    for row in table.rows():
        print(f"| {' | '.join(row)} |", flush=True)
    print()
