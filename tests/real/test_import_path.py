"""A change that comes to need a folder which Assay puts on the import path, beside plain pytest from a shell."""

import sys
from pathlib import Path

import pytest

from assay.core.task import CheckRequest
from projects import commit
from real.test_generated_tests import EXTENDS_THE_PATH, from_a_shell

ADD = "def add(a, b):\n    return a + b\n"
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
IN_SRC = f"-- src/calc.py --\n{ADD}{EXTENDS_THE_PATH}"
CONFIGURED = '-- pyproject.toml --\n[tool.pytest.ini_options]\npythonpath = ["src"]\n'
BY_SETTING = (
    f"{CONFIGURED}-- src/calc.py --\n{ADD}-- src/one.py --\nONE = 1\n-- tests/test_calc.py --\n{TEST}"
)
BY_CONFTEST = f"-- conftest.py --\n-- calc.py --\n{ADD}-- tests/test_calc.py --\n{TEST}"
NEW_TEST = {"tests/test_calc.py": TEST}
MAKEFILE = "-- Makefile --\ntest:\n\t{}\n"

CASES = {
    "a test that is collected first": (IN_SRC, NEW_TEST, "failed"),
    "a test that is collected after the path is extended": (IN_SRC, {"tests/test_zero.py": TEST}, "verified"),
    "a test where the path is configured": (CONFIGURED + IN_SRC, NEW_TEST, "verified"),
    "a test where an install may give the path": (
        f'-- pyproject.toml --\n[project]\nname = "calc"\n{IN_SRC}',
        NEW_TEST,
        "unproven",
    ),
    "source that imports a neighbour": (
        BY_SETTING,
        {"src/calc.py": f"from one import ONE\n\n\n{ADD.replace('+ b', '+ b * ONE')}"},
        "verified",
    ),
    "a function that imports from the top": (
        BY_SETTING + MAKEFILE.format("pytest"),
        {"src/calc.py": "def add(a, b):\n    from src.one import ONE\n\n    return a + b * ONE\n"},
        "failed",
    ),
    "the setting goes": (BY_SETTING, {"pyproject.toml": "[tool.pytest.ini_options]\n"}, "failed"),
    "conftest.py goes": (BY_CONFTEST + MAKEFILE.format("pytest"), {"conftest.py": None}, "failed"),
    "conftest.py goes, and no step says how pytest is started": (
        BY_CONFTEST,
        {"conftest.py": None},
        "unproven",
    ),
}


async def check(workspace, start, texts):
    commit(workspace.write("-- pyproject.toml --\n").write(start).root)
    for path, text in texts.items():
        file = workspace.root / path
        file.unlink() if text is None else file.write_text(text)
    return (await workspace.open().check(CheckRequest())).report


@pytest.mark.parametrize("name", CASES)
@pytest.mark.sample(1)
async def test_the_verdict_agrees_with_plain_pytest(workspace, name):
    start, texts, verdict = CASES[name]
    report = await check(workspace, start, texts)
    plain = from_a_shell([Path(sys.executable).with_name("pytest")], workspace.root)
    assert (report.verdict, plain.returncode == 0) == (verdict, verdict == "verified"), report.message
    assert ("plain `pytest`" in report.model_dump_json().lower()) == (verdict != "verified")


@pytest.mark.slow
async def test_a_step_that_starts_pytest_as_a_module_has_the_projects_folder(workspace):
    report = await check(workspace, BY_CONFTEST + MAKEFILE.format("python -m pytest"), {"conftest.py": None})
    assert report.verdict != "failed" and "plain `pytest`" not in report.model_dump_json().lower()
