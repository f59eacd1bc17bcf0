"""Git as people have it: filters, sparse checkouts, a first commit, and operations that stopped at a conflict."""

import os
import shlex
import subprocess
import sys

import psutil
import pytest

import warm_cli
from assay.core.errors import InputError
from assay.workspace.blobs import hash_files
from assay.workspace.git import Git, GitError
from projects import commit, git, write
from repositories import (
    DATA_TEST,
    PROJECT,
    RIGHT,
    SECOND_TEST,
    VERDICTS,
    WRONG,
    assert_agrees_with_pytest,
    check,
    pytest_says,
    set_body,
)

FILTERS = {
    "one that encodes": {"clean": "base64", "smudge": "base64 -d"},
    "one that strips, and puts nothing back": {"clean": "cut -d, -f1"},
}


def with_filter(workspace, commands):
    root = workspace.write(PROJECT + DATA_TEST + "-- .gitattributes --\n*.csv filter=own\n").root
    git(root, "init", "-q")
    for name, command in commands.items():
        git(root, "config", f"filter.own.{name}", command)
    commit(root)
    os.utime(root / "data.csv", (1, 1))
    return root


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.sample(1)
@pytest.mark.sample(1)
async def test_a_filtered_file_that_was_only_touched_is_the_same_on_both_sides(workspace, name):
    with_filter(workspace, FILTERS[name])
    assert (await check(workspace)).verdict == "clean"
    await assert_agrees_with_pytest(workspace)


@pytest.mark.slow
async def test_a_filtered_file_that_changed_is_compared_as_a_checkout_has_it(workspace):
    root = with_filter(workspace, FILTERS["one that encodes"])
    for text, verdict in {"5,6\n": "verified", "5,7\n": "failed"}.items():
        (root / "data.csv").write_text(text)
        assert (await check(workspace)).verdict == pytest_says(root) == verdict
    git(root, "config", "filter.own.smudge", "false")
    git(root, "config", "filter.own.required", "true")
    (root / "data.csv").write_text("5,6\n")
    assert "opaque" in [finding.code for finding in (await check(workspace)).findings]


@pytest.mark.slow
async def test_new_line_endings_are_a_change_unless_git_converts_them(workspace):
    root = workspace.write(PROJECT + "-- test_bytes.py --\n").root
    (root / "data.csv").write_bytes(b"3\n")
    (root / "test_bytes.py").write_text(
        "def test_bytes():\n    with open('data.csv', 'rb') as file:\n        assert len(file.read()) == 2\n"
    )
    commit(root)
    (root / "data.csv").write_bytes(b"3\r\n")
    assert (await check(workspace)).verdict == pytest_says(root) == "failed"


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--cone"], ["--cone", "--sparse-index"]])
@pytest.mark.sample(1)
@pytest.mark.sample(1)
async def test_tests_outside_a_sparse_checkout_judge_the_change_too(workspace, options):
    commit(root := workspace.write(PROJECT + SECOND_TEST).root)
    git(root, "sparse-checkout", "set", *options, "tests")
    assert (await check(workspace)).verdict == "clean"
    for expression, verdict in VERDICTS.items():
        git(root, "sparse-checkout", "set", *options, "tests")
        set_body(root, expression)
        report = await check(workspace)
        assert not (root / "more").exists() and "more/" not in report.diff + report.best_attempt
        git(root, "sparse-checkout", "disable")
        assert report.verdict == pytest_says(root) == verdict


@pytest.mark.slow
async def test_tests_that_a_partial_clone_lacks_are_a_gap_and_are_not_fetched(workspace, tmp_path):
    commit(origin := write(tmp_path / "origin", PROJECT + SECOND_TEST))
    git(origin, "config", "uploadpack.allowFilter", "true")
    (workspace.root / "pyproject.toml").unlink()
    git(workspace.root, "clone", "-q", "--filter=blob:none", "--sparse", origin.as_uri(), ".")
    git(workspace.root, "sparse-checkout", "set", "tests")
    set_body(workspace.root, WRONG)
    report = await check(workspace)
    assert report.verdict == "unproven" and "more/test_three.py" in report.gaps[0]
    git(workspace.root, "sparse-checkout", "add", "more")
    assert (await check(workspace)).verdict == "failed"


@pytest.mark.slow
@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
@pytest.mark.sample(1)
@pytest.mark.sample(1)
async def test_a_file_that_git_was_told_not_to_watch_is_judged(workspace, mark):
    commit(workspace.write(PROJECT + SECOND_TEST).root)
    git(workspace.root, "update-index", mark, "m.py")
    assert (await check(workspace)).verdict == "clean"
    await assert_agrees_with_pytest(workspace)


@pytest.mark.slow
@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.sample(1)
@pytest.mark.sample(1)
async def test_a_first_commit_is_compared_with_nothing(workspace, staged):
    git(root := workspace.write(PROJECT + SECOND_TEST).root, "init", "-q")
    for expression, verdict in VERDICTS.items():
        set_body(root, expression)
        if staged:
            git(root, "add", "-A")
        report = await check(workspace, staged=staged)
        assert report.verdict == pytest_says(root) == verdict, report.message


