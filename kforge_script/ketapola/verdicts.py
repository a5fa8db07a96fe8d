"""Comparing what a server claimed with what its seeds give."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import chain, product
from unicodedata import normalize

from kforge_script.errors import InputError
from kforge_script.files import StrPath
from kforge_script.ketapola.fields import CLAIMS, WEIGHTS, Claim, Record, pairs_of, parse_record
from kforge_script.ketapola.reading import read_records
from kforge_script.ketapola.scheme import Round, commit, without_spaces

_MAX_IGNORED = 50


class Verdict(StrEnum):
    """From worst to best. A file earns the worst of its rounds'."""

    MISMATCH = "mismatch"
    UNREADABLE = "unreadable"
    UNDECIDED = "undecided"
    VERIFIED = "verified"


@dataclass(frozen=True, slots=True)
class Finding:
    """The verdict on one round. It is true only when the round is verified."""

    verdict: Verdict
    problems: tuple[str, ...] = ()
    hint: str | None = None
    committed: bool = False
    line: int | None = None
    ignored: tuple[str, ...] = ()  # the round's fields that nothing compares

    def __bool__(self) -> bool:
        return self.verdict is Verdict.VERIFIED


@dataclass
class Tally:
    """Findings counted as they come. With none, nothing is verified."""

    counts: Counter[Verdict] = field(default_factory=Counter)
    committed: int = 0
    ignored: set[str] = field(default_factory=set)

    def add(self, finding: Finding) -> None:
        self.counts[finding.verdict] += 1
        self.committed += finding.committed
        if finding.ignored and len(self.ignored) < _MAX_IGNORED:
            self.ignored.update(finding.ignored[:_MAX_IGNORED])

    @property
    def verdict(self) -> Verdict:
        return next((verdict for verdict in Verdict if self.counts[verdict]), Verdict.UNDECIDED)


def verify(record: Mapping[str, object]) -> Finding:
    """Judge one round, in the shape of the published vectors or of the server's replies."""
    return _judge(parse_record(pairs_of(record)))


def verify_file(
    path: StrPath, *, low_weight: float | None = None, high_weight: float | None = None
) -> Iterator[Finding]:
    """Judge each round of a file in turn. A file with no rounds is an InputError.

    The weights are for rounds that give none, and the others must agree with them.
    """
    given = zip(WEIGHTS, (low_weight, high_weight), strict=True)
    weights = [(name, weight) for name, weight in given if weight is not None]
    for row in read_records(path):
        try:
            record = parse_record(chain(row.read(), weights))
        except InputError as error:
            yield Finding(Verdict.UNREADABLE, (str(error),), line=row.line)
        else:
            yield _judge(record, row.line, row.from_sheet)


def _judge(record: Record, line: int | None = None, from_sheet: bool = False) -> Finding:
    round_, claim, weighted, ignored = record
    comparable = claim if weighted else Claim(None, None, claim.commitment)
    if problems := _differences(round_, comparable):
        hint = _near_miss(round_, comparable) or (_sheet_damage(round_) if from_sheet else None)
        return Finding(Verdict.MISMATCH, problems, hint, False, line, ignored)
    if claim.side is None and claim.sum is None:
        problem = "the round has no outcomeSide or outcomeSum to compare"
    elif not weighted:
        problem = "the round lacks lowWeight or highWeight; give --low-weight and --high-weight"
    else:
        return Finding(Verdict.VERIFIED, (), None, claim.commitment is not None, line, ignored)
    return Finding(Verdict.UNDECIDED, (problem,), None, False, line, ignored)


def _sheet_damage(round_: Round) -> str | None:
    """A loss that leaves no trace in the cell, and could explain why the round fails."""
    for name, text, suspect in (
        ("clientSeed", round_.client_seed, True),
        ("serverSeed", round_.server_seed, not round_.server_seed[15:].strip("0")),
        ("nonce", str(round_.nonce), round_.nonce >= 10**15),
    ):
        if suspect and text.isdigit():
            return (
                f"{name} is all digits, which is ambiguous in a spreadsheet: "
                "leading zeros, or digits after the fifteenth, may have been lost"
            )
    return None


def _differences(round_: Round, claim: Claim) -> tuple[str, ...]:
    truth = (*round_.roll(), claim.commitment and commit(round_.server_seed))
    if claim == truth:
        return ()
    return tuple(
        f"{name} is recorded as {claimed}, but works out as {computed}"
        for name, claimed, computed in zip(CLAIMS, claim, truth, strict=True)
        if claimed not in (None, computed)
    )


def _near_miss(round_: Round, claim: Claim) -> str | None:
    """Say so if the round would pass with its seeds' spaces, letter case or accents changed."""
    servers = _forms("serverSeed", round_.server_seed)
    if claim.commitment:
        # Nearly every seed has this form, so without a hash to confirm it, it is noise.
        capitals = without_spaces(round_.server_seed).upper()
        servers.setdefault(capitals, "serverSeed in upper case")
    clients = _forms("clientSeed", round_.client_seed)
    for server, client in product(servers, clients):
        changes = " and ".join(filter(None, (servers[server], clients[client])))
        if changes and not _differences(
            replace(round_, server_seed=server, client_seed=client), claim
        ):
            confirmed = claim.commitment and not clients[client]
            doubt = "" if confirmed else " (one round can also match by chance)"
            return f"it would pass with {changes}{doubt}; seeds are hashed exactly as written"
    return None


def _forms(name: str, seed: str) -> dict[str, str]:
    """The seed and its distinct near forms, each with what was changed."""
    forms = {seed: ""}
    for text, change in (
        (seed.strip(), "trimmed of spaces"),
        (seed.lower(), "in lower case"),
        (seed.strip().lower(), "trimmed of spaces and in lower case"),
        (without_spaces(seed), "without spaces"),
        (without_spaces(seed).lower(), "without spaces and in lower case"),
        (normalize("NFC", seed), "in composed Unicode (NFC)"),
        (normalize("NFD", seed), "in decomposed Unicode (NFD)"),
    ):
        forms.setdefault(text, f"{name} {change}")
    return forms
