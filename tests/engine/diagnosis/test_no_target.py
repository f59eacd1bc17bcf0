"""Requests that name no file: finding the place, reproducing first, intended changes, and going on."""

import json

import pytest

import fakes
from assay.checks.testing.reproduction import judge_reproduction
from assay.core.errors import InputError
from assay.core.goal import Goal
from assay.core.task import Request
from assay.engine.diagnosis.failing_tests import find_failures
from assay.syntax.renames import only_renames
from assay.testing.fault_localization import locate, suspects
from assay.workspace.symbol_index import SymbolIndex
from mock_model import Reply
from projects import cli, write

PRICES = "def with_tax(cents):\n    return cents + cents // 5\n"
ORDERS = "from shop.prices import with_tax\n\n\ndef total(cents):\n    return with_tax(max(cents))\n"
SHOP = f"""
-- shop/__init__.py --
-- shop/prices.py --
{PRICES}-- shop/orders.py --
{ORDERS}-- test_shop.py --
from shop.orders import total
from shop.prices import with_tax


def test_total():
    assert total([1000]) == 1200


def test_with_tax():
    assert with_tax(5) == 6
"""
REPORT = "The total of an order with two items is too low."
VERIFY = ("verify_edit", {})


def edit(path, old, new, **more):
    return "edit_file", {"path": path, "old": old, "new": new, **more}


def add_test(check):
    return edit("test_shop.py", "def test_total", f"def test_two():\n    assert {check}\n\n\ndef test_total")


CURE = edit("shop/orders.py", "max(", "sum(")
NEW_RATE = [edit("shop/prices.py", "// 5", "// 4"), edit("test_shop.py", "1200", "1250"), VERIFY]


RENAMED = {"p.py": PRICES.replace("with_tax", "gross"), "o.py": ORDERS.replace("with_tax", "gross")}


@pytest.mark.parametrize(
    ("texts", "pure"),
    [
        (RENAMED, True),
        ({"p.py": None, "q.py": PRICES, "o.py": ORDERS.replace("shop.prices", "q")}, True),
        ({"p.py": "", "o.py": PRICES + ORDERS.partition("\n")[2]}, True),
        (RENAMED | {"p.py": RENAMED["p.py"].replace("5", "4")}, False),
        (RENAMED | {"o.py": RENAMED["o.py"].replace("max", "sum")}, False),
        ({"p.py": f"# A comment.\n{PRICES}"}, False),
    ],
)
def test_a_change_that_only_renames_or_moves(texts, pure):
    assert only_renames(fakes.change({"p.py": PRICES, "o.py": ORDERS}, texts)) == pure


@pytest.mark.parametrize(
    ("status", "message", "code"),
    [
        ("failed", "assert 1 == 2", "reproduced"),
        ("passed", "", "not-reproduced"),
        ("failed", "AttributeError: module 'shop' has no attribute '_add_up'", "not-reproduced"),
    ],
)
def test_a_test_must_fail_on_the_old_code_for_a_reason_of_its_own(status, message, code):
    before = [fakes.result("test_a.py::test", status, message)]
    assert next(judge_reproduction(before, Goal(reproduce="required"), frozenset({"_add_up"}))).code == code


def test_set_up_ranks_below_what_the_test_is_about_and_a_traceback_leads():
    code = "RATE = 5\ndef set_up():\n    pass\ndef refund(n):\n    return n * RATE\ndef other():\n    pass\n"
    snapshot = fakes.snapshot({"src/shop/m.py": code, "test_m.py": "def test_refund():\n    refund(1)\n"})
    failing = fakes.result("test_m.py::test_refund", "failed", executed={"src/shop/m.py": {3, 5}})
    passing = [fakes.result(f"test_m.py::test_{n}", executed={"src/shop/m.py": {3}}) for n in range(3)]
    assert [target.name for target in suspects(snapshot, [failing], passing)][:3] == [
        "refund",
        "RATE",
        "set_up",
    ]
    report = 'A refund crashes:\n  File "C:\\venv\\site-packages\\shop\\m.py", line 70, in other'
    assert locate(snapshot, SymbolIndex().of(snapshot), report)[0].name == "other"


