"""Each action on each kind of target."""

import pytest

from assay.core.errors import InputError
from assay.core.task import Request
from assay.engine.request.targets import task_for
from mock_model import fenced

TWO_BUGS = """
-- money.py --
def net(gross):
    return gross + 1


class Cart:
    def size(self):
        return -1
-- report.py --
from money import net


def line(gross):
    return f"net {net(gross)}"
-- test_all.py --
from money import Cart
from report import line


def test_line():
    assert line(5) == "net 4"


def test_size():
    assert Cart().size() == 0
"""


def mends(prompt):
    return fenced(
        "def size(self):\n    return 0"
        if "test_size" in prompt.partition("It fails")[2] or "size()" in prompt.partition("It fails")[2]
        else "def net(gross):\n    return gross - 1"
    )


@pytest.mark.slow
@pytest.mark.sample(1)
@pytest.mark.parametrize("target", [None, "money.py", "test_all.py"])
async def test_fix_goes_from_failing_tests_to_the_code_at_fault(workspace, model, target):
    model(mends)
    outcome = await workspace.write(TWO_BUGS).run("fix", target)
    assert (outcome.report.verdict, outcome.report.tests.failed, outcome.report.iterations) == (
        "verified",
        0,
        2,
    )
    assert [change.file.name for change in outcome.changes] == ["money.py"]


async def test_fix_on_one_failing_test_cures_only_that(workspace, model):
    model(mends)
    workspace.write(TWO_BUGS)
    one = (await workspace.run("fix", "test_all.py", lines=(9, 9))).report
    assert (one.verdict, one.target, one.fixed_tests) == (
        "verified",
        "money.py::Cart.size",
        ["test_all.py::test_size"],
    )
    assert one.failing_tests == ["test_all.py::test_line"]


@pytest.mark.slow
async def test_ruffs_fixes_need_no_model_and_good_code_is_clean(workspace):
    workspace.write("""
        -- m.py --
        import os


        def f(n):
            return f"plain" * n
        -- test_m.py --
        from m import f


        def test_f():
            assert f(1) == "plain"
    """)
    outcome = await workspace.run("fix", "m.py")
    report = outcome.report
    assert (report.verdict, report.proposer, report.iterations, report.model_calls) == (
        "verified",
        "autofix",
        1,
        0,
    )
    assert outcome.changes[0].new.strip() == 'def f(n):\n    return "plain" * n'
    only_this = await workspace.run("fix", "m.py", lines=(5, 5))
    assert only_this.changes[0].new.startswith("import os\n")
    assert (
        await workspace.run("fix", "m.py", buffers={"m.py": outcome.changes[0].new})
    ).report.verdict == "clean"
    assert (await workspace.run("fix")).report.verdict == "clean"
    assert (
        await workspace.run("refine", "m.py::f", buffers={"m.py": outcome.changes[0].new})
    ).report.verdict == "clean"


@pytest.mark.slow
async def test_a_fault_that_no_test_shows_is_neither_clean_nor_verified(workspace, model):
    model([fenced("def f(n):\n    return abs(n)")])
    workspace.write(
        "-- m.py --\ndef f(n):\n    return n\n-- test_m.py --\nfrom m import f\n\n\ndef test():\n    assert f(1) == 1\n"
    )
    report = (await workspace.run("fix", "m.py::f", "negative numbers come out wrong")).report
    assert report.verdict == "unproven" and "passed before the edit too" in report.message


@pytest.mark.slow
async def test_a_syntax_error_is_fixed(workspace, model):
    model([fenced("def f(n):\n    if n:\n        return 1\n    return 0")])
    workspace.write("-- m.py --\ndef f(n):\n    if n\n        return 1\n    return 0\n")
    workspace.write("-- test_m.py --\nfrom m import f\n\n\ndef test():\n    assert (f(1), f(0)) == (1, 0)\n")
    for target in ("m.py::f", None):
        report = (await workspace.run("fix", target)).report
        assert (report.verdict, report.fixed_tests) == ("verified", ["test_m.py::test"])


@pytest.mark.slow
async def test_a_test_that_fails_for_another_reason_does_not_hide_the_fix(workspace, model):
    model([fenced("def f():\n    return 1")])
    workspace.write("""
        -- m.py --
        def f():
            return 0


        def g():
            return f() + 100
        -- test_m.py --
        import m


        def test_f():
            assert m.f() == 1


        def test_g():
            assert m.g() == 2
    """)
    report = (await workspace.run("fix", "m.py::f")).report
    assert (report.verdict, report.gaps) == (
        "unproven",
        ["test_m.py::test_g runs the changed code and still fails"],
    )


