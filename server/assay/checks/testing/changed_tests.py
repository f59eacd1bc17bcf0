"""Tests may change, in the open: the base's tests run on the head's code, and show what it broke."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from assay.checks.context import CheckContext
from assay.checks.testing.regression import survey_for
from assay.checks.testing.regression_rules import objection_to
from assay.core.change import Change, FileChange
from assay.core.finding import Finding, Location, gap, note, reject
from assay.core.goal import Goal
from assay.core.results import TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.core.task import is_about_tests
from assay.core.wording import listed
from assay.execution.suite import Suite
from assay.syntax.edited_tests import EditedTest, Expectations, edited_examples, only_adds_tests, reaches_out
from assay.syntax.statement_diff import source_diffs
from assay.testing.baseline import Survey
from assay.testing.tester import REPEATS, Tester
from assay.workspace.import_index import source_of
from assay.workspace.pytest_config import pytest_options


def _edited(test: str, edit: EditedTest) -> Finding:
    old, new = (" ".join(side.split())[:120] for side in (edit.old, edit.new))
    what = f"`{old}` became `{new}`" if old and new else f"`{old}` is gone" if old else f"`{new}` is new"
    data = {"test": test, "old": edit.old, "new": edit.new}
    return gap(
        "expectation-edited", f"what {test} expects was edited: {what}", Location(edit.path, edit.line), data
    )


def judge_broken(test: TestResult, head: TestRun, written: Expectations, was_failing: bool) -> Finding | None:
    """`test` is one of the base's, as it fails on the head's code. None if that is nothing new."""
    name = test.id.partition("[")[0]
    successor = written.successor(test.id)
    cases = [result for result in head.results.values() if result.id.function == successor]
    same = [case for case in cases if case.id.partition("[")[2] == test.id.partition("[")[2]]
    if any(case.status == "failed" for case in same):
        return None
    now = same or cases
    if successor and not any(case.status == "passed" for case in now):
        how = "skipped, or expected to fail" if now else "no longer collected"
        if was_failing:
            return gap(
                "test-silenced", f"{name} was failing, and is now {how}", Location(test.path, test.line)
            )
        message = f"{name} is now {how}, and the change breaks it. {test.describe()}"
        return reject("test-silenced", message, Location(test.path, test.line), test)
    if not successor:
        data = {"test": name, "old": written.old_source(test.id), "new": ""}
        return gap(
            "test-deleted",
            f"{name} was deleted, and fails with this code",
            Location(test.path, test.line),
            data,
        )
    if edit := written.edit_of(test):
        return _edited(name, edit)
    if written.follows_a_rename(test):
        return None
    # The test now calls something else, and what it used to call is still there and fares otherwise.
    return _edited(name, edit) if (edit := written.any_edit_of(test)) else objection_to(test)


def _unbroken(
    tested: TestRun, base: TestRun, broken: set[TestId], written: Expectations
) -> Iterator[Finding]:
    """Tests that the change took out of play, though they would still pass."""
    were = [test.id for test in base.having("passed") if test.id not in broken]
    if skipped := [
        test for test in were if test in tested.results and tested.results[test].status == "skipped"
    ]:
        yield gap("test-silenced", f"{listed(skipped)} is now skipped, though it would pass")
    kept = {test.function for test in tested.collected}
    if gone := dict.fromkeys(test.partition("[")[0] for test in were if written.successor(test) not in kept):
        yield note("test-deleted", f"No longer run, though it would still pass: {listed(list(gone))}.")


def _broken(run: TestRun, chosen: Sequence[TestId], head: Mapping[TestId, TestResult]) -> list[TestResult]:
    """A file that does not load breaks each of its tests. One that does not load on the head either is old news."""
    failed = [test for test in run.having("failed") if not (test.id.is_file and test.id in head)]
    # A module that the change moved away looks like one that was never installed.
    failed += [
        test for test in run.having("blocked") if test.id not in head or head[test.id].status != "blocked"
    ]
    unloaded = [
        replace(file, id=test)
        for file in failed
        if file.id.is_file
        for test in chosen
        if test not in run.results and (test.path == file.path or not run.collected)
    ]
    return [*(test for test in failed if not test.id.is_file), *unloaded]


def _put_out_of_play(run: TestRun, tests: Sequence[TestId], base: TestRun) -> list[TestId]:
    """Those that it skipped, or did not collect. Parameters may print differently, so they are counted."""
    lost = Counter(test.function for test in base.collected) - Counter(
        test.function for test in run.collected
    )
    skipped = {test.id for test in run.having("skipped")}
    return [test for test in tests if test in skipped or (test.function in lost and test not in run.results)]


async def _could_differ(
    change: Change, hybrid: Snapshot, tester: Tester, patches: bool
) -> Callable[[TestId], bool]:
    """Whether one of the base's tests has to be run on the head's code, which is the `hybrid`.

    It need not if no change to the tests bears on it, since it then fares as on the head. Nor need it if no change to
    the code does and it passed on the base. `patches` says that an edited test may bear on any other.
    """
    on_base = await tester.select(change.base)
    by_code = await tester.select_between(on_base.test_map, change.base, hybrid)
    by_tests = await tester.select_between(on_base.test_map, hybrid, change.head)
    is_as_on_the_head = not (patches or by_tests.collects_everything) and tester.reuses

    def could_differ(test: TestId) -> bool:
        if is_as_on_the_head and by_tests.status(test) and test.path not in by_tests.differences.deleted:
            return False
        return not (tester.reuses and by_code.status(test) and on_base.status(test) in ("passed", "skipped"))

    return could_differ


async def _on_base_tests(
    change: Change, goal: Goal, context: CheckContext, files: list[FileChange]
) -> list[Finding]:
    tester, tested, survey = (
        context.tester,
        context.found.tested,
        await survey_for(change, goal, context.tester.beside()),
    )
    modules = {test.path for test in (*survey.run.collected, *tested.run.collected)}
    sources = [source for source in source_diffs(change, "test") if source.path in modules]
    # A fixture, a helper, or a test that patches the code for good, may bear on the tests of any file.
    patches = any(map(reaches_out, sources))
    wide = patches or not goal.new_tests_count or any(file.path not in modules for file in files)
    hybrid, known = change.without(files).head, [t for t in survey.run.collected if t not in goal.excused]
    if survey.run.unloaded:
        known = list(survey.chosen)
    additions = {source.path for source in sources if only_adds_tests(source)}
    edited = {file.old_path for file in files if file.path not in additions or file.status == "renamed"}
    dropped = set(_put_out_of_play(tested.run, known, survey.run))
    on_base = await tester.select(change.base)
    dropped = {test for test in dropped if on_base.status(test) != "skipped"}
    was = (
        await tester.results(change.base, survey.suite.holding(dropped), frozenset(dropped))
        if dropped
        else TestRun()
    )
    skipped = {test.id for test in was.having("skipped")}
    dropped -= skipped
    needed = await _could_differ(change, hybrid, tester, patches)
    concerned = (test for test in known if wide or test.path in edited or test in dropped)
    if not (chosen := [test for test in concerned if test in dropped or needed(test)]):
        return []
    suite = Suite(frozenset(test.path for test in chosen), frozenset(filter(hybrid.has, survey.suite.extra)))
    written = await asyncio.to_thread(Expectations, change, files, modules)
    findings = await _judge_hybrid(change, goal, context, _Hybrid(hybrid, suite, chosen, survey, written))
    # Loading only their own files is enough to see that they pass, but not to blame the change.
    if any(finding.level == "reject" for finding in findings) and not survey.run.unloaded:
        whole = _Hybrid(hybrid, replace(suite, files=None), chosen, survey, written)
        return await _judge_hybrid(change, goal, context, whole)
    return findings


class _Hybrid(NamedTuple):
    """The head's code with the base's tests, and those of them that are to run."""

    snapshot: Snapshot
    suite: Suite
    chosen: Sequence[TestId]
    survey: Survey
    written: Expectations


async def _judge_hybrid(change: Change, goal: Goal, context: CheckContext, hybrid: _Hybrid) -> list[Finding]:
    tester, tested, (snapshot, suite, chosen, survey, written) = context.tester, context.found.tested, hybrid
    work = tester.results(snapshot, suite, frozenset(chosen))
    run = await tester.timed("the base's tests", work, lambda found: found.summary)
    on_base, before = await tester.select(change.base), TestRun()
    broken = [test for test in _broken(run, chosen, tested.run.results) if test.id not in tested.flaky]
    broken = [test for test in broken if on_base.status(test.id) != "skipped"]
    failed, repeats = (
        [test for test in broken if test.id in run.results],
        REPEATS if suite.files is None else 1,
    )
    chance = await tester.find_flaky(snapshot, suite, failed, repeats)
    broken = [test for test in broken if test.id not in chance]
    if any(on_base.status(test.id) != "passed" for test in broken) or (failed and suite.files is None):
        before = await tester.results(change.base, survey.suite.holding(chosen), frozenset(chosen))
        skipped = {test.id for test in before.having("skipped")}
        broken = [test for test in broken if test.id not in skipped]
    # The code itself may make a test skip, or take away some of its cases.
    idle = frozenset(_put_out_of_play(run, chosen, survey.run)) - {test.id for test in broken}
    if idle := frozenset(test for test in idle if on_base.status(test) != "skipped"):
        was = await tester.results(change.base, survey.suite.holding(idle), idle)
        reason = "with this code it is skipped, or not collected"
        broken += [replace(test, status="failed", message=reason) for test in was.having("passed")]
    old = {test.id for test in before.having("failed")} - {test.id for test in goal.must_pass}
    judged = {test.id: judge_broken(test, tested.run, written, test.id in old) for test in broken}
    if not goal.tests_may_change:
        judged = {test.id: judged[test.id] and objection_to(test) for test in broken}
    # One that fails on the base too, and was not edited, needs a test of another file before it.
    found = [f for test, f in judged.items() if f and not (test in old and f.code == "test-failed")]
    if run.unfinished:
        found.append(gap("budget", f"the test budget ran out before {listed(run.unfinished)} ran as it was"))
    return [
        *{finding.message: finding for finding in found}.values(),
        *_unbroken(tested.run, run, {*judged}, written),
    ]


def _steers_tests(change: Change, file: FileChange) -> bool:
    name = file.path.rpartition("/")[2]
    old, new = (pytest_options(name, source_of(side, file.path)) for side in (change.base, change.head))
    return file.status == "modified" and old != new


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    if is_about_tests(goal.focus) and not goal.new_tests_count:
        return []
    findings = [
        _edited(*found) for source in source_diffs(change, "code") for found in edited_examples(source)
    ]
    files = [
        *change.having("test"),
        *(file for file in change.having("config") if _steers_tests(change, file)),
    ]
    return findings + await _on_base_tests(change, goal, context, files) if files else findings
