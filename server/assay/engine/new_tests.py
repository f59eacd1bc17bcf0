"""Generating tests for a function. Only those that pass, and catch a bug seeded in it, are offered."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace

from assay.core.change import Change
from assay.core.errors import InputError, ModelError
from assay.core.events import Noticed
from assay.core.evidence import Attempt, Baseline
from assay.core.roles import is_test_file
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Target, Task
from assay.core.wording import listed
from assay.engine.goals import Problem, goal_for
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.solving import judge
from assay.engine.targeting import target_of
from assay.engine.test_drafts import Drafter, Kept
from assay.proposers.prompting.write_tests import ask_for_tests
from assay.proposers.replies.code_blocks import Defect
from assay.syntax.mutants import Mutant, in_turn, seed, sites_in
from assay.syntax.statement_diff import compare
from assay.syntax.symbols import functions

_MOST_MUTANTS = 24


async def ask_and_keep(
    drafter: Drafter, mutants: Sequence[Mutant], objections: Sequence[str], fewest: bool
) -> Kept:
    """`objections` are those to the model's last tests."""
    importing = f"from {drafter.module} import {(drafter.case.task.target.name or '').partition('.')[0]}"
    try:
        written = await ask_for_tests(drafter.case, drafter.existing, importing, objections)
    except Defect as defect:
        return Kept({}, frozenset(), [str(defect)])
    return await drafter.keep(written, mutants, fewest)


async def _written(
    run: Run, snapshot: Snapshot, task: Task, tries: int
) -> AsyncGenerator[tuple[Candidate | None, list[str]]]:
    """For each try, the test file with the tests that are worth keeping, and what was wrong with the rest."""
    path, objections = task.target.path, list[str]()
    sites = [site for site in sites_in(path, snapshot.text(path)) if site.name == task.target.name]
    if not sites:
        raise InputError(f"{path} does not parse. Mend that first.")
    drafter, (mutants, _) = Drafter(run, snapshot, task, sites[-1]), in_turn(seed(sites[-1]), _MOST_MUTANTS)
    for _ in range(tries):
        if run.budget.exhausted():
            return
        kept = await ask_and_keep(drafter, mutants, objections, fewest=False)
        objections = kept.objections
        yield Candidate(kept.texts, "agent", "new tests", by_model=True) if kept.texts else None, objections


def _note_left_out(run: Run, objections: Sequence[str]) -> None:
    if objections:
        failed = listed([objection.splitlines()[0] for objection in objections])
        run.emit(Noticed(f"Left out, since either the test or the code is wrong: {failed}"))


async def write_tests(run: Run, snapshot: Snapshot, task: Task) -> Result:
    objections: list[str] = []
    async for candidate, objections in _written(run, snapshot, task, run.settings.max_rounds):
        if candidate:
            places = tuple(Target("new", path, 0, 0) for path in sorted(candidate.texts, reverse=True))
            adding = Task("generate", places, task.prompt)
            result = await judge(run, snapshot, adding, Baseline(), goal_for(run, Problem(adding)), candidate)
            assert result.attempt
            run.record(Change.of(snapshot, candidate.texts), result.attempt)
            if result.winner:
                _note_left_out(run, objections)
                return result
            objections[:] = result.attempt.evidence.objections  # The next try is told of them.
    return Result(
        replace(task, action="generate"),
        message=" ".join([f"No test for {task.target.name} passed.", *objections[:1]]),
    )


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
