"""One id for a test whose parameters are new at each collection, such as a time or a random value.

Such a test keeps the id that it was first collected under, and the worker is told which test is meant.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from assay.core.results import TestId

_TIME = re.compile(r"\d\d:\d\d|\d{4}\W+\d\d?\W+\d\d?|\d{8}")
_MOST_FUNCTIONS = 100_000


@dataclass
class _TestFunction:
    ids: Sequence[TestId]
    """As first collected."""
    volatile: bool = False
    steady: set[frozenset[TestId]] = field(default_factory=set[frozenset[TestId]])
    """Other ids that it had twice running. An edit can change parameters too, and then so must the ids."""
    suspected: frozenset[TestId] | None = None


def _differ_by_time(old: Sequence[str], new: Sequence[str]) -> bool:
    """Two collections may fall within one second or one day, so a repeat would not show it."""
    shapes = [[re.sub(r"\d+", "0", test) for test in ids] for ids in (old, new)]
    return shapes[0] == shapes[1] and all(_TIME.search(test.partition("[")[2]) for test in new)


_functions: dict[tuple[object, ...], _TestFunction] = {}
"""By name, number of cases and the digest of the file. All runners share it, as they share results."""


def first_ids(ids: Iterable[TestId], digests: Mapping[str, str], repeat: bool) -> dict[TestId, TestId] | None:
    """The first id of each test that now has another. None asks for a `repeat` of the same collection."""
    if len(_functions) > _MOST_FUNCTIONS:
        _functions.clear()
    groups: defaultdict[str, list[TestId]] = defaultdict(list)
    for test in ids:
        if "[" in test:
            groups[test.partition("[")[0]].append(test)
    names, in_doubt = dict[TestId, TestId](), False
    for name, now in groups.items():
        known = _functions.setdefault((name, len(now), digests.get(now[0].path)), _TestFunction(now))
        first, current = frozenset(known.ids), frozenset(now)
        if current == first or current in known.steady:
            continue
        gone, new = [t for t in known.ids if t not in current], [t for t in now if t not in first]
        if known.volatile or _differ_by_time(gone, new) or (repeat and known.suspected != current):
            known.volatile = True
            names.update(zip(new, gone, strict=True))
        elif repeat:
            known.steady.add(current)
        else:
            known.suspected, in_doubt = current, True
    return None if in_doubt else names


def is_named(test: str, names: Iterable[str], prefix: str) -> bool:
    """Whether a name, from the workspace's root or the project's, is that of the test or of what holds it."""
    spellings = {test, test.removeprefix(prefix)}
    patterns = (name.removeprefix("./").rstrip("/").replace("[", "[[]") for name in names)
    return any(
        fnmatchcase(spelling, pattern + rest)
        for pattern in patterns
        for spelling in spellings
        for rest in ("", "/*", "::*", "[[]*")
    )
