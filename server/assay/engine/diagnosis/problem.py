"""A problem is one thing to solve. Its goal is what every candidate for it is held to."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Literal

from assay.core.diagnostic import Diagnostic
from assay.core.evidence import Baseline
from assay.core.goal import Goal
from assay.core.question import set_aside
from assay.core.results import TestResult
from assay.core.snapshot import Snapshot
from assay.core.task import Task
from assay.engine.request import intent
from assay.engine.request.permission import lets_tests_change
from assay.engine.run import Run

GivenUp = Collection[object]
"""The ids of the tests, and the keys of the diagnostics, that a run has tried and failed to fix."""


@dataclass(frozen=True)
class Problem:
    snapshot: Snapshot
    """The run's snapshot, with the edits for any earlier problems laid over it."""
    task: Task
    baseline: Baseline = field(default_factory=Baseline)
    failing: tuple[TestResult, ...] = ()
    faults: tuple[Diagnostic, ...] = ()
    find_next: "Callable[[Snapshot, GivenUp], Awaitable[Problem | None]] | None" = None
    """Set on the first problem of a fix that may have more."""


def goal_for(run: Run, problem: Problem) -> Goal:
    task, quality, excused = problem.task, problem.baseline.quality, set_aside(problem.task.answers)
    return Goal(
        must_pass=tuple(test for test in problem.failing if test.id not in excused),
        must_clear=problem.faults,
        excused=excused,
        behaviour="must stay" if task.action == "refine" else "must change",
        quality_above=quality.score if task.action == "refine" and quality and not task.prompt else None,
        request=task.prompt,
        focus=task.targets,
        # With tools, a model can find that the cause lies elsewhere.
        confined=not (task.suspects or run.has_tools),
        guessed=bool(task.suspects),
        renames=intent.asks_to_rename(task),
        reproduce=_needs_reproduction(run, problem),
        tests_may_change=lets_tests_change(task, bool(problem.failing)),
        new_tests_count=False,
        no_shortcuts=True,
        declined=run.recall.declined,
    )


def _needs_reproduction(run: Run, problem: Problem) -> Literal["no", "wanted", "required"]:
    """A fault that is known only from the user's words should be shown by a new test."""
    task = problem.task
    only_in_words = (
        task.action == "fix" and task.prompt and task.suspects and not (problem.failing or problem.faults)
    )
    if not only_in_words or intent.asks_to_rename(task) or intent.asks_for_new_behaviour(task):
        return "no"
    return "required" if task.anywhere and run.has_tools else "wanted"


def join_goals(first: Goal, second: Goal) -> Goal:
    return replace(
        first,
        must_pass=(*first.must_pass, *second.must_pass),
        must_clear=(*first.must_clear, *second.must_clear),
        focus=tuple(dict.fromkeys([*first.focus, *second.focus])),
    )
