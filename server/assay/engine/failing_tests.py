"""Starting from failing tests, with no target: which fail, and which files they point to."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from assay.core.results import TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.core.task import Target
from assay.engine.targeting import whole_file
from assay.execution.suite import Plan, Suite, TestCase, Watched
from assay.testing.fault_localization import suspect_lines
from assay.testing.tester import Tester
from assay.workspace.import_index import module_name

_MOST_FAILURES = 30
_MOST_PASSES = 100
_PASSING_SECONDS = 2.0


@dataclass(frozen=True)
class Failures:
    run: TestRun
    failing: Sequence[TestResult]
    """Watched in every source file."""
    passing: Sequence[TestResult]
    """Their neighbours, likewise, to compare with."""
    flaky: frozenset[TestId]

    def files(self, snapshot: Snapshot, test: TestResult) -> tuple[Target, ...]:
        """The source files that a failure points to."""
        paths = [
            path
            for path, _ in suspect_lines([test], [])
            if snapshot.has(path) and not snapshot.disk.is_ignored(path)
        ]
        sources = [
            path
            for path in snapshot.python_files()
            if not (snapshot.is_test(path) or snapshot.disk.is_ignored(path))
        ]
        # A test of a constant, or of a missing name, runs no line. Its message or its imports must do.
        for text in (test.message, snapshot.get(test.path) or ""):
            named = re.findall(r"(?:from|module|import) '?([\w.]+)", text)
            paths = paths or [
                p for p in sources if any(n.rpartition(".")[2] == module_name(p) for n in named)
            ]
        return tuple(whole_file(path, snapshot.text(path)) for path in dict.fromkeys(paths))


async def find_failures(
    tester: Tester, snapshot: Snapshot, files: frozenset[str] | None, wanted: Callable[[TestCase], bool]
) -> Failures:
    """Run the `wanted` tests, then run the failures again under watch, which is too slow for them all."""
    suite = Suite(files)
    run = await tester.run(snapshot, suite, lambda cases: Plan([case.id for case in cases if wanted(case)]))
    failed = run.having("failed")[:_MOST_FAILURES]
    flaky = await tester.find_flaky(snapshot, suite, failed)
    ids = {test.id for test in failed} - flaky
    if not ids:
        return Failures(run, [], [], frozenset(flaky))
    passed = {test.id for test in run.having("passed")}
    near = {test.path for test in ids}
    watch = {path: Watched() for path in snapshot.python_files() if not snapshot.is_test(path)}

    def choose(cases: Sequence[TestCase]) -> Plan:
        places = [n for n, case in enumerate(cases) if case.id in ids]
        others = [n for n, case in enumerate(cases) if case.id not in ids and case.id.path in near]
        # A test's neighbours are the most like it, so what only it runs stands out.
        others.sort(key=lambda n: min((abs(n - place) for place in places), default=0))
        nearest = [cases[n].id for n in others[:_MOST_PASSES]]
        # What is set up on first use would otherwise seem to be the first failure's own code.
        before = [cases[n].id for n in others if n < min(places, default=0) and cases[n].id in passed][:1]
        rest = [test for test in nearest if test not in before]
        return Plan([*before, *(cases[n].id for n in places)], rest, _PASSING_SECONDS, watch)

    watched = await tester.run(snapshot, suite, choose)
    failing = [test for test in watched.having("failed") if test.id in ids]
    return Failures(run, failing, watched.having("passed"), frozenset(flaky))
