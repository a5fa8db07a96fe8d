"""Drawing every conclusion from a set of if-then rules."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

Statement = TypeVar("Statement", bound=Hashable)


def conclusions(
    given: Iterable[Statement], rules: Iterable[tuple[Statement, Sequence[Statement]]]
) -> set[Statement]:
    """A rule is a conclusion and its premises. With no premises, it holds outright."""
    known = set(given)
    watching: dict[Statement, list[tuple[Statement, Sequence[Statement]]]] = {}
    for rule in rules:
        if not rule[1]:
            known.add(rule[0])
        for premise in rule[1]:
            watching.setdefault(premise, []).append(rule)
    news = list(known)
    while news:
        for conclusion, premises in watching.get(news.pop(), ()):
            if conclusion not in known and known.issuperset(premises):
                known.add(conclusion)
                news.append(conclusion)
    return known
