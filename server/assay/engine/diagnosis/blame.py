"""Which failing tests could be a target's doing."""

import re

from assay.core.goal import Goal
from assay.core.results import TestResult
from assay.core.snapshot import Snapshot
from assay.core.task import Target, Task, is_about_tests
from assay.syntax.symbols import functions
from assay.testing.baseline import Survey
from assay.testing.mentions import mentions
from assay.workspace.import_index import module_name


def failures_of_targets(snapshot: Snapshot, task: Task, survey: Survey) -> list[TestResult]:
    failed = [test for test in survey.run.having("failed") if test.id not in survey.flaky]
    if is_about_tests(task.targets):
        return [t for t in failed if any(_covers(target, t.path, t.line) for target in task.targets)]
    found = [
        test
        for test in failed
        if any(_is_to_blame(snapshot, target, test, survey) for target in task.targets)
    ]
    # Examples in docstrings that the project never ran may be out of date, so its tests come first.
    tests = [test for test in found if not test.doctest]
    return found if task.action == "generate" else tests or found


def direct_tests(snapshot: Snapshot, goal: Goal) -> tuple[TestResult, ...]:
    """The goal's failing tests that name a target, as opposed to reaching it through other code."""
    names = frozenset(_bare_name(target) for target in goal.focus if target.name)
    return tuple(test for test in goal.must_pass if mentions(snapshot, test.id, names))


def _bare_name(target: Target) -> str:
    return (target.name or "").rpartition(".")[2]


def _covers(target: Target, path: str, line: int) -> bool:
    return target.path == path and (target.kind == "file" or target.start <= line <= target.end)


def _is_to_blame(snapshot: Snapshot, target: Target, test: TestResult, survey: Survey) -> bool:
    if target.kind != "new" and _ran_in(target, test):
        return True
    if test.id.is_file:
        return _broke_collection(snapshot, target, test, survey)
    return _is_data_for(snapshot, target, test, survey) or _was_called_wrongly(target, test)


def _ran_in(target: Target, test: TestResult) -> bool:
    executed = [(target.path, line) for line in test.executed.get(target.path, ())]
    traceback = [(frame.path, frame.line) for frame in test.frames]
    return any(_covers(target, path, line) for path, line in (*executed, *traceback))


def _is_data_for(snapshot: Snapshot, target: Target, test: TestResult, survey: Survey) -> bool:
    """Reading a constant runs no line. So a module with no functions is blamed if the test's file imports it."""
    imported = target.path in survey.run.imported and test.path in survey.nearby.relevant
    return target.kind == "file" and imported and not functions(snapshot.text(target.path))


def _was_called_wrongly(target: Target, test: TestResult) -> bool:
    """A call with the wrong arguments, or to a missing name, runs no line either. Only its message names the target."""
    if not re.match(r"TypeError|AttributeError|NameError|ImportError", test.message):
        return False
    name = _bare_name(target)
    names_the_module = target.kind != "function" and f"{module_name(target.path)}'" in test.message
    return names_the_module or bool(name and re.search(rf"\b{name}\b", test.message))


def _broke_collection(snapshot: Snapshot, target: Target, test_file: TestResult, survey: Survey) -> bool:
    """Whether a test file could not be imported because the target is missing, or failed one of its bare asserts."""
    module, message = module_name(target.path), test_file.message
    name = _bare_name(target) or ".*"
    if re.search(rf"cannot import name '{name}' from '[\w.]*{re.escape(module)}'", message):
        return True
    if f"{module}'" in message and snapshot.saved(target.path) is None:
        return True
    if target.kind != "function" or not message.startswith(("assert", "AssertionError")):
        return False
    # The lines of a decorator and a `def` run on any import, so only a later line shows that the function was called.
    body = range(target.start + 2, target.end + 1)
    return any(line in body for line in survey.run.imported.get(target.path, ()))
