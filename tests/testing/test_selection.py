"""Which tests an edit faces, with and without the map, in a suite too large to be run whole."""

import pytest

from mock_model import fenced

LIB = """
-- lib/__init__.py --
-- lib/core.py --
import functools

HANDLERS = []
LIMIT = 5


def register(function):
    HANDLERS.append(function)
    return function


def base(n):
    return n + 1


@register
def _hidden(n):
    return n * 2


@functools.cache
def cached(n):
    return behind_cache(n)


def behind_cache(n):
    return n * 3


def for_fixture():
    return [1]


class Box:
    def __len__(self):
        return 2
-- lib/api.py --
from lib import core


def outer(n):
    return core.base(n)


def by_string(n):
    return getattr(core, "ba" + "se")(n)
-- tests/conftest.py --
import pytest
from lib import core


@pytest.fixture(scope="module")
def made():
    return core.for_fixture()
-- tests/test_base.py --
from lib.core import base


def test_base():
    assert base(1) == 2
-- tests/test_outer.py --
from lib.api import outer


def test_outer():
    assert outer(10) == 11
-- tests/test_dynamic.py --
from lib.api import by_string


def test_dynamic():
    assert by_string(100) == 101
-- tests/test_handlers.py --
from lib import core


def test_handlers():
    assert [handler(2) for handler in core.HANDLERS] == [4]
    assert core.LIMIT == 5
-- tests/test_cache.py --
from lib import core


def test_first():
    assert core.cached(2)


def test_second():
    assert core.cached(2) == 6
-- tests/test_made.py --
def test_first(made):
    assert made


def test_second(made):
    assert made == [1]
-- tests/mixins.py --
from lib.core import Box


class Sized:
    def test_size(self):
        assert len(Box()) == self.size
-- tests/test_heir.py --
from mixins import Sized


class TestBox(Sized):
    size = 2
""" + "".join(f"-- tests/test_other_{n}.py --\ndef test_other():\n    assert {n} >= 0\n" for n in range(20))

BUGS = [
    ("n + 1", "n + 1 + (n == 10)", "tests/test_outer.py::test_outer"),
    ("n + 1", "min(n, 50) + 1", "tests/test_dynamic.py::test_dynamic"),
    ("n * 2", "n * 5", "tests/test_handlers.py::test_handlers"),
    ("n * 3", "n * 4", "tests/test_cache.py::test_second"),
    ("[1]", "[2]", "tests/test_made.py::test_second"),
    ("return 2", "return 3", "tests/test_heir.py::TestBox::test_size"),
    ("LIMIT = 5", "LIMIT = 6", "tests/test_handlers.py::test_handlers"),
]


async def caught_by(workspace, old, new):
    return (await workspace.verify("lib/core.py", old, new)).failing_tests[:1]


async def build(workspace):
    return await workspace.build_map()


@pytest.mark.slow
async def test_indirect_tests_are_found_with_and_without_the_map(workspace):
    workspace.write(LIB)
    for right in ("1 + n", "n + 1 + 0"):  # The first right edit completes the map.
        assert [await caught_by(workspace, old, new) for old, new, _ in BUGS] == [[test] for *_, test in BUGS]
        report = await workspace.verify("lib/core.py", "n + 1", right)
        assert report.verdict == "verified"
    assert report.selection == "by the test map" and report.tests.ran < 10


@pytest.mark.slow
async def test_the_map_is_kept_on_disk_renewed_in_part_and_not_trusted_when_stale(workspace):
    workspace.write(LIB)
    assert await build(workspace) == 29
    await workspace.engine.aclose()
    assert await build(workspace) == 0
    api = workspace.root / "lib/api.py"
    api.write_text(api.read_text().replace("core.base(n)", "core.behind_cache(n) - 19"))
    tests = workspace.root / "tests/test_handlers.py"
    tests.write_text(tests.read_text() + "\n\ndef test_new():\n    assert core.behind_cache(50) == 150\n")
    assert await caught_by(workspace, "n * 3", "n * 3 + (n == 10)") == ["tests/test_outer.py::test_outer"]
    assert await caught_by(workspace, "n * 3", "min(n, 20) * 3") == ["tests/test_handlers.py::test_new"]
    assert await build(workspace) == 2


async def test_the_map_is_not_trusted_once_a_data_file_has_changed(workspace):
    workspace.write(LIB).write("""
        -- tests/mode.txt --
        -- tests/test_mode.py --
        from pathlib import Path
        from lib import api


        def test_mode():
            assert not Path("tests/mode.txt").read_text() or api.outer(70) == 71
    """)
    await build(workspace)
    workspace.write("-- tests/mode.txt --\nthorough\n")
    assert await caught_by(workspace, "n + 1", "n + 1 + (n == 70)") == ["tests/test_mode.py::test_mode"]


