"""Watch the failing tests on the original code: how long they take, and what each assertion runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..plans import Collected
from .limits import limit_memory
from .patch_runner import SLOW, PatchRunner
from .swap import Bypass
from .tracing import Tracer

_QUICK = 0.15
"""A slower test is run only once: the budget is better spent on candidates."""
_MOST_CHECKS = 200


def _checks(rig: PatchRunner, tracer: Tracer, test: str, seconds: float) -> list[Any]:
    checks: list[Any] = []

    def note(passed: bool) -> None:
        if len(checks) < _MOST_CHECKS:
            checks.append((passed, tracer.take()))

    rig.on_check = note
    with tracer:
        run = rig.run(test, seconds, lenient=True)
        if run.failure and (run.failure in SLOW or all(passed for passed, _ in checks)):
            note(False)
    rig.on_check = None
    return checks


def run(collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    rig = PatchRunner(collected, root, job)
    send("units", missing=[index for index, unit in enumerate(rig.units) if not unit])
    bypass, tracer = Bypass({unit["path"] for unit in job["units"]}), Tracer(rig.units, values=True)
    limit_memory(job["memory"])
    steady = rig.state.restorable
    for test, seconds in job["tests"].items():
        rig.install(())
        first = again = lenient = rig.run(test, seconds, seconds)
        if first.failure is None and rig.caller(test).direct:
            rig.caller(test).direct = None
            rig.install(())
            first = again = lenient = rig.run(test, seconds, seconds)
        checks: list[Any] = []
        if first.seconds < _QUICK and not bypass.seen:
            rig.install(())
            again = rig.run(test, seconds, seconds)
            rig.install(())
            lenient = rig.run(test, seconds, seconds, lenient=True)
            rig.install(())
            checks = _checks(rig, tracer, test, 0.01 + 10 * lenient.seconds)
        steady = steady and first.signature == again.signature
        send(
            "test",
            id=test,
            signature=first.signature,
            direct=bool(rig.caller(test).direct),
            seconds=max(again.seconds, lenient.seconds),
            waited=again.waited,
            merit=lenient.merit,
            checks=checks,
            steady=steady,
            bypassed=bypass.seen,
        )
        if bypass.seen:
            break
    send("kinds", kinds=[{name: sorted(kinds) for name, kinds in unit.items()} for unit in tracer.kinds])
