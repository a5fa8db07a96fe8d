"""Print the tables in Markdown: `python -m tools.benchmark [peers] [features] [channels]`."""

import sys

from tools.benchmark import channels, features, peers

TABLES = {"peers": peers, "features": features, "channels": channels}

for name in sys.argv[1:] or TABLES:
    table = TABLES[name]
    print(f"| {' | '.join(table.HEADER)} |\n{'|---' * len(table.HEADER)}|")
    for row in table.rows():
        print(f"| {' | '.join(row)} |", flush=True)
    print()