async def test_generate(workspace, model):
    root = fenced("import math\n\ndef root(n):\n    return math.isqrt(n)")
    tests = "-- test_m.py --\nfrom m import root\n\n\ndef test():\n    assert root(9) == 3\n"
    for before, request in (
        ('def root(n):\n    """The integer square root."""\n', {"target": "m.py::root"}),
        ("def root(n):\n    # the integer square root\n", {"target": "m.py", "lines": (2, 2)}),
        ("# root(n): the integer square root\n", {"target": "m.py", "lines": (1, 1)}),
        ("", {"target": "m.py::root", "prompt": "the integer square root"}),
    ):
        model([fenced("def root(n):\n    return n"), root])
        outcome = await workspace.write(f"-- m.py --\n{before}{tests}").run("generate", **request)
        assert (outcome.report.verdict, outcome.report.iterations) == ("verified", 2), before
        assert "import math" in outcome.changes[0].new and all(
            line in outcome.changes[0].new for line in before.splitlines()
        )
    workspace.write("-- test_m.py --\n")
    untested = (await workspace.run("generate", "m.py", "the integer square root")).report
    assert untested.verdict == "unproven"


async def test_refine_must_raise_quality_and_keep_the_tests(workspace, model):
    workspace.write("""
        -- m.py --
        def evens(numbers):
            result = []
            for number in numbers:
                if number % 2 == 0:
                    result.append(number)
            return result
        -- test_m.py --
        from m import evens


        def test():
            assert evens([1, 2]) == [2]
    """)
    same = fenced(
        "def evens(numbers):\n    found = []\n    for n in numbers:\n"
        "        if n % 2 == 0:\n            found.append(n)\n    return found"
    )
    model(
        [
            fenced("def evens(numbers):\n    return numbers"),
            same,
            fenced("def evens(numbers):\n    return [n for n in numbers if n % 2 == 0]"),
        ]
    )
    report = (await workspace.run("refine", "m.py")).report
    assert (report.verdict, report.quality_before, report.quality) == ("verified", 95, 100)
    assert [
        "test_m.py::test fails" in report.rounds[0].objections[0],
        "did not rise" in report.rounds[1].objections[0],
    ] == [True, True]


@pytest.mark.pyright
async def test_a_missing_dependency_is_not_sent_to_the_agent(workspace, model):
    server = model([fenced("def f():\n    return 1")])
    workspace.write("-- m.py --\nimport not_installed\n\n\ndef f():\n    return not_installed.x\n")
    workspace.write("-- test_m.py --\nfrom m import f\n\n\ndef test():\n    assert f()\n")
    for target in (None, "m.py", "m.py::f"):
        with pytest.raises(InputError, match="not_installed.*project's interpreter"):
            await workspace.run("fix", target)
    assert server.prompts == []


SOURCE = """\
class A:
    def run(self):
        return 1


class B:
    def run(self):
        # count the rows
        pass

    def only(self):
        return 2


# parse a date
# in any format

if __name__ == "__main__":
    pass
"""


@pytest.mark.parametrize(
    ("request_", "kind", "name", "end", "prompt"),
    [
        (Request("fix", "A.run"), "function", "A.run", 3, ""),
        (Request("fix", "only"), "function", "B.only", 12, ""),
        (Request("refine", lines=(3, 3)), "function", "A.run", 3, ""),
        (Request("generate"), "function", "B.run", 9, ""),
        (Request("generate", lines=(8, 8)), "function", "B.run", 9, "count the rows"),
        (Request("generate", lines=(15, 15)), "new", None, 16, "parse a date in any format"),
        (Request("generate", lines=(17, 17)), "new", None, 16, "parse a date in any format"),
        (Request("generate", "fresh", prompt="x"), "new", "fresh", 17, "x"),
    ],
)
def test_the_target_of_a_request(request_, kind, name, end, prompt):
    task = task_for(request_, "m.py", SOURCE)
    assert (task.target.kind, task.target.name, task.target.end, task.prompt) == (kind, name, end, prompt)


@pytest.mark.parametrize(
    ("request_", "said"),
    [
        (Request("fix", "run"), "Say which: A.run, B.run"),
        (Request("fix", "B.onyl"), "Did you mean B.only"),
        (Request("refine", lines=(18, 18)), "no function here"),
        (Request("generate", lines=(14, 14)), "Say what to generate"),
    ],
)
def test_a_request_with_no_target_says_what_to_do(request_, said):
    with pytest.raises(InputError, match=said):
        task_for(request_, "m.py", SOURCE)


async def test_a_module_of_tables_is_not_clean_while_a_test_that_imports_it_fails(workspace, model):
    model([fenced('WORDS = ["if", "else"]')])
    workspace.write("""
        -- words.py --
        WORDS = ["if"]
        -- lexer.py --
        import words


        def is_keyword(word):
            return word in words.WORDS
        -- test_lexer.py --
        from lexer import is_keyword


        def test_else():
            assert is_keyword("else")
    """)
    report = (await workspace.run("fix", "words.py")).report
    assert (report.verdict, report.fixed_tests) == ("verified", ["test_lexer.py::test_else"])


@pytest.mark.slow
async def test_an_illustration_that_fails_either_way_is_neither_a_gap_nor_counted(workspace):
    workspace.write('''
        -- m.py --
        def double(n):
            """
            >>> double(2)
            about four
            """
            return n + 2
        -- test_m.py --
        from m import double


        def test_three():
            assert [double(n) for n in (3, 5, 8, 13)] == [6, 10, 16, 26]
    ''')
    report = (await workspace.run("fix", "test_m.py")).report
    assert (report.verdict, report.tests.failed, report.failing_tests) == ("verified", 0, [])
