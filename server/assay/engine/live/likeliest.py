"""Which tests to try first, so that a slip shows before the rest have run."""

from collections.abc import Collection, Iterable
from itertools import zip_longest

from assay.core.results import TestId
from assay.testing.map.records import TestMap

_QUICK_SECONDS = 0.05


def likeliest_first(
    tests: Iterable[TestId], test_map: TestMap, functions: Iterable[str], failed_before: Collection[TestId]
) -> list[TestId]:
    """Those that failed before, then the quick ones, and of those first the ones that are named after a function.

    The cases of one test function tend to take the same path, so each function has a turn before any has a second.
    """
    words = {part.strip("_").lower() for name in functions for part in name.split(".")} - {""}

    def rank(test: TestId) -> tuple[bool, int, float, TestId]:
        seconds = test_map.seconds([test])
        return seconds > _QUICK_SECONDS, -sum(word in test.name.lower() for word in words), seconds, test

    ranked = sorted(tests, key=rank)
    cases: dict[tuple[str, str], list[TestId]] = {}
    for test in ranked:
        cases.setdefault(test.function, []).append(test)
    in_turns = [test for turn in zip_longest(*cases.values()) for test in turn if test]
    return sorted(in_turns, key=lambda test: (test not in failed_before, rank(test)[0]))
