"""What is and is not `verified`, with real tools, on the fast and the portable path."""

import pytest

from projects import contents

SHOP = """
-- shop.py --
RATE = 2
UNUSED = 3
scale = lambda n: n


def total(prices, coupon=None):
    result = 0
    for price in prices:
        if price is None: continue
        result += price
    if coupon:
        result -= 1
        result -= coupon
    if result > 100: return 100
    try:
        result = int(result)
    except ValueError:
        return 0
    return result * RATE


def untested(n):
    return n


def short(n): return n
-- test_shop.py --
import shop


def test_total():
    assert shop.total([1, 2]) == 6


def test_empty():
    assert shop.total([]) == 0


def test_short():
    assert shop.short(1) == 1
"""

EDITS = [
    ("result += price", "result = result + price", "verified"),
    ("result += price", "result -= price", "failed"),
    ("RATE = 2", "RATE = 1 + 1", "verified"),
    ("RATE = 2", "RATE = 3", "failed"),
    ("UNUSED = 3", "UNUSED = 4", "unproven"),
    ("lambda n: n", "lambda n: -n", "unproven"),
    ("result -= coupon", "result += coupon", "unproven"),
    ("        result -= 1\n", "", "unproven"),
    ("100: return 100", "100: return 99", "unproven"),
    ("result > 100", "result >= 100", "verified"),
    ("def short(n): return n", "def short(n): return n + 0", "verified"),
    ("except ValueError", "except TypeError", "unproven"),
    ("def untested(n):\n    return n", "def untested(n):\n    return -n", "unproven"),
    ("def untested(n):", "def untested(n=1):", "unproven"),
    ("def untested(n):\n    return n\n", "", "verified"),
    ("result -= coupon", "result -= cupon", "failed"),
    ("result -= coupon", "result -= len(3)", "failed"),
    ("result = 0", "result = (", "failed"),
    ("result = 0", "raise SystemExit(0)", "failed"),
    ("result = 0", "result = 0\n    import os\n    os.kill(os.getpid(), 9)", "failed"),
    ("RATE = 2", "RATE = 2\nraise SystemExit(0)", "failed"),
]


@pytest.mark.pyright
@pytest.mark.parametrize(("old", "new", "verdict"), EDITS)
@pytest.mark.sample(8)
async def test_only_an_edit_whose_statements_ran_in_a_passing_test_is_verified(
    shared_workspace, path_flags, old, new, verdict
):
    workspace = shared_workspace(SHOP, **path_flags)
    before = contents(workspace.root)
    assert (await workspace.verify("shop.py", old, new)).verdict == verdict
    assert contents(workspace.root) == before


async def test_the_report_is_exact(workspace):
    workspace.write(SHOP)
    wrong = await workspace.verify("shop.py", "result += price", "result -= price")
    assert "test_shop.py::test_total fails: assert -6 == 6" in wrong.message
    assert "test_shop.py:5: assert shop.total([1, 2]) == 6" in wrong.message
    assert (wrong.diff, wrong.proposer) == ("", None)
    assert "+        result -= price" in wrong.best_attempt

    partial = await workspace.verify("shop.py", "result -= coupon", "result += coupon")
    assert partial.gaps == ["no passing test ran shop.py:13"]
    assert dict(partial.tests) == {
        "total": 3,
        "ran": 3,
        "passed": 3,
        "failed": 0,
        "reused": 0,
        "stopped": False,
    }


@pytest.mark.pyright
@pytest.mark.sample(1)
async def test_old_findings_and_failures_are_not_blamed_on_the_edit(both_paths):
    both_paths.write("""
        -- m.py --
        import os


        def f(n: int) -> int:
            return n


        def g() -> int:
            return "no"
        -- test_m.py --
        from m import f, g


        def test_f():
            assert f(1) == 1


        def test_g():
            assert g() == 1
        -- test_broken.py --
        def test(:
    """)
    report = await both_paths.verify("m.py", "    return n\n", "    same = n\n\n    return same\n")
    assert report.verdict == "verified"
    assert sorted(report.failing_tests) == ["test_broken.py", "test_m.py::test_g"]
    assert "test_m.py::test_g" in report.message


@pytest.mark.sample(1)
async def test_a_failing_test_is_no_proof_and_a_lost_one_is_a_failure(both_paths):
    both_paths.write("""
        -- m.py --
        def cases():
            return [1, 2]


        def ready():
            return True


        def broken():
            return 1
        -- test_m.py --
        import pytest
        import m


        @pytest.mark.parametrize("n", m.cases())
        def test_each(n):
            assert n


        def test_when_ready():
            if not m.ready():
                pytest.skip("not ready")


        def test_broken():
            assert m.broken() == 3
    """)
    assert (await both_paths.verify("m.py", "return 1", "return 2")).verdict == "unproven"
    assert "is now skipped" in (await both_paths.verify("m.py", "True", "False")).message
    assert "no longer collected" in (await both_paths.verify("m.py", "[1, 2]", "[1]")).message


