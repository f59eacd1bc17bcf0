"""Checking the selection against the whole suite, when nothing else needs the machine.

No selection is safe for all of Python. So the audit runs every test in the suite's own order, and compares each result
with the stored one. A test that the store says passes, and that now fails twice, is a *miss*. It is stored as failing,
so the next check runs it and says so, and the files that changed since the last whole run become its inputs.
"""

import asyncio
from dataclasses import replace

from assay.core.results import TestId, TestRun
from assay.core.snapshot import Snapshot
from assay.testing.affected import AffectedRun, Wish
from assay.testing.map.selection import Selection
from assay.testing.mapping import at_low_priority, in_the_background, update_map
from assay.testing.tester import Tester


def misses(selection: Selection, run: TestRun) -> set[TestId]:
    return {
        test.id
        for test in run.having("failed")
        if selection.status(test.id) == "passed" and not test.timed_out
    }


async def _run_whole(tester: Tester, snapshot: Snapshot, selection: Selection) -> tuple[AffectedRun, TestRun]:
    wish = Wish(whole_suite="it is being audited", in_one_process=True, shape=at_low_priority)
    affected = await asyncio.to_thread(AffectedRun, tester, snapshot, selection, wish)
    affected.keeps_unfinished = False
    return affected, await affected.run()


async def audit(tester: Tester, snapshot: Snapshot, resume: bool = False) -> set[TestId]:
    """Returns the misses. Cancel it to make room for other work.

    With `resume`, it first goes on with the tests of a check that was cut short.
    """
    allowed = tester.limits.allowed
    if (
        allowed.ports or allowed.sockets
    ):  # It must not use a service, and without one it would see other results.
        return set()
    async with in_the_background(tester) as background:
        if resume:
            await update_map(background, snapshot)
        selection = await background.select(snapshot)
        test_map = selection.test_map
        if test_map.files != snapshot.digests or test_map.audited is None or not test_map.is_complete:
            return set()
        affected, run = await _run_whole(background, snapshot, selection)
        if missed := misses(selection, run):
            missed &= misses(selection, (await _run_whole(background, snapshot, selection))[1])
        changed = {path for path, _ in test_map.audited.items() ^ snapshot.digests.items()}
        learnt = {f"learnt {path}" for path in changed if path and snapshot.role(path) != "doc"}
        affected.runs = [_having_learnt(one, missed, learnt) for one in affected.runs]
        await affected.save()
    for test in sorted(missed):
        tester.state.store.add_miss(tester.redactor.redact(test))
    return missed


def _having_learnt(run: TestRun, tests: set[TestId], entries: set[str]) -> TestRun:
    more = {
        test: replace(run.results[test], footprint=run.results[test].footprint | entries) for test in tests
    }
    return replace(run, results={**run.results, **more})
