"""Rejecting in milliseconds, by the tests likeliest to fail. It finds nothing that `regression` would not."""

import time
from dataclasses import replace

from assay.checks.context import CheckContext
from assay.checks.regression_rules import objection_to
from assay.core.change import Change
from assay.core.errors import InputError
from assay.core.events import Checked
from assay.core.evidence import Tested
from assay.core.finding import Finding, fact
from assay.core.goal import Goal
from assay.core.results import TestRun
from assay.testing.quick_rejection import Swap, first_failure, swap_for
from assay.testing.selection import Reach, reach_of_targets


def _swap(change: Change) -> Swap | None:
    file, *others = change.files
    if others or file.role != "code" or file.status != "modified" or not file.path.endswith(".py"):
        return None
    try:
        return swap_for(file.path, change.base.text(file.path), change.head.text(file.path))
    except InputError:
        return None


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    tester, began = context.tester, time.monotonic()
    if context.thorough or goal.excused or not change.files or not (swap := _swap(change)):
        return []
    reach = Reach(frozenset([swap.site.path]), frozenset([(swap.site.path, swap.function.name)]))
    # A focus has been surveyed already. Without one, a whole suite is not worth loading for this.
    reach = replace(reach | reach_of_targets(goal.focus), only_near=not goal.focus)
    survey = await tester.survey(change.base, reach)
    if not (
        failure := await first_failure(tester, change.base, survey, swap, {t.id for t in goal.must_pass})
    ):
        return []
    context.state.last_failed.append(failure.id)
    tester.emit(Checked("tests", f"{failure.id} failed", time.monotonic() - began))
    return [objection_to(failure), fact(Tested(TestRun({failure.id: failure}), "the likeliest to fail"))]
