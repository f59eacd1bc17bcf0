"""Asking, where a request says nothing or the tests contradict it or each other."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from assay.core.evidence import Attempt
from assay.core.question import LEAVE, Choice, Question
from assay.core.results import TestId, TestResult
from assay.core.text import split_lines
from assay.core.wording import listed
from assay.engine.diagnosis.problem import Problem
from assay.engine.questions.expectations import Expectation, read_example, read_expectations
from assay.engine.request.intent import is_vague
from assay.proposers.base import Case
from assay.syntax.prose_examples import claims
from assay.syntax.symbols import (
    Function,
    functions,
    is_stub,
)

FIND_A_BUG = Choice("Look for a bug, going by its name and its callers")
TIDY = Choice("Tidy it, and keep its behaviour")
GUESS = Choice("Write it, going by the names and the code around it")

_MOST_SET_ASIDE = 5
"""An edit that breaks more tests than this is likelier to be wrong than they are."""

_NOTE = re.compile(r"#.*\b(TODO|FIXME|XXX|BUG)\b\W*\w")
_FAILED_ASSERTION = ("assert", "AssertionError", "Failed: DID NOT RAISE")


def _setting_aside(reason: object, tests: Sequence[TestId]) -> Choice:
    return Choice(str(reason), tuple(dict.fromkeys(tests)))


def _between_tests(case: Case, said: Sequence[Expectation]) -> Question | None:
    """Ask if a failing test expects one result of a call, and another test expects a different result of it.

    Each expected result becomes a choice, which sets aside the tests that contradict it.
    """
    goal = {test.id for test in case.goal.must_pass}
    for failing in (expectation for expectation in said if expectation.test in goal):
        same = [
            other
            for other in said
            if (other.signature, other.context) == (failing.signature, failing.context)
        ]
        against = {
            str(side): [other.test for other in same if other.contradicts(side)] for side in (failing, *same)
        }
        # A test that expects two values of one call is watching some state change.
        if against[str(failing)] and not any(side.test in against[str(side)] for side in same):
            other = next(other for other in same if other.contradicts(failing))
            text = f"No edit can pass both tests: {failing.test} says that {failing}, and {other.test} that {other}."
            choices = (_setting_aside(side, tests) for side, tests in against.items() if tests)
            return Question(f"{text} Which is right?", tuple(choices))
    return None


def _against_an_example(case: Case, said: Sequence[Expectation]) -> Question | None:
    """Ask if an example in the prompt contradicts a test that passes."""
    goal = {test.id for test in case.goal.must_pass}
    passing = [expectation for expectation in said if expectation.test not in goal]
    for call, value in claims(case.task.prompt, {e.name for e in passing}) if passing else ():
        with suppress(ValueError, SyntaxError):
            example = read_example(call, value)
            if against := [other for other in passing if other.contradicts(example)]:
                text = f"The request says that {example}, but {against[0].test} passes now and says that"
                choice = _setting_aside(example, [other.test for other in against])
                return Question(f"{text} {against[0]}. Which is right?", (choice, LEAVE))
    return None


def _against_every_edit(case: Case, attempts: Sequence[Attempt]) -> Question | None:
    """Ask if every edit of the model's was rejected only for breaking the same few assertions."""
    baseline, snapshot = case.baseline, case.snapshot
    goal = {test.id for test in case.goal.must_pass}

    def broken(test: TestResult) -> bool:
        before = baseline.tests.results.get(test.id)
        passed = test.id not in goal and not test.id.is_file and (not before or before.status == "passed")
        return passed and test.message.startswith(_FAILED_ASSERTION)

    # Only a model reads the prompt, and a reply with no edit in it says nothing of the tests.
    edits = [
        attempt.evidence
        for attempt in attempts
        if attempt.candidate.by_model
        and any(text != snapshot.get(path) for path, text in attempt.candidate.texts.items())
    ]
    if not all(len(e.objections) == len(e.failing) and all(map(broken, e.failing)) for e in edits):
        return None
    places = {frozenset((test.id, test.frames[:1]) for test in evidence.failing) for evidence in edits}
    if len(places) != 1 or not 0 < len(edits[0].failing) <= _MOST_SET_ASIDE:
        return None
    tests, first = [test.id for test in edits[0].failing], edits[0].failing[0]
    line = first.frames[0].code if first.frames else first.message.splitlines()[0]
    text = (
        f"Every edit for this request broke {listed(tests)}, which passed before: `{line}`. Which is right?"
    )
    return Question(text, (_setting_aside("The request is right", tests), LEAVE))


def _what_is_wanted(case: Case) -> Question | None:
    """Ask if the prompt is vague, nothing fails, and no docstring or comment says what the code is for."""
    task, snapshot = case.task, case.snapshot
    if case.goal.must_pass or case.goal.must_clear or not is_vague(task):
        return None
    text = snapshot.get(task.target.path) or ""
    names, whole = {target.name for target in task.targets}, task.target.kind == "file"
    found = [function for function in functions(text) if whole or function.name in names]

    def is_described(function: Function) -> bool:
        source = "".join(split_lines(text)[function.start - 1 : function.end])
        noted = "#" in source if is_stub(function) else _NOTE.search(source)
        return bool(noted or (function.node and ast.get_docstring(function.node)))

    if any(map(is_described, found)):
        return None
    written = found and not all(map(is_stub, found))
    return Question(
        f"The request does not say what is wanted of {task.target}, and no failing check or docstring does. "
        "Choose, or ask again with an example or a description.",
        (FIND_A_BUG, TIDY, LEAVE) if written else (GUESS, LEAVE),
    )


def already_as_chosen(excused: frozenset[TestId]) -> str:
    return f"The code already does what you chose. Change or remove {listed(sorted(excused))}."


def as_answered(problem: Problem) -> Problem:
    """If the user has said what their vague prompt meant, that answer becomes the prompt."""
    task = problem.task
    if task.answers and is_vague(task) and not problem.failing and not task.answers[0].set_aside:
        return replace(problem, task=replace(task, prompt=task.answers[0].says, answers=task.answers[1:]))
    return problem


def before_solving(case: Case, answered: bool) -> Question | None:
    if case.goal.behaviour == "must stay":
        return None
    worth_reading = case.goal.must_pass or case.task.prompt
    said = read_expectations(case.snapshot, case.goal, case.baseline.tests) if worth_reading else []
    return (
        _between_tests(case, said)
        or (None if case.goal.is_wide and case.goal.tests_may_change else _against_an_example(case, said))
        or (None if answered else _what_is_wanted(case))
    )


def after_failing(case: Case, attempts: Sequence[Attempt]) -> Question | None:
    task = case.task
    requested = task.action == "fix" and task.prompt and not is_vague(task) and task.prompt != FIND_A_BUG.says
    return _against_every_edit(case, attempts) if requested else None
