"""Warm processes are closed only when no request is using them, and none is left behind."""

import pytest

from assay.engine import warm
from assay.execution.suite import Plan, Suite
from assay.testing.state import WorkspaceState
from projects import children

pytestmark = pytest.mark.cold

PROJECT = """
    -- m.py --
    def f():
        return 1
    -- test_m.py --
    from m import f

    def test_f():
        assert f() == 1
"""


def workers():
    return {process.pid for process in children("worker")}


async def verdict(session):
    return (await session.verify({session.root / "m.py": "def f():\n    return 2 - 1\n"})).report.verdict


@pytest.fixture
def closed(monkeypatch):
    """The states that were closed, in order."""
    states, aclose = [], WorkspaceState.aclose

    async def watched(self):
        states.append(self)
        await aclose(self)

    monkeypatch.setattr(WorkspaceState, "aclose", watched)
    return states


@pytest.mark.parametrize("reason", ["outdated", "crowded out"])
async def test_what_a_request_holds_is_closed_when_it_ends_and_no_sooner(
    workspace, closed, monkeypatch, reason
):
    async with workspace.write(PROJECT).open("m.py") as first:
        held = (await first.checks()).state
        if reason == "outdated":
            monkeypatch.setattr(WorkspaceState, "outdated", property(lambda self: self is held))
            other = workspace.open("m.py")
        else:
            monkeypatch.setattr(warm, "_MOST_PROJECTS", 1)
            other = workspace.open("m.py", fork=False)
        async with other:
            assert (await other.checks()).state is not held
        assert closed == []
    assert closed == [held]


async def test_a_request_that_outlives_the_engine_leaves_no_worker(workspace):
    before = workers()
    async with workspace.write(PROJECT).open("m.py") as session:
        assert await verdict(session) == "verified"
        checks = await session.checks()
        await workspace.engine.aclose()
        await checks.tester.run(session.snapshot, Suite(), lambda cases: Plan([case.id for case in cases]))
        assert workers() - before
    assert not workers() - before
