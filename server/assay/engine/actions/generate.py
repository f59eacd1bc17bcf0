"""Generate: filling in a stub or writing new code, and then writing tests for that code if none runs it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from assay.core.errors import InputError, ModelError
from assay.core.events import Noticed
from assay.core.results import TestResult
from assay.core.roles import is_test_file
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Target, Task
from assay.engine.diagnosis.baseline import take_baseline
from assay.engine.diagnosis.blame import failures_of_targets
from assay.engine.diagnosis.findings import is_in_targets, syntax_errors
from assay.engine.diagnosis.problem import Problem
from assay.engine.new_tests.drafter import drafter_for
from assay.engine.new_tests.offer import note_left_out, verify_edit_with_tests
from assay.engine.request.targets import target_of
from assay.engine.result import Result
from assay.engine.run import Run
from assay.syntax.statement_diff import compare
from assay.syntax.symbols import functions, is_stub


async def find_problem(run: Run, task: Task) -> Problem | Result:
    snapshot = run.snapshot
    baseline, survey = await take_baseline(run.checks, snapshot, task)
    # A `def` with no body yet is reported as a syntax error a few lines further down.
    errors = [error for error in syntax_errors(baseline) if is_in_targets(error, task, slack=3)]
    failing = failures_of_targets(snapshot, task, survey)
    if task.target.kind == "new" and not task.target.name:
        task, failing = _named_by_tests(task, failing)
    target = task.target
    defined = [
        function for function in functions(snapshot.get(target.path) or "") if function.name == target.name
    ]
    is_unwritten = any(is_stub(function) or errors for function in defined)
    if is_unwritten or failing or task.prompt:
        return Problem(snapshot, task, baseline, tuple(failing), tuple(errors))
    if target.kind == "new":
        raise InputError(f"There is no function {target.name} in {target.path}. To create it, give a prompt.")
    message = f"{target.name} is already written, and no test of it fails. To change it, give a prompt."
    return Result.nothing_to_do(message, task, baseline)


def _named_by_tests(task: Task, failing: Sequence[TestResult]) -> tuple[Task, list[TestResult]]:
    """Tests may be waiting for several missing names. Keep those whose name is in the prompt, and use that name."""
    missing = {test.id: re.findall(r"(?:name|attribute) '(\w+)'", test.message) for test in failing}
    waiting = [test for test in failing if any(name in task.prompt for name in missing[test.id])]
    if waiting:
        task = replace(task, targets=(replace(task.target, name=missing[waiting[0].id][0]),))
    return task, waiting


async def add_tests(run: Run, result: Result) -> Result:
    """New code that no test runs gets some. It stays `unproven`, since one author wrote both."""
    task, edit = result.task, result.edit
    wanted = run.settings.write_tests and not run.session.project.shallow
    if not (wanted and task and task.action == "generate" and edit):
        return result
    if not (target := _untested_function(run.snapshot, task, edit, result)):
        return result
    drafter, mutants = drafter_for(run, run.snapshot.with_texts(edit.texts), replace(task, targets=(target,)))
    if run.budget.exhausted():
        return result
    try:
        kept = await drafter.from_model(mutants)
    except ModelError as error:
        run.emit(Noticed(f"No tests were written. {error}"))
        return result
    if not kept.texts:
        run.emit(Noticed(f"No test that was written for it is worth keeping. {kept.objections[0]}"))
        return result
    both = await verify_edit_with_tests(run, task, result.goal, edit, kept.texts, result.baseline)
    if not both.passed or both.evidence.proven:
        run.emit(Noticed(f"The tests that were written for it are left out. {both.message}"))
        return result
    note_left_out(run, kept.objections)
    return replace(both, review=result.review)


def _untested_function(snapshot: Snapshot, task: Task, edit: Candidate, result: Result) -> Target | None:
    """The function that the edit wrote, if it is known that no test runs it."""
    path, tests = task.target.path, result.evidence.tested.run
    text = edit.texts.get(path) or ""
    changed = compare(path, snapshot.get(path) or "", text).functions
    written = [function for function in functions(text) if function.name in changed]
    unknown = tests.missed or tests.having("blocked")
    if not written or unknown or is_test_file(path) or any(test.executed for test in tests.results.values()):
        return None
    wanted = f"{task.target.name} {task.prompt}"
    return target_of(path, next((f for f in written if f.name.rpartition(".")[2] in wanted), written[-1]))
