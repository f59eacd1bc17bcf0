"""How much a pass is worth: whether the tests would notice a bug in what changed. It never changes a verdict."""

import asyncio
import re
from collections.abc import Sequence
from time import monotonic

from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.evidence import Tested
from assay.core.finding import Finding, fact
from assay.core.goal import Goal
from assay.core.report import Strength
from assay.execution.suite import Plan, Suite, Watched
from assay.syntax.edited_tests import only_adds_tests
from assay.syntax.mutants import Mutant, in_turn, mutants_of, seed, sites_in, undo_all
from assay.syntax.renames import only_renames
from assay.syntax.site import Site
from assay.syntax.statement_diff import SourceDiff, source_diffs
from assay.testing.mutation import MutationTester
from assay.testing.patch_runner import ran_at_import
from assay.testing.strength import Assessment, assess, tester_for

_MOST_MUTANTS = 200
_MOST_COVERED = 8


def _mutants(diffs: Sequence[SourceDiff], goal: Goal, tested: Tested) -> tuple[list[Mutant], bool]:
    same = goal.behaviour == "must stay"  # The behaviour check has compared the old code with the new.
    groups = [group for diff in diffs for group in mutants_of(diff, undo=not same)]
    before = tested.baseline.results
    told_apart = any(
        test in before and before[test].status == "failed" for test in set(tested.cured) - tested.own
    )
    whole = None if same or told_apart else undo_all(diffs)
    return in_turn([iter([whole] if whole else []), *groups], _MOST_MUTANTS)


async def _of_the_code(
    change: Change, goal: Goal, context: CheckContext, diffs: list[SourceDiff]
) -> Assessment:
    if goal.renames and await asyncio.to_thread(only_renames, change):
        return Assessment([], True)  # A bug in a line that only has a new name would say nothing of the edit.
    tested, deadline = context.found.tested, monotonic() + context.settings.strength_budget
    mutants, all_of_them = await asyncio.to_thread(_mutants, diffs, goal, tested)
    if not mutants:
        return Assessment([], True)

    def is_early(site: Site) -> bool:
        return ran_at_import(site, tested.run.imported)

    likely = {*tested.cured, *tested.own}
    tests = [test for test in tested.run.having("passed") if test.id not in tested.flaky]
    tests.sort(key=lambda test: (test.id not in likely, test.seconds))
    suite = context.found.data(Suite)[0]
    mutation = MutationTester(context.tester, change.head, suite, tests, is_early, deadline)
    return await assess(mutation, mutants, all_of_them)


async def _of_weakened_tests(change: Change, context: CheckContext, diffs: list[SourceDiff]) -> Assessment:
    """The code that these tests ran as they were, against the tests as they are."""
    tester, base, edited = (
        context.tester,
        change.base,
        {(d.path, name) for d in diffs for name in d.functions},
    )
    watch = {path: Watched() for path in base.python_files() if base.role(path) == "code"}
    files = frozenset(file.old_path for file in change.having("test"))
    run = await tester.run(
        base,
        Suite(files, watched=frozenset(watch)),
        lambda cases: Plan(
            [c.id for c in cases if c.id.function in edited] or [c.id for c in cases], watch=watch
        ),
    )
    ran = {
        (path, line)
        for test in run.results.values()
        for path, lines in test.executed.items()
        for line in lines
    }
    sites = [
        site
        for path in sorted({path for path, _ in ran})
        for site in sites_in(path, change.head.get(path) or "")
    ]
    sites = [
        site
        for site in sites
        if site.name and any((site.path, n) in ran for n in range(site.first, site.last + 1))
    ]
    words = set(re.findall(r"\w+", "".join(diff.old for diff in diffs)))
    sites.sort(key=lambda site: site.name.rpartition(".")[2] not in words)
    if not (chosen := sites[:_MOST_COVERED]):
        return Assessment([], True)
    groups = (
        (mutant for mutant in group if any((mutant.site.path, line) in ran for line in mutant.lines))
        for site in chosen
        for group in seed(site)
    )
    mutants, all_of_them = await asyncio.to_thread(in_turn, groups, _MOST_MUTANTS)
    mutation = await tester_for(tester, change.head, chosen, context.settings.strength_budget)
    return await assess(mutation, mutants, all_of_them and chosen == sites)


async def assess_change(change: Change, goal: Goal, context: CheckContext) -> Assessment:
    """`context.found` is the evidence of a change whose tests pass."""
    code = [diff for diff in source_diffs(change, "code") if diff.comparable]
    found = (
        await _of_the_code(change, goal, context, code) if context.found.data(Suite) else Assessment([], True)
    )
    weakened = [diff for diff in source_diffs(change, "test") if diff.old and not only_adds_tests(diff)]
    if found.complete and not found.judged and weakened:
        return await _of_weakened_tests(change, context, weakened)
    return found


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    tester = context.tester

    async def measure() -> Strength:
        return (await assess_change(change, goal, context)).summarise(tester)

    return [fact(await tester.timed("strength", measure(), lambda strength: strength.summary))]
