"""Which edits do harm, told from what the old and the new code did on some calls."""

import pytest

from assay.core.text import TextEdit
from assay.proposers.search.harm import ComparedCall, harm_in, takes_back_a_slip
from assay.syntax.mutants import sites_in

(SITE,) = sites_in("m.py", "def f(n):\n    if n < 0:\n        return 0\n    m = n * 2\n    return m\n")
EARLY, MAIN = frozenset({2, 3}), frozenset({2, 4, 5})
CHANGED = "returns 1", "returns 2"


def harm(*calls):
    return harm_in(SITE, calls, range(1, 6), ())


def made_up(path, difference, count=20):
    return [ComparedCall(f"f({n})", False, path, path, difference) for n in range(count)]


def test_an_edit_after_which_nothing_gets_past_a_guard_is_certain_harm():
    found = harm(
        ComparedCall("f(1)", True, MAIN, EARLY, CHANGED), ComparedCall("f(2)", False, MAIN, EARLY, CHANGED)
    )
    assert (found.certain, found.reason) == (True, "leaves the code from m.py:4 on unreachable")


def test_an_edit_may_change_many_results_like_the_failing_one():
    tested = ComparedCall("f(1)", True, MAIN, MAIN, CHANGED), ComparedCall("f(-1)", True, EARLY, EARLY, None)
    assert harm(*tested, *made_up(MAIN, CHANGED), *made_up(EARLY, None)) is None


def test_it_may_not_change_many_where_the_tests_saw_no_change():
    tested = [
        ComparedCall("f(-1)", True, EARLY, EARLY, CHANGED),
        *[ComparedCall("f(1)", True, MAIN, MAIN, None)] * 3,
    ]
    found = harm(*tested, *made_up(MAIN, CHANGED), *made_up(MAIN, None, 4))
    assert not found.certain
    assert found.reason.endswith("which no test checks: before, it returns 1, and now it returns 2")


def test_a_wide_bug_may_have_a_wide_fix():
    tested = [
        *[ComparedCall("f(1)", True, MAIN, MAIN, CHANGED)] * 3,
        ComparedCall("f(0)", True, MAIN, MAIN, None),
    ]
    assert harm(*tested, *made_up(MAIN, CHANGED)) is None


def test_only_one_line_that_goes_back_to_its_earlier_text_needs_no_question():
    def undoes(old, new, earlier=None):
        edit = TextEdit(start := SITE.text.index(old), start + len(old), new)
        return takes_back_a_slip({SITE: [edit]}, {"m.py": earlier or SITE.text.replace(old, new)})

    assert undoes("<", "<=") and not undoes("<", "<=", SITE.text.replace("<", ">"))
    assert not undoes("\n    return m", "", SITE.text + "X = 1\n")
    assert not undoes("m = n * 2\n    return m", "return n")


FITTED = {
    "a fixed result": (
        (
            "class Miss:\n    def __bool__(self):\n        return False\n\n\n"
            "def find(word):\n    return True if word in ('fig', 'pear') else Miss()\n"
        ),
        "assert find('kiwi')",
        "changes a fixed result",
    ),
    "a special case": (
        "def find(items, repeat):\n    for _ in range(repeat):\n        yield from items\n",
        "assert list(find(iter('ab'), 2)) == list(find('ab', 2))",
        "nothing but",
    ),
}


@pytest.mark.slow
async def test_a_conversion_that_fits_one_call_is_a_question(workspace):
    tests = "def test_plain():\n    assert body('a') == '<a>'\n"
    tests += "\n\ndef test_blank_lines():\n    assert body('\\rb\\r') == '<b>'\n"
    code = "def body(text):\n    return '<' + text + '>'\n"
    workspace.write(f"-- m.py --\n{code}-- test_m.py --\nfrom m import body\n\n\n{tests}")
    report = (await workspace.run("fix", "m.py::body")).report
    assert report.verdict == "question" and "converts a value" in report.message


@pytest.mark.slow
async def test_another_named_constant_that_fits_one_call_is_a_question(workspace):
    workspace.write("""
        -- m.py --
        HOUR = 1
        DAY = 2
        MONTH = 3


        def starts_at_one(field):
            return field in [DAY, HOUR]
        -- test_m.py --
        from m import starts_at_one


        def test_day():
            assert starts_at_one(2) and not starts_at_one(0)


        def test_month():
            assert starts_at_one(3)
    """)
    report = (await workspace.run("fix", "m.py::starts_at_one")).report
    assert report.verdict == "question" and "named constant" in report.message, report.message


@pytest.mark.slow
@pytest.mark.parametrize(("target", "verdict"), [(None, "question"), ("m.py::fee", "verified")])
async def test_an_edit_far_from_the_test_is_a_question_unless_its_place_was_named(workspace, target, verdict):
    steps = "".join(f"def step_{n}(text):\n    return str(text)\n\n\n" for n in range(5))
    fee = "def fee(n):\n    return max(n, 100)\n\n\n"
    bill = "def bill(n):\n    return step_0(step_1(step_2(step_3(step_4(fee(n))))))\n"
    test = "def test_bill():\n    assert [bill(n) for n in (3, 50, 700, 900)] == ['3', '50', '100', '100']\n"
    workspace.write(f"-- m.py --\n{steps}{fee}{bill}-- test_m.py --\nfrom m import bill\n\n\n{test}")
    report = (await workspace.run("fix", target)).report
    assert report.verdict == verdict and "min(n, 100)" in report.diff + report.best_attempt, report.message


@pytest.mark.slow
@pytest.mark.parametrize("case", FITTED)
async def test_an_edit_that_only_the_failing_test_explains_is_a_question(workspace, case):
    code, failing, doubt = FITTED[case]
    passing = "assert find('fig')" if "Miss" in code else "assert list(find('a', 3)) == list('aaa')"
    tests = "".join(f"\n\ndef test_{n}():\n    {line}\n" for n, line in enumerate([failing, *[passing] * 4]))
    workspace.write(f"-- m.py --\n{code}-- test_m.py --\nfrom m import find\n{tests}")
    report = (await workspace.run("fix")).report
    assert report.verdict == "question" and doubt in report.message, report.diff
