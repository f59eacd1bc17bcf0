"""Whole verdicts on steps and hooks that run as written. real/test_own_commands.py has the real tools."""

import pytest

from assay.checks.steps.listing import describe_steps
from assay.core.task import CheckRequest
from assay.engine.actions.affected import affected_tests
from projects import commit, write
from repositories import check, pytest_says

CODE = "def f(x):\n    return x + 1\n"
PROJECT = f"""
-- m.py --
{CODE}-- test_m.py --
from m import f


def test_one():
    assert f(1) == 2


def test_three():
    assert f(3) == 4
"""
RIGHT, WRONG = ("x + 1", "1 + x"), ("x + 1", "x * 2")
FLAGGED = "python -bb -m pytest"
OLD_FAILURE = "-- test_a.py --\ndef test_old():\n    assert False\n"
HOOKS = "-- .pre-commit-config.yaml --\nrepos:\n- repo: {}\n  rev: v1\n  hooks:\n  - {}\n"
NO_PRINTING = (
    "-- rule.py --\nimport glob, sys\n"
    "found = [f'{name}: prints' for name in sorted(glob.glob('[mo]*.py')) if 'print' in open(name).read()]\n"
    "sys.exit('\\n'.join(found) or 0)\n"
)
PRINTS = ("    return", "    print(x)\n    return")


def tasks(**lines):
    return "-- pyproject.toml --\n[tool.pdm.scripts]\n" + "".join(f"{k} = {v!r}\n" for k, v in lines.items())


async def verify(workspace, texts, **flags):
    outcome = await workspace.open(**flags).verify({workspace.root / path: texts[path] for path in texts})
    return outcome.report


async def test_its_tests_are_judged_one_by_one_and_prove_lines(both_paths):
    workspace = both_paths.write(PROJECT + OLD_FAILURE)
    workspace.flags["test_command"] = FLAGGED + " -x"
    right = await workspace.verify("m.py", *RIGHT)
    assert (right.verdict, right.tests.passed) == ("verified", 2), right.message
    assert "test_m.py::test_three fails: assert 6 == 4" in (await workspace.verify("m.py", *WRONG)).message
    unrun = await workspace.verify("m.py", "    return", "    if x < 0:\n        x = 0\n    return")
    assert unrun.verdict == "unproven" and "m.py:3" in unrun.message


@pytest.mark.slow
async def test_a_deleted_statement_a_skip_and_a_child_process_are_seen(workspace):
    child = (
        "import subprocess\n\ndef test_child():\n    subprocess.run(['python', '-c', 'import m; m.g()'])\n"
    )
    skips = "import m, pytest\n\n@pytest.mark.skipif(m.f(0) != 1, reason='odd')\ndef test_it(): ...\n"
    workspace.write(
        f"{PROJECT}-- m.py --\n{CODE}def g():\n    f(0)\n    return 1\n-- test_c.py --\n{child}-- test_s.py --\n{skips}"
    )
    workspace.flags["test_command"] = FLAGGED
    assert (await workspace.verify("m.py", "    f(0)\n", "")).verdict == "verified"
    assert "is now skipped" in (await workspace.verify("m.py", "x + 1", "x + 1 if x else 0")).message


async def test_a_data_file_is_proven_by_being_read(workspace):
    reads = "-- test_d.py --\ndef test_d():\n    assert int(open('used.csv').read())\n"
    workspace.write(f"{PROJECT}{reads}-- used.csv --\n1\n-- unused.csv --\n1\n").flags["test_command"] = (
        FLAGGED
    )
    assert (await workspace.verify("used.csv", "1", "2")).verdict == "verified"
    assert "no passing test read" in (await workspace.verify("unused.csv", "1", "2")).message


@pytest.mark.slow
async def test_an_edited_expectation_is_a_gap(workspace):
    workspace.write(
        PROJECT + "-- README.md --\n>>> import m\n>>> m.f(5)\n6\n" + tasks(test="python -m doctest README.md")
    )
    edit = {"m.py": CODE.replace("x + 1", "x + 1 + (x == 5)")}
    assert "README.md" in (await verify(workspace, edit)).message
    report = await verify(workspace, edit | {"README.md": ">>> import m\n>>> m.f(5)\n7\n"})
    assert report.verdict == "unproven" and "it edits README.md" in report.message


async def test_a_change_cannot_take_away_the_step_that_objects_to_it(workspace):
    workspace.write(PROJECT + NO_PRINTING + tasks(lint="python rule.py"))
    report = await verify(workspace, {"m.py": CODE.replace(*PRINTS), "pyproject.toml": ""})
    assert report.verdict == "unproven" and "drops or alters `python rule.py`" in report.message


async def test_a_linter_that_failed_before_rejects_only_what_is_new(workspace):
    workspace.write(PROJECT + NO_PRINTING + "-- old.py --\nprint()\n" + tasks(lint="python rule.py"))
    assert (await workspace.verify("m.py", *RIGHT)).verdict == "verified"
    assert "m.py: prints" in (await workspace.verify("m.py", *PRINTS)).message


@pytest.mark.parametrize(
    ("task", "words", "cure"),
    [
        (
            {"lint": "no-such-linter m.py"},
            "no-such-linter: command not found",
            {"checkers": "-pyright,-no-such-linter"},
        ),
        ({"test": "python -c 'exit(3)'"}, "fails with and without", {"test_command": "pytest"}),
    ],
)
@pytest.mark.slow
async def test_a_step_that_cannot_run_is_a_gap_with_a_cure_that_works(workspace, task, words, cure):
    workspace.write(PROJECT + tasks(**task))
    report = await workspace.verify("m.py", *RIGHT)
    assert report.verdict == "unproven" and words in report.message and next(iter(cure)) in report.message
    assert (await workspace.verify("m.py", *RIGHT, **cure)).verdict == "verified"
    assert (await workspace.verify("m.py", *WRONG)).verdict == "failed"


