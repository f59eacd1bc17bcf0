"""Refine compares the old and the new code. benchmarks/refactorings.py has many more cases."""

import pytest

from assay.core.evidence import Figures
from assay.testing.differential.differences import Tolerances, is_partly_unread
from assay.testing.differential.inputs import drop_refuted
from assay.testing.differential.speed import asks_for_speed
from mock_model import fenced
from projects import contents
from refining import compared

SHOP = """
    -- shop.py --
    import os
    import secrets
    from collections.abc import Iterable
    from dataclasses import dataclass

    SEEN = {"a": 1}


    @dataclass
    class Line:
        price: float
        quantity: int


    class Cart:
        def __init__(self):
            self._lines = []

        def add(self, line):
            self._lines.append(line)

        def lines(self):
            return list(self._lines)


    def total(lines: list[Line]) -> float:
        return sum(line.price * line.quantity for line in lines)


    def spread(values: Iterable[int]) -> int:
        values = list(values)
        return max(values, default=0) - min(values, default=0)


    async def kept(items, wanted):
        return [item for item in sorted(items) if wanted(item)]


    def note(name, path):
        SEEN.setdefault(name, 0)
        with open(path, "a") as file:
            file.write(name)


    def digits(n):
        while n > 0:
            yield n % 10
            n //= 10


    def token(size):
        return secrets.token_hex(8) + str(size)


    def discard(path):
        os.remove(path)


    def first(values):
        return next(values)


    def setting(name):
        return os.environ["SHOP_MODE"] + name if name else ""


    def common(left, right):
        return [item for item in left if item in right]
    -- test_shop.py --
    import asyncio

    from shop import *


    def test(tmp_path, monkeypatch):
        cart = Cart()
        cart.add(Line(0.1, 3))
        assert total(cart.lines()) > 0
        assert spread([3, 9]) == 6
        assert asyncio.run(kept([1, 2, 3], lambda n: n != 2)) == [1, 3]
        note("b", tmp_path / "log.txt")
        discard(tmp_path / "log.txt")
        assert list(digits(12)) == [2, 1]
        assert token(1)
        assert first(n for n in [1]) == 1
        monkeypatch.setenv("SHOP_MODE", "x")
        assert setting("y") == "xy"
        assert common([1, 2], [2, 3]) == [2]
"""


BOOKS = """
    -- shop.py --
    import os
    import secrets


    class Denied(Exception):
        def __init__(self, status):
            super().__init__("denied")
            self.status = status


    class Till:
        busy = False

        def count(self, coins):
            self.busy = True
            try:
                total = sum(map(int, coins))
            finally:
                self.busy = False
            return total


    class Basket:
        def __init__(self, prices):
            self._prices = prices

        def postage(self):
            return 0 if sum(self._prices) >= 50 else 5


    class Fragile:
        def __deepcopy__(self, memo):
            os._exit(1)


    def lookup(table, key):
        return table[key] if key in table else -1


    def sold(counts: dict[str, int]):
        return [name for name, count in counts.items() if count != 0]


    def limit(most=None):
        return 10 if most is None else most


    def names(left, right):
        return left | right


    def stock(left, right):
        return {"all": dict.fromkeys(names(set(left), set(right)), 0), "new": len(right)}


    def receipt(refund):
        if refund:
            return secrets.token_hex(8)
        return ""


    def enter():
        raise Denied(403)


    def audited(rows, log):
        for row in rows:
            log.append(row)
            yield row


    def size(items):
        return len(items)
    -- test_shop.py --
    import pytest

    from shop import *


    def test():
        assert Till().count(["1"]) == 1
        assert Basket([20]).postage() == 5
        assert lookup({"a": 1}, "a") == 1
        assert sold({"a": 1}) == ["a"]
        assert limit() == 10
        assert stock(["a", "b"], ["c"])["new"] == 1
        assert receipt(True) and not receipt(False)
        assert list(audited([1, 2], [])) == [1, 2]
        assert size([Fragile()]) == 1
        with pytest.raises(Denied):
            enter()
"""


