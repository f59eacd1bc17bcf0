"""Verifying new tests, alone or with the edit that they are for, before they are offered."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from assay.core.change import Change
from assay.core.events import Noticed
from assay.core.evidence import Baseline
from assay.core.goal import Goal
from assay.core.task import Candidate, Target, Task
from assay.core.wording import listed
from assay.engine.diagnosis.problem import Problem, goal_for
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.verification.edits import verify_edit


def _places_for(paths: Iterable[str]) -> tuple[Target, ...]:
    # In reverse order, the test file comes before an empty `__init__.py` or `conftest.py` that is added beside it.
    return tuple(Target("new", path, 0, 0) for path in sorted(paths, reverse=True))


async def verify_tests(run: Run, tests: Candidate, prompt: str = "") -> Result:
    """For tests of code that is already there. It counts as a round."""
    task = Task("generate", _places_for(tests.texts), prompt)
    result = await verify_edit(run, task, goal_for(run, Problem(run.snapshot, task)), tests)
    run.record(Change.of(run.snapshot, tests.texts), result.evidence, tests)
    return result


async def verify_edit_with_tests(
    run: Run,
    task: Task,
    goal: Goal,
    edit: Candidate,
    tests: Mapping[str, str | None],
    baseline: Baseline | None = None,
) -> Result:
    """The edit keeps its goal, which is widened to let it add the tests."""
    targets = (*task.targets, *_places_for(tests))
    both = replace(edit, texts={**edit.texts, **tests})
    return await verify_edit(
        run, replace(task, targets=targets), replace(goal, focus=targets), both, baseline
    )


def note_left_out(run: Run, objections: Sequence[str]) -> None:
    if objections:
        failed = listed([objection.splitlines()[0] for objection in objections])
        run.emit(Noticed(f"Left out, since either the test or the code is wrong: {failed}"))