async def test_a_long_map_is_built_only_with_consent_and_asked_about_once(workspace, monkeypatch):
    monkeypatch.setattr("assay.testing.mapping.ASK_ABOVE_SECONDS", 0)
    monkeypatch.setattr("assay.testing.mapping._SAMPLE_SECONDS", 1e-6)
    workspace.write(LIB)
    asked = []

    async def refuse(seconds):
        asked.append(seconds)
        return False

    assert [await workspace.build_map(refuse) for _ in range(2)] == [None, None]
    assert len(asked) == 1
    assert await build(workspace) == 29


@pytest.mark.slow
async def test_a_failing_test_that_names_do_not_lead_to_must_still_be_cured(workspace, model):
    workspace.write(LIB)
    core = workspace.root / "lib/core.py"
    core.write_text(core.read_text().replace("n + 1", "min(n, 50) + 1"))
    model([fenced("def base(n):\n    return min(n, 60) + 1"), fenced("def base(n):\n    return n + 1")])
    report = (await workspace.run("fix")).report
    assert (report.verdict, report.iterations, report.fixed_tests) == (
        "verified",
        2,
        ["tests/test_dynamic.py::test_dynamic"],
    )


@pytest.mark.slow
async def test_an_old_failure_far_from_the_edit_is_not_blamed_and_hides_nothing(workspace):
    workspace.write("""
        -- m.py --
        def f(n):
            return n


        def g(n):
            return f(n)
        -- test_m.py --
        import pytest
        import m


        def test_near():
            assert m.f(0) == 0


        @pytest.mark.parametrize("n", range(60))
        def test_far(n):
            assert m.g(n) == n and n != 3
    """)
    right = await workspace.verify("m.py", "return n", "return n + 0")
    assert (right.verdict, right.failing_tests, right.fixed_tests) == (
        "verified",
        ["test_m.py::test_far[3]"],
        [],
    )
    assert "test_far[5" in (await workspace.verify("m.py", "return n", "return min(n, 50)")).message


@pytest.mark.slow
async def test_a_suite_too_large_to_load_is_tried_where_it_is_nearest_and_proves_nothing(workspace):
    padding = "# Test files like these add up to more than the budget can load.\n" * 700
    far = "from lib.api import outer\n\ndef test_far():\n    assert outer({0}) == {0} + 1\n"
    workspace.write(
        LIB + "".join(f"-- tests/test_far_{n}.py --\n{padding}{far.format(n)}" for n in range(50, 80))
    )
    workspace.flags |= {"test_budget": 20}
    assert await caught_by(workspace, "n + 1", "n + 1 + (n == 1)") == ["tests/test_base.py::test_base"]
    # A new constant cannot be swapped in, so this failure is found by an import.
    edits = [("lib/core.py", "n + 1", "n + STEP"), ("lib/core.py", "def base", "STEP = 2\n\n\ndef base")]
    assert (await workspace.verify_all(edits)).verdict == "failed"
    session, file = workspace.open("lib/core.py"), workspace.root / "lib/core.py"
    cut = await session.verify({file: file.read_text().replace("n + 1", "n + 1 + (n == 79)")})
    report = cut.report
    assert (report.verdict, report.selection, report.unloaded) == ("unproven", "the nearest test files", 37)
    assert report.gaps == ["the test budget is too short to load at least 37 more test files"]
    whole = await workspace.verify("lib/core.py", "n + 1", "n + 1 + (n == 79)", test_budget=600)
    assert (whole.verdict, whole.failing_tests) == ("failed", ["tests/test_far_79.py::test_far"])
    file.write_text(file.read_text().replace("n + 1", "n + 1 if n != 79 else n"))
    unseen = (await workspace.run("fix", "lib/core.py::base")).report
    assert unseen.verdict == "failed" and "no time for at least 37 more test files" in unseen.message
    found = (await workspace.run("fix", search_budget=120)).report
    assert (found.proposer, found.fixed_tests) == ("search", ["tests/test_far_79.py::test_far"])


@pytest.mark.parametrize(("first", "verdict", "ran"), [("== 1", "failed", 1), ("== 0", "verified", 3)])
async def test_a_first_run_stops_at_a_failure_in_the_changed_lines_unless_it_is_old(
    workspace, first, verdict, ran
):
    workspace.write(f"""
        -- m.py --
        def f():
            return 1
        -- test_m.py --
        from importlib import import_module

        hidden = getattr(import_module("M".lower()), "F".lower())

        def test_first():
            assert hidden() {first}

        def test_second():
            assert hidden()

        def test_third():
            assert hidden()
    """)
    report = await workspace.verify("m.py", "1", "2")
    assert (report.verdict, report.tests.ran) == (verdict, ran)
