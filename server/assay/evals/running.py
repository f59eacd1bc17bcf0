"""Running tasks under arms, one job after another."""

import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from pathlib import Path

from assay.core.errors import InputError, ModelError
from assay.evals.arms import resolved_all
from assay.evals.harness import Harness
from assay.evals.jobs import EvalJob, EvalTask
from assay.evals.results import Arm, EvalResult, Grade
from assay.proposers.models.exchange import PromptTooLong

OnResult = Callable[[EvalResult], None]


async def evaluate(
    tasks: Sequence[EvalTask],
    arms: Sequence[Arm],
    trials: int = 1,
    *,
    home: Path | None = None,
    on_result: OnResult = lambda _: None,
) -> list[EvalResult]:
    """Run every task under every arm, and store nothing but traces.

    An arm's settings go over `arms.DEFAULTS`. `home` is for an arm with no ASSAY_HOME of its own.
    Raises ModelError if a model cannot be reached.
    """
    results: list[EvalResult] = []

    def keep(result: EvalResult) -> None:
        results.append(result)
        on_result(result)

    await run_jobs(jobs_for(tasks, resolved_all(arms, home), trials), keep)
    return results


def jobs_for(tasks: Sequence[EvalTask], arms: Sequence[Arm], trials: int) -> list[EvalJob]:
    """No task runs twice in a row: a server that had cached its prompt would flatter the second run."""
    for arm in arms:
        for task in tasks:
            task.check(arm)
    return [EvalJob(task, arm, trial) for arm in arms for trial in range(1, trials + 1) for task in tasks]


async def run_jobs(jobs: Sequence[EvalJob], on_result: OnResult) -> None:
    async with aclosing(Harness()) as harness:
        for job in jobs:
            on_result(await run_job(harness, job))


async def run_job(harness: Harness, job: EvalJob) -> EvalResult:
    await harness.load_model(job.arm)
    try:
        grade = await job.task.attempt(harness, job.arm)
    except InputError as error:
        # A model that is away says nothing about the task, so it must not be scored.
        if isinstance(error, ModelError) and not isinstance(error, PromptTooLong):
            raise
        grade = Grade(error=str(error))
    except Exception as error:  # noqa: BLE001 - One task's fault must not end hours of work.
        grade = Grade(error=f"{type(error).__name__}: {error}")
    return result_of(job, grade)


def result_of(job: EvalJob, grade: Grade) -> EvalResult:
    place = {"task": job.task.id, "arm": job.arm.name, "trial": job.trial, "category": job.task.category}
    success = grade.success and grade.error is None
    return EvalResult.model_validate(dict(grade) | place | {"success": success, "finished": time.time()})
