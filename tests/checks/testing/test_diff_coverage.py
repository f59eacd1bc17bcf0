"""What a change needs as proof, given what passing tests were seen to run and read."""

import pytest

from assay.checks.testing.diff_coverage import judge_coverage, judge_data
from assay.checks.testing.probes import probes_for
from assay.core.evidence import Tested
from assay.core.goal import Goal
from assay.testing.mentions import names_used
from fakes import change, result, run_of

TEST = "test_m.py::test_it"
BRANCH = "def f(x):\n    if x:\n        return 1\n    return 2\n"
RATES = "class Rates:\n    VAT = 1\n\n\nLIMIT = 1\n"


def findings(files, texts, ran, status="passed", goal=None, **fields):
    test = result(TEST, status, executed={path: frozenset(lines) for path, lines in ran.items()})
    run = run_of(test, imported=dict.fromkeys(texts, frozenset(range(100))))
    found = judge_coverage(
        probes_for(change(files, texts)), Tested(run, **fields), goal or Goal(), lambda *_: False
    )
    return [finding.message for finding in found]


def test_each_changed_statement_must_be_run_by_a_steady_test_that_passes():
    edit = {"m.py": BRANCH}, {"m.py": BRANCH.replace("1", "3")}
    assert findings(*edit, {"m.py": [2, 3]}) == []
    for ran, more in ([2, 4], {}), ([2, 3], {"status": "failed"}), ([2, 3], {"flaky": {TEST}}):
        assert findings(*edit, {"m.py": ran}, **more) == ["no passing test ran m.py:3"]


def test_a_changes_own_test_is_named_as_proof_and_assays_own_is_none():
    edit = {"m.py": BRANCH}, {"m.py": BRANCH.replace("1", "3")}, {"m.py": [3]}
    assert findings(*edit, own={TEST}) == ["Only the change's own tests ran m.py:3."]
    assert findings(*edit, own={TEST}, goal=Goal(new_tests_count=False)) == [
        "only tests of its own ran the changed code"
    ]


@pytest.mark.parametrize(
    ("old", "reader", "proven"),
    [
        ("VAT = 1", "from rates import Rates\ndef f():\n    return Rates.VAT\n", True),
        ("VAT = 1", "\ndef f(rates):\n    return rates.VAT\n", True),
        ("LIMIT = 1", "import rates\ndef f():\n    return rates.LIMIT\n", True),
        ("LIMIT = 1", "from rates import LIMIT as MOST\ndef f():\n    return MOST\n", True),
        ("LIMIT = 1", "from rates import LIMIT; TWICE = LIMIT * 2\ndef f():\n    return TWICE\n", True),
        ("LIMIT = 1", "from other import LIMIT\ndef f():\n    return LIMIT\n", False),
        ("LIMIT = 1", "import other\ndef f():\n    return other.LIMIT\n", False),
        ("LIMIT = 1", "import rates, sys\ndef f():\n    return sys.LIMIT\n", False),
        ("LIMIT = 1", "LIMIT = 7\ndef f():\n    return LIMIT\n", False),
        ("LIMIT = 1", "import rates\ndef f():\n    return 1\ndef g():\n    return rates.LIMIT\n", False),
    ],
)
def test_a_constant_is_proven_by_a_reader_in_any_module(old, reader, proven):
    files = {"rates.py": RATES, "shop.py": reader, "other.py": "LIMIT = 9\n"}
    assert (not findings(files, {"rates.py": RATES.replace(old, f"{old}0")}, {"shop.py": [3]})) is proven


@pytest.mark.parametrize("before", [BRANCH, BRANCH.replace("2\n", "1 + 1\n")])
def test_a_renamed_function_is_proven_by_a_call(before):
    edit = {"m.py": before}, {"m.py": BRANCH.replace("f(x)", "g(x)")}
    assert findings(*edit, {"m.py": [2, 4]}) == []
    assert findings(*edit, {})[0].startswith("no passing test ran m.py:1")


@pytest.mark.parametrize(
    ("texts", "used", "status", "gaps"),
    [
        ({"page.html": "new"}, ["read page.html"], "passed", []),
        ({"page.html": "new"}, ["read page.html"], "failed", ["not-read"]),
        ({"page.html": "new"}, ["read other.html"], "passed", ["not-read"]),
        ({"page.html": None}, [], "passed", ["still-used"]),
        ({"page.html": None, "m.py": ""}, [], "passed", []),
        ({"README.md": "new", "pyproject.toml": "[tool]"}, [], "passed", []),
        ({"examples/people.csv": "new"}, [], "passed", []),
        ({"examples/people.csv": "new", "m.py": "open('people.csv')"}, [], "passed", ["not-read"]),
        ({"examples/app/form.html": "new"}, [], "passed", ["not-read"]),
    ],
)
def test_data_is_proven_by_a_passing_test_that_read_it(texts, used, status, gaps):
    edit = change({"page.html": "old", "m.py": "PAGE = 'page.html'\n"}, texts)
    tested = Tested(run_of(result(TEST, status, footprint=frozenset(used))))
    assert [finding.code for finding in judge_data(edit, tested, Goal())] == gaps


