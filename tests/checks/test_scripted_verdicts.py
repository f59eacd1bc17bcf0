"""From how the tests fared on each side to the verdict, through the whole verifier and with no test worker."""

from itertools import cycle

import pytest

from scripted_runner import ScriptedRunner

PROJECT = """
    -- m.py --
    def f(n):
        return g(n) + 1


    def g(n):
        return n + 1
    -- test_m.py --
    from m import f


    def test_a():
        assert f(1)


    def test_b():
        assert f(2)
"""
RAN = {"m.py": frozenset([2, 6])}
FATES = {
    "passes": {"status": "passed", "executed": RAN},
    "passes elsewhere": {"status": "passed"},
    "fails": {"status": "failed", "message": "assert 0", "executed": RAN},
    "skips": {"status": "skipped"},
    "hangs": {"status": "failed", "message": "Timeout", "timed_out": True, "executed": RAN},
    "is blocked": {"status": "blocked", "message": "it needs the network", "confined": True},
    "is not reached": None,
}
FLAKY = ("passes", "fails")

# The other test, then this test on the base and on the head.
TABLE = [
    ("passes", "passes", "passes", "verified"),
    ("passes", "passes", "fails", "failed"),
    ("passes", "passes", "skips", "failed"),
    ("passes", "passes", "hangs", "failed"),
    ("passes", "passes", "is blocked", "failed"),
    ("passes", "passes", "is gone", "failed"),
    ("passes", "passes", "is not reached", "unproven"),
    ("passes", "fails", "fails", "verified"),
    ("passes", "fails", "passes", "verified"),
    ("passes", "skips", "skips", "verified"),
    ("passes", "hangs", "hangs", "unproven"),
    ("passes", "is blocked", "is blocked", "unproven"),
    ("passes elsewhere", "passes", "passes", "verified"),
    ("passes elsewhere", "passes elsewhere", "passes elsewhere", "unproven"),
    ("passes elsewhere", "fails", "fails", "unproven"),
    ("passes elsewhere", "skips", "skips", "unproven"),
    ("passes", FLAKY, FLAKY, "verified"),
    ("passes elsewhere", FLAKY, FLAKY, "unproven"),
]


@pytest.mark.parametrize(("other", "base", "head", "verdict"), TABLE, ids=str)
async def test_results_decide_the_verdict(workspace, monkeypatch, other, base, head, verdict):
    """A fate that is a tuple takes its values in turn, from run to run."""
    sides = {False: base, True: head}
    turns = {side: cycle(fate if isinstance(fate, tuple) else [fate]) for side, fate in sides.items()}

    def is_head(snapshot):
        return "+ 2 - 1" in snapshot.text("m.py")

    def tests(snapshot):
        gone = sides[is_head(snapshot)] == "is gone"
        return ["test_m.py::test_a"] if gone else ["test_m.py::test_a", "test_m.py::test_b"]

    def fares(turn):
        return FATES[other if turn.test.name == "test_a" else next(turns[is_head(turn.snapshot)])]

    ScriptedRunner(tests, fares).install(monkeypatch)
    # It edits two functions, since an edit of one would first be tried in a real worker, by a swap.
    report = await workspace.write(PROJECT).verify("m.py", "+ 1", "+ 2 - 1")
    assert report.verdict == verdict, report.message
