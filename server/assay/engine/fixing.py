"""Fixing a function, a file or a project: one problem at a time, then all the edits verified together."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import reduce

from assay.checks.testing.regression import WHOLE
from assay.core.errors import BlockedError, InputError
from assay.core.events import Noticed
from assay.core.evidence import Baseline
from assay.core.question import LEAVE, set_aside
from assay.core.results import TestId
from assay.core.snapshot import Snapshot
from assay.core.task import Request, Task, is_about_tests
from assay.core.wording import counted, listed
from assay.engine import diagnosis, intent, questions, solving
from assay.engine.failing_tests import find_failures
from assay.engine.goals import Problem, has_tools, join_goals
from assay.engine.guessing import narrow_by_tests, narrow_by_words, recent_changes
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.targeting import task_for
from assay.execution.suite import TestCase

_MOST_PROBLEMS = 8

Finder = Callable[[Snapshot, set[object]], Awaitable[Problem | Result]]
"""Gives the next problem, or the result to report if there is none. The set holds what to pass over."""


class _NoTests(InputError):
    pass


class _FromTests:
    """Finds problems by going from failing tests to the code at fault, in whatever file."""

    def __init__(self, run: Run, request: Request, tests: Task | None) -> None:
        """`tests` has the tests to start from as its targets. None means all."""
        self._run, self._request, self._tests = run, request, tests
        self._failed: set[TestId] | None = set(map(TestId, request.tests)) or None
        self._excused = set_aside(request.chosen)

    def _wanted(self, case: TestCase) -> bool:
        if case.id in self._excused:
            return False
        if self._failed is not None:
            return case.id in self._failed or case.id.path in self._failed
        return not self._tests or any(target.name in (None, case.id.name) for target in self._tests.targets)

    async def __call__(self, snapshot: Snapshot, skip: set[object]) -> Problem | Result:
        files = self._tests and frozenset([self._tests.target.path])
        found = await find_failures(self._run.checks.tester, snapshot, files, self._wanted)
        self._failed = {test.id for test in found.run.having("failed")}
        if found.flaky:
            self._run.emit(
                Noticed(f"Flaky, so neither blamed nor counted as proof: {listed(sorted(found.flaky))}.")
            )
        failing = [test for test in found.failing if test.id not in skip]
        while failing and not found.files(snapshot, failing[0]):
            failing.pop(0)
        if not failing and self._tests:
            return Result(None)
        if not failing:
            return _nothing_from_tests(Baseline(tests=found.run, notes=found.run.notes), found.flaky)
        request, earlier = self._request, recent_changes(self._run, snapshot)
        task = Task("fix", found.files(snapshot, failing[0]), request.prompt, request.chosen, anywhere=True)
        task, aim = await asyncio.to_thread(narrow_by_tests, snapshot, task, failing, found.passing, earlier)
        baseline, _ = await diagnosis.examine(self._run.checks, snapshot, task)
        # Names may not lead from the target back to these tests.
        tests = replace(baseline.tests, results={test.id: test for test in aim} | {**baseline.tests.results})
        return Problem(task, replace(baseline, tests=tests), aim)


def _nothing_from_tests(baseline: Baseline, flaky: frozenset[TestId]) -> Result:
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
        raise _NoTests("No tests were found here. Name a file to fix, as in `assay fix app.py`.")
    message = f"No test fails ({len(run.having('passed'))} passed)."
    return Result(
        None, replace(baseline, gaps=diagnosis.unseen(blocked, run)), message=message, nothing_to_do=True
    )


def _in_file(run: Run, original: Snapshot, request: Request, path: str) -> Finder:
    async def find(snapshot: Snapshot, skip: set[object]) -> Problem | Result:
        task = task_for(request, path, snapshot.text(path))
        baseline, survey = await diagnosis.examine(run.checks, snapshot, task)
        # "Fix it" means whatever the checks have found.
        vague, earlier = questions.is_vague(task), recent_changes(run, snapshot)
        for meant in (replace(task, prompt=""), task) if vague else (task,):
            if problem := diagnosis.fix_problem(snapshot, request, meant, baseline, survey, skip, earlier):
                in_words = not (
                    vague or problem.failing or problem.faults or request.lines or request.function
                )
                if in_words and not is_about_tests(task.targets):
                    return Problem(await narrow_by_words(run, snapshot, task) or task, baseline)
                return problem
        if not skip and snapshot is original:
            diagnosis.refuse_broken_environment(task, baseline, survey)
        if missed := survey.run.missed:
            found = f"No finding, and no test failed, but there was no time for {missed}."
            return Result(task, baseline, message=f"{found} Raise ASSAY_TEST_BUDGET, or give a prompt.")
        ran = [test for test in survey.run.having("passed") if test.executed]
        tests = f"the {counted(len(ran), 'test')} that ran it passed" if ran else "no test runs it"
        return Result(
            task, baseline, message=f"Nothing to fix: there is no finding, and {tests}.", nothing_to_do=True
        )

    return find


def _ends_the_run(result: Result) -> bool:
    """It asks a question, or it was to cure tests and the whole suite passes with it."""
    tested = result.evidence.tested
    all_pass = tested.selection == WHOLE and not (tested.run.having("failed") or tested.run.unfinished)
    return bool(result.winner and (result.question or (result.goal.must_pass and all_pass)))


async def _one_by_one(run: Run, snapshot: Snapshot, find: Finder, single: bool) -> Result:
    texts: dict[str, str | None] = {}
    skip: set[object] = set()
    results: list[Result] = []
    for _ in range(1 if single else _MOST_PROBLEMS):
        current = snapshot.with_texts(texts) if texts else snapshot
        try:
            problem = await find(current, skip)
            if isinstance(problem, Result):
                results = results or [problem]
                break
            # Once failing tests were the job, findings and the prompt on its own are not.
            if (
                results
                and not problem.failing
                and (not problem.faults or any(r.goal.must_pass for r in results))
            ):
                break
            result = await solving.solve(run, current, problem, later=bool(texts))
        except InputError as error:
            if not texts:
                raise
            run.emit(Noticed(f"The run stopped early, with the edits that were ready. {error}"))
            break
        results.append(result)
        # A question that comes later does not hold back the edits that are ready.
        if result.nothing_to_do or (result.question and not (texts or result.winner)):
            return result
        if result.winner:
            texts.update(result.winner.candidate.texts)
        else:
            skip.update([*(test.id for test in problem.failing), *(fault.key for fault in problem.faults)])
        if run.budget.exhausted() or _ends_the_run(result):
            break
    else:
        if not single:
            run.emit(Noticed(f"One run takes {_MOST_PROBLEMS} problems. Fix again for any that are left."))
    return await _together(run, snapshot, results, texts)


async def _together(
    run: Run, snapshot: Snapshot, results: list[Result], texts: dict[str, str | None]
) -> Result:
    solved, unsolved = [r for r in results if r.winner], [r for r in results if not r.winner]
    if not solved or not (task := solved[0].task):
        return results[0]
    left = [str(fault) for result in unsolved for fault in result.goal.must_clear]
    notes = [f"Not fixed: {listed(left)}."] if left else []
    notes += [f"Fix again to answer this: {result.question.text}" for result in unsolved if result.question]
    message = " ".join(notes)
    if len(solved) == 1:
        return replace(solved[0], message=message)
    goal = reduce(join_goals, (result.goal for result in solved))
    candidates = [result.winner.candidate for result in solved if result.winner]
    dearest = max(reversed(candidates), key=lambda candidate: candidate.by_model)
    whole = replace(dearest, texts=texts, approach="the edits together")
    result = await solving.judge_again(run, snapshot, replace(task, targets=goal.focus), goal, whole)
    if result.winner:
        return replace(result, message=message, question=solved[-1].question)
    if any(finding.code == "declined" for finding in result.evidence.findings):
        return result
    apart = f"Only the first of {len(solved)} fixes is offered, since they fail together. {result.message}"
    return replace(solved[0], message=f"{apart} {message}")


async def first_problem(run: Run, snapshot: Snapshot, request: Request, path: str) -> Problem | Result:
    """What `fix` would start with."""
    task = task_for(request, path, snapshot.text(path))
    found = await _FromTests(run, request, task)(snapshot, set()) if is_about_tests(task.targets) else None
    return (
        found if isinstance(found, Problem) else await _in_file(run, snapshot, request, path)(snapshot, set())
    )


async def fix(run: Run, snapshot: Snapshot, request: Request, path: str | None) -> Result:
    result = await _fix(run, snapshot, request, path)
    if result.nothing_to_do and (excused := set_aside(request.chosen)) and LEAVE not in request.chosen:
        return replace(result, message=questions.already_as_chosen(excused))
    return result


async def _anywhere(run: Run, snapshot: Snapshot, request: Request) -> Result:
    task = Task("fix", (), request.prompt, request.chosen, anywhere=True)
    in_words = request.prompt and not questions.is_vague(task)
    # Tests may fail for other reasons than the report's. A model with tools can tell, so it is only told of them.
    if in_words and has_tools(run) and not (request.tests or intent.speaks_of_failures(request.prompt)):
        return await solving.solve_from_words(run, snapshot, task)
    try:
        result = await _one_by_one(run, snapshot, _FromTests(run, request, None), single=False)
    except _NoTests:
        if not in_words:
            raise
        return await solving.solve_from_words(run, snapshot, task)
    if result.task or not (result.nothing_to_do and request.prompt):
        return result
    if in_words:
        return await solving.solve_from_words(run, snapshot, task)
    if not request.answer:
        raise InputError("No test fails, so say what is wrong, or name a file, as in `assay fix app.py`.")
    return result


async def _fix(run: Run, snapshot: Snapshot, request: Request, path: str | None) -> Result:
    if path is None:
        return await _anywhere(run, snapshot, request)
    task = task_for(request, path, snapshot.text(path))
    # Fix on a failing test means the code that it tests. A prompt, or a test that passes, means the test.
    if is_about_tests(task.targets) and not request.prompt and not request.rule:
        result = await _one_by_one(run, snapshot, _FromTests(run, request, task), single=False)
        if result.task:
            return result
        if set_aside(request.chosen):  # The test itself is not what the question was about.
            return replace(result, nothing_to_do=True)
    return await _one_by_one(
        run, snapshot, _in_file(run, snapshot, request, path), single=request.lines is not None
    )