@pytest.mark.parametrize(
    ("rest", "ran", "proven"),
    [
        ("", [3], True),
        ("def g():\n    return 2\n", [5], False),
        ("def g(x):\n    return isinstance(x, Callable)\n", [3], False),
        ("def g(x=Callable):\n    return x\n", [3], False),
    ],
)
def test_a_name_that_only_annotates_is_proven_by_a_call_of_what_it_annotates(rest, ran, proven):
    old = f"from typing import Callable\ndef f(x: Callable):\n    return 1\n{rest}"
    new = old.replace("typing", "collections.abc")
    assert (not findings({"m.py": old}, {"m.py": new}, {"m.py": ran})) is proven


@pytest.mark.parametrize(
    ("old", "new", "proven"),
    [
        ("", "if t.TYPE_CHECKING:\n    from a import B\n    C = list[B]\n", True),
        ("if t.TYPE_CHECKING:\n    C = int\n", "if t.TYPE_CHECKING:\n    C = str\n", True),
        ("from a import B\n", "if t.TYPE_CHECKING:\n    from a import B\n", False),
        ("", "if t.TYPE_CHECKING:\n    C = int\nelse:\n    C = str\n", False),
        ("", "if not t.TYPE_CHECKING:\n    C = int\n", False),
    ],
)
def test_what_only_type_checkers_see_needs_no_test(old, new, proven):
    start = "import typing as t\ndef f():\n    return 1\n"
    assert (not findings({"m.py": start + old}, {"m.py": start + new}, {"m.py": [3]})) is proven


@pytest.mark.parametrize(
    ("text", "uses"),
    [
        ("import shop\nT = 1\nprint(T)\n", False),
        ("from shop import *\nif a:\n    T = 1\n", False),
        ("from shop import *\nif a:\n    T += 1\n", True),
        ("import shop\nT = TypeVar('T')\n", False),
        ("import shop\nT = getattr(shop, 'T')\n", True),
        ("import shop\nT = shop.T\n", True),
        ("from shop import T\nT = T + 1\n", True),
        ("from shop import *\nT = T + 1\n", True),
    ],
)
def test_a_variable_of_a_files_own_is_no_use_of_a_deleted_one(text, uses):
    assert ("T" in names_used(text, "shop")) is uses


OVERLOAD = "@t.overload\ndef g(x: int) -> int: ...\n"
G = "def g(x):\n    return x\n"
PROTOCOL = "class P(t.Protocol):\n    def read(self, n: int) -> str:\n        ...\n"


@pytest.mark.parametrize(
    ("old", "new", "proven"),
    [
        (OVERLOAD + G, OVERLOAD.replace("int", "str") + G, True),
        (G, OVERLOAD + G, True),
        (OVERLOAD + G, G, True),
        (G, G + OVERLOAD, False),
        (PROTOCOL, PROTOCOL.replace("int", "float"), True),
        (PROTOCOL, PROTOCOL + "    def close(self):\n        pass\n", True),
        (PROTOCOL, PROTOCOL.replace("...", "return ''"), False),
        (PROTOCOL.replace("...", "return ''"), PROTOCOL, False),
        (
            f"@t.runtime_checkable\n{PROTOCOL}",
            f"@t.runtime_checkable\n{PROTOCOL}    def close(s): ...\n",
            False,
        ),
        ("__all__ = ['f']\n", "__all__ = ['f', 't']\n", True),
        ("__all__ = ['f']\n", "__all__ = ['f', 'missing']\n", False),
        ("__all__ = ['f', 't']\n", "__all__ = ['f']\n", False),
        ("", "__all__ = ['f']\n", False),
        ("__version__ = '1'\n", "__version__ = '2'\n", True),
        (
            "__version__ = '1'\ndef v():\n    return __version__\n",
            "__version__ = '2'\ndef v():\n    return __version__\n",
            False,
        ),
        ("VERSION = '1'\n", "VERSION = '2'\n", False),
    ],
)
def test_a_declaration_is_proven_by_its_import(old, new, proven):
    start = "import typing as t\ndef f():\n    return 1\n"
    assert (not findings({"m.py": start + old}, {"m.py": start + new}, {"m.py": [3]})) is proven


@pytest.mark.parametrize(("ran", "proven"), [([4], True), ([6], False)])
def test_slots_are_proven_by_making_an_instance(ran, proven):
    old = "class C:\n    __slots__ = ('a',)\n    def __init__(self):\n        self.a = 1\ndef f():\n    return 1\n"
    assert (not findings({"m.py": old}, {"m.py": old.replace("'a',", "'a', 'b'")}, {"m.py": ran})) is proven
