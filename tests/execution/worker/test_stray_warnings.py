"""Where warnings are errors, a file that is left open fails whichever test pytest happens to be running."""

import pytest

from repositories import pytest_says

PROJECT = """
-- pytest.ini --
[pytest]
filterwarnings = error
-- m.py --
def f(x):
    return x + 1


def leak():
    cycle = [open(__file__)]
    cycle.append(cycle)
-- test_m.py --
import gc

import m

{at_import}


def test_first():
    assert m.f(3) == 4


def test_leaks():
    {in_a_test}


def test_makes_garbage():
    assert [[] for _ in range(m.f(1) * 100_000)]
"""
RIGHT, WRONG = ("x + 1", "1 + x"), ("x + 1", "x * 2")
LEAKS = ("    return", "    leak()\n    return")


@pytest.mark.sample(1)
@pytest.mark.parametrize(("at_import", "in_a_test"), [("open(__file__).read()", "pass"), ("", "m.leak()")])
@pytest.mark.slow
async def test_an_old_leak_is_blamed_on_no_test_and_hides_none(workspace, at_import, in_a_test):
    workspace.write(PROJECT.format(at_import=at_import, in_a_test=in_a_test))
    assert pytest_says(workspace.root) == "failed"
    for _ in range(2):
        right = await workspace.verify("m.py", *RIGHT)
        assert (right.verdict, right.fixed_tests) == ("verified", []), right.message
        assert "with and without the edit: Warnings are errors" in str(right.notes)
    assert "test_first fails: assert 6 == 4" in (await workspace.verify("m.py", *WRONG)).message
    assert "may be worse now" in (await workspace.verify("m.py", *LEAKS)).message


@pytest.mark.slow
async def test_a_new_leak_is_rejected_each_time_that_it_is_checked(workspace):
    workspace.write(PROJECT.format(at_import="", in_a_test="pass"))
    for _ in range(2):
        report = await workspace.verify("m.py", *LEAKS)
        assert report.verdict == "failed" and "ResourceWarning: unclosed file" in report.message


@pytest.mark.slow
async def test_a_test_that_collects_garbage_itself_is_the_one_that_fails(workspace):
    workspace.write(PROJECT.format(at_import="", in_a_test="m.f(0)\n    gc.collect()"))
    report = await workspace.verify("m.py", "    return", "    x or leak()\n    return")
    assert report.failing_tests == ["test_m.py::test_leaks"]