def test_a_quoted_message_leads_to_its_function_and_a_quoted_key_to_its_table():
    code = """
LIMITS = {"silver": 1, "gold": 2}
FEES = {"post": 1, "van": 2}
def check(n):
    raise ValueError(f"{n} is more than the limit allows")
def limit_allows(more):
    return more <= LIMITS[more] + FEES[more]
"""
    snapshot = fakes.snapshot({"m.py": code, "test_m.py": "def test_fees():\n    limit_allows('gold')\n"})
    report = "I get: 7 is more than the limit allows."
    assert locate(snapshot, SymbolIndex().of(snapshot), report)[0].name == "check"
    failing = fakes.result("test_m.py::test_fees", "failed", "KeyError: 'gold'", executed={"m.py": {7}})
    ranked = [target.name for target in suspects(snapshot, [failing], [])]
    assert ranked.index("LIMITS") < ranked.index("FEES")


async def test_a_reported_bug_is_reproduced_before_it_is_fixed(workspace, model):
    idle, telling = add_test("total([5]) == 6"), edit("test_shop.py", "([5]) == 6", "([5, 5]) == 12")
    mock = model([Reply(calls=[CURE, idle, VERIFY]), Reply(calls=[telling, VERIFY])])
    report = (await workspace.write(SHOP).run("fix", None, REPORT)).report
    assert "Guesses" in mock.prompts[0] and "with_tax(max(cents))" in mock.prompts[0]
    assert "passes on the old code too" in report.rounds[0].objections[0]
    assert (report.verdict, report.reproduced) == ("unproven", ["test_shop.py::test_two"])
    assert "failed before the edit with `assert 6 == 12`" in report.message


@pytest.mark.slow
async def test_a_test_is_bent_only_for_an_intended_change_and_then_in_the_open(workspace, model):
    model([Reply(calls=NEW_RATE)])
    report = (await workspace.write(SHOP).run("fix", None, "The tax is too low.", max_rounds=1)).report
    assert report.verdict == "failed" and "It edits the tests" in report.message
    report = (await workspace.run("fix", None, "Change the tax to a quarter.")).report
    assert report.verdict == "unproven" and "1200" in report.gaps[0] and "1250" in report.gaps[0]


@pytest.mark.slow
async def test_a_fix_on_a_test_that_must_stay_goes_to_the_code(workspace, model):
    model([Reply(calls=[CURE, VERIFY])])
    words = "Make it pass without changing the test."
    with pytest.raises(InputError, match="forbids changing tests"):
        await workspace.write(SHOP).run("fix", "test_shop.py::test_total", words)
    workspace.write(SHOP.replace("total([1000])", "total([500, 500])"))
    outcome = await workspace.run("fix", "test_shop.py::test_total", words)
    assert outcome.report.verdict == "verified", outcome.report.message
    assert [change.file.name for change in outcome.changes] == ["orders.py"]


@pytest.mark.slow
async def test_a_new_test_that_the_old_code_fails_is_credited_for_a_named_function(workspace, model):
    model([Reply(calls=[CURE, add_test("total([5, 5]) == 12"), VERIFY])])
    report = (await workspace.write(SHOP).run("fix", "shop/orders.py::total", "Count every item")).report
    assert (report.verdict, report.reproduced) == ("unproven", ["test_shop.py::test_two"])
    assert "passed before the edit too" not in report.message


@pytest.mark.slow
@pytest.mark.parametrize("action", ["refine", "fix"])
@pytest.mark.sample(1)
async def test_a_rename_and_a_move_with_their_callers_and_tests_are_verified(workspace, model, action):
    users = "shop/orders.py", "test_shop.py"
    steps = [("move_file", {"path": "shop/prices.py", "to": "shop/taxes.py"})]
    steps += [edit(path, "shop.prices", "shop.taxes") for path in users]
    steps += [edit(path, "with_tax", "gross", all=True) for path in ("shop/taxes.py", *users)]
    model([Reply(calls=[*steps, VERIFY])])
    outcome = await workspace.write(SHOP).run(action, None, "Rename with_tax to gross, in shop/taxes.py")
    assert outcome.report.verdict == "verified", outcome.report.message
    assert [change.file.name for change in outcome.changes if change.new is None] == ["prices.py"]


