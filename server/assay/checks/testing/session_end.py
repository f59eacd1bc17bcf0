"""What the test runner judges beyond single tests: how its session ends, and the subtests that it skips."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress

from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.errors import InputError
from assay.core.finding import Finding, Location, gap, note, reject
from assay.core.goal import Goal
from assay.core.results import SessionEnd, TestResult, TestRun
from assay.core.secrets import without_placeholders
from assay.core.snapshot import Snapshot
from assay.core.wording import listed
from assay.execution.suite import Suite

_SETTINGS = ("testcommand", "excludetests")


def _shape(session: SessionEnd) -> list[str]:
    """Its last words, without what differs from run to run or is compared as a number."""
    words = re.sub(r"0x[\da-f]+|fd=\d+", "", without_placeholders(session.failure))
    return [re.sub(r"[\d.]+", "", line) if "overage" in line else line for line in words.splitlines()]


def judge_failure(base: SessionEnd | None, head: SessionEnd, excluded: bool) -> Finding:
    """`excluded`: some tests were left out, and might have satisfied whatever objects."""
    words = " ".join(head.failure.split())[:600].rstrip(".")
    if base is None:
        return gap(
            "session", f"the test session ends in failure, with no earlier one to compare with: {words}"
        )
    if not base.failure and excluded:
        return gap("session", f"the test session ends in failure, perhaps for want of exclude_tests: {words}")
    if not base.failure:
        return reject("session", f"The test session now ends in failure, though no test does: {words}.")
    if _shape(base) == _shape(head) and (head.coverage or 0) >= (base.coverage or 0):
        return note("session", f"The test session ends in failure with and without the edit: {words}.")
    return gap("session", f"the test session failed before the edit too, and may be worse now: {words}")


def judge_subtests(before: TestResult, now: TestResult) -> Iterator[Finding]:
    if now.skipped_subtests > before.skipped_subtests:
        what = f"{now.id} skips {now.skipped_subtests} of its subtests, and skipped {before.skipped_subtests}"
        place = Location(now.path, now.line)
        if before.status == "passed":
            yield reject("test-skipped", f"{what}. That counts as a failure.", place)
        else:  # It may not have got that far.
            yield gap("test-skipped", f"{what} while it was failing", place)


def _choice_of_tests(snapshot: Snapshot, path: str) -> dict[str, object]:
    with suppress(InputError, ValueError, KeyError, TypeError, AttributeError):
        table = tomllib.loads(snapshot.get(path) or "")["tool"]["assay"]
        return {key: value for key, value in table.items() if re.sub(r"[-_]", "", key.lower()) in _SETTINGS}
    return {}


def _limits(change: Change, run: TestRun) -> Iterator[Finding]:
    yield from (note("excluded", text) for text in run.notes)
    if options := [word for word in run.absent if word.startswith("-")]:
        what = (
            f"pytest does not know {listed(options)} of the project's command, so the tests ran without that"
        )
        yield gap("step", f"{what}. To close this gap, install its plugin, or set test_command")
    for package in (word for word in run.absent if word not in options):
        yield gap(
            "session", f"the project's coverage threshold was not checked: install {package} beside its tests"
        )
    for path in (path for path in change.paths if path.endswith("pyproject.toml")):
        if _choice_of_tests(change.base, path) != _choice_of_tests(change.head, path):
            yield gap("test-settings", f"it changes which tests Assay runs, in {path}", Location(path))


async def _session(change: Change, run: TestRun, context: CheckContext) -> Finding | None:
    head, tester = run.session, context.tester
    if (head and not head.failure) or not (head or run.judges) or run.unfinished:
        return None
    # Part of the suite, or the whole in another order, is no ground for blame.
    if (head := (await tester.run_whole(change.head, Suite())).session) is None:
        why = listed(run.judges) if run.judges else "a failure at its end"
        return gap("session", f"the whole suite must run, for {why}, and did not finish. Raise test_budget")
    if not head.failure:
        return None
    return judge_failure((await tester.run_whole(change.base, Suite())).session, head, bool(run.excluded))


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    tested = context.found.tested
    findings = list(_limits(change, tested.run))
    if skipping := [t for t in tested.run.having("passed") if t.skipped_subtests and t.id not in tested.own]:
        before = dict(tested.baseline.results)
        if unknown := frozenset(test.id for test in skipping if test.id not in before):
            suite = Suite(frozenset(test.path for test in unknown))
            before |= (await context.tester.results(change.base, suite, unknown)).results
        findings += (found for t in skipping if t.id in before for found in judge_subtests(before[t.id], t))
    return [*findings, *filter(None, [await _session(change, tested.run, context)])]
