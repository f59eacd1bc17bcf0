"""Finding *witnesses*, the tests that run a changed line, where the affected tests do not prove the whole change."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from assay.checks.testing.probes import Probe, to_watch, unmet, watched_functions
from assay.checks.testing.regression_rules import Rules
from assay.core.change import Change
from assay.core.results import TestId, TestResult, TestRun
from assay.execution.suite import Plan, TestCase
from assay.testing.baseline import NEAREST_SHARE
from assay.testing.map.records import TestMap
from assay.testing.mentions import mentions
from assay.testing.reach import Reach, callers_of
from assay.testing.tester import Tester, only

FIRST_WITNESSES, _MOST_WITNESSES, _WITNESS_SECONDS = 10, 200, 60.0
_FEW_WITNESSES, _CHEAP_SECONDS = 3, 0.1


def thin_proof(run: TestRun) -> list[TestResult]:
    """The run's witnesses, if they are so few and so quick that it is worth repeating them."""
    witnesses = [test for test in run.having("passed") if test.executed]
    is_thin = len(witnesses) <= _FEW_WITNESSES and sum(test.seconds for test in witnesses) < _CHEAP_SECONDS
    return witnesses if is_thin else []


class Witnesses:
    def __init__(self, change: Change, probes: Sequence[Probe], tester: Tester) -> None:
        self._change, self._probes, self._tester = change, probes, tester

    async def not_yet_run(self, run: TestRun, excused: frozenset[TestId]) -> list[TestId]:
        """The passing tests that enter a function whose changed lines are unproven, the cheapest first."""
        head = self._change.head
        selection = await self._tester.select(head)

        def names(test: TestResult, wanted: frozenset[str]) -> bool:
            return mentions(head, test.id, wanted)

        def find() -> list[TestId]:
            wanted = [probe for probe in self._probes if not probe.before]
            left = unmet(wanted, run.having("passed"), run, TestRun(), names)
            reach = Reach(functions=watched_functions(head, left))
            users = callers_of(selection.test_map, reach) - run.results.keys() - excused
            passing = (test for test in users if selection.status(test) == "passed")
            return sorted(passing, key=lambda test: (selection.test_map.cost([test]), test))

        return await asyncio.to_thread(find)

    async def of_removed_lines(self, run: TestRun, rules: Rules, test_map: TestMap) -> TestRun:
        """The base's results, with those that can show that statements which are gone used to run."""
        before, removed = rules.survey.run, [probe for probe in self._probes if probe.before]
        passed = run.having("passed")
        old = [before.results[test.id] for test in passed if test.id in before.results]
        if all(any(map(probe.met_by, old)) for probe in removed):
            return before
        if not test_map.tests:  # The run on the head has just made the first map.
            test_map = (await self._tester.select(self._change.head)).test_map
        reach = Reach(functions=watched_functions(self._change.base, removed, before=True))
        known, watch = callers_of(test_map, reach) & rules.known, to_watch(removed, before=True)
        # Those that run most of the new lines are the likeliest to have run the old ones. Quick ones go first.
        likeliest = sorted(passed, key=lambda test: -sum(map(len, test.executed.values())))
        likeliest.sort(key=lambda test: test.seconds > _CHEAP_SECONDS)
        tests = [test.id for test in likeliest if test.id in known]
        for some in map(frozenset, (tests[:FIRST_WITNESSES], tests[FIRST_WITNESSES:_MOST_WITNESSES])):
            suite = replace(rules.survey.suite.holding(some), watched=frozenset(watch), within=frozenset())

            def choose(cases: Sequence[TestCase], some: frozenset[TestId] = some) -> Plan:
                grace = min(_WITNESS_SECONDS, self._tester.limits.total * NEAREST_SHARE)
                return Plan([], only(some, cases).required, grace, watch)

            found = await self._tester.run(self._change.base, suite, choose) if some else TestRun()
            before, old = (
                replace(before, results={**before.results, **found.results}),
                [*old, *found.results.values()],
            )
            if all(any(map(probe.met_by, old)) for probe in removed):
                break
        return before
