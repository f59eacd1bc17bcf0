import pytest

from assay.engine.live.marks import mark_lines
from fakes import result, run_of

NEW = '''\
LIMIT = 3


def f(n):
    """Halve it."""
    if n > LIMIT:
        # A comment.
        return max(
            n // 2, 1
        )
    if n < 0:
        raise ValueError
    return 0
'''
PASSING = result("test_m.py::test_a", executed={"m.py": frozenset({6, 9})})
FAILING = result("test_m.py::test_b", "failed", executed={"m.py": frozenset({6, 11, 13})})


def states(old, run):
    return {line: mark.state for line, mark in mark_lines("m.py", old, NEW, run).items()}


def test_each_changed_line_of_a_statement_is_marked():
    run = run_of(PASSING, FAILING)
    passed = dict.fromkeys((8, 9, 10), "passed")
    assert states("", run) == {6: "failed", **passed, 11: "failed", 12: "none", 13: "failed"}
    assert states(NEW.replace("n // 2", "n").replace("\n", "\r\n"), run) == {9: "passed"}


@pytest.mark.parametrize(
    "run",
    [
        run_of(PASSING, unloaded=1),
        run_of(PASSING, result("test_m.py::test_c", "blocked")),
        run_of(PASSING, result("test_n.py", "failed")),
    ],
)
def test_no_line_is_said_to_be_unrun_while_a_test_had_no_turn(run):
    assert set(states("", run).values()) == {"passed"}
