"""Base and head take turns, so that load or order is not taken for the edit's doing."""

import pytest

from assay.execution.suite import Suite
from assay.testing.comparison import Comparison, Side
from fakes import result, snapshot
from scripted_runner import ScriptedRunner

TEST, EARLIER = result("t.py::test_quick").id, result("t.py::test_earlier").id


@pytest.fixture
def scripted(workspace, monkeypatch):
    """Makes two sides, whose one test fares as `passes(side, runs so far, with the earlier test)` says."""

    async def make(passes):
        def fares(turn):
            side = turn.snapshot.text("side")
            return (
                "passed"
                if turn.test == EARLIER or passes(side, turn.number, EARLIER in turn.earlier)
                else "failed"
            )

        ScriptedRunner(lambda _: [EARLIER, TEST], fares).install(monkeypatch)
        tester = (await workspace.open().checks()).tester
        return [Side(tester, snapshot({"side": name}), Suite()) for name in ("base", "head")]

    return make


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
async def test_a_failure_on_the_head(scripted, passes, outcome):
    stale = {TEST: result(TEST)}
    comparison = Comparison(*await scripted(passes), stale, set())
    await comparison.alone([result(TEST, "failed")], thorough=False)
    await comparison.in_order([EARLIER, TEST], [EARLIER, TEST])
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
async def test_a_race_in_a_test_that_never_ran_the_change_is_not_blamed_on_it(
    scripted, executed, head_passes, blamed
):
    sides = await scripted(lambda side, run, _: side == "base" or head_passes(run))
    comparison = Comparison(*sides, {}, set(), watched=True)
    assert bool(await comparison.alone([result(TEST, "failed", executed=executed)], thorough=False)) is blamed


@pytest.mark.parametrize("hangs_again", [True, False])
async def test_a_quick_test_that_hung_is_blamed_only_if_it_hangs_again(scripted, hangs_again):
    comparison = Comparison(*await scripted(lambda side, *_: side == "base" or not hangs_again), {}, set())
    assert (
        bool(await comparison.alone([result(TEST, "failed", timed_out=True)], thorough=False)) is hangs_again
    )


async def test_an_old_failure_that_also_fails_alone_is_not_run_after_the_others(scripted):
    companies = []
    comparison = Comparison(*await scripted(lambda _, __, after: companies.append(after)), {}, set())
    await comparison.alone([result(TEST, "failed")], thorough=False)
    await comparison.in_order([EARLIER, TEST], [EARLIER, TEST], failed_in_order={TEST})
    assert companies == [False]
