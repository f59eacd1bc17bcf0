"""Strength: the mutants of a change, as values, and then whole verifications."""

import textwrap

import pytest

from assay.core.markdown import render
from assay.core.task import Request
from assay.engine.engine import Engine
from assay.syntax.mutants import in_turn, mutants_of, undo_all
from assay.syntax.statement_diff import compare
from assay.testing.mutation import Fate, fate_of
from assay.testing.patch_runner import Trial
from mock_model import fenced
from projects import Workspace


def function(body):
    return "def f(a, b):\n" + textwrap.indent(body, "    ") + "\n"


def changes(old, new):
    mutants, _ = in_turn(mutants_of(compare("m.py", function(old), function(new))), 50)
    return {" to ".join(mutant.sides).replace("`", "") for mutant in mutants}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("return a", "return a < b", {"< to <=", "< b to nothing", "a < b to None"}),
        ("a.x = 1\nreturn a", "return a", {"nothing to a.x = 1"}),
        (
            "return a - 1",
            "return a + 2",
            {"+ to -", "2 to 1", "2 to 3", "a + 2 to None", "return a + 2 to return a - 1"},
        ),
        ("return a", "log.info('a is %s', a + 1)\nreturn a", set()),
        (
            "raise ValueError('bad input')",
            "raise ValueError('a is not valid')",
            {"raise ValueError('a is not valid') to pass"},
        ),
        (
            "return a",
            "if b:  # pragma: no cover\n    b.close()\nreturn a",
            {"if b: # pragma: no cover b.close() to nothing"},
        ),
    ],
)
def test_the_mutants_of_a_change(old, new, expected):
    assert changes(old, new) == expected


def test_a_long_table_gets_bugs_only_where_it_changed():
    old = "RATES = {\n" + "".join(f"    'k{n}': {n},\n" for n in range(20)) + "}\n"
    mutants, _ = in_turn(mutants_of(compare("m.py", old, old.replace(": 15", ": 51"))), 100)
    assert {(mutant.kind, mutant.line) for mutant in mutants} == {("hunk", 17), ("seeded", 17)}


def test_a_new_message_is_a_change_to_undo_and_a_new_log_line_is_not():
    def undone(statement):
        return undo_all([compare("m.py", *(function(statement.format(word)) for word in ("low", "small")))])

    assert undone("raise ValueError('it is too {}')") and not undone("log.info('it is too {}')")


def test_renaming_a_local_leaves_nothing_to_undo():
    assert not undo_all([compare("m.py", function("x = a\nreturn x"), function("y = a\nreturn y"))])


SHIPPING = """
    -- m.py --
    RATE = 5

    def shipping(total):
        if total < 40:
            return RATE
        return 0

    def clamp(n):
        if n < 0:
            return n
        return n
    -- test_m.py --
    from m import clamp, shipping

    def test_small():
        assert shipping(45) == 5

    def test_large():
        assert shipping(80) == 0

    def test_clamp():
        assert (clamp(-1), clamp(3), clamp(0)) == (0, 3, 0)
"""


@pytest.fixture(autouse=True)
def _measured(workspace):
    """A busy machine must not decide the outcome."""
    workspace.flags |= {"strength": "on", "strength_budget": 120, "search_budget": 120}


async def test_a_survivor_is_shown_with_an_input_and_the_verdict_stands(workspace):
    report = await workspace.write(SHIPPING).verify("m.py", "< 40", "< 50")
    assert (report.verdict, report.strength.pinned) == ("verified", False)
    first = report.strength.survivors[0]
    assert (first.path, first.line, first.change, first.input) == ("m.py", 4, "`<` to `<=`", "shipping(50)")
    assert first.message == "no test notices if `<` becomes `<=`; `shipping(50)` would give 5, not 0"
    assert "## What the tests miss" in render(report)


@pytest.mark.slow
async def test_the_same_change_gives_the_same_survivors_with_nothing_kept(workspace, tmp_path):
    strengths = []
    for name in ("first", "second"):
        engine = Engine()
        try:
            fresh = Workspace(workspace.write(SHIPPING).root, engine, workspace.flags)
            report = await fresh.verify(
                "m.py", "< 40", "< 50", home=str(tmp_path.with_name(tmp_path.name + name))
            )
        finally:
            await engine.aclose()
        assert report.tests.reused == 0
        strengths.append(report.strength)
    assert strengths[0] == strengths[1] and len(strengths[0].survivors) > 1


async def test_a_mutant_that_makes_no_difference_is_not_held_against_the_edit(workspace):
    new = "def clamp(n):\n    if n < 0:\n        return 0\n    return n\n\ndef unclamped(n):"
    strength = (
        await workspace.write(SHIPPING.replace("def clamp", "def unclamped")).verify(
            "m.py", "def unclamped(n):", new
        )
    ).strength
    assert (strength.pinned, strength.survivors) == (True, [])
    assert strength.equivalent and strength.mutants == strength.caught + strength.equivalent


