"""Telling the user how far the tests have got."""

import time
from collections.abc import Sequence

from assay.core.events import Listener, TestsProgressed
from assay.core.results import TestId
from assay.execution.following import Progress
from assay.testing.lanes import expected_seconds
from assay.testing.map.records import TestMap

_EVERY = 0.25


def _in_words(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


class ProgressReporter:
    def __init__(self, emit: Listener, test_map: TestMap, why: str) -> None:
        """`why` is the reason that the whole suite runs, if it does."""
        self._emit, self._map, self._why = emit, test_map, why
        self._began = self._last = time.monotonic()

    def update(self, lanes: Sequence[Progress]) -> None:
        if (now := time.monotonic()) - self._last < _EVERY:
            return
        self._last = now
        done: list[TestId] = [test for lane in lanes for test in lane.plan.required if test in lane.results]
        left: list[TestId] = [
            test for lane in lanes for test in lane.plan.required if test not in lane.results
        ]
        if not done:
            return
        pace = (now - self._began) / max(expected_seconds(self._map, done), 0.001)
        remaining = _in_words(pace * expected_seconds(self._map, left))
        detail = f"{len(done):,} tests done, {len(left):,} left, about {remaining}"
        why = f"; the whole suite runs because {self._why}" if self._why else ""
        self._emit(TestsProgressed("test", detail + why, len(done), len(done) + len(left)))
