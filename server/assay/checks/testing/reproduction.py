"""A fault that was reported in words is shown by a test that fails on the old code, and passes on the new."""

import re
from collections.abc import Iterator, Sequence

from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.evidence import Figures
from assay.core.finding import Finding, Location, fact, gap, reject
from assay.core.goal import Goal
from assay.core.results import TestResult
from assay.core.wording import listed
from assay.execution.suite import Suite
from assay.syntax.renames import fresh_names

_MISSING = re.compile(
    r"(?:cannot import name|No module named|has no attribute|unexpected keyword argument) '(?:\w+\.)*(\w+)'"
)


def judge_reproduction(before: Sequence[TestResult], goal: Goal, is_new: frozenset[str]) -> Iterator[Finding]:
    """`before` has the change's own tests, run on the old code. `is_new` has the names that only the change has."""
    failed = [test for test in before if test.status == "failed"]
    invented = is_new - set(re.findall(r"\w+", goal.request))
    if shown := [test for test in failed if invented.isdisjoint(_MISSING.findall(test.message))]:
        first, tests = shown[0], [test.id for test in shown]
        how = first.message.partition("\n")[0][:160]
        message = (
            f"only its own test shows that it works, so read that: {listed(tests)} failed before the edit "
            f"with `{how}`, and passes with it"
        )
        data = {"tests": tests, "before": first.message[:1000]}
        yield gap("reproduced", message, Location(first.path, first.line), data)
        yield fact(Figures({"reproduced": tests}))
    elif goal.reproduce == "required":
        why = "No test shows the reported fault."
        if failed:
            why = f"{failed[0].id} fails on the old code only for lack of a name that the edit adds."
        elif before:
            why = f"{listed([test.id for test in before])} passes on the old code too."
        yield reject(
            "not-reproduced", f"{why} Add a test that fails on the old code for the reported reason."
        )


async def run(change: Change, goal: Goal, context: CheckContext) -> Iterator[Finding]:
    tester, tested = context.tester, context.found.tested
    is_asked_in_words = (
        goal.request and goal.behaviour == "must change" and not (goal.must_pass or goal.renames)
    )
    # For a narrow request that has no other gap, this is all that can show that it was met.
    is_feature = is_asked_in_words and (goal.is_wide or not (goal.must_clear or context.found.gaps))
    if (goal.reproduce == "no" and not is_feature) or tested.cured:
        return iter(())
    own = frozenset(test.id for test in tested.run.having("passed") if test.id in tested.own)
    old_code = change.without(file for file in change.files if file.role != "test").head
    before: list[TestResult] = []
    if own:
        suite = Suite(frozenset(test.path for test in own))
        ran = await tester.timed(
            "its tests on the old code", tester.results(old_code, suite, own), lambda r: r.summary
        )
        flaky = await tester.find_flaky(old_code, suite, ran.having("failed"), 1)
        before = [test for test in ran.results.values() if test.id not in flaky]
    return judge_reproduction(before, goal, fresh_names(change))
