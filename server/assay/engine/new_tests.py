"""Generating tests for a function. Only those that pass, and catch a bug seeded in it, are offered."""

from collections.abc import AsyncGenerator, Collection, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from assay.core.change import Change
from assay.core.errors import InputError, ModelError
from assay.core.events import Noticed
from assay.core.evidence import Attempt, Baseline
from assay.core.results import TestId, TestResult, TestRun
from assay.core.roles import is_test_file
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Target, Task
from assay.core.wording import listed
from assay.engine.goals import Problem, goal_for
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.solving import case_for, judge
from assay.engine.targeting import target_of
from assay.execution.suite import Plan, Suite, Watched
from assay.proposers.autofix import apply_safe_fixes
from assay.proposers.prompting.write_tests import WrittenTests, ask_for_tests
from assay.proposers.replies.code_blocks import Defect
from assay.syntax.mutation import mutants
from assay.syntax.statement_diff import compare
from assay.syntax.symbols import functions
from assay.testing.baseline import Tester
from assay.workspace.import_index import module_name

_MOST_MUTANTS = 8


def _test_file(snapshot: Snapshot, path: str, prefix: str) -> str:
    """The module's own test file if it has one, else a new one among the others."""
    name = f"test_{module_name(path)}.py"
    files = [PurePosixPath(file) for file in snapshot.python_files() if file.startswith(prefix)]
    files = [file for file in files if not snapshot.disk.is_ignored(str(file))]
    tests = sorted(
        (file for file in files if file.name.startswith("test_")), key=lambda file: len(file.parts)
    )
    own = (file for file in files if file.name in (name, f"{module_name(path)}_test.py"))
    return str(next(own, (tests[0] if tests else PurePosixPath(path)).with_name(name)))


def _import_line(target: Target, prefix: str) -> str:
    module = (
        target.path.removeprefix(prefix).removeprefix("src/").removesuffix(".py").removesuffix("/__init__")
    )
    return f"from {module.replace('/', '.')} import {(target.name or '').partition('.')[0]}"


def _owner(test: TestId) -> str:
    return test.name.partition(".")[0]


async def _run(
    tester: Tester, snapshot: Snapshot, target: Target, path: str, names: Collection[str]
) -> TestRun:
    watch = {target.path: Watched(frozenset(range(target.start, target.end + 1)))}
    return await tester.run(
        snapshot,
        Suite(frozenset([path])),
        lambda cases: Plan([case.id for case in cases if _owner(case.id) in names], watch=watch),
    )


async def _catching(tester: Tester, snapshot: Snapshot, target: Target, path: str, run: TestRun) -> set[str]:
    """The names of those passing tests that fail on some seeded bug."""
    idle = passed = {_owner(test.id) for test in run.having("passed") if test.executed}
    slowest = max((test.seconds for test in run.results.values()), default=0)
    # A seeded bug may loop for ever.
    tester = replace(tester, limits=replace(tester.limits, test=min(tester.limits.test, 1 + 10 * slowest)))
    for mutant in mutants(snapshot.text(target.path), target.name or "")[:_MOST_MUTANTS]:
        if idle:
            seeded = await _run(tester, snapshot.with_texts({target.path: mutant}), target, path, idle)
            idle = idle - {_owner(test.id) for test in seeded.having("failed")}
    return passed - idle


async def _sound(
    tester: Tester, snapshot: Snapshot, target: Target, path: str, written: WrittenTests
) -> tuple[set[str], list[str]]:
    """The names of the tests that are worth keeping, and what is wrong with the others."""
    edited = snapshot.with_texts({path: written.added_to(snapshot.get(path) or "", written.tests)})
    run = await tester.timed(
        "tests", _run(tester, edited, target, path, written.tests), lambda run: run.summary
    )
    wrong = [test for test in run.results.values() if test.status != "passed"]
    failed = {_owner(test.id) for test in wrong}
    catching = _catching(tester, edited, target, path, run)
    sound = (
        await tester.timed("seeded bugs", catching, lambda found: f"caught by {len(found)} tests") - failed
    )
    idle = [
        f"{name} catches no bug that is put into {target.name}."
        for name in written.tests
        if name not in sound | failed
    ]
    return sound, [*map(TestResult.describe, wrong), *idle]


