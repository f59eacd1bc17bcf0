import ast

import pytest

from assay.syntax.new_tests import TestFile, read_tests

EXISTING = """from stack import Stack


class TestStack:
    def test_empty(self):
        assert not Stack()


class TestOther:
    def test_other(self):
        assert 1
"""
PUSH = "def test_push(self):\n    assert Stack().push(1)\n"
INDENTED = "    def test_push(self):\n        assert Stack().push(1)\n"


def added(reply: str, file: TestFile) -> str:
    written = read_tests(
        [(ast.parse(reply), reply.splitlines())], file.classes, "from stack import Stack", file
    )
    return written.added_to(file.text, written.tests)


@pytest.mark.parametrize(
    "reply", [PUSH, f"class TestStack:\n    def test_empty(self):\n        assert 0\n\n{INDENTED}"]
)
def test_a_method_joins_its_class_and_replaces_nothing(reply):
    expected = EXISTING.replace("Stack()\n", f"Stack()\n\n{INDENTED}")
    assert added(reply, TestFile(EXISTING, "Stack.push")) == expected


def test_a_method_brings_only_the_members_that_it_uses():
    members = "    FULL = 3\n    SPARE = 4\n    def test_full(self):\n        assert Stack(self.FULL)\n"
    text = added(f"class TestStack:\n{members}", TestFile(EXISTING, "Stack.push"))
    assert "    FULL = 3\n\n    def test_full" in text and "SPARE" not in text


@pytest.mark.parametrize("reply", [PUSH, PUSH.replace("self", ""), f"class TestStack:\n{INDENTED}"])
def test_under_unittest_a_test_becomes_a_method_of_a_test_case(reply):
    text = added(reply, TestFile("", "Stack.push", "unittest.TestCase"))
    assert text.startswith("import unittest\n")
    assert text.rstrip().endswith(f"class TestStack(unittest.TestCase):\n{INDENTED}".rstrip())


def test_a_new_import_goes_below_what_extends_the_path():
    existing = "import sys\n\nsys.path.insert(0, 'src')\n\nfrom other import ONE\n"
    text = added(PUSH.replace("self", ""), TestFile(existing, "Stack.push"))
    assert text.index("sys.path") < text.index("from stack import Stack") < text.index("def test_push")
