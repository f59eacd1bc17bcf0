"""Running the tests with no target in view, to learn which fail and which files they point to."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from assay.core.results import TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.core.task import Target
from assay.engine.request.targets import whole_file
from assay.execution.suite import Plan, Suite, TestCase, Watched
from assay.testing.fault_localization import suspect_lines
from assay.testing.tester import Tester
from assay.workspace.import_index import module_name

_MOST_FAILURES = 30
_MOST_PASSES = 100
_PASSING_SECONDS = 2.0


@dataclass(frozen=True)
class FailingTests:
    run: TestRun = field(default_factory=TestRun)
    failing: Sequence[TestResult] = ()
    """The steady failures, with the lines that each ran in every source file."""
    passing: Sequence[TestResult] = ()
    """Passing tests from the same files, with their lines too, to compare with."""
    flaky: frozenset[TestId] = frozenset()


async def find_failures(
    tester: Tester, snapshot: Snapshot, files: frozenset[str] | None, wanted: Callable[[TestId], bool]
) -> FailingTests:
    """With no `files`, those in which the map leaves a test in doubt go first. A failure there spares the rest."""
    if files is None:
        selection = await tester.select(snapshot)
        if selection.test_map.is_complete and not (selection.whole_suite or selection.collects_everything):
            doubtful = frozenset({test.path for test in selection.reasons} | selection.to_collect)
            found = await _failures_in(tester, snapshot, doubtful, wanted) if doubtful else FailingTests()
            # A test that the map knows to pass fails here only for lack of the files that were left out.
            if found.failing and all(selection.status(test.id) != "passed" for test in found.failing):
                return found
    return await _failures_in(tester, snapshot, files, wanted)


async def _failures_in(
    tester: Tester, snapshot: Snapshot, files: frozenset[str] | None, wanted: Callable[[TestId], bool]
) -> FailingTests:
    """Run the `wanted` tests. Then run the failures again and record their lines, which is too slow for every test."""
    suite = Suite(files)
    run = await tester.run(snapshot, suite, lambda cases: Plan([c.id for c in cases if wanted(c.id)]))
    failed = run.having("failed")[:_MOST_FAILURES]
    flaky = frozenset(await tester.find_flaky(snapshot, suite, failed))
    if not (steady := {test.id for test in failed} - flaky):
        return FailingTests(run, flaky=flaky)
    passed = {test.id for test in run.having("passed")}
    watch = {path: Watched() for path in snapshot.python_files() if not snapshot.is_test(path)}

    def choose(cases: Sequence[TestCase]) -> Plan:
        first, rest = _with_neighbours([case.id for case in cases], steady, passed)
        return Plan(first, rest, _PASSING_SECONDS, watch, watches_migrating=False)

    watched = await tester.run(snapshot, Suite(files, watched=frozenset(watch)), choose)
    failing = [test for test in watched.having("failed") if test.id in steady]
    return FailingTests(run, failing, watched.having("passed"), flaky)


def _with_neighbours(
    order: Sequence[TestId], failing: Collection[TestId], passed: Collection[TestId]
) -> tuple[list[TestId], list[TestId]]:
    """The tests that must run, and then the neighbours of the failures, nearest first, to run while there is time.

    A test's neighbours in its file are the most like it, so a line that only the failure runs stands out. One
    passing neighbour runs before the failures, since code that runs only on first use, such as the filling of a
    cache, would otherwise seem to belong to the first failure.
    """
    files = {test.path for test in failing}
    failures = [index for index, test in enumerate(order) if test in failing]
    neighbours = [index for index, test in enumerate(order) if test not in failing and test.path in files]
    neighbours.sort(key=lambda index: min((abs(index - failure) for failure in failures), default=0))
    first_failure = min(failures, default=0)
    warm_up = [index for index in neighbours if index < first_failure and order[index] in passed][:1]
    rest = [index for index in neighbours[:_MOST_PASSES] if index not in warm_up]
    return [order[index] for index in (*warm_up, *failures)], [order[index] for index in rest]


def suspect_files(snapshot: Snapshot, test: TestResult) -> tuple[Target, ...]:
    """The source files that a failure points to."""
    ran = (path for path, _ in suspect_lines([test], []))
    paths = [path for path in ran if snapshot.has(path) and not snapshot.disk.is_ignored(path)]
    # A test of a constant, or of a missing name, runs no line. Then its message, or else its imports, must do.
    paths = (
        paths
        or _modules_named(snapshot, test.message)
        or _modules_named(snapshot, snapshot.get(test.path) or "")
    )
    return tuple(whole_file(path, snapshot.text(path)) for path in dict.fromkeys(paths))


def _modules_named(snapshot: Snapshot, text: str) -> list[str]:
    names = {name.rpartition(".")[2] for name in re.findall(r"(?:from|module|import) '?([\w.]+)", text)}
    named = (path for path in snapshot.python_files() if module_name(path) in names)
    return [path for path in named if not (snapshot.is_test(path) or snapshot.disk.is_ignored(path))]
