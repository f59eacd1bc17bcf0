"""Building the test map ahead of a verdict, on a runner of its own so that no request waits for it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from assay.core.results import TestId
from assay.core.snapshot import Snapshot
from assay.execution.runner import Limits, Runner
from assay.execution.suite import Plan, Suite, TestCase
from assay.testing.tester import Tester

ASK_ABOVE_SECONDS = 180
_SAMPLE_SECONDS = 10.0
_DAY = 86_400

Ask = Callable[[float], Awaitable[bool | None]]
"""Given the expected seconds, says whether to go on. None means no answer, so ask another time."""
Progress = Callable[[int, int], None]


async def _record(
    tester: Tester, runner: Runner, snapshot: Snapshot, sample: bool, whole: bool = False
) -> tuple[int, int, float]:
    """Returns how many tests ran, of how many, and the seconds that they took."""
    known = await tester.test_map()
    differing, tests = await tester.differing(known, snapshot), list[TestId]()

    def choose(cases: Sequence[TestCase]) -> Plan:
        order = [case.id for case in cases]
        tests[:] = order if whole else known.to_run(order, differing)
        plan = Plan([], tests, _SAMPLE_SECONDS) if sample else Plan(list(tests))
        return replace(plan, record=True, background=True)

    limits = Limits(tester.for_recording().limits.test * 2, _DAY, tester.limits.allowed)
    run = await runner.run(snapshot, Suite(record=True), choose, limits, tester.redactor)
    await tester.record(known, snapshot, run, whole=len(tests) == len(run.collected))
    ran = [run.results[test] for test in tests if test in run.results]
    return len(ran), len(tests), sum(test.seconds for test in ran)


async def _build(
    tester: Tester, runner: Runner, snapshot: Snapshot, ask: Ask | None, progress: Progress
) -> bool:
    done, total, seconds = await _record(tester, runner, snapshot, sample=ask is not None)
    progress(done, total)
    if ask and done < total:
        expected, known = max(seconds, _SAMPLE_SECONDS) * total / max(done, 1), await tester.test_map()
        if expected > ASK_ABOVE_SECONDS and not known.consent:
            consent = await ask(expected)
            await asyncio.to_thread(tester.state.keep_map, replace(await tester.test_map(), consent=consent))
            if not consent:
                return False
    if not (await tester.test_map()).complete_for:
        # A test may lean on any earlier one, so the session is not split.
        progress(*(await _record(tester, runner, snapshot, sample=False, whole=True))[:2])
    return True


async def build_map(tester: Tester, snapshot: Snapshot, ask: Ask | None, progress: Progress) -> bool:
    """Map the tests that are new or stale, and say whether that was done. With no `ask`, it never asks."""
    known = await tester.test_map()
    differing = await tester.differing(known, snapshot)
    if await asyncio.to_thread(known.clears_all, snapshot, differing):
        return True
    if ask and known.consent is False:
        return False
    runner = tester.state.new_runner()
    try:
        return await _build(tester, runner, snapshot, ask, progress)
    finally:
        await runner.aclose()
