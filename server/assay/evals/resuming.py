"""Doing what an eval's folder still lacks, and saying how it goes."""

import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from assay.core.errors import InputError, ModelError
from assay.evals.arms import arms_from, resolved_all
from assay.evals.cluster import run_on_cluster
from assay.evals.jobs import EvalJob
from assay.evals.results import EvalResult
from assay.evals.running import jobs_for, run_jobs
from assay.evals.store import EvalStore
from assay.evals.tracks.catalogue import Say, Track
from assay.execution.dask_link import require_dask
from assay.history.lessons import user_folder
from assay.workspace.config import load_settings


@dataclass(frozen=True)
class EvalOrder:
    """What the command line asks for."""

    arms: Sequence[str]
    presets: Sequence[str]
    settings: Mapping[str, object]
    skip: int
    tasks: int | None
    trials: int
    retry_errors: bool
    cluster: str | None
    baseline: str | None


async def carry_out(track: Track, order: EvalOrder, store: EvalStore, say: Say) -> None:
    if order.cluster:
        require_dask("--cluster")
    written = arms_from(order.arms, order.presets, {**track.defaults, **order.settings})
    arms = resolved_all(written, store.folder / "home")
    with store.claim(track.name, track.data, arms):
        if order.baseline not in (None, *(names := [arm.name for arm in store.manifest().arms])):
            raise InputError(
                f"There is no arm {order.baseline} to compare with. Name one of {', '.join(names)}."
            )
        tasks = await track.tasks(store, arms[0], order.tasks and order.skip + order.tasks)
        if tasks and order.skip >= len(tasks):
            raise InputError(f"--skip {order.skip} leaves none of the {len(tasks)} tasks. Skip fewer.")
        jobs = jobs_for(tasks[order.skip :][: order.tasks], arms, order.trials)
        if not (earlier := store.results()):
            _bring_lessons(store.folder / "home")
        done = {result.key for result in earlier if not (order.retry_errors and result.error)}
        missing = [job for job in jobs if job.key not in done]
        say(f"{len(missing)} to run, and {len(jobs) - len(missing)} done before.")
        if missing:
            await _run(missing, order.cluster, store, say)


def _bring_lessons(home: Path) -> None:
    """The eval's own home would hide the user's lessons. They are copied once, so every run has the same."""
    settings, _ = load_settings([])
    if settings.home or not (own := user_folder(settings)).is_dir():
        return
    try:
        skipped = shutil.ignore_patterns(".git")
        shutil.copytree(
            own, home / "lessons", ignore=skipped, ignore_dangling_symlinks=True, dirs_exist_ok=True
        )
    except OSError as error:
        raise InputError(
            f"Cannot copy your lessons to {home}: {error}. Mend that, and run it again."
        ) from None


async def _run(jobs: Sequence[EvalJob], cluster: str | None, store: EvalStore, say: Say) -> None:
    began, count = time.monotonic(), 0

    def keep(result: EvalResult) -> None:
        nonlocal count
        store.add(result)
        count += 1
        minutes = round((time.monotonic() - began) / count * (len(jobs) - count) / 60)
        say(f"[{count}/{len(jobs)}] {_line(result)}" + (f"; about {minutes} min left" if minutes else ""))

    try:
        await (run_on_cluster(cluster, jobs, keep) if cluster else run_jobs(jobs, keep))
    except ModelError as error:
        raise InputError(
            f"The eval stopped, and this task was not scored. {error} The same command goes on from here."
        ) from None


def _line(result: EvalResult) -> str:
    outcome = "success" if result.success else "failure"
    if result.error is not None:
        outcome = f"error ({' '.join(result.error.split())[:200]})"
    elif result.report:
        outcome += f" ({result.reported('verdict')}, {result.reported('seconds'):.1f} s)"
    return f"{result.arm}, {result.task}, trial {result.trial}: {outcome}"
