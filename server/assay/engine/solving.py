"""From one problem to a judged edit, or to a question."""

from dataclasses import replace

from assay.checks.verify import verify
from assay.core.change import Change
from assay.core.errors import InputError
from assay.core.events import Noticed, Stage
from assay.core.evidence import Attempt, Baseline
from assay.core.goal import Goal
from assay.core.question import LEAVE, Question
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Task
from assay.core.text import split_lines
from assay.core.wording import counted, listed
from assay.engine import diagnosis, questions
from assay.engine.goals import Problem, goal_for, has_tools
from assay.engine.guessing import narrow_by_words
from assay.engine.judging import CaseJudge
from assay.engine.loop import Tried, best_of, closest_of, run_loop
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.strength import measure_attempt
from assay.proposers.base import Case
from assay.proposers.models.choice import HOW_TO_GET_A_MODEL
from assay.proposers.registry import PROPOSERS


def _triggers(case: Case) -> str:
    """What a lesson may match: the prompt, the target's text, rule codes and exceptions."""
    target = case.task.target
    source = split_lines(case.snapshot.get(target.path) or "")[max(target.start - 1, 0) : target.end]
    found = [*map(str, case.goal.must_clear), *(test.message for test in case.goal.must_pass)]
    objections = (objection for attempt in case.attempts for objection in attempt.evidence.objections)
    return "\n".join([case.task.prompt, "".join(source), *found, *objections])


def case_for(run: Run, snapshot: Snapshot, problem: Problem) -> Case:
    async def advise(case: Case) -> list[str]:
        return run.recall.advise(str(case.task.target), _triggers(case))

    shared = run.settings, run.budget, run.redactor, run.emit, run.models, run.checks
    return Case(
        problem.task, goal_for(run, problem), run.root, snapshot, problem.baseline, *shared, advise=advise
    )


async def create(run: Run, snapshot: Snapshot, task: Task) -> Result:
    """Generate or refine."""
    baseline, survey = await diagnosis.examine(run.checks, snapshot, task)
    if task.action == "generate":
        problem = diagnosis.generate_problem(snapshot, task, baseline, survey)
        nothing = (
            f"{task.target.name} is already written, and no test of it fails. To change it, give a prompt."
        )
    else:
        problem = await diagnosis.refine_problem(snapshot, task, baseline)
        nothing = "Nothing to refine: its quality is 100. To change it anyway, give a prompt."
    if not problem:
        return Result(task, baseline, message=nothing, nothing_to_do=True)
    return await solve(run, snapshot, problem)


async def solve_from_words(run: Run, snapshot: Snapshot, task: Task) -> Result:
    """A request that names no file."""
    if not run.models:
        raise InputError(f"A prompt needs a model, and there is none. {HOW_TO_GET_A_MODEL}")
    if task.action == "generate" and run.models.first.is_small and not has_tools(run):
        raise InputError(
            f"{run.models.first.label} writes one function at a time. Name the file that it goes in."
        )
    run.emit(Stage("analyse", "finding the code that the prompt is about"))
    if not (narrowed := await narrow_by_words(run, snapshot, task)):
        raise InputError(f"There is no Python code here. Name a file, as in `assay {task.action} app.py`.")
    baseline, _ = await diagnosis.examine(run.checks, snapshot, narrowed)
    return await solve(run, snapshot, Problem(narrowed, baseline))


async def solve(run: Run, snapshot: Snapshot, problem: Problem, later: bool = False) -> Result:
    """For a `later` problem of a run, the answers may have settled an earlier one, and will be needed again."""
    task, baseline, answers = problem.task, problem.baseline, problem.task.answers
    if LEAVE in answers:
        return Result(task, message="Nothing was changed, as you chose.", nothing_to_do=True)
    if questions.TIDY in answers and task.target.kind != "new":
        return await create(run, snapshot, Task("refine", task.targets))
    case = case_for(run, snapshot, questions.as_answered(problem))
    task, goal = case.task, case.goal
    if problem.failing and not (goal.must_pass or goal.must_clear or task.prompt):
        return Result(task, baseline, message=questions.already_as_chosen(goal.excused), nothing_to_do=True)
    if question := questions.before_solving(case, answered=bool(answers)):
        return Result(task, baseline, goal, question=replace(question, earlier=answers))
    tried = await _try_proposers(run, case)
    if best := best_of(tried.attempts):
        question = best.candidate.question
        if question and goal.excused:
            run.emit(Noticed(f"Set aside, as you chose: {listed(sorted(goal.excused))}."))
        needed = tuple(choice for choice in answers if later or choice.set_aside)
        return Result(task, baseline, goal, best, question=question and replace(question, earlier=needed))
    closest = closest_of(tried.attempts)
    if closest and not task.earlier and (lesser := await _with_direct_tests_only(run, case, closest)):
        return lesser
    asked: Question | None = questions.after_failing(case, tried.attempts)
    closest = closest_of([attempt for attempt in tried.attempts if _is_worth_showing(goal, attempt)])
    message = _why_not(case, tried, closest)
    return Result(task, baseline, goal, closest, message, asked and replace(asked, earlier=answers))


