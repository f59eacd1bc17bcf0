import pytest

import assay
from assay.engine.request.bare_asserts import as_test_module, examples_in
from mock_model import fenced

pytestmark = pytest.mark.usefixtures("lean_python")

ADD = "def add(a, b):\n    return a + b\n"


@pytest.mark.parametrize(
    ("prompt", "code", "tests", "action"),
    [
        ("Write add(a, b).", "", "assert add(1, 2) == 3", "generate"),
        ("Write add, so that add(1, 2) returns 3.", "", None, "generate"),
        ("", 'def add(a, b):\n    """\n    >>> add(1, 2)\n    3\n    """\n', None, "generate"),
        ("", ADD.replace("+", "*"), "def check(f):\n    assert f(1, 2) == 3\n\ncheck(add)", "fix"),
        (
            "Tidy it.",
            "def add(a, b):\n    c = a + b\n    return c\n",
            "from solution import add\ndef test():\n    assert add(1, 2) == 3",
            "refine",
        ),
    ],
)
@pytest.mark.sample(2)
def test_solve_chooses_the_action_and_uses_whatever_tests_there_are(model, prompt, code, tests, action):
    model([fenced(ADD)])
    report = assay.solve(prompt, code, tests)
    assert (report["verdict"], report["action"]) == ("verified", action)
    assert report["final_code"].endswith("    return a + b\n")


@pytest.mark.slow
async def test_a_failure_leaves_the_code_as_it_was_even_inside_a_running_loop(model):
    model([fenced(ADD)])
    report = assay.solve("", "def add(a, b):\n    return 0\n", "assert add(1, 2) == 4")
    assert (report["verdict"], report["final_code"]) == ("failed", "def add(a, b):\n    return 0\n")


@pytest.mark.parametrize(
    ("prose", "claims"),
    [
        ("add(1, 2) -> 3, and add(2, 2) == 4.", ["add(1, 2) == 3", "add(2, 2) == 4"]),
        ("`add([1], [2])` returns `[1, 2]`", ["add([1], [2]) == [1, 2]"]),
        (">>> add('a', 'b')\n'ab'", ["add('a', 'b') == 'ab'"]),
        ("add(0.1, 0.2) ➞ 0.3", ["add(0.1, 0.2) == pytest.approx(0.3)"]),
        ("add(a, b) returns 3 times the sum", []),
        ("add(1, 2) == 1 + 2", []),
        ("add(1, 2) returns 4 instead of 3", []),
    ],
)
def test_examples_in_prose(prose, claims):
    assert [line.removeprefix("assert ") for line in examples_in(prose, ADD).splitlines()[1:]] == claims


def test_bare_asserts_become_one_test_each_unless_they_share_state():
    assert as_test_module("assert f(1)\nassert f(2)").count("def test_") == 2
    assert as_test_module("s = S()\nassert s.pop()\nassert not s.pop()").count("def test_") == 1
