"""Running a long plan on every core, each share in a private view of its own."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from assay.core.results import TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.execution.suite import Plan, Suite, TestCase
from assay.testing.baseline import Tester

_SECONDS_A_SHARE = 3.0
"""Less work than this does not repay another import of the project."""
_MOST_SHARES = 8
_UNKNOWN_SECONDS = 0.02


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _share(plan: Plan, known: Mapping[TestId, TestResult], number: int, shares: int) -> Plan:
    """A file's tests stay together, since one may lean on another."""
    files = [list(tests) for _, tests in groupby(plan.required, lambda test: test.path)]
    loads, mine = [0.0] * shares, list[TestId]()
    for tests in files:
        lightest = loads.index(min(loads))
        loads[lightest] += sum(known[test].seconds if test in known else _UNKNOWN_SECONDS for test in tests)
        mine += tests if lightest == number else []
    return replace(plan, required=mine)


async def run_spread(
    tester: Tester,
    snapshot: Snapshot,
    suite: Suite,
    choose: Callable[[Sequence[TestCase]], Plan],
    expected: Sequence[TestId],
    known: Mapping[TestId, TestResult],
) -> TestRun:
    """`expected` is about what `choose` will pick, and `known` has the durations of some."""
    state = tester.state
    seconds = sum(known[test].seconds if test in known else _UNKNOWN_SECONDS for test in expected)
    files = {test.path for test in expected}
    shares = min(_cores(), _MOST_SHARES, len(files), int(seconds / _SECONDS_A_SHARE))
    if shares < 2 or not state.runner.isolated:
        return await tester.run(snapshot, suite, choose)
    plans: list[Plan] = []

    async def run(number: int) -> TestRun:
        def share(cases: Sequence[TestCase]) -> Plan:
            plans.append(choose(cases))
            return _share(plans[-1], known, number, shares)

        return await state.runner_for(number).run(snapshot, suite, share, tester.limits, tester.redactor)

    jobs = [asyncio.ensure_future(run(number)) for number in range(shares)]
    runs: list[TestRun] = []
    try:
        for job in asyncio.as_completed(jobs):
            runs.append(await job)
            if plans[0].stop and any(
                test.id not in plans[0].tolerated and not test.id.is_file
                for test in runs[-1].having("failed")
            ):
                break
    finally:
        for job in jobs:
            job.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)
    results = {name: result for run in runs for name, result in run.results.items()}
    unfinished = tuple(dict.fromkeys(test for plan in plans for test in plan.required if test not in results))
    fault = next(filter(None, (run.fault for run in runs)), None)
    session = next((run.session for run in runs if run.session and run.session.failure), None)
    return replace(runs[0], results=results, unfinished=unfinished, fault=fault, session=session)
