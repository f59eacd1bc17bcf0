"""Ways in which an edit breaks something that the tests next to it do not show."""

import shutil
import sys
from pathlib import Path

import iniconfig
import pytest

from assay.engine.actions.inspect_file import run_tests
from projects import cli, commit, contents

SMALL = """
-- shop.py --
ITEMS = []
def add(x):
    ITEMS.append(x)
def total():
    return sum(ITEMS)
-- test_shop.py --
import shop
def test_empty():
    assert shop.total() == 0
def test_add():
    shop.add(2)
    shop.add(3)
def test_total():
    assert shop.total() == 5
-- util.py --
from math import floor as whole
from os.path import join

import shop


def one():
    return 1
def rounded(x):
    return whole(x)
-- main.py --
from util import join
-- ops.py --
OPS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
}
def check(x):
    if x >= 0:
        return x
    raise ValueError(x)
def outer():
    def inner(a=1):
        return a
    return inner
-- test_ops.py --
import ops, util
def test_ops():
    assert (ops.OPS["add"](1, 2), ops.check(1), util.one()) == (3, 1, 1)
    assert ops.outer()
"""


@pytest.mark.pyright
@pytest.mark.parametrize(
    ("path", "old", "new", "verdict"),
    [
        ("shop.py", "sum(ITEMS)", "len(ITEMS)", "failed"),
        ("shop.py", "sum(ITEMS)", "sum(ITEMS, 0)", "verified"),
        ("util.py", "from os.path import join\n", "", "failed"),
        ("util.py", "import shop\n\n", "", "unproven"),
        ("util.py", "floor as", "ceil as", "unproven"),
        ("ops.py", "a - b", "a * b", "unproven"),
        ("ops.py", "a + b", "b + a", "verified"),
        ("ops.py", "    raise ValueError(x)\n", "", "unproven"),
        ("ops.py", "a=1", "a=2", "unproven"),
    ],
)
@pytest.mark.sample(3)
async def test_what_no_test_really_ran_is_not_verified(shared_workspace, path, old, new, verdict):
    assert (await shared_workspace(SMALL).verify(path, old, new)).verdict == verdict


async def test_tests_that_depend_on_their_order_leave_nothing_to_fix(shared_workspace):
    workspace = shared_workspace(SMALL)
    assert (await workspace.run("fix", "shop.py::total")).report.verdict == "clean"


@pytest.mark.slow
async def test_another_packages_tests_are_run_though_they_use_a_re_export(workspace):
    workspace.write("""
        -- lib/pyproject.toml --
        -- lib/money/__init__.py --
        from .rates import tax as tax
        -- lib/money/rates.py --
        def tax(x):
            return x * 2
        -- lib/tests/test_lib.py --
        from money import tax
        def test_zero():
            assert tax(0) == 0
        -- app/pyproject.toml --
        -- app/tests/test_app.py --
        from money import tax
        def test_tax():
            assert tax(2) == 4
    """)
    commit(workspace.root)
    report = await workspace.verify("lib/money/rates.py", "x * 2", "x * 3")
    assert report.verdict == "failed" and "app/tests/test_app.py::test_tax fails" in report.message
    workspace.write("-- app/conftest.py --\nimport only_in_its_own_environment\n")
    report = await workspace.verify("lib/money/rates.py", "x * 2", "x * 3")
    assert report.verdict == "unproven" and "only_in_its_own_environment" in report.message


MANY = """
-- calc.py --
import json
class Sets(json.JSONEncoder):
    def default(self, o):
        return sorted(o)
def dump(x):
    return json.dumps(x, cls=Sets)
def half(x):
    return x / 2
def run(op, x):
    return half(x) if op == "half" else x
-- tests/cases.json --
[["id", 1, 1]]
-- tests/test_weak.py --
from calc import Sets, half
def test_weak():
    assert (Sets().default({1}), half(0)) == ([1], 0)
-- tests/test_dump.py --
from calc import dump
def test_dump():
    assert dump({1, 2}) == "[1, 2]"
-- tests/test_cases.py --
import json
from calc import run
def test_cases():
    for op, x, want in json.load(open("tests/cases.json")):
        assert run(op, x) == want
""" + "".join(f"-- tests/test_{n}.py --\ndef test_other():\n    assert 1\n" for n in range(20))


@pytest.mark.slow
async def test_a_hook_that_a_library_calls_and_a_case_added_since_the_map(workspace):
    workspace.write(MANY)
    assert (await workspace.verify("calc.py", "sorted(o)", "sorted(o, reverse=True)")).verdict == "failed"
    await workspace.build_map()
    (workspace.root / "tests/cases.json").write_text('[["id", 1, 1], ["half", 4, 2]]')
    assert (await workspace.verify("calc.py", "x / 2", "x / 3")).verdict == "failed"