NOISY = """
    -- shop.py --
    import locale
    import logging
    import warnings

    log = logging.getLogger("shop")
    log.propagate = False


    def double(n):
        warnings.warn("use twice()", DeprecationWarning, stacklevel=2)
        log.info("doubling %s", n)
        log.debug("still here")
        locale.getdefaultlocale()
        return n * 2
    -- test_shop.py --
    from shop import double


    def test():
        assert double(2) == 4
"""


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("deleted", "lost"),
    [
        (
            'warnings.warn("use twice()", DeprecationWarning, stacklevel=2)',
            "warns DeprecationWarning: use twice()",
        ),
        ('log.info("doubling %s", n)', "logs INFO: doubling"),
        ('log.debug("still here")', None),
        ("locale.getdefaultlocale()", None),  # It is deprecated, so the library warns.
    ],
)
async def test_warnings_and_log_records_are_behaviour(workspace, deleted, lost):
    evidence = await compared(workspace.write(NOISY), "double", f"    {deleted}\n", "")
    assert lost in evidence.objections[0] if lost else evidence.proven


@pytest.mark.slow
async def test_the_smallest_input_goes_back_to_the_agent(workspace, model):
    workspace.write("""
        -- m.py --
        def shipping(total):
            if total >= 50:
                return 0
            else:
                return 5
        -- test_m.py --
        from m import shipping


        def test():
            assert (shipping(10), shipping(80)) == (5, 0)
    """)
    edit = "def shipping(total):\n    return 0 if total {} 50 else 5"
    server = model([fenced(edit.format(">")), fenced(edit.format(">="))])
    report = (await workspace.run("refine", "m.py::shipping", "Make it one line.")).report
    assert "Behaviour changed for shipping(50).\n  Before: returns 0\n  Now: returns 5" in server.prompts[1]
    assert (report.verdict, report.iterations) == ("verified", 2)
    assert report.inputs_agreed > 20


@pytest.mark.parametrize(
    "row",
    [
        ("spread", "    values = list(values)\n", "", "spread(iter([", "Now: returns"),
        ("Cart.lines", "list(self._lines)", "self._lines", ").lines()", "the result is a part of self"),
        ("kept", "sorted(items)", "items.sort() or items", "kept([", "Now: leaves items as ["),
        ("note", "SEEN.setdefault(name, 0)", "SEEN[name] = 0", "note('a', ", "leaves SEEN as {'a': 0}"),
        ("note", '"a") as', '"w") as', "note(", "Now: when called again, leaves the file log.txt as"),
        ("digits", "n > 0", "n != 0", "digits(-1)", "Before: yields []", "Now: yields [9, 9, "),
    ],
)
@pytest.mark.sample(2)
async def test_each_kind_of_difference_is_found(shared_workspace, row):
    workspace = shared_workspace(SHOP)
    name, old, new, *expected = row
    before = contents(workspace.root)
    (objection,) = (await compared(workspace, name, old, new)).objections
    assert [part for part in expected if part not in objection] == [], objection
    assert contents(workspace.root) == before


@pytest.mark.slow
async def test_rounding_is_no_difference_and_hypothesis_leaves_no_folder(workspace, monkeypatch):
    monkeypatch.chdir(workspace.write(SHOP).root)
    late = await compared(workspace, "total", "for line in lines)", "for line in lines[::-1])")
    assert (late.objections, late.gaps) == ((), ())
    assert late.data(Figures)[0].values["inputs_agreed"] > 20
    assert not (workspace.root / ".hypothesis").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "check"),
    [
        ("return {}", "energy(5e14) > 0"),
        ("return {}", "energy(0) == 0"),
        ("return {}, 500.0", "energy(5e14)[0] > 0"),
        ("LAST['energy'] = {}", "energy(5e14) is None"),
    ],
)
@pytest.mark.sample(1)
async def test_tiny_results_are_not_all_taken_for_zero(workspace, body, check):
    workspace.write(f"""
        -- shop.py --
        LAST = dict()
        def energy(hertz):
            {body.format("6.626e-34 * hertz")}
        -- test_shop.py --
        from shop import energy


        def test_energy():
            assert {check}
    """)
    (objection,) = (await compared(workspace, "energy", "6.626e-34", "6.6e-34")).objections
    assert "Behaviour changed for energy(" in objection
    faithful = await compared(workspace, "energy", "6.626e-34 * hertz", "hertz * 6.626 * 1e-34")
    assert (faithful.objections, faithful.gaps) == ((), ())


