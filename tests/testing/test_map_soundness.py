"""Routes by which a test notices a change without calling it by name. The map must follow each."""

import pytest

from projects import Workspace

ROUTES = """
-- README.md --
A shop.
-- NOTES.md --
Notes.
-- greeting.txt --
Hello
-- unused.txt --
Nobody reads this.
-- late.py --
import shop

VALUE = shop.at_late_import()
-- shop.py --
import functools
from pathlib import Path

ROWS, SEEN = [], {}


def in_child():
    return 11


def in_pool():
    return 12


def in_thread():
    return 13


def for_session():
    return 14


def at_late_import():
    return 15


def behind_variable():
    return 16


def row():
    return 17


def plain():
    value = 18
    return value


def mutate(basket):
    return len(basket) + 19


@functools.cache
def greeting():
    return Path("greeting.txt").read_text().strip()
-- conftest.py --
import pytest
import shop


@pytest.fixture(scope="session")
def shared():
    return shop.for_session()


@pytest.fixture(scope="module")
def basket():
    return []
-- test_a.py --
import decimal, multiprocessing, os, subprocess, sys, threading
import shop


def test_plain():
    assert shop.plain()


def test_mutate(basket):
    assert shop.mutate(basket)


def test_basket(basket):
    assert not basket


def test_child():
    assert subprocess.run([sys.executable, "-c", "import shop; exit(shop.in_child())"]).returncode == 11


def test_pool():
    with multiprocessing.Pool(1) as pool:
        assert pool.apply(getattr(shop, "in_" + "pool")) == 12


def test_thread():
    found = []
    thread = threading.Thread(target=lambda: found.append(getattr(shop, "in_" + "thread")()))
    thread.start()
    thread.join()
    assert found == [13]


def test_variable():
    assert "SHOP_THOROUGH" not in os.environ or getattr(shop, "behind_" + "variable")() == 16


def test_notes():
    assert open("NOTES.md").read().startswith("Notes")


def test_nothing_is_left():
    assert not shop.SEEN and decimal.getcontext().prec == 28
-- test_b.py --
import shop


def test_first_of_each(shared):
    import late


def test_fills():
    shop.ROWS.append(shop.row())
    assert shop.greeting()
-- test_c.py --
import shop


def test_session(shared):
    assert shared == 14


def test_late():
    import late

    assert late.VALUE == 15


def test_rows():
    assert shop.ROWS == [17]


def test_greeting():
    assert shop.greeting().startswith("Hello")
"""


@pytest.fixture
async def mapped(shared_workspace) -> Workspace:
    workspace = shared_workspace(ROUTES)
    await workspace.build_map()
    return workspace


@pytest.mark.parametrize(
    ("path", "old", "new", "test"),
    [
        ("shop.py", "11", "0", "test_child"),
        ("shop.py", "12", "0", "test_pool"),
        ("shop.py", "13", "0", "test_thread"),
        ("shop.py", "14", "0", "test_session"),
        ("shop.py", "15", "0", "test_late"),
        ("shop.py", "17", "0", "test_rows"),
        ("shop.py", "value = 18", "value = globals()['SEEN'].setdefault(1, 18)", "test_nothing_is_left"),
        ("shop.py", "len(basket) + 19", "basket.append(1) or 19", "test_basket"),
        ("shop.py", "value = 18", "import decimal\n    decimal.getcontext().prec = value = 9", "is_left"),
        ("greeting.txt", "Hello", "Bye", "test_greeting"),
        ("NOTES.md", "Notes", "Gone", "test_notes"),
    ],
)
async def test_the_map_follows(mapped, path, old, new, test):
    report = await mapped.verify(path, old, new)
    assert report.verdict == "failed" and report.failing_tests[0].endswith(test)


@pytest.mark.slow
async def test_a_variable_is_an_input(mapped, monkeypatch):
    assert (await mapped.verify("shop.py", "16", "0")).verdict == "unproven"
    monkeypatch.setenv("SHOP_THOROUGH", "1")
    await mapped.engine.aclose()
    assert (await mapped.verify("shop.py", "16", "0")).failing_tests == ["test_a.py::test_variable"]