async def test_an_option_whose_plugin_is_missing_is_a_gap(workspace):
    report = await workspace.write(PROJECT + tasks(test="pytest --cov --nbval")).verify("m.py", *RIGHT)
    assert report.verdict == "unproven" and "does not know --nbval of" in report.message


@pytest.mark.slow
async def test_a_step_that_runs_out_of_time_is_a_gap(workspace):
    workspace.write(PROJECT)
    report = await workspace.verify("m.py", *RIGHT, test_command="sleep 60", test_budget=0.5)
    assert report.verdict == "unproven" and "raise test_budget" in report.message


@pytest.mark.slow
async def test_an_edit_that_makes_a_quick_step_hang_is_rejected(workspace):
    workspace.write(PROJECT).flags |= {"test_command": "python -c 'import m; m.f(1)'", "test_budget": 10}
    report = await workspace.verify("m.py", "    return", "    while x:\n        pass\n    return")
    assert report.verdict == "failed" and "is still running" in report.message


async def test_a_script_installs_nothing_and_leaves_the_workspace_alone(workspace):
    workspace.write(PROJECT + "-- run.sh --\nset -e\npip install it\ntouch left > /dev/null\nuv run pytest\n")
    assert (await workspace.verify("m.py", *RIGHT, test_command="sh run.sh")).verdict == "verified"
    assert not (workspace.root / "left").exists()


@pytest.mark.slow
async def test_a_local_hook_runs_and_one_that_is_not_installed_is_a_note(workspace):
    workspace.write(
        PROJECT + NO_PRINTING + HOOKS.format("local", "{id: mine, entry: python rule.py, language: system}")
    )
    assert (
        "`mine` (a hook in .pre-commit-config.yaml) now fails"
        in (await workspace.verify("m.py", *PRINTS)).message
    )
    workspace.write(HOOKS.format("https://example.invalid/hooks", "{id: theirs}"))
    report = await workspace.verify("m.py", *PRINTS)
    assert report.verdict == "verified" and "theirs" in str(report.notes)


@pytest.mark.parametrize("blank", ["\t", "\xa0\xa0"])
async def test_hooks_that_do_not_parse_are_a_message_with_the_line(workspace, blank):
    sound = HOOKS.format("https://example.invalid/hooks", "{id: flake8}")
    workspace.write(PROJECT + sound.replace("  hooks", f"{blank}hooks"))
    report = await workspace.verify("m.py", *RIGHT)
    assert report.verdict == "unproven" and "does not parse" in report.message and "line 4" in report.message
    session = workspace.open()
    assert not describe_steps(session.snapshot, await session.checks())[0].ok


async def test_the_doctor_lists_each_step_and_how_it_runs(workspace):
    session = workspace.write(
        PROJECT + tasks(test="pip install . && pytest && python -m doctest m.py")
    ).open()
    assert [item.detail for item in describe_steps(session.snapshot, await session.checks())][1:] == [
        "`pytest` (pdm run test) runs in a warm worker",
        "`python -m doctest m.py` (pdm run test) runs as written",
        "`pip install .` (pdm run test) is passed over, as it installs",
    ]


@pytest.mark.slow
async def test_pytest_toml_says_which_files_are_tests(workspace):
    workspace.write(
        PROJECT.replace("test_m.py", "check_m.py")
        + "-- pytest.toml --\n[pytest]\npython_files = ['check_*.py']\n"
    )
    assert (await workspace.verify("m.py", *RIGHT)).verdict == "verified"
    tests = (workspace.root / "check_m.py").read_text().replace("== 4", "== 6")
    report = await verify(workspace, {"m.py": CODE.replace(*WRONG), "check_m.py": tests})
    assert report.verdict == "unproven" and "expects was edited" in report.message
    for edit, verdict in [(RIGHT, "verified"), (WRONG, "failed")]:
        assert pytest_says(write(workspace.root, f"-- m.py --\n{CODE.replace(*edit)}")) == verdict


@pytest.mark.slow
async def test_a_warning_that_moves_to_another_test_is_not_blamed_on_it(workspace):
    workspace.write(PROJECT + "-- test_z.py --\nopen(__file__)\n")
    report = await verify(workspace, {"test_a.py": "def test_a(): ...\n"}, test_command=f"{FLAGGED} -Werror")
    assert report.verdict == "unproven" and "close whatever is left open" in report.message


@pytest.mark.slow
@pytest.mark.cold
async def test_affected_and_check_all_account_for_steps_that_run_as_written(workspace):
    commit(workspace.write(PROJECT + tasks(test="pytest && python -m doctest m.py")).root)
    workspace.write(f"-- m.py --\n{CODE.replace(*RIGHT)}")
    found = await affected_tests(workspace.open(), CheckRequest(), "")
    assert (found.arguments, found.steps) == (["test_m.py"], ["python -m doctest m.py"])
    assert (await check(workspace, everything=True)).whole_suite == "--all was given"
    workspace.flags["test_command"] = FLAGGED
    found = await affected_tests(workspace.open(), CheckRequest(), "")
    assert (found.tests, found.reused, found.steps) == ([], 0, [FLAGGED])
    for everything in (False, True):
        assert (await check(workspace, everything=everything)).tests.ran == 2
