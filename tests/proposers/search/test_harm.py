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
@pytest.mark.parametrize("case", FITTED)
async def test_an_edit_that_only_the_failing_test_explains_is_a_question(workspace, case):
    code, failing, doubt = FITTED[case]
    passing = "assert find('fig')" if "Miss" in code else "assert list(find('a', 3)) == list('aaa')"
    tests = "".join(f"\n\ndef test_{n}():\n    {line}\n" for n, line in enumerate([failing, *[passing] * 4]))
    workspace.write(f"-- m.py --\n{code}-- test_m.py --\nfrom m import find\n{tests}")
    report = (await workspace.run("fix")).report
    assert report.verdict == "question" and doubt in report.message, report.diff


ORDINAL = "def suffix(n):\n    return 'st' if n % 10 == 1 else 'th'\n"
CRASHES = "def suffix(n):\n    return 'st' if len(n) == 1 else 'th'\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "other_tests", "verdict"),
    [(ORDINAL, 30, "question"), (ORDINAL.replace("== 1", "!= 1"), 0, "verified"), (CRASHES, 30, "verified")],
)
async def test_in_a_large_suite_only_an_exception_explains_an_edit(workspace, code, other_tests, verdict):
    numbers = "(1, 4, 5, 6, 7)" if other_tests == 0 or code is CRASHES else "(1, 4, 5, 6, 11)"
    failing = f"def test_suffix():\n    assert [suffix(n) for n in {numbers}] == ['st'] + ['th'] * 4\n"
    others = "".join(f"\n\ndef test_{n}():\n    pass\n" for n in range(other_tests))
    workspace.write(f"-- m.py --\n{code}-- test_m.py --\nfrom m import suffix\n\n\n{failing}{others}")
    report = (await workspace.run("fix", "m.py::suffix")).report
    assert report.verdict == verdict, report.message
