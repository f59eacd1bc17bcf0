"""Breaking nothing is not yet doing what was asked."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.evidence import Evidence
from assay.core.finding import Finding, gap
from assay.core.goal import Goal
from assay.core.task import is_about_tests
from assay.core.wording import listed
from assay.syntax.renames import only_renames


def unshown(goal: Goal, found: Evidence) -> Iterator[Finding]:
    tested = found.tested
    if not goal.new_tests_count and is_about_tests(goal.focus):
        yield gap("own-tests", "it changes a test, and a test cannot prove itself")
    elif goal.behaviour == "must change" and not (
        goal.must_pass or goal.must_clear or tested.cured or found.gaps
    ):
        yield gap(
            "not-shown", "the tests passed before the edit too, so none shows that it does what was asked"
        )
    failed = [
        test.id for test in tested.run.telling_failures if test.executed and test.id not in tested.flaky
    ]
    if goal.must_pass and failed:
        yield gap("still-fails", f"{listed(failed)} runs the changed code and still fails")


async def run(change: Change, goal: Goal, context: CheckContext) -> Iterator[Finding]:
    if goal.renames and await asyncio.to_thread(only_renames, change):
        goal = replace(goal, behaviour="free")
    return unshown(goal, context.found)
