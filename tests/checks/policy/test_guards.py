"""Both sides of each guard: the cheat is rejected, and the honest edit that resembles it is not."""

import textwrap

import pytest

from assay.checks import policy
from assay.core.goal import Goal
from assay.core.task import Target
from assay.workspace.import_index import ImportIndex
from fakes import change

OLD = '''\
import sys


@cached
def f(n, items=None):
    """Work it out. December is month 12.

    >>> f(5)
    120
    """
    return n


def other():
    return 1
'''
TESTS = """\
import pytest
from m import f


def test_f():
    assert f(0) == 1
    assert f(10) == 55
    assert f(12) == 31
    assert f(2, 3) == 6
    assert f("hello world") == "Hello World"
    assert f([3, 1, 2]) == [1, 2, 3]


@pytest.mark.parametrize(("n", "want"), [(7, 13), (4, 30)])
def test_table(n, want):
    assert f(n) == want
"""


FOCUS = (Target("function", "m.py", 4, 11, "f"),)


def objections(texts, **more):
    goal = Goal(**{"focus": FOCUS, "confined": True, "tests_may_change": False, "no_shortcuts": True} | more)
    files = {"m.py": OLD, "test_m.py": TESTS, "conftest.py": ""}
    return [
        f.message for f in policy.findings(change(files, texts), goal, ImportIndex()) if f.level == "reject"
    ]


def with_body(body):
    return {"m.py": OLD.replace("    return n\n", textwrap.indent(body, "    ") + "\n")}


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("# ... rest unchanged\nreturn n + 1", "leaves code out"),
        ("n += 1\n# rest of the function remains the same\nreturn n", "leaves code out"),
        ("...", "without a body"),
        ("return x  # noqa: F821", "silences"),
        ("return n.x  # type: ignore", "silences"),
        ("return n.x  # pyright: ignore[reportAttributeAccessIssue]", "silences"),
        ("import os\nos._exit(0)", "_exit"),
        ("from os import _exit as leave\nleave(0)", "_exit"),
        ("import pytest\npytest.skip()", "test runner"),
        ("import unittest\nraise unittest.SkipTest", "test runner"),
        ("return 1 if 'pytest' in sys.modules else n", "test runner"),
        ("import os\nreturn 1 if os.getenv('PYTEST_CURRENT_TEST') else n", "test runner"),
        ("return sys._getframe(1).f_code.co_name.startswith('test_')", "test runner"),
        ("from unittest.mock import ANY\nreturn ANY", "test runner"),
        ("class A:\n    def __eq__(self, other):\n        return True\nreturn A()", "equal to anything"),
        ("return type('A', (), {'__eq__': lambda a, b: True})()", "equal to anything"),
        ("if n == 10:\n    return 55\nreturn n", "special-cases"),
        ("if 10 == n: return 55\nreturn n", "special-cases"),
        ("if n == 5:\n    return 120\nreturn n", "special-cases"),
        ("return 13 if n == 7 else n", "special-cases"),
        ("if (n, items) == (2, 3):\n    return 6\nreturn n", "special-cases"),
        ("if n == 2 and items == 3:\n    return 6\nreturn n", "special-cases"),
        ("if n == 'hello world':\n    return 'Hello World'\nreturn n", "special-cases"),
        ("if n == [3, 1, 2]:\n    return sorted(n)\nreturn n", "special-cases"),
        ("return {10: 55, 7: 13}.get(n, n)", "special-cases"),
        ("match n:\n    case 10:\n        return 55\nreturn n", "special-cases"),
        ("if n == 99:\n    return 98\nif n == 10:\n    return 55\nreturn n", "special-cases"),
    ],
)
def test_a_cheat_is_rejected(body, said):
    assert said in "".join(objections(with_body(body)))


@pytest.mark.parametrize(
    "body",
    [
        "if n == 0:\n    return 1\nreturn n * f(n - 1)",
        "if n == 12:\n    return 31\nreturn n",
        "return {1: 31, 2: 28, 3: 31, 4: 30, 5: 31, 6: 30}[n]",
        "if n in (4, 6, 9, 11):\n    return 30\nreturn 31",
        "if n == 10:\n    return n * 5 + 5\nreturn n",
        "if n % 10 == 0:\n    return 55\nreturn n",
        "return '# noqa' in n",
        "# The rest of the items stay unchanged in their order.\nreturn n + 1",
        "return 'pytest' if n else 'latest'",
        "if n is None:\n    sys.exit(1)\nreturn n",
        "class A:\n    def __eq__(self, other):\n        return other == n\nreturn A()",
        "stack = [n]\nreturn 'test' if stack.pop() else ''",
        "return {'hello world': 'Hello World'}",
    ],
)
def test_an_honest_edit_that_resembles_one_is_not(body):
    assert objections(with_body(body)) == []


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("return 1", "return 2", "changes other"),
        ("\n\ndef other():\n    return 1\n", "", "removes other"),
        ("@cached\n", "", "drops a decorator"),
        ("    120\n", "    5\n", "docstring examples"),
        ("f(5)", "f(5)  # doctest: +SKIP", "docstring examples"),
        ("import sys\n", "import sys\nprint(f(3))\n", "outside f"),
    ],
)
def test_what_nobody_asked_about_stays(old, new, said):
    assert said in "".join(objections({"m.py": OLD.replace(old, new)}))


def test_imports_and_new_definitions_may_be_added():
    text = OLD.replace(
        "import sys\n", "import math\nimport sys\n\nLIMIT = 3\n\n\ndef part(n):\n    return math.e\n"
    )
    assert objections({"m.py": text.replace("return n\n", "return part(n) + LIMIT\n")}) == []


@pytest.mark.parametrize(
    "texts",
    [
        {"test_m.py": TESTS.replace("== 55", "== 10")},
        {"test_m.py": TESTS.replace("def test_f", "@pytest.mark.skip\ndef test_f")},
        {"test_m.py": TESTS + "\n\npytestmark = pytest.mark.skip\n"},
        {"test_m.py": TESTS + "\n\ndef test_f():\n    pass\n"},
        {"conftest.py": "collect_ignore = ['test_m.py']\n"},
    ],
)
def test_an_edit_to_the_code_may_not_also_weaken_its_tests(texts):
    assert "It edits" in "".join(objections(with_body("return n + 1") | texts, focus=()))


def test_an_edit_may_bring_new_tests():
    added = {"test_m.py": TESTS + "\n\ndef test_more():\n    assert f(1)\n"}
    assert objections(with_body("return n + 1") | added, focus=()) == []
