"""From failing tests to the code at fault."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from typing import TypeVar

from assay.core.results import TestResult
from assay.core.roles import is_test_file
from assay.core.snapshot import Snapshot
from assay.core.task import Target
from assay.syntax.symbols import function_at
from assay.testing.mentions import mentions

Place = tuple[str, int]
T = TypeVar("T", bound=Hashable)


def ochiai(failing: Sequence[Collection[T]], passing: Sequence[Collection[T]]) -> dict[T, float]:
    """Scores each place that a failing run reached. A run is given as the set of its places."""
    failed = Counter(place for places in failing for place in places)
    passed = Counter(place for places in passing for place in places)
    return {place: n / math.sqrt(len(failing) * (n + passed[place])) for place, n in failed.items()}


def _places(test: TestResult) -> set[Place]:
    ran = {(path, line) for path, lines in test.executed.items() for line in lines}
    return {place for place in ran | {(f.path, f.line) for f in test.frames} if not is_test_file(place[0])}


def suspect_lines(failing: Sequence[TestResult], passing: Sequence[TestResult]) -> dict[Place, float]:
    """Ochiai's measure, raised for the line where an exception came from. Likeliest first."""
    scores = ochiai([*map(_places, failing)], [*map(_places, passing)])
    for test in failing:
        frames = [frame for frame in test.frames if not is_test_file(frame.path)]
        for frame in frames:
            scores[frame.path, frame.line] += (0.3 if frame is frames[-1] else 0.1) / len(failing)
    return dict(sorted(scores.items(), key=lambda item: (-item[1], item[0])))


def suspects(
    snapshot: Snapshot, failing: Sequence[TestResult], passing: Sequence[TestResult]
) -> list[Target]:
    """The functions that the failing tests ran, likeliest first. A line outside any stands for its file."""
    scores: defaultdict[Target, float] = defaultdict(float)
    raised = {(frame.path, frame.line) for test in failing for frame in test.frames}
    for (path, line), score in suspect_lines(failing, passing).items():
        if snapshot.disk.is_ignored(path) or snapshot.get(path) is None:
            continue
        function = function_at(snapshot.text(path), line)
        if function and not function.name.rpartition(".")[2].startswith("test_"):
            target = Target("function", path, function.start, function.end, function.name)
            scores[target] = max(scores[target], score)
        elif not function and (path, line) in raised:
            scores[Target("file", path, line, line)] = score

    def rank(target: Target) -> float:
        """Between equals, the function that a test names is the one that it is about."""
        name = frozenset([(target.name or "").rpartition(".")[2]])
        return -scores[target] - 0.01 * any(mentions(snapshot, test.id, name) for test in failing[:5])

    return sorted(scores, key=rank)
