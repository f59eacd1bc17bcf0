"""A small repository with a right edit and a wrong one, and its verdict from Assay and from plain pytest."""

import subprocess

from assay.core.task import CheckRequest

PROJECT = """
-- pyproject.toml --
[tool.pytest.ini_options]
pythonpath = ["."]
-- m.py --
def f(x):
    return x + 1
-- tests/test_one.py --
from m import f


def test_one():
    assert f(1) == 2
"""
SECOND_TEST = """
-- more/test_three.py --
from m import f


def test_three():
    assert f(3) == 4
"""
DATA_TEST = """
-- data.csv --
3,4
-- tests/test_data.py --
from pathlib import Path

from m import f


def test_not_empty():
    assert Path("data.csv").read_text()


def test_values():
    given, expected = map(int, Path("data.csv").read_text().split(",")[:2])
    assert f(given) == expected
"""
RIGHT, WRONG = "1 + x", "x * 2"
"""Only the second test, or the one that reads the data, tells them apart."""
VERDICTS = {RIGHT: "verified", WRONG: "failed"}


def set_body(root, expression):
    (root / "m.py").write_text(f"def f(x):\n    return {expression}\n")


def pytest_says(root):
    command = ["python", "-B", "-m", "pytest", "-qp", "no:cacheprovider"]
    status = subprocess.run(command, cwd=root, capture_output=True, check=False).returncode
    return {0: "verified", 1: "failed", 2: "failed"}[status]


async def check(workspace, **request):
    async with workspace.open() as session:
        return (await session.check(CheckRequest(**request))).report


async def assert_agrees_with_pytest(workspace):
    for expression, verdict in VERDICTS.items():
        set_body(workspace.root, expression)
        report = await check(workspace)
        assert report.verdict == pytest_says(workspace.root) == verdict, report.message
        assert not report.fixed_tests
