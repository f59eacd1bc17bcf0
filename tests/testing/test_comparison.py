"""Base and head take turns, so that load or order is not taken for the edit's doing."""

from types import SimpleNamespace

import pytest

from assay.execution.runner import Limits
from assay.testing.comparison import Comparison, Side
from fakes import result, run_of

TEST, EARLIER = result("t.py::test_quick").id, result("t.py::test_earlier").id


class Scripted:
    """A tester whose one test fares as `passes(side, number of runs so far, with the earlier test)` says."""

    limits = Limits(30, 120)
    state = SimpleNamespace(runner=SimpleNamespace(forks=True))

    def __init__(self, passes):
        self._passes, self._runs = passes, 0

    async def results(self, side, _suite, tests):
        self._runs += 1
        return run_of(
            result(TEST, "passed" if self._passes(side, self._runs, EARLIER in tests) else "failed")
        )

    async def run(self, side, suite, choose):
        plan = choose([SimpleNamespace(id=EARLIER), SimpleNamespace(id=TEST)])
        return await self.results(side, suite, plan.required)

    async def find_flaky(self, side, suite, tests, most=8):
        return {TEST for _ in range(most) if (await self.results(side, suite, [TEST])).having("failed")}

    async def is_unsteady(self, side, suite, test):
        return bool(await self.find_flaky(side, suite, [test]))


@pytest.mark.parametrize(
    ("passes", "outcome"),
    [
        pytest.param(lambda side, *_: side == "base", "broken", id="the edit breaks it"),
        pytest.param(lambda *_: True, "flaky", id="the load has passed"),
        pytest.param(lambda _, run, __: run == 1, "flaky", id="the load comes back"),
        pytest.param(lambda side, run, _: side == "base" or run % 3, "broken", id="the edit makes it flaky"),
        pytest.param(lambda side, _, after: side == "base" or not after, "broken", id="the edit spoils it"),
        pytest.param(lambda side, _, after: side == "base" and after, "broken", id="it needs the earlier"),
        pytest.param(lambda _, __, after: not after, "old", id="it was always spoilt"),
        pytest.param(lambda *_: False, "old", id="it always failed"),
    ],
)
async def test_a_failure_on_the_head(passes, outcome):
    stale = {TEST: result(TEST)}
    comparison = Comparison(Scripted(passes), Side("base", None), Side("head", None), stale, set())
    await comparison.alone([result(TEST, "failed")], thorough=False)
    await comparison.in_order([EARLIER, TEST])
    worse = comparison.before[TEST].status == "passed"
    assert ("flaky" if comparison.flaky else "broken" if worse else "old") == outcome


@pytest.mark.parametrize(
    ("executed", "head_passes", "blamed"),
    [
        ({}, lambda run: run > 6, False),
        ({}, lambda run: False, True),
        ({"m.py": frozenset([2])}, lambda run: run % 3, True),
    ],
)
async def test_a_race_in_a_test_that_never_ran_the_change_is_not_blamed_on_it(executed, head_passes, blamed):
    tester = Scripted(lambda side, run, _: side == "base" or head_passes(run))
    comparison = Comparison(tester, Side("base", None), Side("head", None), {}, set(), watched=True)
    assert bool(await comparison.alone([result(TEST, "failed", executed=executed)], thorough=False)) is blamed
