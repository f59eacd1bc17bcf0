"""Refine compares a function where the tests call it, if its arguments cannot be copied or varied."""

import pytest

from assay.syntax.site import Site
from assay.syntax.symbols import functions
from assay.testing.differential.demands import demands_of
from assay.testing.differential.drift import UnsteadyError, without_drift
from refining import assert_outcome, compared

LEDGER = """
    -- shop.py --
    import logging
    import time
    import warnings
    from types import SimpleNamespace


    def book(db, name, amount):
        if name:
            if amount > 5:
                logging.getLogger("shop").info("large")
        warnings.warn("use post()", DeprecationWarning, stacklevel=2)
        db.execute("INSERT INTO entry VALUES (?, ?, ?)", (name.strip(), amount, time.time()))
        return True


    def amounts(db, owner):
        found = []
        for row in db.execute("SELECT amount FROM entry WHERE name = ?", [owner]):
            found.append(row[0])
        return found


    def streamed(db):
        return SimpleNamespace(rows=(row[0] for row in db.execute("SELECT amount, name FROM entry")))


    async def greet(db, mailer, name):
        count = db.execute("SELECT count(*) FROM entry").fetchone()[0]
        mailer.send(name)
        return count
    -- test_shop.py --
    import asyncio
    import sqlite3
    from unittest.mock import Mock

    import pytest

    from shop import *


    @pytest.fixture
    def db():
        connection = sqlite3.connect(":memory:")
        connection.execute("CREATE TABLE entry (name, amount, at)")
        return connection


    def test(db):
        assert book(db, "ann", 3) and book(db, "ann", 9)
        assert len(amounts(db, "ann")) == 2
        assert streamed(db).rows
        assert asyncio.run(greet(db, Mock(), "ann"))
"""
NESTED = "if name:\n        if amount > 5:\n    "
LOOP = """found = []
    for row in db.execute("SELECT amount FROM entry WHERE name = ?", [owner]):
        found.append(row[0])
    return found"""
COMPREHENSION = 'return [row[0] for row in db.execute("SELECT amount FROM entry WHERE name = ?", [owner])]'
EDITS = {
    "merged conditions": ("book", NESTED, "if name and amount > 5:\n", "proven", ""),
    "another row": ("book", "amount, time", "-amount, time", "rejected", "in entry"),
    "a comprehension": ("amounts", LOOP, COMPREHENSION, "proven", ""),
    "another warning": ("book", "DeprecationWarning", "UserWarning", "rejected", "warns DeprecationWarning"),
    "a lost log record": ("book", '.info("large")', '.debug("large")', "rejected", "logs INFO: large"),
    "an untried boundary": ("book", "> 5", ">= 5", "gap", "the two sides of `amount > 5` equal"),
    "an idle call": ("book", "name.strip()", "name", "gap", "`name.strip()` differ from `name`"),
    "a lost filter": (
        "amounts",
        ' WHERE name = ?", [owner]',
        '"',
        "gap",
        "asks the database for `name = 'ann'`",
    ),
    "a result that is read later": ("streamed", "=(row[0]", "=(row[1]", "gap", "could not be compared"),
    "a lost call of a mock": ("greet", "    mailer.send(name)\n", "", "rejected", "mailer"),
}


@pytest.mark.sample(1)
@pytest.mark.parametrize("case", EDITS)
async def test_a_function_that_takes_a_connection(shared_workspace, case):
    name, old, new, outcome, words = EDITS[case]
    assert_outcome(await compared(shared_workspace(LEDGER), name, old, new), outcome, words)


STAMPS = """
    -- shop.py --
    import time


    def stamp(lock, kind):
        if kind == "now":
            return str(time.time_ns()).translate(dict(enumerate("abcdefghij", 48)))
        if kind:
            if kind == "new":
                return "fresh"
        return "none"
    -- test_shop.py --
    import threading

    from shop import stamp


    def test():
        assert all(stamp(threading.Lock(), kind) for kind in ("now", "new", "old", ""))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ('kind:\n        if kind == "new":\n    ', 'kind and kind == "new":\n', "proven"),
        ("if kind:", "if kind != '':", "gap"),
    ],
)
async def test_a_call_that_cannot_be_repeated_is_a_gap_unless_the_flow_is_the_same(
    shared_workspace, old, new, outcome
):
    assert_outcome(await compared(shared_workspace(STAMPS), "stamp", old, new), outcome, "")


def rewrite_of(old, new):
    texts = (f"def f(a, b):\n    {body}\n" for body in (old, new))
    return demands_of(*(Site("m.py", text, "f", functions(text)[0].node) for text in texts))


@pytest.mark.parametrize(
    ("old", "new", "unsettled"),
    [
        ("return sum(a)", "return max(a)", "`max(a)` always does as `sum(a)`"),
        ("return a.get(b)", "return a[b]", "`a[b]` always does as `a.get(b)`"),
        ("return a.created", "return a.updated", "`a.updated` always does"),
        ("return a / b", "return a // b", "`a // b` always does"),
        ("return a.get(b, '')", "return a.get(b)", "`a.get(b, '')`, which only one"),
        ("return a.sum()", "return a.sum(skipna=False)", "`a.sum(skipna=False)`, which only one"),
        ("return a[:100]", "return a[:200]", "`100`, which only one"),
        ("a.sort()\n    return a", "return a", "`a.sort()`, which only one"),
        ("return a", "return g(a)\ndef g(c):\n    return c.lower()", "`c.lower()`, which only one"),
        ("return a.lower()", "return g(a)\ndef g(c):\n    return c.lower()", None),
        ("c = a.get(b, '')\n    return c", "return a.get(b, '')", None),
    ],
)
def test_what_no_call_can_settle(old, new, unsettled):
    found = rewrite_of(old, new).unsettled
    assert unsettled in found if unsettled else found is None


@pytest.mark.parametrize(
    ("new", "is_the_same"),
    [
        ("if a and not b:\n        return 1\n    return 0", True),
        ("return 0 if not a or b else 1", True),
        ("if not b and a:\n        return 1\n    return 0", False),
        ("if a or not b:\n        return 1\n    return 0", False),
    ],
)
def test_conditions_that_are_only_rearranged_need_no_outcomes(new, is_the_same):
    rewrite = rewrite_of("if a:\n        if not b:\n            return 1\n    return 0", new)
    assert bool(rewrite.new.needs) != is_the_same


def test_marks_that_nest_leave_the_result_alone():
    marked = rewrite_of(
        "return a.strip().lower() if len(a) < b + 1 else f'{abs(b)}'", "return a"
    ).old.marked_source()
    names = {f"__assay_{mark}__": lambda _, value: value for mark in ("truth", "left", "equal", "changed")}
    exec(marked, names)  # noqa: S102
    assert marked.count("__assay_changed__") >= 4
    assert (names["f"](" A", 2), names["f"]("A", -2)) == ("a", "2")


def test_a_time_may_drift_only_between_the_old_runs():
    first, second = "at 2024-01-01 10:00:01", "at 2024-01-01 10:00:03"
    assert without_drift([first, 7], ["at 2024-01-01 10:00:02", 8], [second, 9]) == [first, 7]
    assert without_drift(first, "at 2024-01-01 11:00:02", second) != first
    with pytest.raises(UnsteadyError):
        without_drift("took 3 ms", "took 2 ms", "took 5 ms")
