"""Comparing what a server claimed with what its seeds give."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import product
from unicodedata import normalize

from kforge_script.errors import InputError
from kforge_script.files import StrPath
from kforge_script.ketapola.fields import CLAIMS, Claim, parse_record
from kforge_script.ketapola.reading import read_records
from kforge_script.ketapola.scheme import Round, commit, without_spaces
from kforge_script.ketapola.sheet import possible_damage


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

    def __bool__(self) -> bool:
        return self.verdict is Verdict.VERIFIED


@dataclass
class Tally:
    """Findings counted as they come. With none, nothing is verified."""

    counts: Counter[Verdict] = field(default_factory=Counter)
    committed: int = 0

    def add(self, finding: Finding) -> None:
        self.counts[finding.verdict] += 1
        self.committed += finding.committed

    @property
    def verdict(self) -> Verdict:
        return next((verdict for verdict in Verdict if self.counts[verdict]), Verdict.UNDECIDED)


def verify(record: Mapping[str, object]) -> Finding:
    """Judge one round, given in the shape of the published vectors."""
    return _judge(*parse_record(record))


def verify_file(path: StrPath) -> Iterator[Finding]:
    """Judge each round of a file in turn. A file with no rounds is an InputError."""
    for record in read_records(path):
        try:
            round_, claim = parse_record(record.read())
        except InputError as error:
            yield Finding(Verdict.UNREADABLE, (str(error),), line=record.line)
        else:
            yield _judge(round_, claim, record.line, record.from_sheet)


def _judge(
    round_: Round, claim: Claim, line: int | None = None, from_sheet: bool = False
) -> Finding:
    if problems := _differences(round_, claim):
        hint = _respelling(round_, claim) or (possible_damage(round_) if from_sheet else None)
        return Finding(Verdict.MISMATCH, problems, hint, line=line)
    if claim.side is None and claim.sum is None:
        problem = "the round has no outcomeSide or outcomeSum to compare"
        return Finding(Verdict.UNDECIDED, (problem,), line=line)
    return Finding(Verdict.VERIFIED, committed=claim.commitment is not None, line=line)


def _differences(round_: Round, claim: Claim) -> tuple[str, ...]:
    truth = (*round_.roll(), claim.commitment and commit(round_.server_seed))
    if claim == truth:
        return ()
    return tuple(
        f"{name} is recorded as {claimed}, but works out as {computed}"
        for name, claimed, computed in zip(CLAIMS, claim, truth, strict=True)
        if claimed not in (None, computed)
    )


def _respelling(round_: Round, claim: Claim) -> str | None:
    """Say so if the round would pass with its seeds' spaces, letter case or accents respelt."""
    servers = _spellings("serverSeed", round_.server_seed)
    if claim.commitment:
        # Nearly every seed has this spelling, so without a hash to confirm it, it is noise.
        capitals = without_spaces(round_.server_seed).upper()
        servers.setdefault(capitals, "serverSeed in upper case")
    clients = _spellings("clientSeed", round_.client_seed)
    for server, client in product(servers, clients):
        changes = " and ".join(filter(None, (servers[server], clients[client])))
        if changes and not _differences(
            replace(round_, server_seed=server, client_seed=client), claim
        ):
            confirmed = claim.commitment and not clients[client]
            doubt = "" if confirmed else " (one round can also match by chance)"
            return f"it would pass with {changes}{doubt}; seeds are hashed exactly as written"
    return None


def _spellings(name: str, seed: str) -> dict[str, str]:
    """The seed and its distinct near forms, each with what was changed."""
    spellings = {seed: ""}
    for text, change in (
        (seed.strip(), "trimmed of spaces"),
        (seed.lower(), "in lower case"),
        (seed.strip().lower(), "trimmed of spaces and in lower case"),
        (without_spaces(seed), "without spaces"),
        (without_spaces(seed).lower(), "without spaces and in lower case"),
        (normalize("NFC", seed), "in composed Unicode (NFC)"),
        (normalize("NFD", seed), "in decomposed Unicode (NFD)"),
    ):
        spellings.setdefault(text, f"{name} {change}")
    return spellings
