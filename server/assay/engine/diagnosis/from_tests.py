"""Finding a fix's problems by going from failing tests to the code at fault, in whatever file that is."""

import asyncio
from dataclasses import replace

from assay.core.errors import BlockedError, InputError
from assay.core.events import Noticed
from assay.core.evidence import Baseline
from assay.core.question import set_aside
from assay.core.results import TestId
from assay.core.snapshot import Snapshot
from assay.core.task import Task
from assay.engine.diagnosis.baseline import flaky_note, take_baseline, unseen
from assay.engine.diagnosis.failing_tests import FailingTests, find_failures, suspect_files
from assay.engine.diagnosis.problem import GivenUp, Problem
from assay.engine.diagnosis.suspects import narrow_by_tests, recent_changes
from assay.engine.request.parsing import ParsedRequest
from assay.engine.result import Result
from assay.engine.run import Run


class ProblemsFromTests:
    """It starts from the tests that are the task's targets, or from all tests if the task has no targets."""

    def __init__(self, run: Run, asked: ParsedRequest) -> None:
        self._run, self._task = run, asked.task
        self._excused = set_aside(asked.task.answers)
        self._only: set[TestId] | None = set(map(TestId, asked.request.tests)) or None
        """The tests, or files of tests, to run. After the first run, only those that failed in it."""
        self._latest = FailingTests()

    def _is_wanted(self, test: TestId) -> bool:
        if test in self._excused:
            return False
        if self._only is not None:
            return test in self._only or test.path in self._only
        return self._task.anywhere or any(target.name in (None, test.name) for target in self._task.targets)

    async def find(self, snapshot: Snapshot, given_up: GivenUp = ()) -> Problem | None:
        run = self._run
        files = None if self._task.anywhere else frozenset([self._task.target.path])
        found = self._latest = await find_failures(run.checks.tester, snapshot, files, self._is_wanted)
        self._only = {test.id for test in found.run.having("failed")}
        if found.flaky:
            run.emit(Noticed(flaky_note(found.flaky)))
        failing = [test for test in found.failing if test.id not in given_up]
        while failing and not suspect_files(snapshot, failing[0]):
            failing.pop(0)
        if not failing:
            return None
        task = Task(
            "fix", suspect_files(snapshot, failing[0]), self._task.prompt, self._task.answers, anywhere=True
        )
        task, to_cure = await asyncio.to_thread(
            narrow_by_tests, snapshot, task, failing, found.passing, recent_changes(run, snapshot)
        )
        baseline, _ = await take_baseline(run.checks, snapshot, task)
        # The baseline finds its tests from the targets, which may not lead back to the tests that led here.
        results = {test.id: test for test in to_cure} | {**baseline.tests.results}
        return Problem(
            snapshot, task, replace(baseline, tests=replace(baseline.tests, results=results)), to_cure
        )

    @property
    def found_no_tests(self) -> bool:
        run = self._latest.run
        return not (run.collected or run.unfinished or run.having("failed") or run.having("blocked"))

    def why_none(self) -> Result:
        """What to report when `find` gave no problem."""
        run = self._latest.run
        baseline = Baseline(tests=run, notes=run.notes)
        if failed := [test for test in run.having("failed") if test.id not in self._latest.flaky]:
            message = f"The failure does not lead to any of the project's code: {failed[0]}"
            return Result(baseline=baseline, message=message)
        if (blocked := run.having("blocked")) and not run.having("passed"):
            raise BlockedError(blocked[0])
        if run.unfinished:
            message = f"No test failed before the test budget ran out, with {len(run.unfinished)} left."
            return Result(baseline=baseline, message=f"{message} Name a file, or raise ASSAY_TEST_BUDGET.")
        if not run.collected:
            raise InputError("No tests were found here. Name a file to fix, as in `assay fix app.py`.")
        message = f"No test fails ({len(run.having('passed'))} passed)."
        return Result.nothing_to_do(message, baseline=replace(baseline, gaps=unseen(blocked, run)))
