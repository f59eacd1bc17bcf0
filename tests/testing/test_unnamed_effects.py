"""Edits that break a test by a route that no name shows. Each is compared with pytest."""

import subprocess
import sys
from pathlib import Path

import pytest

from assay.core.task import CheckRequest
from assay.engine.actions.affected import affected_tests
from assay.evals.txtar import split_archive
from projects import commit

SETTINGS = "-- pytest.ini --\n[pytest]\naddopts = -p no:asyncio\npythonpath = .\nfilterwarnings = error\n"
REGISTRY = """
-- hub.py --
FORMATS = {}


def register(name):
    FORMATS[name] = 1
-- plugins.py --
from hub import register

register("csv")
-- use.py --
import plugins
from hub import FORMATS


def use():
    return FORMATS["csv"]
-- extra.py --
from hub import register

register("xml")
-- test_extra.py --
import extra


def test_extra():
    assert extra
-- test_use.py --
import hub
from use import use


def test_use():
    assert use()
"""
SHAPES = """
-- shapes.py --
import enum
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields


class Shape(ABC):
    def area(self):
        return 0

    @classmethod
    def send(cls, to):
        return 1


class Box(Shape):
    def area(self):
        return super().area() + 1


class Dot(Shape):
    pass


class Base(enum.Enum):
    pass


class Color(Base):
    RED = 1


@dataclass
class Row:
    size: int


def notify(shape):
    return shape.send(to="a")


def parse(text):
    return [field.type(text) for field in fields(Row)]


def digits(text):
    return re.findall(r"\\d+", text)
-- pkg/__init__.py --
-- pkg/util.py --
def one():
    return 1
-- pkg/first.py --
import pkg.util


def nothing():
    return None
-- pkg/second.py --
import pkg.first


def two():
    return pkg.util.one() + 1
-- logo.txt --
small
-- tests/inner/__init__.py --
-- tests/inner/helpers.py --
SIZE = 1
-- tests/inner/test_relative.py --
from .helpers import SIZE


def test_size():
    assert SIZE
-- tests/unit/test_shapes.py --
import os
from unittest.mock import create_autospec

import pytest

import pkg.second
from shapes import Box, Color, Dot, Shape, digits, notify, parse


def test_box():
    assert Box().area() and Box.send("a")


def test_dot():
    assert Dot()


def test_notify():
    assert notify(create_autospec(Shape))


def test_color():
    with pytest.raises(ValueError):
        Color(9)


def test_parse():
    assert parse("1") == [1]


def test_digits():
    assert digits("1")


def test_two():
    assert pkg.second.two() == 2


def test_logo():
    assert os.path.getsize("logo.txt") < 10
"""
HOOK = "RED = 1\n\n    @classmethod\n    def _missing_(cls, value):\n        return cls.RED"
ONLY_CSV = "def test_only_csv():\n    assert list(hub.FORMATS) == ['csv']\n\n\ndef test_use"


def edit(workspace, path, old, new):
    """With no `old`, the file is new. With no `new`, it is deleted."""
    file = workspace.root / path
    if new is None:
        file.unlink()
    else:
        file.parent.mkdir(exist_ok=True)
        assert old is None or old in file.read_text()
        file.write_text(new if old is None else file.read_text().replace(old, new, 1))


def pytest_fails(root):
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    return subprocess.run(command, cwd=root, capture_output=True, check=False).returncode != 0


async def verdict_beside_pytest(workspace):
    report = (await workspace.open(checkers="ruff,-ruff,-pyright").check(CheckRequest())).report
    return report.verdict, pytest_fails(workspace.root)


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("project", "path", "old", "new"),
    [
        pytest.param(REGISTRY, "test_use.py", "def test_use", ONLY_CSV, id="another file's import"),
        pytest.param(SHAPES, "tests/inner/__init__.py", "", None, id="a package no more"),
        pytest.param(SHAPES, "shapes.py", "    def area", "    @abstractmethod\n    def area", id="abstract"),
        pytest.param(SHAPES, "shapes.py", "cls, to", "cls, who", id="autospec"),
        pytest.param(SHAPES, "shapes.py", "RED = 1", HOOK, id="a private hook"),
        pytest.param(SHAPES, "shapes.py", 'r"', '"', id="an escape"),
        pytest.param(
            SHAPES, "shapes.py", "import enum", "from __future__ import annotations\nimport enum", id="future"
        ),
        pytest.param(SHAPES, "pkg/first.py", "import pkg.util", "import pkg", id="a submodule"),
        pytest.param(SHAPES, "logo.txt", "small", "very much larger", id="a size"),
        pytest.param(
            SHAPES, "tests/api/test_shapes.py", None, "def test_it():\n    assert 1\n", id="namesakes"
        ),
    ],
)
async def test_an_edit_that_pytest_fails_is_rejected(workspace, project, path, old, new):
    commit(workspace.write(SETTINGS + project).root)
    await workspace.build_map()
    edit(workspace, path, old, new)
    assert await verdict_beside_pytest(workspace) == ("failed", True)