async def _written(
    run: Run, snapshot: Snapshot, task: Task, tries: int
) -> AsyncGenerator[tuple[Candidate | None, list[str]]]:
    """For each try, the test file with the tests that are worth keeping, and what was wrong with the rest."""
    target, prefix = task.target, run.checks.state.project.prefix
    path = _test_file(snapshot, target.path, prefix)
    case = case_for(run, snapshot, Problem(task))
    existing = snapshot.get(path) or ""
    objections: list[str] = []
    for _ in range(tries):
        if run.budget.exhausted():
            return
        try:
            written = await ask_for_tests(case, existing, _import_line(target, prefix), objections)
            sound, objections = await _sound(run.checks.tester, snapshot, target, path, written)
        except Defect as defect:
            objections = [str(defect)]
            yield None, objections
            continue
        candidate = Candidate({path: written.added_to(existing, sound)}, "agent", "new tests", by_model=True)
        yield await apply_safe_fixes(case, candidate) if sound else None, objections


def _note_left_out(run: Run, objections: Sequence[str]) -> None:
    if objections:
        failed = listed([objection.splitlines()[0] for objection in objections])
        run.emit(Noticed(f"Left out, since either the test or the code is wrong: {failed}"))


async def write_tests(run: Run, snapshot: Snapshot, task: Task) -> Result:
    if task.target.kind != "function":
        raise InputError("There is no function here to test. Put the cursor in one.")
    path = _test_file(snapshot, task.target.path, run.checks.state.project.prefix)
    adding = Task("generate", (Target("new", path, 0, 0),), task.prompt)
    objections: list[str] = []
    async for candidate, objections in _written(run, snapshot, task, run.settings.max_rounds):
        if candidate:
            result = await judge(run, snapshot, adding, Baseline(), goal_for(run, Problem(adding)), candidate)
            assert result.attempt
            run.record(Change.of(snapshot, candidate.texts), result.attempt)
            if result.winner:
                _note_left_out(run, objections)
                return result
            objections[:] = result.attempt.evidence.objections  # The next try is told of them.
    return Result(adding, message=" ".join([f"No test for {task.target.name} passed.", *objections[:1]]))


def _untested(snapshot: Snapshot, task: Task, attempt: Attempt) -> Target | None:
    """The function that the edit wrote, if no test runs it."""
    path, tests = task.target.path, attempt.evidence.tested.run
    text = attempt.candidate.texts.get(path) or ""
    changed = compare(path, snapshot.get(path) or "", text).functions
    written = [function for function in functions(text) if function.name in changed]
    unknown = tests.missed or tests.having("blocked")
    if not written or unknown or is_test_file(path) or any(test.executed for test in tests.results.values()):
        return None
    wanted = f"{task.target.name} {task.prompt}"
    return target_of(path, next((f for f in written if f.name.rpartition(".")[2] in wanted), written[-1]))


async def with_tests(run: Run, snapshot: Snapshot, result: Result) -> Result:
    """New code that no test runs gets some. It stays `unproven`, since one author wrote both."""
    task, attempt = result.task, result.attempt
    wanted = run.settings.write_tests and not run.checks.state.project.shallow
    if not (wanted and task and task.action == "generate" and attempt and result.winner):
        return result
    if not (target := _untested(snapshot, task, attempt)):
        return result
    edited = snapshot.with_texts(attempt.candidate.texts)
    try:
        async for tests, objections in _written(run, edited, replace(task, targets=(target,)), 1):
            if not tests:
                run.emit(Noticed(f"No test that was written for it is worth keeping. {objections[0]}"))
                continue
            both = replace(attempt.candidate, texts={**attempt.candidate.texts, **tests.texts})
            wider = replace(
                task, targets=(*task.targets, *(Target("new", path, 0, 0) for path in tests.texts))
            )
            joined = await judge(
                run, snapshot, wider, result.baseline, replace(result.goal, focus=wider.targets), both
            )
            if joined.attempt and joined.winner and not joined.attempt.evidence.proven:
                _note_left_out(run, objections)
                return replace(joined, attempt=replace(joined.attempt, review=attempt.review))
            run.emit(Noticed(f"The tests that were written for it are left out. {joined.message}"))
    except ModelError as error:
        run.emit(Noticed(f"No tests were written. {error}"))
    return result
