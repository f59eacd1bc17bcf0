"""Where a project's own command spreads its tests over processes, so does a first check."""

import pytest

from assay.testing.passes import Pass

pytestmark = pytest.mark.slow

TEST = "import m\n\n\ndef test_it():\n    assert m.f({0}) == {0}\n"
PROJECT = """
-- Makefile --
test:
\tpytest -n auto
-- m.py --
def f(n):
    return n
-- test_old.py --
import pytest

import m

READY = []


def test_first():
    READY.append(1)


def test_needs_the_first():
    assert READY and m.f(9) == 9


def test_has_long_failed():
    assert m.f(1) == 0


@pytest.mark.skip
def test_is_skipped():
    pass
""" + "".join(f"-- test_{n}.py --\n{TEST.format(n)}" for n in range(4))


@pytest.fixture
def project(workspace, monkeypatch):
    monkeypatch.setattr("assay.testing.lanes.WORTH_A_LANE", 0.02)
    workspace.write(PROJECT).flags |= {"workers": 2}
    return workspace


async def test_old_failures_and_skips_cost_no_run_in_one_process(project, monkeypatch):
    lanes, run = [], Pass.run
    monkeypatch.setattr(Pass, "run", lambda self: lanes.append(len(self.lanes) + 1) or run(self))
    report = await project.verify("m.py", "return n", "return +n")
    assert (report.verdict, report.tests.passed) == ("verified", 6)
    assert lanes == [2] or not (await project.open().checks()).state.runner.isolated


async def test_a_test_that_needs_an_earlier_one_of_its_file_is_still_compared(project):
    report = await project.verify("m.py", "return n", "return n % 9")
    assert report.message.startswith("Rejected: test_old.py::test_needs_the_first fails")


GROUPED = """
-- shelf.py --
ITEMS = []
-- test_00.py --
import pytest

import shelf


@pytest.mark.xdist_group("shelf")
def test_fill():
    shelf.ITEMS.append(1)
-- test_z.py --
import pytest

import m
import shelf


@pytest.mark.xdist_group("shelf")
def test_use():
    assert shelf.ITEMS
    assert m.f(20) == 20
"""


async def test_files_that_a_group_ties_together_are_compared_in_their_order(project):
    report = await project.write(GROUPED).verify("m.py", "return n", "return n % 20")
    assert report.message.startswith("Rejected: test_z.py::test_use fails")
