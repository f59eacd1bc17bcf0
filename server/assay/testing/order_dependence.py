"""Likely tests run first, so a failure may be due to the order and not to the code."""

from collections.abc import Collection

from assay.core.results import TestId, TestRun


def with_those_before(run: TestRun, tests: Collection[TestId], in_any_file: bool = False) -> list[TestId]:
    """In the order of collection."""
    last = {test.path: number for number, test in enumerate(run.collected) if test in tests}
    otherwise = max(last.values(), default=-1) if in_any_file else -1
    return [t for number, t in enumerate(run.collected) if number <= max(last.get(t.path, -1), otherwise)]


def early_failures(run: TestRun, named: Collection[TestId]) -> set[TestId]:
    """Those that ran without a test on which they may lean."""
    turn = {test: number for number, test in enumerate(run.results)}
    failed = (t.id for t in run.having("failed") if (t.executed or t.id in named) and not t.timed_out)
    return {
        test
        for test in failed
        if any(turn.get(other, len(turn)) > turn[test] for other in with_those_before(run, [test], True))
    }


def late_failures(run: TestRun) -> set[TestId]:
    """Those that ran after a test that should follow them, and that may have spoilt them."""
    place = {test: number for number, test in enumerate(run.collected)}
    found: set[TestId] = set()
    furthest = -1
    for test in (result for result in run.results.values() if result.id in place):
        if place[test.id] < furthest and test.status == "failed" and not test.timed_out:
            found.add(test.id)
        furthest = max(furthest, place[test.id])
    return found
