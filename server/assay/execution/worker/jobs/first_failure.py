"""Swap each patch into a process of its own, and run its tests in the ordinary way until one does not pass.

A patch's `outcome` is `survived`, `rejected`, `slow` or `unswappable`. One that survived has each test's `seconds`.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Any

from .. import processes
from ..clocks import wall_time
from ..failures import Timeout
from ..plans import Collected
from .calling import skip_report
from .limits import Limiter, limit_memory
from .pool import ForkPool
from .swap import BypassDetector, Patcher


def _test(collected: Collected, root: str, job: dict[str, Any], tests: dict[str, float]) -> dict[str, Any]:
    bypass, limiter = BypassDetector({unit["path"] for unit in job["units"]}), Limiter(root)
    owner, order, seconds = os.getpid(), list(tests), dict[str, float]()
    for test, following in zip(order, [*order[1:], None]):
        if not job["explain"]:
            skip_report(collected, test)
        began = wall_time()
        try:
            limiter.hold(tests[test], tests[test])
            result = collected.run(test, following)
        except (Timeout, KeyboardInterrupt, Exception):  # noqa: BLE001 - An ordinary run will say what it means.
            return {"outcome": "slow" if limiter.expired else "unswappable", "test": test}
        finally:
            limiter.release()
        if os.getpid() != owner:  # The test forked, and this is its child.
            processes.leave()
        if limiter.expired or result.get("message", "").startswith("MemoryError"):
            return {"outcome": "slow", "test": test}
        if result["status"] == "failed" and not bypass.seen:
            return {"outcome": "rejected", "test": test, "result": {"seconds": wall_time() - began, **result}}
        if result["status"] == "failed":
            break
        seconds[test] = wall_time() - began
    return {"outcome": "unswappable" if bypass.seen else "survived", "seconds": seconds}


def run(collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    patches: list[dict[str, Any]] = job["patches"]
    patcher = Patcher(root, job["units"])
    deadline = wall_time() + job["seconds"]

    def work(indexes: Iterator[int]) -> None:
        limit_memory(job["memory"])
        for patch in map(patches.__getitem__, indexes):
            try:
                patcher.install(patch["changes"], strictly=True)
            except Exception:  # noqa: BLE001 - A constant's new value may raise anything.
                send("tried", id=patch["id"], outcome="unswappable")
            else:
                send("tried", id=patch["id"], **_test(collected, root, job, patch["tests"]))
            if wall_time() > deadline:
                pool.end_at(0)

    # One at a time: tests that ran side by side could fail over a file or a port, and the patch get the blame.
    pool = ForkPool(len(patches), job["fork"] and len(patches) > 1, alone=True, spread=False)
    pool.run(work, lambda index: send("tried", id=patches[index]["id"], outcome="slow"))
    send("finished", forked=job["fork"])
