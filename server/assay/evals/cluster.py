"""Running jobs on a Dask cluster.

Workers store nothing. A job whose worker is lost is run again by the scheduler, and only the answer that reaches this
process is kept, so each job is counted once.
"""

import asyncio
import atexit
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from assay.core.errors import InputError
from assay.evals.arms import recorded, resolved
from assay.evals.harness import Harness
from assay.evals.jobs import EvalJob
from assay.evals.results import EvalResult, Grade
from assay.evals.running import OnResult, result_of, run_job
from assay.execution.dask_link import require_dask

_CONNECT_SECONDS = 10
_LOOK_SECONDS = 5
"""How often to look for workers that have joined."""

_turn = threading.Lock()
_warm: tuple[asyncio.Runner, Harness] | None = None
"""A worker's engine, and the loop that its processes belong to."""


def _work(job: EvalJob) -> EvalResult:
    global _warm
    with _turn:
        ours, theirs = recorded(job.arm), recorded(resolved(job.arm, None))
        if ours != theirs:
            names = [name for name, value in theirs.settings.items() if ours.settings.get(name) != value]
            raise InputError(
                f"A worker would run the arm {job.arm.name} with another {', '.join(names) or 'model'}. "
                "Give every worker the same model and ASSAY_ variables as this machine."
            )
        if not _warm:
            _warm = asyncio.Runner(), Harness()
            atexit.register(_cool)
        runner, harness = _warm
        return runner.run(run_job(harness, job))


def _cool() -> None:
    global _warm
    if _turn.acquire(blocking=False):  # Otherwise it is at work for another eval.
        try:
            if _warm:
                (runner, harness), _warm = _warm, None
                with runner:
                    runner.run(harness.aclose())
        finally:
            _turn.release()


async def _release() -> None:
    await asyncio.to_thread(_cool)


async def run_on_cluster(address: str, jobs: Sequence[EvalJob], on_result: OnResult) -> None:
    dask = require_dask("--cluster")
    try:
        dask.comm.resolve_address(address)  # A client that fails on this leaves warnings behind.
        client = await dask.Client(address, asynchronous=True, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`."
        ) from None
    try:
        if not await client.nthreads():
            raise InputError(f"The scheduler has no workers. Start some with `dask worker {address}`.")
        await _spread(dask, client, list(jobs), on_result)
    except (OSError, dask.client.FutureCancelledError) as error:
        raise InputError(
            f"The cluster at {address} was lost: {error}. The same command goes on from here."
        ) from None
    finally:
        with suppress(Exception):
            await asyncio.wait_for(client.run(_release, on_error="ignore"), _CONNECT_SECONDS)
        await client.close()


async def _spread(dask: Any, client: Any, waiting: list[EvalJob], on_result: OnResult) -> None:
    """Only as many jobs are out as there are workers, which keeps their order and makes a stop prompt."""

    async def remote(job: EvalJob) -> EvalResult:
        try:
            return await client.submit(_work, job, key=f"assay-{uuid.uuid4().hex}")
        except dask.KilledWorker:
            return result_of(job, Grade(error="Every worker that took this task died."))

    out: set[asyncio.Task[EvalResult]] = set()
    try:
        while waiting or out:
            room = max(len(await client.nthreads()), 1) - len(out)
            out |= {asyncio.create_task(remote(waiting.pop(0))) for _ in range(min(room, len(waiting)))}
            done, out = await asyncio.wait(out, timeout=_LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            # Results that came with a failure are kept before it is raised.
            for task in sorted(done, key=lambda task: task.exception() is not None):
                on_result(task.result())
    finally:
        for task in out:
            task.cancel()
