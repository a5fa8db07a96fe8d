"""Timing a whole command, and writing its input and its result."""

import json
import subprocess
import sys
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

KFORGE = Path(sys.executable).with_name("kforge")

# A child's peak memory starts from its parent's, so a small process of its own launches it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # of the largest process


def process(*command: str | Path) -> Cost:
    launch = [sys.executable, "-c", _MEASURE, *command]
    status, seconds, kilobytes = subprocess.check_output(launch).split()
    # An audit may find a fault or stop short. Any other refusal would be timed as a success.
    if int(status) not in ((0, 1, 3) if command[1] in ("audit", "compile") else (0,)):
        raise AssertionError(f"kforge {command[1]} ended with status {int(status)}")
    return Cost(float(seconds), int(kilobytes) / 1024)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.05 else f"{seconds * 1e3:.2g} ms"


def write_lines(path: Path, records: list, count: int) -> Path:
    with path.open("w") as file:
        file.writelines(islice(cycle([json.dumps(each) + "\n" for each in records]), count))
    return path