HISTORIES = sorted((Path(__file__).parents[2] / "fixtures" / "selection").glob("*.txt"))
"""Each is a project and then some edits, of which only the last breaks a test."""
SLOW_TEST = "-- tests/test_slow.py --\nimport time\n\n\ndef test_slow():\n    time.sleep(0.4)\n"
"""With it, running the whole suite as a precaution is not cheap."""


@pytest.mark.slow
@pytest.mark.parametrize("file", HISTORIES, ids=lambda file: file.stem)
async def test_the_edit_of_a_history_that_pytest_fails_is_rejected(workspace, file):
    project, *edits = file.read_text().split("== edit ==\n")
    if "pydantic" in project:  # The usual Python of these projects has only pytest.
        workspace.flags["python"] = sys.executable
    commit(workspace.write(SETTINGS + SLOW_TEST + project).root)
    await workspace.build_map()
    for files in edits:
        for path, text in split_archive(files)[1]:
            edit(workspace, path, None, None if text == "(deleted)\n" else text)
        verdict, fails = await verdict_beside_pytest(workspace)
        assert fails == (verdict == "failed") == (files == edits[-1]), verdict
        commit(workspace.root)


@pytest.mark.slow
async def test_a_failure_for_want_of_a_deleted_test_is_new_at_the_second_check_too(workspace):
    project, edited = (HISTORIES[0].parent / "needed-test-deleted.txt").read_text().split("== edit ==\n")
    commit(workspace.write(SETTINGS + SLOW_TEST + project).root)
    workspace.write(edited)
    assert [await verdict_beside_pytest(workspace) for _ in range(2)] == [("failed", True)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("meanwhile", ["nothing", "a restart", "a commit and a restart"])
async def test_results_of_a_later_snapshot_do_not_serve_once_half_of_it_is_taken_back(workspace, meanwhile):
    commit(workspace.write(SETTINGS + REGISTRY).root)
    await workspace.build_map()
    for path in ("plugins.py", "use.py"):
        edit(workspace, path, "csv", "tsv")
    edit(workspace, "test_use.py", "import hub", "import hub  # Nearer to this snapshot than to the first.")
    assert (await verdict_beside_pytest(workspace))[1] is False
    if "commit" in meanwhile:
        commit(workspace.root)
        edit(workspace, "use.py", "def use", "def other():\n    return 1\n\n\ndef use")
        commit(workspace.root)
    if "restart" in meanwhile:
        await workspace.engine.aclose()
    edit(workspace, "plugins.py", "tsv", "csv")
    assert await verdict_beside_pytest(workspace) == ("failed", True)


@pytest.mark.slow
@pytest.mark.parametrize("restarted", [False, True])
async def test_the_first_checks_own_edits_can_be_compared_with_after_they_are_gone(workspace, restarted):
    commit(workspace.write(SETTINGS + SLOW_TEST + REGISTRY).root)
    edit(workspace, "extra.py", "xml", "html")
    await verdict_beside_pytest(workspace)
    if restarted:
        await workspace.engine.aclose()
    edit(workspace, "extra.py", "html", "yaml")
    report = (await workspace.open(checkers="ruff,-ruff,-pyright").check(CheckRequest())).report
    assert not report.whole_suite and report.tests.reused


READ_FIRST = """
-- early.py --
import hub


def count():
    return len(hub.FORMATS)


AT_THE_START = count()
-- conftest.py --
import early
import plugins

NAMES = []


def pytest_configure(config):
    assert early.AT_THE_START == 0
"""


@pytest.mark.slow
async def test_a_statement_that_ran_before_every_changed_one_cannot_have_read_their_effects(workspace):
    commit(workspace.write(SETTINGS + SLOW_TEST + REGISTRY + READ_FIRST).root)
    await workspace.build_map()
    edit(workspace, "plugins.py", 'register("csv")', 'register("csv")\nregister("tsv")')
    edit(workspace, "conftest.py", "NAMES = []", "NAMES = []\nlen(NAMES)")
    report = (await workspace.open(checkers="ruff,-ruff,-pyright").check(CheckRequest())).report
    assert not report.whole_suite and report.tests.reused


FROZEN = """
-- m.py --
def f():
    return 1
-- test_a.py --
import os
import unittest

import m


class Frozen(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        os.environ["FROZEN_AT"] = os.urandom(8).hex()
        cls.addClassCleanup(os.environ.pop, "FROZEN_AT")

    def test_first(self):
        assert m.f()

    def test_second(self):
        assert os.environ["FROZEN_AT"]

    def test_third(self):
        assert m.f()
"""


@pytest.mark.slow
async def test_what_a_class_sets_up_and_undoes_costs_no_later_test(workspace):
    commit(workspace.write(SETTINGS + SLOW_TEST + FROZEN).root)
    await workspace.build_map()
    report = await workspace.verify("m.py", "return 1", "return 2 - 1", checkers="ruff,-ruff,-pyright")
    assert (report.verdict, report.tests.reused) == ("verified", 1)


STARTUP = """
-- hub.py --
FORMATS = {}


def register(function):
    FORMATS[function.__name__] = function
    return function


def count():
    return len(FORMATS)
-- early.py --
from hub import count

AT_FIRST = count()
-- plugins.py --
from hub import register


@register
def csv():
    return 1
-- late.py --
from hub import count

AT_LAST = count()
-- conftest.py --
import early
import plugins
import late
-- test_counts.py --
import early
import late


def test_early():
    assert early.AT_FIRST == 0


def test_late():
    assert late.AT_LAST == 1
"""


@pytest.mark.slow
async def test_a_new_registration_reaches_only_the_statements_that_run_after_it(workspace):
    commit(workspace.write(SETTINGS + STARTUP).root)
    await workspace.build_map()
    edit(workspace, "plugins.py", "return 1", "return 1\n\n\n@register\ndef tsv():\n    return 2")
    found = await affected_tests(workspace.open(), CheckRequest(), "")
    assert [test.id for test in found.tests] == ["test_counts.py::test_late"]


@pytest.mark.slow
async def test_an_example_that_lacks_a_module_and_that_the_project_never_runs_is_no_gap(workspace):
    source = 'def f():\n    """\n    >>> import plotting_library\n    >>> f()\n    1\n    """\n    return 1\n'
    workspace.write(f"-- m.py --\n{source}-- test_m.py --\nimport m\n\n\ndef test_f():\n    assert m.f()\n")
    assert (await workspace.verify("m.py", "return 1", "return 2 - 1")).verdict == "verified"


@pytest.mark.slow
async def test_a_test_that_skips_itself_when_alone_is_not_taken_for_flaky(workspace):
    workspace.write("""
        -- m.py --
        READY = []


        def f():
            return 1
        -- test_a.py --
        import m


        def test_prepare():
            m.READY.append(m.f())
        -- test_b.py --
        import pytest

        import m


        def test_f():
            if not m.READY:
                pytest.skip("it needs the earlier test")
            assert m.f() == 1
    """)
    report = await workspace.verify("m.py", "return 1", "return 2")
    assert (report.verdict, report.failing_tests) == ("failed", ["test_b.py::test_f"])


LOADED_BY_PATH = """
-- plugin.py --
from pathlib import Path

if Path:
    NAME = Path("a").name
-- m.py --
def early():
    return 1
-- test_a.py --
from importlib.util import module_from_spec, spec_from_file_location

import m


def test_loads():
    spec = spec_from_file_location("plugin", "plugin.py")
    spec.loader.exec_module(module_from_spec(spec))
    assert m.early()
-- test_b.py --
import time


def test_imports():
    import plugin

    time.sleep(0.4)
    assert plugin.NAME
"""


@pytest.mark.slow
async def test_what_runs_after_a_module_that_was_loaded_by_path_is_not_that_modules_doing(workspace):
    commit(workspace.write(SETTINGS + LOADED_BY_PATH).root)
    await workspace.build_map()
    report = await workspace.verify("m.py", "return 1", "return 2 - 1", checkers="ruff,-ruff,-pyright")
    assert (report.verdict, report.tests.reused) == ("verified", 1)


BROKEN_CONFTEST = """
-- shop/__init__.py --
def f():
    return 1
-- shop/tests/__init__.py --
-- shop/tests/conftest.py --
raise ValueError
-- shop/tests/test_it.py --
import shop


def test_f():
    assert shop.f()
"""


async def test_a_conftest_that_failed_to_load_before_is_a_gap(workspace):
    commit(workspace.write(SETTINGS + BROKEN_CONFTEST).root)
    await workspace.build_map()
    report = await workspace.verify("shop/__init__.py", "return 1", "return 2")
    assert report.verdict == "unproven" and "shop/tests could not be collected" in report.message, (
        report.message
    )


async def test_a_crash_of_pytest_itself_is_named(workspace):
    files = "-- sub/conftest.py --\ndef pytest_of_a_missing_plugin():\n    pass\n-- m.py --\nN = 1\n"
    workspace.write(files + "-- sub/test_m.py --\nimport m\n\n\ndef test_n():\n    assert m.N\n")
    report = await workspace.verify("m.py", "1", "2")
    assert report.verdict == "unproven" and "unknown hook" in report.message, report.message


RELOADED = """
-- config.py --
import os

MODE = os.environ.get("SHOP_MODE", "plain")
-- m.py --
import config


def f():
    return 1
-- test_a.py --
import m


def test_f():
    assert m.f()
-- test_modes.py --
import runpy


def test_another_mode(monkeypatch):
    monkeypatch.setenv("SHOP_MODE", "fancy")
    assert runpy.run_module("config")["MODE"] == "fancy"
"""


@pytest.mark.slow
async def test_a_module_that_a_test_runs_again_with_other_variables_has_not_moved(workspace):
    commit(workspace.write(SETTINGS + SLOW_TEST + RELOADED).root)
    await workspace.build_map()
    report = await workspace.verify("m.py", "return 1", "return 2 - 1", checkers="ruff,-ruff,-pyright")
    assert (report.verdict, report.whole_suite) == ("verified", "")