@pytest.mark.parametrize(
    ("name", "old", "new", "why"),
    [
        ("token", "str(size)", "repr(size)", "another answer each time"),
        ("discard", "os.remove", "os.unlink", "deletes or renames files"),
        ("first", "next(values)", "values.__next__()", "cannot pickle 'generator'"),
        ("setting", "if name else", "if len(name) else", "only raises KeyError: 'SHOP_MODE'"),
    ],
)
async def test_what_cannot_be_compared_is_a_gap_that_says_why(shared_workspace, name, old, new, why):
    workspace = shared_workspace(SHOP)
    late = await compared(workspace, name, old, new)
    assert (late.objections, late.data(Figures)[0].values["inputs_agreed"]) == ((), 0)
    assert why in late.gaps[0]


@pytest.mark.parametrize(
    "row",
    [
        (
            "lookup",
            "table[key] if key in table else -1",
            "-1 if table.get(key) is None else table[key]",
            "lookup({'a': None}, 'a').\n  Before: returns None\n  Now: returns -1",
        ),
        ("enter", "Denied(403)", "Denied(400)", "Before: raises Denied(status=403)"),
        (
            "Till.count",
            "finally:",
            "except OSError:\n            return 0\n        else:",
            "Now: leaves self as Till(busy=True)",
        ),
        (
            "audited",
            "for row in rows:\n        log.append(row)\n        yield row",
            "log.extend(rows)\n    yield from rows",
            "Now: at its first item, leaves log as [",
        ),
    ],
)
@pytest.mark.sample(1)
async def test_what_equality_and_the_tests_types_hide_is_found(shared_workspace, row):
    workspace = shared_workspace(BOOKS)
    name, old, new, *expected = row
    (objection,) = (await compared(workspace, name, old, new)).objections
    assert [part for part in expected if part not in objection] == [], objection


@pytest.mark.slow
async def test_none_is_not_tried_against_a_hint(workspace):
    late = await compared(workspace.write(BOOKS), "sold", "count != 0", "count")
    assert (late.objections, late.gaps) == ((), ())


@pytest.mark.slow
async def test_the_order_of_keys_counts_unless_it_came_from_a_set(workspace):
    workspace.write(BOOKS)
    old = '"all": dict.fromkeys(names(set(left), set(right)), 0), "new": len(right)'
    inner = '"all": dict.fromkeys(left + right, 0)'
    late = await compared(workspace, "stock", old, f'{inner}, "new": len(right)')
    assert (late.objections, late.gaps) == ((), ())
    late = await compared(workspace, "stock", old, f'"new": len(right), {inner}')
    assert late.objections[0].endswith("{'all': {}, 'new': 0}\n  Now: returns {'new': 0, 'all': {}}")


@pytest.mark.parametrize(
    ("name", "old", "new", "why"),
    [
        ("Basket.postage", ">= 50", "> 50", "if Basket(_prices=[50]).postage() can happen"),
        ("limit", "10 if most is None else most", "most or 10", "if limit(0) can happen"),
        ("receipt", "token_hex(8)", "token_bytes(8).hex()", "could be compared ran shop.py:58"),
        ("size", "len(items)", "items.__len__()", "the search for inputs was cut short"),
    ],
)
async def test_agreement_that_misses_the_change_is_a_gap(shared_workspace, name, old, new, why):
    workspace = shared_workspace(BOOKS)
    late = await compared(workspace, name, old, new)
    assert late.objections == ()
    assert why in late.gaps[0]


