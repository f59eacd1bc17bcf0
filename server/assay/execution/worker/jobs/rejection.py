"""Swap some functions, and run tests in the ordinary way until one does not pass."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import Any

from .. import processes
from ..failures import Timeout
from ..plans import Alarm, Collected
from .swap import Bypass, Slot, Unsound

_clock = time.perf_counter  # Bound now, because tests may freeze time.


def run(collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    try:
        for unit in job["units"]:
            slot = Slot(root, unit)
            slot.check_untouched()
            slot.install(slot.compiled(unit["new_source"], unit["new_line"]))
    except (Unsound, SyntaxError):
        return
    bypass, owner = Bypass({unit["path"] for unit in job["units"]}), os.getpid()
    tests: list[str] = job["tests"]
    for test, following in zip(tests, [*tests[1:], None]):
        send("start", id=test)
        began = _clock()
        result: dict[str, Any]
        try:
            with Alarm(job["timeout"]):
                result = collected.run(test, following)
        except Timeout as error:
            result = {"status": "failed", "message": f"Timeout: {error}"}
        except (KeyboardInterrupt, Exception):  # noqa: BLE001 - An ordinary run will say what it means.
            return
        if os.getpid() != owner:  # The test forked, and this is its child.
            processes.leave()
        if result["status"] != "passed":
            if not bypass.seen:
                send("result", id=test, seconds=_clock() - began, **result)
            return
