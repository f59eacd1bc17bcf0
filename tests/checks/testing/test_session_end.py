"""Verdicts that rest on more than the project's single tests, and secrets that tests print."""

import json

import pytest

from assay.checks.testing.session_end import judge_failure, judge_subtests
from assay.core.results import SessionEnd, TestId, TestResult
from assay.history.traces.store import read_trace
from projects import commit, write

SHOP = """
    -- pyproject.toml --
    [tool.pytest.ini_options]
    testpaths = ["tests"]
    -- shop.py --
    OPEN = []


    def price(x):
        return round(x, 2)
    -- tests/test_shop.py --
    from shop import price


    def test_price():
        assert price(1.0) == 1.0
    """
EXACT = "from shop import price\n\n\ndef test_exact():\n    assert price(1.25) == 1.25\n"
RIGHT, WRONG = ("x, 2", "x, ndigits=2"), ("x, 2", "x, 1")


def low(total):
    return SessionEnd(True, f"Coverage failure: total of {total} is less than fail-under=90", total)


@pytest.mark.parametrize(
    ("base", "head", "excluded", "level"),
    [
        (SessionEnd(True), low(80), False, "reject"),
        (SessionEnd(True), low(80), True, "gap"),
        (None, low(80), False, "gap"),
        (low(80), low(85), False, "note"),
        (low(80), low(79), False, "gap"),
        (SessionEnd(True, "1 snapshot unused."), SessionEnd(True, "2 snapshots unused."), False, "gap"),
    ],
)
def test_only_a_new_failure_of_the_session_is_blamed(base, head, excluded, level):
    assert judge_failure(base, head, excluded).level == level


def test_a_subtest_that_is_newly_skipped_is_not_excused():
    def levels(status, before):
        now = TestResult(TestId("t.py::test"), "passed", skipped_subtests=1)
        return [
            found.level for found in judge_subtests(TestResult(now.id, status, skipped_subtests=before), now)
        ]

    assert [levels("passed", 1), levels("passed", 0), levels("failed", 0)] == [[], ["reject"], ["gap"]]


async def test_an_edit_that_fails_the_session_is_rejected(workspace):
    hook = "import shop\n\n\ndef pytest_sessionfinish(session):\n    session.exitstatus |= bool(shop.OPEN)\n"
    workspace.write(SHOP).write(f"-- tests/conftest.py --\n{hook}")
    report = await workspace.verify("shop.py", "    return", "    OPEN.append(x)\n    return")
    assert report.verdict == "failed" and "exits with status 1" in report.message
    report = await workspace.verify("shop.py", *RIGHT)
    assert (report.verdict, report.gaps) == ("verified", [])


@pytest.mark.slow
async def test_a_test_that_is_left_out_is_named_and_an_edit_cannot_leave_one_out(workspace):
    workspace.write(SHOP).write(f"-- tests/test_clock.py --\n{EXACT}")
    report = await workspace.verify("shop.py", *WRONG, exclude_tests=["tests/test_clock.py::test_ex*"])
    assert report.verdict == "verified"
    assert "Left out by the exclude_tests setting: tests/test_clock.py::test_exact." in report.notes
    nothing = (await workspace.run("fix", exclude_tests=["tests/test_clock.py"])).report
    assert nothing.verdict == "clean" and "test_clock.py::test_exact" in nothing.notes[0]
    report = await workspace.verify(
        "pyproject.toml", "[tool", '[tool.assay]\nexclude-tests = ["tests"]\n[tool'
    )
    assert "it changes which tests Assay runs, in pyproject.toml" in report.gaps


@pytest.mark.slow
async def test_a_package_that_the_projects_command_leaves_out_is_run_with_its_own_options(workspace):
    workspace.write(SHOP).write(
        "-- billing/pytest.ini --\n[pytest]\npython_functions = check_*\npythonpath = ..\n"
    )
    workspace.write(f"-- billing/tests/test_bill.py --\n{EXACT.replace('test_', 'check_')}")
    report = await workspace.verify("shop.py", *WRONG)
    assert report.verdict == "failed" and "billing/tests/test_bill.py::check_exact fails" in report.message
    report = await workspace.verify("shop.py", *RIGHT)
    assert (report.verdict, report.gaps) == ("verified", [])


@pytest.mark.cold
async def test_a_superproject_that_uses_the_change_is_a_gap(workspace):
    commit(write(workspace.root / "lib", SHOP))
    workspace.write('-- .gitmodules --\n[submodule "lib"]\n\tpath = lib\n')
    assert (await workspace.verify("lib/shop.py", *WRONG)).verdict == "verified"
    workspace.write(f"-- test_app.py --\n{EXACT}")
    [gap] = (await workspace.verify("lib/shop.py", *WRONG)).gaps
    assert gap.startswith("test_app.py of the superproject")


@pytest.mark.slow
async def test_a_failure_that_reads_a_withheld_variable_is_never_clean(workspace, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "withheld-value")
    test = "import os\n" + EXACT.replace("== 1.25", '== 2, os.environ.get("SHOP_TOKEN")')
    workspace.write(SHOP).write(f"-- tests/test_token.py --\n{test}")
    for target in (None, "shop.py"):
        report = (await workspace.run("fix", target, search=False)).report
        assert report.verdict == "failed" and report.failing_tests[0].startswith("tests/test_token.py")


@pytest.mark.cold
async def test_what_a_test_prints_from_private_files_reaches_no_model_and_no_store(workspace, model):
    workspace.write(SHOP).write("""
        -- .gitignore --
        build/
        -- build/keys.log --
        violet-anchor-drifts-north-4417
        -- tests/test_keys.py --
        from shop import price


        def test_keys():
            assert open("build/keys.log").read().split() * 2 == [price(1.25)]
        """)
    commit(workspace.root)
    server = model(["No."])
    report = (await workspace.run("fix", "shop.py::price", max_rounds=1)).report
    home = workspace.open().settings.home
    stored = b"".join(
        file.read_bytes() for file in home.rglob("*") if file.is_file() and "cache" not in file.parts
    )
    seen = "".join([*server.prompts, json.dumps(read_trace(workspace.open().settings, report.trace_id))])
    assert "== [1.25]" in server.prompts[0] and "<private-" in server.prompts[0]
    assert [word for word in ("violet", "anchor", "drifts", "north") if word in f"{seen}{stored}"] == []