def test_a_result_is_partly_unread_if_a_collection_holds_what_cannot_be_inspected():
    lock = ["opaque", "<lock>"]
    results = [["list", [lock]], ["object", {"lock": lock}, "A"], ["list", [["int", 1]]]]
    assert [is_partly_unread({"calls": [{"returns": each}]}) for each in results] == [True, False, False]


def test_a_hunch_is_dropped_whole_if_the_old_code_ever_fails_on_it():
    fine = {"calls": [{"returns": ["int", 1]}]}
    crash = {"calls": [{"raises": {"type": "TypeError", "meant": False}}]}
    put_off = {"calls": [{"returns": ["list", [["opaque", "<function>"]]]}]}
    kept = [({}, crash), ({"guess": 0}, fine)]
    assert drop_refuted([*kept, ({"guess": 1}, fine), ({"guess": 1}, crash), ({"guess": 2}, put_off)]) == kept


@pytest.mark.slow
async def test_an_endless_loop_is_a_difference(workspace):
    workspace.write(SHOP)
    late = await compared(
        workspace, "digits", "    while n > 0:", "    while n == 7:\n        pass\n    while n > 0:"
    )
    assert late.objections == (
        "Behaviour changed for digits(7).\n  Before: yields [7]\n  Now: does not finish",
    )


@pytest.mark.slow
async def test_without_fork_it_outlives_a_worker_that_dies(workspace, few_repeats):
    workspace.flags |= {"sandbox": "copy", "fork": False}
    workspace.write("""
        -- shop.py --
        import os


        def fee(n):
            if n == 0:
                os._exit(1)
            return 1 if n < 40 else 2
        -- test_shop.py --
        from shop import fee


        def test():
            assert fee(5) == 1
    """)
    late = await compared(workspace, "fee", "n < 40", "n <= 40")
    assert late.objections == ("Behaviour changed for fee(40).\n  Before: returns 2\n  Now: returns 1",)


@pytest.mark.slow
async def test_a_request_for_speed_is_measured_on_larger_inputs(workspace):
    workspace.write(SHOP)
    old = "    return [item for item in left if item in right]"
    faster = await compared(workspace, "common", old, "    right = set(right)\n" + old, "Make it faster.")
    assert (faster.objections, faster.gaps) == ((), ())
    assert faster.data(Figures)[-1].values["speedup"] > 1
    slower = "    return [item for item in left if any(item == other for other in right)]"
    assert (
        "not measurably faster"
        in (await compared(workspace, "common", old, slower, "Speed up")).objections[0]
    )


def test_which_prompts_ask_for_speed():
    yes = ["Make it faster", "optimise this", "It is too slow", "make it O(n)", "Rename x and speed it up"]
    no = [
        "Fail fast on bad input",
        "Optimize for readability",
        "Rename v to speed",
        "Tidy it, even if it is slow",
    ]
    assert [prompt for prompt in yes + no if asks_for_speed(prompt)] == yes


@pytest.mark.parametrize(
    ("old", "new", "alike"),
    [
        (["float", 0.1 + 0.2], ["float", 0.3], True),
        (["float", 0.3], ["float", 0.3001], False),
        (["float", 1.8e9], ["float", 1.8e9 + 1], False),
        (["float", 1e17 / 3], ["float", 1e17 * (1 / 3) + 8], True),
        (["float", 0.0], ["float", 0.1 + 0.2 - 0.3], True),
        (["int", 2], ["float", 2.0], False),
        (["int", 0], ["float", 0.0], True),
        (["int", 10**17], ["int", 10**17 + 1], False),
        (["list", []], ["tuple", []], False),
        (["dict", []], ["dict", [], "defaultdict"], False),
        (["tuple", [], "Empty[]"], ["tuple", []], False),
        (["tuple", []], ["tuple", [], "Empty[]"], True),
        (["object", {}, "A"], ["object", {"_index": ["int", 1]}, "A"], True),
        (["object", {"_index": ["int", 1]}, "A"], ["object", {}, "A"], False),
        (["object", {}, "A"], ["object", {"index": ["int", 1]}, "A"], False),
    ],
)
def test_which_values_are_alike(old, new, alike):
    assert Tolerances().alike(old, new) is alike
