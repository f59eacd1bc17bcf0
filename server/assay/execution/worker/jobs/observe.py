"""Watch the failing tests on the original code: how long they take, and what each assertion runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..plans import Collected
from .limits import limit_memory
from .patched_tests import SLOW, PatchedTests
from .swap import BypassDetector
from .tracing import Tracer

_QUICK = 0.15
"""A slower test is run only once: the budget is better spent on candidates."""
_MOST_CHECKS = 200


def _checks(runner: PatchedTests, tracer: Tracer, test: str, seconds: float) -> list[Any]:
    checks: list[Any] = []

    def note(passed: bool) -> None:
        if len(checks) < _MOST_CHECKS:
            checks.append((passed, tracer.take()))

    runner.on_check = note
    with tracer:
        run = runner.run(test, seconds, lenient=True)
        if run.failure and (run.failure in SLOW or all(passed for passed, _ in checks)):
            note(False)
    runner.on_check = None
    return checks


def run(collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    runner = PatchedTests(collected, root, job)
    send("units", missing=[index for index, unit in enumerate(runner.units) if not unit])
    bypass, tracer = (
        BypassDetector({unit["path"] for unit in job["units"]}),
        Tracer(runner.units, values=True),
    )
    limit_memory(job["memory"])
    steady = runner.state.restorable
    for test, seconds in job["tests"].items():
        runner.install(())
        first = again = lenient = runner.run(test, seconds, seconds)
        if first.failure is None and runner.caller(test).direct:
            runner.caller(test).direct = None
            runner.install(())
            first = again = lenient = runner.run(test, seconds, seconds)
        checks: list[Any] = []
        if first.seconds < _QUICK and not bypass.seen:
            runner.install(())
            again = runner.run(test, seconds, seconds)
            runner.install(())
            lenient = runner.run(test, seconds, seconds, lenient=True)
            runner.install(())
            checks = _checks(runner, tracer, test, 0.01 + 10 * lenient.seconds)
        steady = steady and first.signature == again.signature
        send(
            "test",
            id=test,
            signature=first.signature,
            direct=bool(runner.caller(test).direct),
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
