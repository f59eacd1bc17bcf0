"""Spreading tests over several processes, each in a sandbox and a copy of the workspace of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from assay.core.results import TestId
from assay.testing.map.precautions import precautions
from assay.testing.map.records import TestMap
from assay.testing.map.shared_state import SharedState

WORTH_A_LANE = 1.5
"""Seconds of tests. Each lane imports the project anew, so less work than this is done sooner without one."""
_UNKNOWN_SECONDS = 0.02
_OVERHEAD = 0.0007
"""Seconds that recording and reporting add to each test."""
_SPARE_SHARE, _MOST_REPEATED = 0.1, 0.25
"""Of a lane's time: for the earlier tests that it may lean on, and with those whose state the change names."""


@dataclass(frozen=True)
class Lane:
    """One of the lanes after the first. The first takes every file that no other has, and so any new one."""

    files: frozenset[str]
    repeated: frozenset[TestId] = frozenset()
    """Tests of earlier lanes that run here too, for the state that they leave."""


def expected_seconds(test_map: TestMap, tests: Sequence[TestId]) -> float:
    records = map(test_map.tests.get, tests)
    return sum(record.seconds if record and record.footprint else _UNKNOWN_SECONDS for record in records)


def _split_by_file(test_map: TestMap, tests: Sequence[TestId], count: int) -> list[list[TestId]]:
    """Neighbours stay together and in order, since they are the likeliest to share state."""
    by_file: dict[str, list[TestId]] = {}
    for test in tests:
        by_file.setdefault(test.path, []).append(test)
    seconds = [
        expected_seconds(test_map, some)
        + test_map.cost(some)
        - test_map.seconds(some)
        + _OVERHEAD * len(some)
        for some in by_file.values()
    ]
    parts: list[list[TestId]] = [[] for _ in range(count)]
    for some, own, end in zip(by_file.values(), seconds, accumulate(seconds), strict=True):
        middle = (end - own / 2) / (sum(seconds) or 1)
        parts[min(int(count * middle), count - 1)] += some
    return [part for part in parts if part]


def further_lanes(state: SharedState, tests: Sequence[TestId], most: int, is_parallel: bool) -> list[Lane]:
    """`tests` are in the suite's order. Where the project's own command `is_parallel`, all files are independent."""
    test_map = state.selection.test_map
    seconds = expected_seconds(test_map, tests)
    parts = _split_by_file(test_map, tests, max(1, min(most, int(seconds / WORTH_A_LANE))))
    if max(expected_seconds(test_map, part) for part in parts or [tests]) > seconds - WORTH_A_LANE / 2:
        return []  # One file takes nearly all of the time.
    lanes, share = list[Lane](), seconds / len(parts)
    for part in parts[1:]:
        files, others = frozenset(test.path for test in part), set(tests).difference(part)
        last, spare = test_map.places.get(part[0], 0), _SPARE_SHARE * share
        earlier = () if is_parallel else precautions(state, part, last, spare, files)
        if test_map.seconds(repeated := others.intersection(earlier)) > _MOST_REPEATED * share:
            return []
        lanes.append(Lane(files, frozenset(repeated)))
    return lanes
