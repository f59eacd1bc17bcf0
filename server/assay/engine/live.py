"""What the tests say of a file that is being edited."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from assay.checks.testing import likely_failure
from assay.core.change import Change
from assay.core.evidence import Evidence
from assay.core.goal import Goal
from assay.core.results import TestRun
from assay.core.text import hunks, split_lines
from assay.engine.session import Session
from assay.execution.suite import Plan, Suite, TestCase, Watched
from assay.syntax.statement_diff import compare
from assay.testing.quick_rejection import swap_for
from assay.testing.reach import Reach, callers_of
from assay.workspace.git import committed_text

QUICK_SECONDS = 5.0
"""Tests that take no longer are run as the user types."""
_CALLERS_SECONDS = 2.0


def uncommitted_reach(session: Session) -> Reach:
    """The functions whose lines get marks. Other tests need to run only if the map cannot speak for them."""
    path, file = session.path, frozenset([session.path])
    if (committed := committed_text(session.root, path)) is None:
        return Reach(file, wide=file)
    change = compare(path, committed, session.snapshot.text(path))
    if not change.comparable:
        return Reach(file, wide=file)
    return Reach(file, frozenset((path, name) for name in change.functions), traced=file)


async def are_tests_quick(session: Session) -> tuple[bool, bool]:
    """Those that would run, as far as the map knows them. Also says whether it knows them all."""
    selection = await (await session.checks()).tester.select(session.snapshot)
    known = selection.test_map

    def add_up() -> bool:
        callers = callers_of(known, uncommitted_reach(session))
        tests = known.order if selection.whole_suite else callers.union(selection.reasons)
        # A test that hangs says nothing of the next run, since the next keystroke may mend it.
        return known.seconds(test for test in tests if known.tests[test].status == "passed") <= QUICK_SECONDS

    return await asyncio.to_thread(add_up), known.is_complete


async def run_callers(session: Session, budget: float) -> TestRun:
    """The quickest of the tests that ran the changed functions. They lack those before them, so a failure is unsure."""
    tester = (await session.checks(budget)).tester
    known = (await tester.select(session.snapshot)).test_map
    reach = await asyncio.to_thread(uncommitted_reach, session)
    callers = sorted(callers_of(known, reach), key=lambda test: (known.seconds([test]), test))
    spent = accumulate(known.seconds([test]) for test in callers)
    chosen = {test for test, seconds in zip(callers, spent, strict=True) if seconds <= _CALLERS_SECONDS}
    suite = Suite(frozenset(test.path for test in chosen), watched=reach.paths)

    def choose(cases: Sequence[TestCase]) -> Plan:
        return Plan([case.id for case in cases if case.id in chosen], watch={session.path: Watched()})

    run = await tester.run(session.snapshot, suite, choose) if chosen else TestRun()
    return replace(run, unloaded=1)  # Any test that was not loaded may run the new lines too.


def within_one_function(session: Session, earlier: Sequence[str]) -> str | None:
    now = session.snapshot.text(session.path)
    return next((text for text in earlier if text == now or swap_for(session.path, text, now)), None)


async def first_failure(session: Session, earlier: str) -> TestRun:
    """A test that passed on the file's earlier text and surely fails now, if a swap of one function finds one."""
    path, text = session.path, session.snapshot.text(session.path)
    change = Change.of(session.snapshot.with_texts({path: earlier}), {path: text})
    run = Evidence().plus(await likely_failure.by_swapping(change, Goal(), await session.checks())).tested.run
    # A swap is not traced, but it can only have been the new lines that made the difference.
    changed = hunks(split_lines(earlier), split_lines(text)) if run.results else ()
    lines = frozenset(line + 1 for *_, start, end in changed for line in range(start, max(end, start + 1)))
    return TestRun({name: replace(test, executed={path: lines}) for name, test in run.results.items()})