async def test_the_report_says_which_lines_rest_on_new_tests_alone(workspace):
    workspace.write(
        "-- m.py --\ndef f(n):\n    return n\n-- test_m.py --\nimport m\n\n\ndef test_a():\n    assert m\n"
    )
    example = await workspace.verify(
        "m.py", "    return n", '    """\n    >>> f(1)\n    2\n    """\n    return n + 1'
    )
    assert (example.verdict, example.notes) == ("verified", ["Only the change's own tests ran m.py:6."])
    assert (await workspace.verify("test_m.py", "assert m", "assert m.f(1)")).verdict == "verified"


async def test_a_module_that_a_test_imports_late_is_watched_too(workspace):
    workspace.write(
        "-- m.py --\nK = 1\n\n\ndef f():\n    return K\n"
        "-- test_m.py --\ndef test():\n    import m\n\n    assert m.f()\n"
    )
    assert (await workspace.verify("m.py", "K = 1", "K = 2")).verdict == "verified"


async def test_docstring_examples_are_tests(workspace):
    workspace.write('-- m.py --\ndef f(n):\n    """\n    >>> f("a")\n    "aa"\n    """\n    return n * 2\n')
    assert (await workspace.verify("m.py", "n * 2", "n + n")).verdict == "verified"
    assert "should give \"aa\", but gave 'aaa'" in (await workspace.verify("m.py", "n * 2", "n * 3")).message


@pytest.mark.pyright
@pytest.mark.sample(1)
async def test_every_check_sees_unsaved_buffers(both_paths):
    both_paths.write("-- m.py --\nfrom other import g\n\n\ndef f():\n    return 0\n-- other.py --\nx = 1\n")
    buffers = {
        "other.py": "def g() -> int:\n    return 5\n",
        "test_m.py": "from m import f\n\n\ndef test():\n    assert f() == 5\n",
    }
    edit = {both_paths.root / "m.py": "from other import g\n\n\ndef f():\n    return g()\n"}
    report = (await both_paths.open("m.py", buffers).verify(edit)).report
    assert (report.verdict, report.fixed_tests) == ("verified", ["test_m.py::test"])
    assert (await both_paths.open("m.py").verify(edit)).report.verdict == "unproven"


@pytest.mark.slow
async def test_a_test_that_the_budget_cut_short_caps_the_verdict(workspace):
    workspace.write("""
        -- m.py --
        def f():
            return 1
        -- test_m.py --
        import time
        from m import f


        def test_quick():
            assert f()


        def test_slow():
            time.sleep(600)
            assert f()
    """)
    report = await workspace.verify("m.py", "return 1", "return 2", test_budget=4, test_timeout=600)
    assert (report.verdict, report.gaps) == (
        "unproven",
        ["the test budget ran out before test_m.py::test_slow"],
    )


@pytest.mark.pyright
async def test_the_projects_own_ruff_and_pyright_settings_decide(workspace):
    workspace.write("""
        -- m.py --
        class Order:
            pass


        def f(order: Order):
            return 1
    """)
    assert (await workspace.verify("m.py", "return 1", "print(1)")).verdict == "unproven"
    guess = await workspace.verify("m.py", "return 1", "return order.item_set")
    assert guess.verdict == "unproven" and "item_set" in guess.notes[0]
    workspace.write('-- pyproject.toml --\n[tool.ruff.lint]\nselect = ["T20"]\n[tool.pyright]\n')
    assert "T201" in (await workspace.verify("m.py", "return 1", "print(1)")).message
    assert "item_set" in (await workspace.verify("m.py", "return 1", "return order.item_set")).message


@pytest.mark.pyright
async def test_a_changed_signature_is_checked_against_its_callers(workspace):
    workspace.write("-- m.py --\ndef f(a):\n    return a\n-- app.py --\nfrom m import f\n\nf(1)\n")
    assert "app.py:3: reportCallIssue" in (await workspace.verify("m.py", "f(a)", "f(a, b)")).message


@pytest.mark.pyright
async def test_a_file_saved_between_requests_is_seen(workspace):
    workspace.write("-- m.py --\nfrom k import K\n\n\ndef f():\n    return 1\n-- k.py --\nK = 1\n")
    workspace.write("-- test_m.py --\nfrom m import f\n\n\ndef test():\n    assert f() == 1\n")
    assert (await workspace.verify("m.py", "return 1", "return K + 0")).verdict == "verified"
    workspace.write("-- k.py --\nK = 2\n")
    assert (await workspace.verify("m.py", "return 1", "return K + 0")).verdict == "failed"
    workspace.write("-- k.py --\nK = ''\n-- test_m.py --\n")
    assert "reportOperatorIssue" in (await workspace.verify("m.py", "return 1", "return K + 0")).notes[0]


@pytest.mark.slow
async def test_a_test_that_timed_out_before_the_edit_is_no_old_failure(workspace):
    workspace.write("""
        -- m.py --
        def is_small(n):
            return n < 10
        -- test_m.py --
        import time
        from m import is_small

        def test_quick():
            assert is_small(1)

        def test_slow():
            assert not is_small(10)
            time.sleep(60)
    """)
    report = await workspace.verify("m.py", "n < 10", "n <= 10", test_timeout=1)
    assert report.verdict == "unproven" and "test_slow ran past test_timeout" in report.message
