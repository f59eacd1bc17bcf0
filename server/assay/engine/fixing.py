"""Fixing a function, a file or a project: one problem at a time, then all the edits verified together."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from assay.checks.policy.tests import targets_tests
from assay.checks.regression import excusing
from assay.core.errors import BlockedError, InputError
from assay.core.events import Noticed
from assay.core.evidence import Baseline
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Request, Task
from assay.core.wording import counted, listed
from assay.engine import diagnosis, questions
from assay.engine.diagnosis import Problem
from assay.engine.failing_tests import find_failures
from assay.engine.outcome import Result
from assay.engine.targeting import task_for
from assay.engine.work import Work
from assay.execution.suite import TestCase
from assay.testing.baseline import WHOLE

_MOST_PROBLEMS = 8

Finder = Callable[[Snapshot, set[object]], Awaitable[Problem | Result]]
"""Gives the next problem, or the result to report if there is none. The set holds what to pass over."""


class _FromTests:
    """Finds problems by going from failing tests to the code at fault, in whatever file."""

    def __init__(self, work: Work, request: Request, tests: Task | None) -> None:
        """`tests` has the tests to start from as its targets. None means all."""
        self._work, self._request, self._tests = work, request, tests
        self._failed: set[str] | None = None
        self._excused = questions.excused_by(request.answer)

    def _wanted(self, case: TestCase) -> bool:
        if case.id in self._excused:
            return False
        if self._failed is not None:
            return case.id in self._failed or case.id.partition("::")[0] in self._failed
        name = case.id.partition("[")[0].partition("::")[2].replace("::", ".")
        return not self._tests or any(target.name in (None, name) for target in self._tests.targets)

    async def __call__(self, snapshot: Snapshot, skip: set[object]) -> Problem | Result:
        tester = self._work.tester
        files = self._tests and frozenset([self._tests.target.path])
        found = await find_failures(tester, snapshot, files, self._wanted)
        self._failed = {test.id for test in found.run.having("failed")}
        if found.flaky:
            self._work.run.emit(
                Noticed(f"Flaky, so neither blamed nor counted as proof: {listed(sorted(found.flaky))}.")
            )
        failing = [test for test in found.failing if test.id not in skip]
        while failing and not found.files(snapshot, failing[0]):
            failing.pop(0)
        if not failing and self._tests:
            return Result(None)
        if not failing:
            return _nothing_from_tests(Baseline(tests=found.run), found.flaky)
        task = Task("fix", found.files(snapshot, failing[0]), self._request.prompt, self._request.answer)
        narrowed = diagnosis.failing_problem(snapshot, task, Baseline(), failing, found.passing)
        baseline, _ = await diagnosis.examine(tester, snapshot, narrowed.task)
        # Names may not lead from the target back to these tests.
        aim = narrowed.baseline.failing
        tests = replace(baseline.tests, results={test.id: test for test in aim} | {**baseline.tests.results})
        return Problem(narrowed.task, replace(baseline, failing=aim, tests=tests))


def _nothing_from_tests(baseline: Baseline, flaky: frozenset[str]) -> Result:
    run = baseline.tests
    failed = [test for test in run.having("failed") if test.id not in flaky]
    if failed:
        return Result(
            None, baseline, message=f"The failure does not lead to any of the project's code: {failed[0]}"
        )
    if (blocked := run.having("blocked")) and not run.having("passed"):
        raise BlockedError(blocked[0])
    if run.unfinished:
        return Result(
            None,
            baseline,
            message=f"No test failed before the test budget ran out, with {len(run.unfinished)} left. "
            "Name a file, or raise ASSAY_TEST_BUDGET.",
        )
    if not run.collected:
        raise InputError("No tests were found here. Name a file to fix, as in `assay fix app.py`.")
    notes = tuple(f"Could not run {test}" for test in blocked[:5])
    message = f"No test fails ({len(run.having('passed'))} passed)."
    return Result(None, replace(baseline, notes=notes), message=message, clean=True)


def _in_file(work: Work, original: Snapshot, request: Request, path: str) -> Finder:
    async def find(snapshot: Snapshot, skip: set[object]) -> Problem | Result:
        task = task_for(request, path, snapshot.text(path))
        baseline, survey = await diagnosis.examine(work.tester, snapshot, task)
        # "Fix it" means whatever the checks have found.
        for meant in (replace(task, prompt=""), task) if questions.is_vague(task) else (task,):
            if problem := diagnosis.fix_problem(snapshot, request, meant, baseline, survey, skip):
                return problem
        if not skip and snapshot is original:
            diagnosis.refuse_broken_environment(task, baseline, survey)
        if missed := survey.run.missed:
            found = f"No finding, and no test failed, but there was no time for {missed}."
            return Result(task, baseline, message=f"{found} Raise ASSAY_TEST_BUDGET, or give a prompt.")
        ran = [test for test in survey.run.having("passed") if test.executed]
        tests = f"the {counted(len(ran), 'test')} that ran it passed" if ran else "no test runs it"
        return Result(
            task, baseline, message=f"Nothing to fix: there is no finding, and {tests}.", clean=True
        )

    return find


def _ends_the_run(result: Result) -> bool:
    """It asks a question, or it was to cure tests and the whole suite passes with it."""
    if not (result.attempt and result.passed):
        return False
    evidence = result.attempt.evidence
    all_pass = evidence.selection == WHOLE and not (
        evidence.tests.having("failed") or evidence.tests.unfinished
    )
    return bool(result.attempt.candidate.question or (result.baseline.failing and all_pass))


async def _one_by_one(work: Work, snapshot: Snapshot, find: Finder, single: bool) -> Result:
    texts: dict[str, str] = {}
    skip: set[object] = set()
    results: list[Result] = []
    for _ in range(1 if single else _MOST_PROBLEMS):
        current = snapshot.with_texts(texts) if texts else snapshot
        problem = await find(current, skip)
        if isinstance(problem, Result):
            results = results or [problem]
            break
        aim = problem.baseline
        # Once failing tests were the job, findings and the prompt on its own are not.
        if results and not aim.failing and (not aim.faults or any(r.baseline.failing for r in results)):
            break
        result = await questions.solve(work, current, problem, later=bool(texts))
        results.append(result)
        # A question that comes later does not hold back the edits that are ready.
        if result.clean or (result.question and not texts):
            return result
        if result.attempt and result.passed:
            texts.update(result.attempt.candidate.texts)
        else:
            skip.update([*(test.id for test in aim.failing), *(fault.key for fault in aim.faults)])
        if work.run.budget.exhausted() or _ends_the_run(result):
            break
    else:
        if not single:
            work.run.emit(
                Noticed(f"One run takes {_MOST_PROBLEMS} problems. Fix again for any that are left.")
            )
    return await _together(work, snapshot, results, texts)


async def _together(work: Work, snapshot: Snapshot, results: list[Result], texts: dict[str, str]) -> Result:
    solved = [result for result in results if result.passed]
    if not solved:
        return results[0]
    left = [str(fault) for result in results if not result.passed for fault in result.baseline.faults]
    notes = [f"Not fixed: {listed(left)}."] if left else []
    notes += [f"Fix again to answer this: {result.question.text}" for result in results if result.question]
    message = " ".join(notes)
    if len(solved) == 1:
        return replace(solved[0], message=message)
    tasks = [result.task for result in solved if result.task]
    candidates = [result.attempt.candidate for result in solved if result.attempt]
    task = replace(
        tasks[0], targets=tuple(dict.fromkeys(target for task in tasks for target in task.targets))
    )
    aim = Baseline(
        failing=tuple(test for result in solved for test in result.baseline.failing),
        faults=tuple(fault for result in solved for fault in result.baseline.faults),
        excused=solved[0].baseline.excused,
    )
    order = [None, "autofix", "search", "agent"]
    proposer = max(candidates, key=lambda candidate: order.index(candidate.proposer)).proposer
    whole = Candidate(texts, proposer, "the edits together", question=candidates[-1].question)
    result = await work.judge_again(snapshot, task, aim, whole)
    apart = f"Only the first of {len(solved)} fixes is offered, since they fail together. {result.message}"
    return (
        replace(result, message=message)
        if result.passed
        else replace(solved[0], message=f"{apart} {message}")
    )


async def first_problem(work: Work, snapshot: Snapshot, request: Request, path: str) -> Problem | Result:
    """What `fix` would start with."""
    task = task_for(request, path, snapshot.text(path))
    if targets_tests(task, []) and isinstance(
        found := await _FromTests(work, request, task)(snapshot, set()), Problem
    ):
        return found
    return await _in_file(work, snapshot, request, path)(snapshot, set())


async def fix(work: Work, snapshot: Snapshot, request: Request, path: str | None) -> Result:
    excused = questions.excused_by(request.answer)
    work.tester = excusing(work.tester, excused)
    result = await _fix(work, snapshot, request, path, excused)
    if result.clean and excused and not questions.leaves(request.answer):
        return replace(result, message=questions.already_as_chosen(excused))
    return result


async def _fix(
    work: Work, snapshot: Snapshot, request: Request, path: str | None, excused: frozenset[str]
) -> Result:
    if path is None:
        result = await _one_by_one(work, snapshot, _FromTests(work, request, None), single=False)
        if result.clean and request.prompt and not request.answer:
            raise InputError(
                "No test fails, so say which file the prompt is about, as in `assay fix app.py`."
            )
        return result
    task = task_for(request, path, snapshot.text(path))
    # Fix on a failing test means the code that it tests. A prompt, or a test that passes, means the test.
    if targets_tests(task, []) and not request.prompt and not request.rule:
        result = await _one_by_one(work, snapshot, _FromTests(work, request, task), single=False)
        if result.task:
            return result
        if excused:  # The test itself is not what the question was about.
            return replace(result, clean=True)
    return await _one_by_one(
        work, snapshot, _in_file(work, snapshot, request, path), single=request.lines is not None
    )
