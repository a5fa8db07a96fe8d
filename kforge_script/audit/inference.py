"""Drawing every conclusion from a set of if-then rules."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

Statement = TypeVar("Statement", bound=Hashable)


def conclusions(
    given: Mapping[Statement, int], rules: Iterable[tuple[Statement, Sequence[Statement]]]
) -> dict[Statement, int]:
    """A rule is a conclusion and its premises, and passes on the highest rank among them."""
    watching: dict[Statement, list[tuple[Statement, Sequence[Statement]]]] = {}
    for rule in rules:
        for premise in rule[1]:
            watching.setdefault(premise, []).append(rule)
    known, news = dict(given), list(given)
    while news:
        for conclusion, premises in watching.get(news.pop(), ()):
            if all(each in known for each in premises):
                rank = max(known[each] for each in premises)
                if rank > known.get(conclusion, 0):
                    known[conclusion] = rank
                    news.append(conclusion)
    return known
