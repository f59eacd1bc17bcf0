"""What the tests say of a file that is being edited."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from assay.checks import likely_failure
from assay.checks.verify import Stage, verify
from assay.core.change import Change
from assay.core.goal import Goal
from assay.core.results import TestRun
from assay.core.text import hunks, split_lines
from assay.engine.session import Session
from assay.syntax.statement_diff import compare
from assay.testing.quick_rejection import swap_for
from assay.testing.selection import Reach, callers_of
from assay.workspace.git import committed_text


def uncommitted_reach(session: Session) -> Reach:
    """The functions whose lines get marks. Other tests need to run only if the map cannot speak for them."""
    path, file = session.path, frozenset([session.path])
    if (committed := committed_text(session.root, path)) is None:
        return Reach(file, wide=file)
    change = compare(path, committed, session.snapshot.text(path))
    if not change.comparable:
        return Reach(file, wide=file)
    return Reach(file, frozenset((path, name) for name in change.functions), traced=file)


async def expected_seconds(session: Session) -> tuple[float, bool]:
    """For the tests that would run, as far as the map knows them, and whether it knows them all."""
    tester = (await session.checks()).tester
    known = await tester.test_map()
    differing = await tester.differing(known, session.snapshot)

    def add_up() -> float:
        tests = known.to_run(list(known.tests), differing, callers_of(known, uncommitted_reach(session)))
        # A test that hangs says nothing of the next run, since the next keystroke may mend it.
        return known.seconds(test for test in tests if known.status(test) == "passed")

    return await asyncio.to_thread(add_up), bool(known.complete_for)


def within_one_function(session: Session, earlier: Sequence[str]) -> str | None:
    now = session.snapshot.text(session.path)
    return next((text for text in earlier if text == now or swap_for(session.path, text, now)), None)


async def first_failure(session: Session, earlier: str) -> TestRun:
    """A test that passed on the file's earlier text and surely fails now, if a swap of one function finds one."""
    path, text = session.path, session.snapshot.text(session.path)
    change = Change.of(session.snapshot.with_texts({path: earlier}), {path: text})
    run = (await verify(change, Goal(), await session.checks(), [Stage([likely_failure])])).tested.run
    # A swap is not traced, but it can only have been the new lines that made the difference.
    changed = hunks(split_lines(earlier), split_lines(text)) if run.results else ()
    lines = frozenset(line + 1 for *_, start, end in changed for line in range(start, max(end, start + 1)))
    return TestRun({name: replace(test, executed={path: lines}) for name, test in run.results.items()})
