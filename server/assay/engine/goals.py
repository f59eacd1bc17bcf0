"""From what was asked, and what is wrong, to the goal that every candidate is held to."""

from dataclasses import dataclass, field, replace

from assay.core.diagnostic import Diagnostic
from assay.core.evidence import Baseline
from assay.core.goal import Goal
from assay.core.question import set_aside
from assay.core.results import TestResult
from assay.core.task import Task, is_about_tests
from assay.engine import intent
from assay.engine.run import Run


@dataclass(frozen=True)
class Problem:
    """One thing for the proposers to solve."""

    task: Task
    baseline: Baseline = field(default_factory=Baseline)
    failing: tuple[TestResult, ...] = ()
    faults: tuple[Diagnostic, ...] = ()


def has_tools(run: Run) -> bool:
    models = filter(None, [run.models.first, run.models.stronger] if run.models else [])
    return any(model.uses_tools(run.settings) for model in models)


def goal_for(run: Run, problem: Problem) -> Goal:
    task, quality, excused = problem.task, problem.baseline.quality, set_aside(problem.task.answers)
    renames, is_report = intent.asks_to_rename(task), task.action == "fix" and task.prompt and task.suspects
    if not is_report or problem.failing or problem.faults or renames or intent.asks_for_new_behaviour(task):
        reproduce = "no"
    else:
        reproduce = "required" if task.anywhere and has_tools(run) else "wanted"
    return Goal(
        must_pass=tuple(test for test in problem.failing if test.id not in excused),
        must_clear=problem.faults,
        excused=excused,
        behaviour="must stay" if task.action == "refine" else "must change",
        quality_above=quality.score if task.action == "refine" and quality and not task.prompt else None,
        request=task.prompt,
        focus=task.targets,
        # With tools, a model can find that the cause lies elsewhere.
        confined=not (task.suspects or has_tools(run)),
        guessed=bool(task.suspects),
        renames=renames,
        reproduce=reproduce,
        tests_may_change=is_about_tests(task.targets)
        or intent.lets_tests_change(task, bool(problem.failing)),
        new_tests_count=False,
        no_shortcuts=True,
        declined=run.recall.declined,
    )


def join_goals(first: Goal, second: Goal) -> Goal:
    return replace(
        first,
        must_pass=(*first.must_pass, *second.must_pass),
        must_clear=(*first.must_clear, *second.must_clear),
        focus=tuple(dict.fromkeys([*first.focus, *second.focus])),
    )
