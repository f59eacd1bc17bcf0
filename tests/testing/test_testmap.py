"""Which tests the map clears, given what each was seen to use."""

from pathlib import Path

import pytest

from assay.core.results import Footprint, TestId
from assay.testing.inputs import Inputs
from assay.testing.testmap import TestMap
from fakes import result, run_of, snapshot

CODE = 'import locale\n\n\ndef f():\n    """One."""\n    return 1\n\n\ndef g():\n    return 2\n'
TESTS = "".join(f"def test_{name}():\n    pass\n" for name in "abc")
FILES = {"m.py": CODE, "test_m.py": TESTS, "data.csv": "1", "README.md": "Hello", "tox.ini": ""}
ORDER = [TestId(f"test_m.py::test_{name}") for name in "abc"]
F, G = "call 4 m.py", "call 9 m.py"
NEW_F = {"m.py": CODE.replace("1", "3")}


def inputs(texts=(), environment="", variables=()):
    return Inputs(snapshot(FILES | dict(texts)), Path("/nowhere"), environment, dict(variables), {})


def uses(*used, kept=(), leaves=False):
    return Footprint((*used, *kept), kept, leaves)


def record(*footprints, onto=None, texts=(), status="passed"):
    results = [
        result(test, status, footprint=used) for test, used in zip(ORDER, footprints, strict=False) if used
    ]
    run = run_of(*results, collected=tuple(ORDER), used=frozenset(["call 0 m.py", "call 0 test_m.py"]))
    return (onto or TestMap()).recorded(run, inputs(texts), whole=len(results) == len(ORDER))


def chosen(known, *arguments, order=ORDER, **more):
    return "".join(test[-1] for test in known.to_run(order, known.differing(inputs(*arguments, **more))))


@pytest.mark.parametrize(
    ("texts", "tests"),
    [
        ({}, ""),
        ({"README.md": "Bye"}, ""),
        ({"m.py": f"# A comment.\n{CODE}"}, ""),
        (NEW_F, "a"),
        ({"m.py": CODE.replace("2", "3")}, "b"),
        ({"data.csv": "2"}, "c"),
        ({"test_m.py": TESTS.replace("b():\n    pass", "b():\n    assert 1")}, "b"),
        ({"test_m.py": f"{TESTS}def test_d():\n    pass\n"}, ""),
        ({"test_m.py": f"import m\n{TESTS}"}, "abc"),
        ({"m.py": CODE.replace("One", "Two")}, "abc"),
        ({"m.py": CODE.replace("f()", "f(x=1)")}, "abc"),
        ({"m.py": CODE.replace("return 1", "yield 1")}, "abc"),
        ({"m.py": CODE.replace("return 1", "locale.setlocale(0)")}, "abc"),
        ({"m.py": CODE.replace("return 1", "found = locale.windows_locale\n    found[0] = 1")}, "abc"),
        ({"m.py": CODE.replace("return 1", "found = {}\n    found[0] = 1\n    found.clear()")}, "a"),
        ({"new.json": ""}, "abc"),
        ({"README.md": None}, "abc"),
        ({"tox.ini": "[tox]"}, "abc"),
    ],
)
def test_a_test_is_cleared_only_while_all_that_it_used_is_the_same(texts, tests):
    assert chosen(record(uses(F), uses(G), uses("read data.csv")), texts) == tests


def test_the_environment_is_an_input():
    known = record(uses("variable MODE"), uses(), uses("anything"))
    assert chosen(known) == ""
    assert chosen(known, {"README.md": "Bye"}) == "c"
    assert chosen(known, variables={"MODE": "1", "OTHER": "1"}) == "a"
    assert chosen(known, environment="another package") == "abc"


@pytest.mark.parametrize(
    ("footprints", "tests"),
    [
        ((uses(), uses(kept=(F,)), uses()), "bc"),
        ((uses(), uses(F, leaves=True), uses()), "bc"),
        ((uses(leaves=True), uses(F), uses(leaves=True)), "ab"),
        ((uses(leaves=None), uses(F), uses()), "ab"),
        ((uses(F, leaves=None), uses(leaves=True), uses()), "abc"),
    ],
)
def test_state_that_outlives_a_test_brings_in_others(footprints, tests):
    assert chosen(record(*footprints), NEW_F) == tests


def test_tests_lose_their_records_when_an_earlier_one_begins_to_leave_state_or_goes():
    known = record(uses(F), uses(), uses())
    assert chosen(record(uses(F, leaves=True), onto=known, texts=NEW_F), NEW_F) == "abc"
    assert chosen(record(uses(leaves=True), uses(), uses()), order=ORDER[1:]) == "bc"


def test_records_made_on_different_snapshots_hold_side_by_side(tmp_path):
    known = record(uses(F), onto=record(uses(F), uses(G), uses()), texts=NEW_F)
    known.save(tmp_path / "map.json")
    known = TestMap.load(tmp_path / "map.json")
    assert [chosen(known, texts) for texts in (NEW_F, {})] == ["", "a"]


def test_a_skip_in_part_of_the_suite_is_not_recorded_and_a_failure_is_always_run():
    known = record(uses(F), uses(), uses())
    assert chosen(record(uses(F), onto=known, texts=NEW_F, status="skipped"), NEW_F) == "a"
    assert chosen(record(uses(), uses(), uses(), status="failed")) == "abc"