async def test_a_feature_keeps_its_docs_and_goes_on_from_a_remark(workspace, model):
    code = ("edit_file", {"path": "shop/gifts.py", "new": "def wrapping():\n    return 50\n"})
    docs = ("edit_file", {"path": "README.md", "new": "Wrapping costs extra.\n"})
    mock = model(
        [Reply(calls=[code, docs, VERIFY]), Reply(calls=[edit("shop/gifts.py", "50", "75"), VERIFY])]
    )
    first = await workspace.write(SHOP).run("generate", None, "Offer gift wrapping")
    again = await workspace.open().run(Request("fix", prompt="It costs 75", continues=first.report.trace_id))
    assert all(
        part in mock.prompts[1] for part in ("gift wrapping", "+    return 50", "unproven", "It costs 75")
    )
    assert {change.file.name: change.new[-4:] for change in again.changes} == {
        "gifts.py": " 75\n",
        "README.md": "ra.\n",
    }


@pytest.mark.slow
def test_the_command_line_reads_stdin_and_continues(tmp_path, model):
    root = write(tmp_path, SHOP + "-- pyproject.toml --\n")
    model([Reply(calls=[CURE, VERIFY]), Reply(calls=[add_test("total([5, 5]) == 12"), VERIFY])])
    env = {"ASSAY_MAX_ROUNDS": "1"}
    assert "no earlier edit" in cli("fix", "--continue", "--prompt", "x", cwd=root).stderr
    first = json.loads(cli("fix", "--prompt", "-", "--json", cwd=root, env=env, stdin=REPORT).stdout)
    assert first["verdict"] == "failed" and "No test shows" in first["message"]
    again = json.loads(cli("fix", "--continue", "--prompt", "Add a test", "--json", cwd=root, env=env).stdout)
    assert again["reproduced"] and "sum(cents)" in again["diff"]


@pytest.mark.slow
async def test_a_fix_with_no_target_looks_first_where_the_map_leaves_a_doubt(workspace):
    workspace.write("""
        -- a.py --
        def one():
            return 1
        -- test_a.py --
        from a import one

        def test_one():
            assert one() == 1
        -- test_b.py --
        def test_other():
            assert True
    """)
    await workspace.build_map()

    async def looked_at():
        session = workspace.open()
        found = await find_failures((await session.checks()).tester, session.snapshot, None, lambda _: True)
        return sorted(test.name for test in found.run.results), len(found.failing)

    assert await looked_at() == (["test_one", "test_other"], 0)
    workspace.write("-- a.py --\ndef one():\n    return 2 - 0\n")
    assert await looked_at() == (["test_one"], 1)


@pytest.mark.slow
async def test_a_follow_up_to_an_applied_edit_is_credited_with_its_test(workspace, model):
    workspace.write('-- span.py --\ndef days(text):\n    """As in 3d."""\n    raise NotImplementedError\n')
    body = edit("span.py", "raise NotImplementedError", 'return int(text[:-1]) * {"d": 1}[text[-1]]')
    test = edit(
        "test_span.py", None, 'from span import days\n\n\ndef test_days():\n    assert days("3d") == 3\n'
    )
    more = edit("span.py", "1}", '1, "w": 7}')
    its_test = edit("test_span.py", "", '\n\ndef test_weeks():\n    assert days("2w") == 14\n')
    model([Reply(calls=[body, test, VERIFY]), Reply(calls=[more, its_test, VERIFY])])
    first = await workspace.run("generate", "span.py::days")
    for change in first.changes:
        change.file.write_text(change.new)
    request = Request("generate", prompt="also accept weeks", continues=first.report.trace_id)
    report = (await workspace.open().run(request)).report
    assert (report.verdict, report.reproduced) == ("unproven", ["test_span.py::test_weeks"])
