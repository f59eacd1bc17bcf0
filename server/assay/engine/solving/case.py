"""Handing a problem to the proposers, with its goal and all that the run may spend on it."""

from assay.core.text import split_lines
from assay.engine.diagnosis.problem import Problem, goal_for
from assay.engine.run import Run
from assay.proposers.base import Case


def case_for(run: Run, problem: Problem) -> Case:
    async def advise(case: Case) -> list[str]:
        return run.recall.advise(str(case.task.target), _triggers(case))

    return Case(
        task=problem.task,
        goal=goal_for(run, problem),
        root=run.root,
        snapshot=problem.snapshot,
        baseline=problem.baseline,
        settings=run.settings,
        budget=run.budget,
        redactor=run.redactor,
        emit=run.emit,
        models=run.models,
        checks=run.checks,
        advise=advise,
    )


def _triggers(case: Case) -> str:
    """The text that a lesson may match: the prompt, the target's source, rule codes and exceptions."""
    target = case.task.target
    source = split_lines(case.snapshot.get(target.path) or "")[max(target.start - 1, 0) : target.end]
    found = [*map(str, case.goal.must_clear), *(test.message for test in case.goal.must_pass)]
    objections = (objection for attempt in case.attempts for objection in attempt.evidence.objections)
    return "\n".join([case.task.prompt, "".join(source), *found, *objections])
