"""Rejecting in milliseconds, by the tests likeliest to fail. It finds nothing that `regression` would not."""

import time
from dataclasses import replace

from assay.checks.context import CheckContext
from assay.checks.testing.regression import LIKELIEST
from assay.checks.testing.regression_rules import objection_to
from assay.core.change import Change
from assay.core.errors import InputError
from assay.core.events import Checked
from assay.core.evidence import Tested
from assay.core.finding import Finding, fact
from assay.core.goal import Goal
from assay.core.results import TestResult, TestRun
from assay.execution.suite import Suite
from assay.syntax.definitions import Index
from assay.testing.baseline import Survey, survey_tests
from assay.testing.map.records import TestMap, code
from assay.testing.quick_rejection import Swap, first_failure, swap_for
from assay.testing.reach import Reach, callers_of, is_large, reach_of_targets, test_files
from assay.testing.tester import Tester


def _swap(change: Change) -> Swap | None:
    file, *others = change.files
    if others or file.role != "code" or file.status != "modified" or not file.path.endswith(".py"):
        return None
    try:
        return swap_for(file.path, change.base.text(file.path), change.head.text(file.path))
    except InputError:
        return None


def _by_the_map(listing: Survey, test_map: TestMap, index: Index, swap: Swap) -> Survey:
    """The survey, with the function's lines counted as run at import if the map has seen an import call it.

    No line then needs watching, so one load of the base serves an edit to any file.
    """
    site = swap.site
    entries = {code(site.path, one.name) for one in index.at(swap.function.end)}
    imports = (used for _, unit, used in test_map.units() if not unit.startswith("fixture "))
    at_import = any(entries & used for used in imports)
    imported = {site.path: frozenset(range(site.first, site.last + 1) if at_import else ())}
    return replace(
        listing, suite=Suite(listing.nearby.suite.files), run=replace(listing.run, imported=imported)
    )


async def _survey(tester: Tester, change: Change, goal: Goal, swap: Swap) -> Survey:
    path, known = swap.site.path, await tester.select(change.base)
    reach = Reach(frozenset([path]), frozenset([(path, swap.function.name)]))
    if goal.focus:  # It has been surveyed already.
        return await survey_tests(tester, change.base, reach | reach_of_targets(goal.focus))
    if known.test_map.is_complete and known.imports_alike and (index := known.indexes.get(path)):
        listing = await survey_tests(tester, change.base, reach, "listing")
        found = _by_the_map(listing, known.test_map, index, swap)
    else:
        large = not known.test_map.tests and is_large(test_files(change.base, tester.state.project.prefix))
        found = await survey_tests(tester, change.base, reach, "glance" if large else "brief")
    # The map may be of another snapshot, so a failure is checked against the base before it counts.
    lines = {path: frozenset([swap.function.start])}
    seen = {
        test: TestResult(test, "passed", seconds=known.test_map.seconds([test]), executed=lines)
        for test in callers_of(known.test_map, reach).intersection(found.run.collected)
        if known.test_map.tests[test].status == "passed"
    }
    return replace(
        found, run=replace(found.run, results=dict(sorted(seen.items())) | dict(found.run.results))
    )


async def _is_worth_loading_the_base(change: Change, goal: Goal, tester: Tester) -> bool:
    """It pays once several edits of one base are tried. For the first, the map lets the base stay unloaded."""
    judged, base = tester.state.judged, change.base.digest
    if goal.focus or not (await tester.select(change.base)).test_map.is_complete:
        return bool(goal.focus) or tester.is_small or tester.limits.has_budget
    is_repeat = (base, change.head.digest) in judged
    tried, tester.state.last_base = tester.state.last_base, base
    return tried == base and not is_repeat


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    if context.thorough or not change.files or not _swap(change):
        return []
    return (
        await by_swapping(change, goal, context)
        if await _is_worth_loading_the_base(change, goal, context.tester)
        else []
    )


async def by_swapping(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    tester, began = context.tester, time.monotonic()
    if goal.excused or not change.files or not (swap := _swap(change)):
        return []
    found = await _survey(tester, change, goal, swap)
    failure = await first_failure(tester, change.base, found, swap, {test.id for test in goal.must_pass})
    if not failure:
        return []
    context.state.last_failed.append(failure.id)
    tester.emit(Checked("tests", f"{failure.id} failed", time.monotonic() - began))
    return [objection_to(failure), fact(Tested(TestRun({failure.id: failure}, stopped=True), LIKELIEST))]