def stop_at_a_conflict(root, *operation):
    commit(root)
    git(root, "checkout", "-qb", "other")
    set_body(root, "x + 2 - 1")
    git(root, "commit", "-qam", "Theirs")
    git(root, "checkout", "-q", "-")
    set_body(root, "x - 1 + 2")
    git(root, "commit", "-qam", "Ours")
    with pytest.raises(subprocess.CalledProcessError):
        git(root, *operation)


@pytest.mark.slow
@pytest.mark.parametrize("operation", ["merge", "cherry-pick", "rebase", "revert"])
@pytest.mark.sample(1)
@pytest.mark.sample(1)
async def test_a_conflict_is_judged_once_it_is_resolved(workspace, operation):
    stop_at_a_conflict(workspace.write(PROJECT + SECOND_TEST).root, operation, "other")
    with pytest.raises(InputError, match=r"m\.py has a conflict"):
        await check(workspace)
    await assert_agrees_with_pytest(workspace)
    with pytest.raises(InputError, match="git add"):
        await check(workspace, staged=True)


@pytest.mark.slow
@pytest.mark.parametrize("operation", ["merge", "cherry-pick"])
@pytest.mark.sample(1)
@pytest.mark.sample(1)
def test_the_pre_commit_hook_lets_only_a_sound_resolution_be_committed(tmp_path, monkeypatch, operation):
    monkeypatch.setenv("GIT_EDITOR", "true")
    stop_at_a_conflict(write(tmp_path, PROJECT + SECOND_TEST), operation, "other")
    (hook := tmp_path / ".git/hooks/pre-commit").parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\n{shlex.join(warm_cli.command('check', '--staged'))}\n")
    hook.chmod(0o755)
    set_body(tmp_path, WRONG)
    git(tmp_path, "add", "m.py")
    with pytest.raises(subprocess.CalledProcessError) as refused:
        git(tmp_path, operation, "--continue")
    assert "test_three" in refused.value.stderr
    set_body(tmp_path, RIGHT)
    git(tmp_path, "add", "m.py")
    git(tmp_path, operation, "--continue")
    assert git(tmp_path, "status", "--porcelain") == ""


async def test_a_branch_that_is_being_merged_in_is_no_part_of_the_work_since_it(workspace):
    root = workspace.write(PROJECT).root
    commit(root)
    git(root, "checkout", "-qb", "trunk")
    (root / "theirs.py").write_text("def untested():\n    return 1\n")
    commit(root)
    git(root, "checkout", "-q", "-")
    set_body(root, RIGHT)
    commit(root)
    git(root, "merge", "--no-commit", "trunk")
    assert (await check(workspace, base="trunk")).verdict == "verified"


def test_git_ignores_the_repository_of_a_hook_and_leaves_no_process(tmp_path, monkeypatch):
    commit(write(tmp_path, PROJECT))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "another"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "another-index"))
    assert "m.py" in Git(tmp_path).entries("ls-files")
    with pytest.raises(GitError):
        Git(tmp_path / "gone").run("status")
    assert "git" not in [child.name() for child in psutil.Process().children()]


def test_without_git_there_is_a_message_and_the_quick_client_never_loads_gitpython(tmp_path):
    code = (
        "import sys, pathlib, assay.cli.quick_check, assay.workspace.git as own\n"
        "assert 'git' not in sys.modules\n"
        "own.Git(pathlib.Path()).run('status')"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], env={"PATH": str(tmp_path)}, capture_output=True, text=True, check=False
    )
    assert done.stderr.endswith("GitError: This needs git, which did not start. Install it.\n")


@pytest.mark.slow
async def test_an_untracked_dotenv_file_is_there_on_both_sides(workspace):
    commit(workspace.write(PROJECT + DATA_TEST.replace('"data.csv"', '".env.test"')).root)
    (workspace.root / ".env.test").write_text("3,4\n")
    assert (await check(workspace)).verdict == "clean"
    await assert_agrees_with_pytest(workspace)


@pytest.mark.slow
async def test_own_settings_that_git_does_not_watch_hide_no_failure(workspace):
    commit(root := workspace.write(PROJECT + DATA_TEST.replace("3,4", "0,0")).root)
    git(root, "update-index", "--skip-worktree", "data.csv")
    (root / "data.csv").write_text("3,4\n")
    set_body(root, RIGHT)
    assert (await check(workspace)).verdict == pytest_says(root) == "verified"
    set_body(root, WRONG)
    report = await check(workspace)
    assert report.verdict == "unproven" and "your edits to data.csv" in report.message


@pytest.mark.slow
async def test_a_file_that_is_written_outside_the_cone_is_judged(workspace):
    commit(root := workspace.write(PROJECT + SECOND_TEST).root)
    git(root, "sparse-checkout", "set", "tests")
    assert (await check(workspace)).verdict == "clean"
    write(root, SECOND_TEST.replace("== 4", "== 5"))
    assert (await check(workspace)).verdict == pytest_says(root) == "failed"


def test_files_are_hashed_whatever_they_are_called(tmp_path):
    names = ['"quoted"', "back\\slash", "two\nlines", "é and space"]
    for name in names:
        (tmp_path / name).write_text(name)
    commit(tmp_path)
    expected = {name: git(tmp_path, "rev-parse", f"HEAD:{name}").strip() for name in names}
    assert hash_files(Git(tmp_path), names) == expected