@pytest.mark.slow
async def test_a_buffer_inside_a_borrowed_folder_leaves_the_real_one_alone(workspace):
    workspace.write(SMALL + "-- .venv/pyvenv.cfg --\n-- .venv/lib/a.py --\nA = 1\n-- .venv/lib/b.py --\n")
    workspace.flags |= {"sandbox": "copy", "python": sys.executable}
    before = contents(workspace.root)
    for buffers in ({}, {".venv/lib/a.py": "A = 2\n"}):
        assert (await run_tests(workspace.open("ops.py", buffers))).having("passed")
    assert contents(workspace.root) == before


def test_paths_that_lead_nowhere_get_a_message(workspace):
    (workspace.write(SMALL).root / "loop.py").symlink_to("loop.py")
    for target, env in (
        ("ops.py", {"ASSAY_PYTHON": "~nobody9/python"}),
        ("ops.py", {"ASSAY_HOME": "~nobody9"}),
        ("loop.py", {}),
    ):
        done = cli("fix", target, cwd=workspace.root, env=env)
        assert done.returncode == 2 and "Traceback" not in done.stderr


@pytest.mark.parametrize("second_file", ["", "-- test_n.py --\nimport m\n"])
async def test_a_test_that_a_later_one_spoils_is_not_excused_as_flaky(workspace, second_file):
    workspace.write(
        "-- m.py --\nSEEN = []\n\n\ndef get():\n    return 1\n"
        "-- test_m.py --\nimport m\n\n\ndef test_first():\n"
        "    assert not m.SEEN\n    assert getattr(m, 'g' + 'et')() == 1\n"
        f"{second_file}\n\ndef test_second():\n    m.SEEN.append(0)\n    assert m.get()\n"
    )
    report = await workspace.verify("m.py", "return 1", "return 2")
    assert (report.verdict, report.failing_tests) == ("failed", ["test_m.py::test_first"])


@pytest.mark.slow
async def test_a_test_that_passes_only_after_another_is_not_excused_as_flaky(workspace, monkeypatch):
    monkeypatch.setattr("assay.testing.baseline._CHEAP_SECONDS", 60)  # Passes are repeated only if quick.
    workspace.write("""
        -- m.py --
        class Cart(list):
            def total(self):
                return sum(self)
        -- test_m.py --
        from m import Cart

        CARTS = []


        def test_empty():
            assert Cart().total() == 0


        def test_fill():
            CARTS.append(Cart([2, 3]))


        def test_total():
            assert CARTS[0].total() == 5
    """)
    wrong = await workspace.verify("m.py", "sum(self)", "len(self)")
    assert (wrong.verdict, wrong.failing_tests) == ("failed", ["test_m.py::test_total"])
    right = await workspace.verify("m.py", "sum(self)", "sum(self, 0)")
    assert (right.verdict, right.notes) == ("verified", [])


@pytest.mark.parametrize("name", ["execnet", "typing_extensions"])
async def test_a_projects_own_module_goes_before_an_installed_one_that_is_preloaded(workspace, name):
    workspace.flags |= {"python": sys.executable}
    workspace.write(f"""
        -- pytest.ini --
        [pytest]
        addopts = --disable-plugin-autoload
        -- {name}.py --
        def double(n):
            return n * 2
        -- test_double.py --
        import {name}
        def test_double():
            assert {name}.double(3) == 6
    """)
    wrong = await workspace.verify(f"{name}.py", "n * 2", "n + 2")
    assert (wrong.verdict, wrong.failing_tests) == ("failed", ["test_double.py::test_double"])
    assert (await workspace.verify(f"{name}.py", "n * 2", "n + n")).verdict == "verified"


@pytest.mark.slow
async def test_a_project_that_pytest_itself_imports_is_tested_as_edited(workspace):
    workspace.flags |= {"python": sys.executable}
    shutil.copytree(Path(iniconfig.__file__).parent, workspace.root / "iniconfig")
    with (workspace.root / "iniconfig" / "__init__.py").open("a") as package:
        package.write("\n\ndef double(n):\n    n = abs(n)\n    return n * 2\n")
    workspace.write("""
        -- test_double.py --
        import iniconfig
        def test_double():
            assert iniconfig.double(-3) == 6
    """)
    path = "iniconfig/__init__.py"
    wrong = await workspace.verify(path, "    n = abs(n)\n", "")
    assert (wrong.verdict, wrong.failing_tests) == ("failed", ["test_double.py::test_double"])
    assert (await workspace.verify(path, "n * 2", "n + n")).verdict == "verified"