async def _try_proposers(run: Run, case: Case) -> Tried:
    aims = ((case.goal.must_pass, "failing test"), (case.goal.must_clear, "finding"))
    counts = " and ".join(counted(len(items), noun) for items, noun in aims if items)
    run.emit(Stage("plan", f"{case.task.action} {case.task.target}" + (f": {counts}" if counts else "")))
    if not (proposers := [proposer for proposer in PROPOSERS if proposer.applies(case)]):
        raise InputError(f"This needs a model, and there is none. {HOW_TO_GET_A_MODEL}")
    tried = await run_loop(case, proposers, CaseJudge(run, case))
    if sum(attempt.evidence.passed and not attempt.repeat for attempt in tried.attempts) < 2:
        return tried
    return replace(
        tried, attempts=[await measure_attempt(run, case.snapshot, case.goal, a) for a in tried.attempts]
    )


async def _with_direct_tests_only(run: Run, case: Case, closest: Attempt) -> Result | None:
    """A test that only passes through the target may be failing for some other reason."""
    direct = diagnosis.direct_tests(case.snapshot, case.goal)
    failed = {test.id for test in closest.evidence.tested.run.having("failed")}
    hopeful = bool(failed) and failed.isdisjoint(test.id for test in direct)
    if not (hopeful and 0 < len(direct) < len(case.goal.must_pass)) or run.budget.seconds_left < 0:
        return None
    goal = replace(case.goal, must_pass=direct, confined=True, guessed=False)
    result = await judge(run, case.snapshot, case.task, case.baseline, goal, closest.candidate)
    return result if result.winner else None


def _is_worth_showing(goal: Goal, attempt: Attempt) -> bool:
    """Search tries edits blindly, so one that cures nothing tells nobody anything."""
    passed = {test.id for test in attempt.evidence.tested.run.having("passed")}
    return not attempt.candidate.by_trial or any(test.id in passed for test in goal.must_pass)


def _why_not(case: Case, tried: Tried, closest: Attempt | None) -> str:
    parts = [f"No edit passed: {tried.stopped}." if tried.stopped else "No edit passed."]
    if last := closest or next(
        (a for a in reversed(tried.attempts) if _is_worth_showing(case.goal, a)), None
    ):
        parts.append(f"The closest was rejected: {last.evidence.objections[0].splitlines()[0]}")
    elif aims := [*case.goal.must_pass, *case.goal.must_clear]:
        parts.append(f"Still to fix: {str(aims[0]).splitlines()[0]}")
    if any(finding.code == "edits-tests" for a in tried.attempts[-1:] for finding in a.evidence.findings):
        parts.append('If the tests should change, say "update the tests" in the prompt.')
    if not case.models:
        parts.append(f"There is no model to ask. {HOW_TO_GET_A_MODEL}")
    return " ".join(part if part.endswith(".") else f"{part}." for part in parts)


async def judge(
    run: Run, snapshot: Snapshot, task: Task, baseline: Baseline, goal: Goal, candidate: Candidate
) -> Result:
    """Verify an edit that is already written."""
    run.emit(Stage("test", "checking the edit"))
    evidence = await verify(Change.of(snapshot, candidate.texts), goal, run.checks)
    message = f"Rejected: {evidence.objections[0]}" if evidence.objections else ""
    return Result(task, baseline, goal, Attempt(candidate, evidence), message)


async def judge_again(run: Run, snapshot: Snapshot, task: Task, goal: Goal, candidate: Candidate) -> Result:
    """Verify an edit on another snapshot than it was written for, towards what is left of the same goal."""
    baseline, survey = await diagnosis.examine(run.checks, snapshot, task)
    goal = await diagnosis.what_is_left(run.checks.tester, snapshot, goal, baseline, survey)
    return await judge(run, snapshot, task, baseline, replace(goal, focus=task.targets), candidate)
