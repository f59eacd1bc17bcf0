"""Fix. A file or a project may have several problems, which are solved one at a time and then verified together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from assay.checks.testing.regression import WHOLE
from assay.core.errors import InputError
from assay.core.events import Noticed
from assay.core.question import LEAVE, set_aside
from assay.core.task import is_about_tests
from assay.core.wording import listed
from assay.engine.diagnosis.from_tests import ProblemsFromTests
from assay.engine.diagnosis.in_file import ProblemsInFile
from assay.engine.diagnosis.problem import Problem, join_goals
from assay.engine.diagnosis.suspects import problem_from_words
from assay.engine.questions.asking import already_as_chosen
from assay.engine.request import intent
from assay.engine.request.parsing import ParsedRequest
from assay.engine.request.permission import forbids_changing_tests
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.solving.solve import solve
from assay.engine.verification.edits import verify_again

_MOST_PROBLEMS = 8


async def find_problem(run: Run, asked: ParsedRequest) -> Problem | Result:
    found = await _anywhere(run, asked) if asked.task.anywhere else await _in_named_file(run, asked)
    answers = asked.task.answers
    if isinstance(found, Result) and found.needs_no_edit and set_aside(answers) and LEAVE not in answers:
        return replace(found, message=already_as_chosen(set_aside(answers)))
    return found


async def _anywhere(run: Run, asked: ParsedRequest) -> Problem | Result:
    """With no file named, start from the tests that fail. If none does, start from the prompt."""
    task, request = asked.task, asked.request
    described = task.prompt and not intent.is_vague(task)
    # Tests may fail for other reasons than the prompt's. A model with tools can tell, so it is only told of them.
    if described and run.has_tools and not (request.tests or intent.speaks_of_failures(task.prompt)):
        return await problem_from_words(run, task)
    tests = ProblemsFromTests(run, asked)
    if problem := await tests.find(run.snapshot):
        return replace(problem, find_next=tests.find)
    if described and (tests.found_no_tests or tests.why_none().needs_no_edit):
        return await problem_from_words(run, task)
    result = tests.why_none()
    if result.needs_no_edit and task.prompt and not request.answer:
        raise InputError("No test fails, so say what is wrong, or name a file, as in `assay fix app.py`.")
    return result


async def _in_named_file(run: Run, asked: ParsedRequest) -> Problem | Result:
    task, request = asked.task, asked.request
    # Fix on a failing test means the code that it tests. With a prompt, or on a test that passes, it means the test,
    # unless the prompt says that tests must stay.
    tests_stay = forbids_changing_tests(request.prompt)
    if is_about_tests(task.targets) and (tests_stay or not (request.prompt or request.rule)):
        tests = ProblemsFromTests(run, asked)
        if problem := await tests.find(run.snapshot):
            return replace(problem, find_next=tests.find)
        if set_aside(task.answers):  # The question was about the code, so the test is not to be edited now.
            return Result.nothing_to_do("Nothing was changed, as you chose.")
        if tests_stay:
            raise InputError(
                f"{task.target} does not fail, and the prompt forbids changing tests. Name the code to change."
            )
    in_file = ProblemsInFile(run, asked)
    found = await in_file.first()
    # A cursor or a selection points at one problem.
    if isinstance(found, Problem) and request.lines is None:
        return replace(found, find_next=in_file.find_next)
    return found


async def solve_the_rest(run: Run, first: Problem, result: Result) -> Result:
    """Go on from the `result` of the `first` problem. Each later problem is sought with the edits so far in place."""
    assert first.find_next
    problem, results, given_up = first, [result], set[object]()
    while True:
        texts = _edited_texts(results)
        # A question holds everything back only if no edit is ready yet.
        if result.needs_no_edit or (result.question and not texts):
            return result
        if not result.passed:
            given_up.update(
                [*(test.id for test in problem.failing), *(fault.key for fault in problem.faults)]
            )
        if run.budget.exhausted() or _ends_the_run(result):
            break
        if len(results) == _MOST_PROBLEMS:
            run.emit(Noticed(f"One run takes {_MOST_PROBLEMS} problems. Fix again for any that are left."))
            break
        try:
            problem = await first.find_next(
                run.snapshot.with_texts(texts) if texts else run.snapshot, given_up
            )
            if not (problem and _belongs_with(problem, results)):
                break
            result = await solve(run, problem, after_other_edits=bool(texts))
        except InputError as error:
            if not texts:
                raise
            run.emit(Noticed(f"The run stopped early, with the edits that were ready. {error}"))
            break
        results.append(result)
    return await _together(run, results)


def _edited_texts(results: Sequence[Result]) -> dict[str, str | None]:
    """Each edit was made on top of those before it, so the last text of a file holds them all."""
    return {path: text for result in results if result.edit for path, text in result.edit.texts.items()}


def _ends_the_run(result: Result) -> bool:
    """Whether its edit comes with a question, or was to cure tests and makes the whole suite pass."""
    tested = result.evidence.tested
    all_pass = tested.selection == WHOLE and not (tested.run.having("failed") or tested.run.unfinished)
    return result.passed and bool(result.question or (result.goal.must_pass and all_pass))


def _belongs_with(problem: Problem, earlier: Sequence[Result]) -> bool:
    """A run that began with failing tests does not go on to findings, and no run answers its prompt twice."""
    was_about_tests = any(result.goal.must_pass for result in earlier)
    return bool(problem.failing or (problem.faults and not was_about_tests))


async def _together(run: Run, results: Sequence[Result]) -> Result:
    """One result for the whole run. Edits that each passed are verified again as one, against the first snapshot."""
    solved = [result for result in results if result.passed]
    unsolved = [result for result in results if not result.passed]
    if not solved or not (task := solved[0].task):
        return results[0]
    left = [str(fault) for result in unsolved for fault in result.goal.must_clear]
    notes = [f"Not fixed: {listed(left)}."] if left else []
    notes += [f"Fix again to answer this: {result.question.text}" for result in unsolved if result.question]
    message = " ".join(notes)
    if len(solved) == 1:
        return replace(solved[0], message=message)
    goal = reduce(join_goals, (result.goal for result in solved))
    edits = [result.edit for result in solved if result.edit]
    # The report names one proposer, which is a model if any of the edits is a model's.
    credited = ([edit for edit in edits if edit.by_model] or edits)[-1]
    joined = replace(credited, texts=_edited_texts(solved), approach="the edits together")
    result = await verify_again(run, replace(task, targets=goal.focus), goal, joined)
    if result.passed:
        return replace(result, message=message, question=solved[-1].question)
    if any(finding.code == "declined" for finding in result.evidence.findings):
        return result
    apart = f"Only the first of {len(solved)} fixes is offered, since they fail together. {result.message}"
    return replace(solved[0], message=f"{apart} {message}")
