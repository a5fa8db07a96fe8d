"""Print both tables in Markdown, or those named: `python -m tools.benchmark [peers] [features]`."""

import sys

from tools.benchmark import features, peers

TABLES = {"peers": peers, "features": features}

for name in sys.argv[1:] or TABLES:
    table = TABLES[name]
    print(f"| {' | '.join(table.HEADER)} |\n{'|---' * len(table.HEADER)}|")
    for row in table.rows():
        print(f"| {' | '.join(row)} |", flush=True)
    print()
