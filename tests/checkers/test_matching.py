"""A finding that only moved is neither new nor gone."""

import pytest

from assay.checkers.matching import compare
from assay.core.diagnostic import Diagnostic
from assay.syntax.symbols import function_at
from fakes import change

OLD = "def f(x):\n    return bad(x)\n\n\ndef g():\n    return 1\n"


def findings(side):
    return [
        Diagnostic("lint", path, n, 0, n, 0, "X1", f"`{name}` is bad ({len(line)} > 5)", name)
        for path in side.paths()
        for n, line in enumerate(side.text(path).splitlines(), 1)
        if "bad" in line and (name := function_at(side.text(path), n).name)
    ]


@pytest.mark.parametrize(
    ("texts", "new", "gone"),
    [
        ({"m.py": OLD.replace("def f", "def renamed")}, [], []),
        ({"m.py": OLD.replace("bad(x)", "h(x)") + "def h(value):\n    return bad(value)\n"}, [], []),
        ({"m.py": None, "n.py": OLD}, [], []),
        ({"m.py": "def g():\n    return 1\n", "n.py": OLD[:28]}, [], []),
        ({"m.py": OLD.replace("    return bad", "    bad(1)\n    return bad")}, [2], []),
        ({"m.py": OLD + OLD[:28].replace("def f", "def copy")}, [8], []),
        ({"m.py": OLD.replace("bad(x)", "x").replace("1", "bad(1)")}, [6], [2]),
    ],
)
def test_what_is_new_and_what_is_gone(texts, new, gone):
    edit = change({"m.py": OLD}, texts)
    found = compare(findings(edit.base), findings(edit.head), edit)
    assert ([one.line for one in found.new], [one.line for one in found.gone]) == (new, gone)