async def test_only_what_a_change_can_reach_is_run(mapped):
    readme = await mapped.verify("README.md", "shop", "store")
    assert (readme.verdict, readme.tests.ran) == ("verified", 0)
    code = await mapped.verify("shop.py", "value = 18", "value = 9 + 9")
    assert (code.verdict, code.selection, code.tests.ran) == ("verified", "by the test map", 1)
    await mapped.engine.aclose()
    again = await mapped.verify("shop.py", "value = 18", "value = 9 + 9")
    assert (again.verdict, again.tests.ran) == ("verified", 0)


async def test_a_data_file_is_proven_by_a_test_that_read_it(mapped):
    assert (await mapped.verify("greeting.txt", "Hello", "Hello!")).verdict == "verified"
    assert (await mapped.verify("unused.txt", "this", "that")).gaps == ["no passing test read unused.txt"]


@pytest.mark.slow
async def test_a_test_that_starts_another_program_is_never_cleared(workspace):
    workspace.write("""
        -- m.py --
        def f():
            return 1
        -- test_m.py --
        import subprocess, sys
        import m


        def test_f():
            assert m.f()


        def test_unseen():
            code = "import runpy; exit(runpy.run_path('m.py')['f']())"
            assert subprocess.run([sys.executable, "-I", "-c", code]).returncode == 1
    """)
    await workspace.build_map()
    assert (await workspace.verify("m.py", "1", "2")).failing_tests == ["test_m.py::test_unseen"]


@pytest.mark.slow
async def test_a_test_that_leans_on_state_which_cannot_be_seen_gets_the_earlier_ones(workspace):
    workspace.write("""
        -- m.py --
        def f():
            return 1
        -- test_m.py --
        import csv, pytest
        import m


        def test_registers():
            csv.register_dialect("ours")


        def test_leans():
            if getattr(m, "f")() and "ours" not in csv.list_dialects():
                pytest.skip()
            assert getattr(m, "f")() == 1
    """)
    await workspace.build_map()
    assert (await workspace.verify("m.py", "1", "2")).failing_tests == ["test_m.py::test_leans"]
    assert (await workspace.verify("m.py", "1", "0 + 1")).verdict == "verified"


SHARING = """
-- m.py --
import functools, random


@functools.cache
def table(name):
    return [1]


def reads():
    return table("a")[0]


def draws():
    return random.random()


def plain():
    value = 2
    return value


def row():
    return 3
-- late.py --
ROWS = []
-- test_m.py --
import random
import m

random.seed(0)


def test_reads():
    assert m.reads()


def test_draws():
    assert m.draws()


def test_plain():
    assert m.plain()


def test_hits():
    assert getattr(m, "table")("a") == [1]


def test_draws_again():
    assert round(random.random(), 3) == 0.758


def test_imports_and_fills():
    import late

    late.ROWS.append(m.row())


def test_rows():
    import late

    assert late.ROWS == [3]
"""


@pytest.fixture
async def sharing(shared_workspace) -> Workspace:
    workspace = shared_workspace(SHARING)
    await workspace.build_map()
    return workspace


@pytest.mark.parametrize(
    ("old", "new", "test"),
    [
        ("return [1]", "return [4]", "test_hits"),
        ('table("a")[0]', 'table("a").pop()', "test_hits"),
        ("value = 2", 'value = table("a").pop()', "test_hits"),
        ("return random.random()", "return random.random() + random.random()", "test_draws_again"),
        ("value = 2", "value = random.random()", "test_draws_again"),
        ("return 3", "return 4", "test_rows"),
    ],
)
@pytest.mark.slow
async def test_tests_that_share_state_run_together(sharing, old, new, test):
    assert (await sharing.verify("m.py", old, new)).failing_tests == [f"test_m.py::{test}"]


@pytest.mark.parametrize(("old", "new", "ran"), [("value = 2", "value = 1 + 1", 1), ("[0]", "[-1]", 2)])
async def test_a_cache_or_the_random_generator_brings_in_only_its_own_users(sharing, old, new, ran):
    report = await sharing.verify("m.py", old, new)
    assert (report.verdict, report.tests.ran) == ("verified", ran)
