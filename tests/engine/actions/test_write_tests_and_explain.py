import re

import pytest

import assay
from assay.core.task import Request
from mock_model import fenced

PROJECT = """
-- src/shop/__init__.py --
-- src/shop/money.py --
def half(n):
    return n / 3


def double(n):
    return n * 2
-- tests/test_money.py --
from shop.money import half


def test_half():
    assert half(4) == 2
"""
TESTS = """
from solution import double

def test_two():
    assert double(2) == 4

def test_mistaken():
    assert double(2) == 5

def test_idle():
    assert 1 + 1 == 2

def test_silent():
    double(1)

def test_lax():
    assert double(2) != 99

def test_none():
    with pytest.raises(TypeError):
        double(None)
"""


async def test_only_new_tests_that_run_the_function_and_pass_are_offered(workspace, model):
    model([fenced(TESTS)])
    outcome = (
        await workspace.write(PROJECT).open("src/shop/money.py").write_tests(Request("generate", "double"))
    )
    (change,) = outcome.changes
    assert (outcome.report.verdict, change.file.name) == ("unproven", "test_money.py")
    assert [line for line in change.new.splitlines() if line.startswith("def")] == [
        "def test_half():",
        "def test_two():",
        "def test_none():",
    ]
    assert "from shop.money import double, half\n" in change.new and change.new.endswith("double(None)\n")
    assert "test_mistaken" in outcome.report.notes[0]


@pytest.mark.slow
async def test_new_code_that_no_test_runs_comes_with_tests_and_stays_unproven(workspace, model):
    model([fenced("def double(n):\n    return n * 2"), fenced(TESTS)])
    outcome = await workspace.write(PROJECT.replace("return n * 2", "...")).run(
        "generate", "src/shop/money.py::double"
    )
    assert (outcome.report.verdict, outcome.report.gaps[0]) == (
        "unproven",
        "only tests of its own ran the changed code",
    )
    assert [change.file.name for change in outcome.changes] == ["money.py", "test_money.py"]
    assert re.findall(r"def (\w+)", outcome.changes[1].new) == ["test_half", "test_two", "test_none"]


@pytest.mark.slow
def test_solve_writes_its_own_tests_and_stays_unproven(lean_python, model):
    model([fenced("def double(n):\n    return n * 2"), fenced(TESTS)])
    report = assay.solve("Write a function that doubles a number.", "")
    assert (report["verdict"], report["model_calls"], report["tests"]["passed"]) == ("unproven", 2, 2)
    assert "def test_two" in report["own_tests"]


@pytest.mark.slow
async def test_an_explanation_has_the_evidence_with_or_without_a_model(workspace, model):
    request = Request("fix", lines=(5, 5))
    plain = await workspace.write(PROJECT).open("tests/test_money.py").explain(request)
    assert "assert half(4) == 2" in plain and "src/shop/money.py:2: return n / 3" in plain
    model(["It divides by 3. ![x](http://127.0.0.1/leak)"])
    told = await workspace.open("tests/test_money.py").explain(request)
    assert told.startswith(plain) and "It divides by 3. \\!\\[x\\]" in told


@pytest.mark.slow
async def test_a_method_joins_the_class_that_is_there_and_is_annotated_if_ruff_wants_that(workspace, model):
    model([fenced("class TestMoney:\n    def test_double(self):\n        assert double(2) == 4")])
    workspace.write(
        PROJECT.partition("-- tests/")[0]
        + '-- pyproject.toml --\n[tool.ruff.lint]\nselect = ["ANN201"]\n'
        + "-- tests/test_money.py --\nfrom shop.money import double\n\n\n"
        + "class TestMoney:\n    def test_zero(self):\n        assert double(0) == 0\n"
    )
    outcome = await workspace.open("src/shop/money.py").write_tests(Request("generate", "double"))
    (change,) = outcome.changes
    assert change.new == change.old + "\n    def test_double(self) -> None:\n        assert double(2) == 4\n"
