"""A generated test is worth having only if the project's own command runs it, from a shell."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from assay.core.task import Request
from mock_model import fenced

CODE = '''def add(a, b):
    return a + b


def half(n):
    """Half of it, rounded down."""
    raise NotImplementedError
'''
HALF = fenced("def half(n):\n    return n // 2")
PLAIN = "from solution import {0}\n\n\ndef test_{0}():\n    assert {1}"
CALLS = {"add": "add(2, 3) == 5", "half": "half(5) == 2"}
EXTENDS_THE_PATH = """
-- src/other.py --
ONE = 1
-- tests/test_other.py --
import os
import sys

SOURCE = os.path.join(os.path.dirname(__file__), "..", "src")
sys.path.insert(0, SOURCE)

from other import ONE


def test_one():
    assert ONE == 1
"""
UNITTEST = """
-- tests/__init__.py --
-- tests/test_other.py --
import unittest


class OtherTests(unittest.TestCase):
    def test_one(self):
        self.assertEqual(1, 1)
"""
DJANGO = """
-- manage.py --
import os
import sys

from django.core.management import execute_from_command_line

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
execute_from_command_line(sys.argv)
-- settings.py --
SECRET_KEY = "made-up"
INSTALLED_APPS = ["shop"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
-- shop/__init__.py --
-- shop/tests.py --
from django.test import TestCase

# Create your tests here.
"""
PACKAGE = """
-- pyproject.toml --
[project]
name = "shop"
version = "1"
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
-- src/shop/__init__.py --
"""


class Layout(NamedTuple):
    source: str
    test: str
    files: str = "-- pyproject.toml --\n"
    command: str = "pytest"


LAYOUTS = {
    "flat": Layout("calc.py", "test_calc.py"),
    "flat, with an empty test folder": Layout(
        "calc.py",
        "tests/test_calc.py",
        '-- pyproject.toml --\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n',
    ),
    "a folder that is no package": Layout(
        "app/calc.py",
        "tests/test_calc.py",
        "-- pyproject.toml --\n-- tests/test_other.py --\ndef test_one():\n    assert 1\n",
    ),
    "src": Layout(
        "src/shop/calc.py", "tests/test_calc.py", "-- pyproject.toml --\n-- src/shop/__init__.py --\n"
    ),
    "sys.path set by tests": Layout(
        "src/calc.py", "tests/test_calc.py", "-- pyproject.toml --" + EXTENDS_THE_PATH
    ),
    "unittest": Layout(
        "calc.py", "tests/test_calc.py", "-- pyproject.toml --" + UNITTEST, "python -m unittest"
    ),
    "installed editable": Layout("src/shop/calc.py", "tests/test_calc.py", PACKAGE),
    "Django": Layout("shop/calc.py", "shop/tests.py", DJANGO, "python manage.py test"),
}
NEED_AN_ENVIRONMENT = ("installed editable", "Django")


def from_a_shell(command, folder):
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))
    }
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=False)


def accept(outcome) -> list[str]:
    assert outcome.has_edit, outcome.report.message
    for change in outcome.changes:
        change.file.parent.mkdir(parents=True, exist_ok=True)
        change.file.write_text(change.new)
    return [change.file.name for change in outcome.changes]


async def generate_both_and_run(workspace, model, layout: Layout, python: Path) -> None:
    def reply(prompt):
        name = next((name for name in CALLS if f"focused tests for `{name}`" in prompt), None)
        return fenced(PLAIN.format(name, CALLS[name])) if name else HALF

    model(reply)
    session = partial(workspace.open, layout.source, python=str(python))
    accept(await session().write_tests(Request("generate", "add")))
    assert Path(layout.test).name in accept(await session().run(Request("generate", "half")))

    program, *arguments = layout.command.split()
    # The file alone must work too, and not only after another has extended the path.
    for only in [[], [layout.test]] if program == "pytest" else [[]]:
        command = [
            python.with_name(program),
            *arguments,
            "-v",
            *(["2"] if "manage.py" in arguments else []),
            *only,
        ]
        done = from_a_shell(command, workspace.root)
        said = done.stdout + done.stderr
        assert done.returncode == 0 and "test_add" in said and "test_half" in said, said
    assert "def test_half" in (workspace.root / layout.test).read_text()


@pytest.mark.parametrize("name", [name for name in LAYOUTS if name not in NEED_AN_ENVIRONMENT])
@pytest.mark.slow
async def test_the_projects_own_command_runs_what_was_generated(workspace, model, name):
    layout = LAYOUTS[name]
    workspace.write(f"{layout.files}-- {layout.source} --\n{CODE}")
    await generate_both_and_run(workspace, model, layout, Path(sys.executable))
    if name == "sys.path set by tests":
        assert (
            "sys.path.insert(0, SOURCE)\n\nfrom calc import add, half"
            in (workspace.root / layout.test).read_text()
        )


@pytest.mark.parametrize("name", NEED_AN_ENVIRONMENT)
@pytest.mark.services
async def test_it_does_in_an_environment_of_the_projects_too(
    workspace, model, environment, tmp_path_factory, name
):
    layout = LAYOUTS[name]
    workspace.write(f"{layout.files}-- {layout.source} --\n{CODE}")
    packages = ["django"] if name == "Django" else ["-e", workspace.root]
    python = environment(tmp_path_factory.mktemp("layout") / "venv", "pytest", *packages)
    await generate_both_and_run(workspace, model, layout, python)
    assert "sys.path" not in (workspace.root / layout.test).read_text()
