"""Building the test map ahead of a verdict, in a lane of its own so that no request waits for it."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from assay.core.snapshot import Snapshot
from assay.execution.runner import NO_BUDGET, Limits
from assay.execution.suite import Plan, Suite, TestCase
from assay.testing.affected import AffectedRun, Wish
from assay.testing.tester import Tester

ASK_ABOVE_SECONDS = 180
BACKGROUND_LANE = 100
_SAMPLE_SECONDS = 10.0

Ask = Callable[[float], Awaitable[bool | None]]
"""Given the expected seconds, says whether to go on. None means no answer, so ask another time."""


@asynccontextmanager
async def in_the_background(tester: Tester) -> AsyncGenerator[Tester]:
    """Its tests run at the lowest priority, so each gets more time."""
    limits = Limits(tester.limits.test * 2, NO_BUDGET, tester.limits.allowed)
    try:
        yield replace(tester, lane=BACKGROUND_LANE, limits=limits)
    finally:
        await tester.state.close_lane(BACKGROUND_LANE)


def at_low_priority(plan: Plan) -> Plan:
    return replace(plan, background=True)


async def _expected_seconds(tester: Tester, snapshot: Snapshot) -> float:
    """By the map if there is one, and otherwise by running the first tests."""
    selection = await tester.select(snapshot)
    if selection.test_map.is_complete:
        return selection.test_map.seconds(
            selection.test_map.order if selection.whole_suite else selection.reasons
        )

    def choose(cases: Sequence[TestCase]) -> Plan:
        return Plan([], [case.id for case in cases], _SAMPLE_SECONDS, background=True)

    run = await tester.run(snapshot, Suite(), choose)
    is_cut_short = len(run.results) < len(run.collected)
    seconds = _SAMPLE_SECONDS if is_cut_short else sum(test.seconds for test in run.results.values())
    return seconds * len(run.collected) / max(len(run.results), 1)


async def _may_go_on(tester: Tester, snapshot: Snapshot, ask: Ask) -> bool:
    store = tester.state.store
    if (consent := store.consent()) is not None:
        return consent
    if (seconds := await _expected_seconds(tester, snapshot)) <= ASK_ABOVE_SECONDS:
        return True
    if (consent := await ask(seconds)) is not None:
        store.keep_consent(consent)
    return bool(consent)


async def update_map(tester: Tester, snapshot: Snapshot) -> int:
    """Run the tests that are new or stale, and return how many."""
    is_background = tester.lane == BACKGROUND_LANE
    wish = Wish(in_one_process=True, shape=at_low_priority) if is_background else Wish()
    affected = await asyncio.to_thread(AffectedRun, tester, snapshot, await tester.select(snapshot), wish)
    run = await affected.run()
    await affected.save()
    return len(run.results)


async def build_map(tester: Tester, snapshot: Snapshot, ask: Ask | None) -> int | None:
    """Returns how many tests ran, or None if the user would rather not.

    With no `ask`, the user is waiting for it, so it never asks and runs at the usual priority.
    """
    if not (ask and (await tester.select(snapshot)).needs_a_run):
        return await update_map(tester, snapshot)
    async with in_the_background(tester) as background:
        return await update_map(background, snapshot) if await _may_go_on(background, snapshot, ask) else None
