"""From one problem to a judged edit, or to a question."""

from collections.abc import Sequence
from dataclasses import replace

from assay.core.change import Change
from assay.core.errors import InputError
from assay.core.events import Noticed, Stage
from assay.core.evidence import Attempt
from assay.core.goal import Goal
from assay.core.question import Answers
from assay.core.wording import counted, listed
from assay.engine.diagnosis.blame import direct_tests
from assay.engine.diagnosis.problem import Problem
from assay.engine.questions import asking
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.solving.case import case_for
from assay.engine.solving.judge import CandidateJudge
from assay.engine.solving.loop import Loop
from assay.engine.solving.ranking import best_of, closest_of
from assay.engine.verification.projects import verify_change
from assay.engine.verification.strength import measure_attempt
from assay.proposers.base import Case
from assay.proposers.models.choice import HOW_TO_GET_A_MODEL
from assay.proposers.registry import PROPOSERS


async def solve(run: Run, problem: Problem, after_other_edits: bool = False) -> Result:
    answers = problem.task.answers
    case = case_for(run, asking.as_answered(problem))
    task, baseline, goal = case.task, case.baseline, case.goal
    if problem.failing and not (goal.must_pass or goal.must_clear or task.prompt):
        return Result.nothing_to_do(asking.already_as_chosen(goal.excused), task, baseline)
    if question := asking.before_solving(case, answered=bool(answers)):
        return Result(task, baseline, goal, question=replace(question, earlier=answers))
    run.emit(Stage("plan", _plan_in_words(case)))
    if not (proposers := [proposer for proposer in PROPOSERS if proposer.applies(case)]):
        raise InputError(f"This needs a model, and there is none. {HOW_TO_GET_A_MODEL}")
    loop = Loop(case, proposers, CandidateJudge(run, case))
    why_stopped = await loop.run()
    attempts = await _with_strength_if_tied(run, case, loop.attempts)
    if not (best := best_of(attempts)):
        return await _without_a_winner(run, case, attempts, why_stopped, answers)
    if not (question := best.candidate.question):
        return _result(case, best)
    if goal.excused:
        run.emit(Noticed(f"Set aside, as you chose: {listed(sorted(goal.excused))}."))
    # Answering makes the whole run again, so the question carries the earlier answers that it will still need.
    needed = tuple(choice for choice in answers if after_other_edits or choice.set_aside)
    return replace(_result(case, best), question=replace(question, earlier=needed))


def _plan_in_words(case: Case) -> str:
    aims = ((case.goal.must_pass, "failing test"), (case.goal.must_clear, "finding"))
    counts = " and ".join(counted(len(items), noun) for items, noun in aims if items)
    return f"{case.task.action} {case.task.target}" + (f": {counts}" if counts else "")


def _result(case: Case, attempt: Attempt | None) -> Result:
    result = Result(case.task, case.baseline, case.goal)
    if attempt is None:
        return result
    return replace(result, candidate=attempt.candidate, evidence=attempt.evidence, review=attempt.review)


async def _with_strength_if_tied(run: Run, case: Case, attempts: Sequence[Attempt]) -> Sequence[Attempt]:
    """If several candidates passed, the one that the tests pin down is preferred, so their strength is needed now."""
    if len([attempt for attempt in attempts if attempt.evidence.passed and not attempt.repeat]) < 2:
        return attempts
    return [await measure_attempt(run, case.snapshot, case.goal, attempt) for attempt in attempts]


async def _without_a_winner(
    run: Run, case: Case, attempts: Sequence[Attempt], why_stopped: str | None, answers: Answers
) -> Result:
    closest = closest_of(attempts)
    if closest and not case.task.earlier and (lesser := await _with_direct_tests_only(run, case, closest)):
        return lesser
    question = asking.after_failing(case, attempts)
    shown = [attempt for attempt in attempts if _is_worth_showing(case.goal, attempt)]
    return replace(
        _result(case, closest_of(shown)),
        message=_why_none_passed(case, attempts, shown, why_stopped),
        question=question and replace(question, earlier=answers),
    )


async def _with_direct_tests_only(run: Run, case: Case, closest: Attempt) -> Result | None:
    """The closest edit, if it passes when it need cure only the tests that name the target.

    A test that reaches the target only through other code may be failing for some other reason.
    """
    direct = direct_tests(case.snapshot, case.goal)
    failed = {test.id for test in closest.evidence.tested.run.having("failed")}
    only_others_failed = bool(failed) and failed.isdisjoint(test.id for test in direct)
    if not (only_others_failed and 0 < len(direct) < len(case.goal.must_pass)) or run.budget.seconds_left < 0:
        return None
    run.emit(Stage("test", "checking the edit"))
    goal = replace(case.goal, must_pass=direct, confined=True, guessed=False)
    evidence = await verify_change(run, Change.of(case.snapshot, closest.candidate.texts), goal)
    return (
        _result(replace(case, goal=goal), Attempt(closest.candidate, evidence)) if evidence.passed else None
    )


def _is_worth_showing(goal: Goal, attempt: Attempt) -> bool:
    """Search tries edits blindly, so an edit of its that cures no test tells the user nothing."""
    passed = {test.id for test in attempt.evidence.tested.run.having("passed")}
    return not attempt.candidate.by_trial or any(test.id in passed for test in goal.must_pass)


def _why_none_passed(
    case: Case, attempts: Sequence[Attempt], shown: Sequence[Attempt], why_stopped: str | None
) -> str:
    parts = [f"No edit passed: {why_stopped}." if why_stopped else "No edit passed."]
    if shown:
        closest = closest_of(shown) or shown[-1]
        parts.append(f"The closest was rejected: {closest.evidence.objections[0].splitlines()[0]}")
    elif aims := [*case.goal.must_pass, *case.goal.must_clear]:
        parts.append(f"Still to fix: {str(aims[0]).splitlines()[0]}")
    if attempts and any(finding.code == "edits-tests" for finding in attempts[-1].evidence.findings):
        parts.append('If the tests should change, say "update the tests" in the prompt.')
    if not case.models:
        parts.append(f"There is no model to ask. {HOW_TO_GET_A_MODEL}")
    return " ".join(part if part.endswith(".") else f"{part}." for part in parts)
