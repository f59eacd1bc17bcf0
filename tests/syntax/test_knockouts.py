import pytest

from assay.syntax.knockouts import knockouts
from assay.syntax.statement_diff import compare


@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ("", "AGE = 5", [["AGE = object()", "pass"]]),
        ("", "app.mount(x)", [["pass"]]),
        ("app.mount(x)", "app.mount(x, 1)", [["pass"]]),
        ("app.mount(x)", "app.close()", []),
        ("", "import os", []),
        ("U = [f(1)]", "U = [f(1), f(2), f(3)]", [["U = [f(1), *(), f(3)]"], ["U = [f(1), f(2), *()]"]]),
        ("", "U = [f(1), f(2)]", [["U = [*(), f(2)]"], ["U = [f(1), *()]"]]),
        ("M = ['a', 'b']", "M = ['a']", [["M = ['a', 'b']"]]),
        ("D = {'é': {1: 2}}", "D = {'é': {1: 3}}", [["D = {'é': {1: object()}}", "D = {'é': {**{}}}"]]),
        ("class A:\n  x = 1\n  y = 2", "class A:\n  y = 2", []),
    ],
)
def test_each_part_that_changed_is_knocked_out(old, new, parts):
    found = knockouts(compare("m.py", old, new), 1)
    assert [[knockout.text for knockout in ways] for ways in found] == parts


def test_an_attribute_that_was_removed_is_put_back():
    old = "class A:\n  x = 1\n  y = 2"
    assert [ways[0].text for ways in knockouts(compare("m.py", old, "class A:\n  y = 2"), 2)] == [old]
