"""Cost snapshots: files that record what each branch costs, and fail a test when that grows."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from kforge_script.covenant import Covenant
from kforge_script.errors import InputError, UndecidedError
from kforge_script.files import parse_json, read_text, write_file
from kforge_script.formats.fields import Fields
from kforge_script.tx import Mass, Transaction, mass_of

__tracebackhide__ = True

FORMAT = 1
MAX_SIZE = 1_000_000
UPDATE = "--kforge-update-costs"

Costs = dict[str, dict[str, int]]


class CostSnapshot:
    """Each name has a file of its own in `folder`, so that parallel tests never share one."""

    def __init__(self, folder: Path, update: bool) -> None:
        self._folder, self._update = folder, update

    def __call__(self, subject: Covenant | Transaction, name: str | None = None) -> None:
        """A covenant's branches, or one transaction. A covenant's name is its template's."""
        if isinstance(subject, Covenant):
            name, costs = name or subject.contract.name, dict(_branch_costs(subject))
        else:
            costs = {"transaction": _figures(mass_of(subject))}
        if not re.fullmatch(r"\w[\w .-]*", name or ""):
            raise InputError("give the snapshot a name, of letters, digits, `_`, `.` and `-`")
        file = self._folder / f"{name}.json"
        if self._update:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_file(file, json.dumps({"format": FORMAT, "costs": costs}, indent=2) + "\n")
        elif not file.exists():
            raise AssertionError(f"there is no {file}; run pytest {UPDATE}, and commit it")
        elif grown := list(_growth(file, costs)):
            lines = "\n  ".join(grown)
            raise AssertionError(
                f"{name} costs more:\n  {lines}\nto accept that, run pytest {UPDATE}"
            )


def _figures(mass: Mass) -> dict[str, int]:
    return {"compute mass": mass.compute, "transient mass": mass.transient, "fee": mass.minimum_fee}


def _branch_costs(covenant: Covenant) -> Iterator[tuple[str, dict[str, int]]]:
    costs = covenant.costs()
    if not costs:
        raise UndecidedError(f"no branch of {covenant.contract.name} could be priced")
    for branch, least, most in costs:
        yield f"{branch}, at least", _figures(least.mass)
        yield f"{branch}, {'at most' if most else 'unbounded'}", _figures(most.mass) if most else {}


def _growth(file: Path, costs: Costs) -> Iterator[str]:
    stored = Fields(parse_json(read_text(file, MAX_SIZE), str(file)), str(file))
    if stored.integer("format") != FORMAT:
        raise stored.error("format", f"must be {FORMAT}")
    recorded = stored.child("costs").data
    for case, figures in costs.items():
        if case not in recorded:
            yield f"{case}: not in the snapshot"
            continue
        before = Fields(recorded[case], f"{file}: {case}")
        for name, now in figures.items():
            if not isinstance(was := before.data.get(name), int):
                raise InputError(f"{file}: {case} has no whole number for {name}")
            if now > was:
                yield f"{case}: {name} was {was:,}, and is {now:,}"