async def test_a_change_that_no_test_tells_from_the_old_code_is_not_pinned(workspace):
    workspace.write("""
        -- m.py --
        def is_word(text):
            return text.isalpha() and text != "Zq9 zebra".split()[1][::-1]
        -- test_m.py --
        from m import is_word

        def test_it():
            assert (is_word("cat"), is_word("1")) == (True, False)
    """)
    report = await workspace.verify("m.py", ' and text != "Zq9 zebra".split()[1][::-1]', "")
    assert [one.message for one in report.strength.survivors] == ["no test tells the new code from the old"]


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("old", "new"), [("(ValueError,)", "(ValueError, OverflowError)"), ("    warnings.warn('old')\n", "")]
)
async def test_the_old_code_is_not_equivalent_for_want_of_an_input(workspace, old, new):
    workspace.write("""
        -- m.py --
        import warnings

        def number(text):
            warnings.warn('old')
            try:
                return int(text)
            except (ValueError,):
                return -1
        -- test_m.py --
        from m import number

        def test_it():
            assert (number("12"), number("x")) == (12, -1)
    """)
    strength = (await workspace.verify("m.py", old, new)).strength
    assert strength.survivors and not strength.pinned


@pytest.mark.parametrize(
    ("control", "kind"),
    [
        (Trial("survived", seconds={"t": 0.1}), "timeout"),
        (Trial("survived", seconds={"t": 0.9}), None),
        (Trial("slow"), None),
    ],
)
def test_a_time_out_counts_only_if_the_real_code_is_quick_under_the_same_load(control, kind):
    assert fate_of(Trial("slow", "t"), control, {"t": 1.0}) == (kind and Fate(kind, "t"))


@pytest.mark.slow
async def test_a_constant_is_mutated_by_import_and_an_endless_loop_is_counted_apart(workspace):
    workspace.write("""
        -- m.py --
        STEP = 3

        def count(n):
            while n > 0:
                n = n - 5
            return n
        -- test_m.py --
        from m import count

        def test_it():
            assert (count(4), count(3)) == (0, -1)
    """)
    text = (workspace.root / "m.py").read_text()
    report = await workspace.verify("m.py", text, text.replace("3", "2").replace("n = n - 5", "n -= STEP"))
    strength = report.strength
    assert strength.pinned and strength.timeouts and strength.mutants == strength.caught + strength.timeouts


@pytest.mark.slow
async def test_a_test_that_fails_without_the_one_before_it_catches_nothing(workspace):
    workspace.write("""
        -- m.py --
        def double(n):
            return n + n
        -- test_m.py --
        from m import double
        READY = []

        def test_prepare():
            READY.append(1)

        def test_double():
            double(2)
            assert READY
    """)
    strength = (await workspace.verify("m.py", "n + n", "n * 2")).strength
    assert (strength.caught, strength.pinned) == (0, False)


@pytest.mark.slow
async def test_a_weakened_test_shows_in_the_code_that_it_covers(workspace):
    workspace.write(SHIPPING.replace("< 40", "< 50"))
    report = await workspace.verify("test_m.py", "shipping(80) == 0", "shipping(80) >= 0")
    assert ("m.py", 6, "`0` to `1`") in [
        (one.path, one.line, one.change) for one in report.strength.survivors
    ]


@pytest.mark.slow
async def test_it_can_be_left_for_later_and_says_when_its_budget_ends(workspace):
    workspace.write(SHIPPING)
    outcome = await workspace.run("fix", "m.py::clamp", strength="later")
    assert outcome.changes and outcome.report.strength is None
    hurried = (await workspace.open("m.py", strength_budget=1e-9).measure_strength(outcome)).report.strength
    assert (hurried.cut_short, hurried.pinned) == (True, False)
    assert (await workspace.open("m.py").measure_strength(outcome)).report.strength.caught


@pytest.mark.slow
async def test_an_edit_of_search_that_is_not_pinned_is_a_hint_for_the_agent(workspace, model):
    code = "def fee(age):\n    if age > 18:\n        return 2\n    return 9\n"
    tests = (
        "from m import fee\n\ndef test_it():\n    assert (fee(3), fee(9), fee(40), fee(70)) == (2, 2, 9, 9)\n"
    )
    server = model([fenced("def fee(age):\n    return 2 if age < 18 else 9")])
    workspace.write(f"-- m.py --\n{code}-- test_m.py --\n{tests}")
    report = (await workspace.open("m.py", search=True).run(Request("fix", "fee"))).report
    assert (report.verdict, report.proposer) == ("verified", "agent")
    assert "`if age > 18:` to `if age <" in server.prompts[0]
    assert "This version works" not in server.prompts[0]
