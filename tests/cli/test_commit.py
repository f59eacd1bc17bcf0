"""`--commit`."""

import json
import os
import subprocess

import pytest

from assay.core.encoding import decode
from assay.core.errors import InputError
from assay.core.outcome import FileEdit
from assay.workspace.committing import commit_edit
from assay.workspace.files import Files
from assay.workspace.project import Project
from assay.workspace.writing import StaleError
from projects import cli, commit, contents, git, write

PROJECT = """
-- pyproject.toml --
-- .gitignore --
local.py
-- shop.py --
def total(a: int, b: int) -> int:
    return a - b
-- test_shop.py --
from shop import total


def test_total():
    assert total(2, 3) == 5
"""


@pytest.fixture(autouse=True)
def _no_identity(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_") or name == "EMAIL"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def root(tmp_path):
    commit(write(tmp_path / "shop", PROJECT))
    return tmp_path / "shop"


def state(root):
    """Every byte, but for git's objects and our branches."""
    ours = (".git/objects/", ".git/refs/heads/assay", ".git/logs/refs/heads/assay")
    return {path: data for path, data in contents(root).items() if not path.startswith(ours)}


def blob(root, name):
    return subprocess.run(["git", "cat-file", "blob", name], cwd=root, capture_output=True, check=True).stdout


def edit(root, path="shop.py", meanwhile=lambda: None, **more):
    project, file = Project(root, root), root / path
    stamps, old = Files(project).stamps(), decode(file.read_bytes(), path)
    changes = {file: (old, old.replace("a - b", "a + b"))} | {
        root / f"{n}.py": (None, t) for n, t in more.items()
    }
    meanwhile()
    return commit_edit(
        project,
        stamps,
        [FileEdit(file, *texts) for file, texts in changes.items()],
        "fix total",
        "Fix total\n",
    )


def test_a_verified_edit_goes_on_a_branch_with_its_evidence(root):
    before = state(root)
    done = cli("fix", "--commit", "--json", cwd=root)
    report = json.loads(done.stdout)
    assert (report["verdict"], report["branch"], report["applied"]) == ("verified", "assay/fix-total", False)
    assert state(root) == before
    assert b"a + b" in blob(root, "assay/fix-total:shop.py")
    assert git(root, "rev-parse", "assay/fix-total~") == git(root, "rev-parse", "HEAD")
    message = git(root, "log", "-1", "--format=%an%n%B", "assay/fix-total")
    assert message.startswith("Assay\nFix total in shop.py\n\n")
    assert "Now pass: test_shop.py::test_total" in message and report["trace_id"] in message


@pytest.mark.slow
def test_an_unproven_edit_is_not_committed(tmp_path, model):
    commit(write(tmp_path, "-- pyproject.toml --\n-- shop.py --\ndef one() -> int:\n    ...\n"))
    model(lambda _: "```python\ndef one() -> int:\n    return 1\n```")
    report = json.loads(cli("generate", "shop.py::one", "--commit", "--json", cwd=tmp_path).stdout)
    assert (report["verdict"], report["branch"]) == ("unproven", None)
    assert "assay" not in git(tmp_path, "branch")


@pytest.mark.parametrize(
    ("more", "said"), [([], "needs a git repository"), (["--apply"], "Give one of them")]
)
def test_bad_input_is_refused_before_any_work(tmp_path, more, said):
    home = tmp_path / "home"
    done = cli("fix", "--commit", *more, cwd=write(tmp_path / "shop", PROJECT), env={"ASSAY_HOME": str(home)})
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr and not home.exists()


def test_uncommitted_work_is_a_commit_of_its_own(root):
    write(root, "-- gone.txt --\n-- secret.txt --\n-- notes.txt --\nfirst\n")
    commit(root)
    (root / "notes.txt").write_text("stashed\n")
    git(root, "stash")
    (root / "notes.txt").write_text("staged\n")
    git(root, "add", "notes.txt")
    git(root, "rm", "-q", "--cached", "secret.txt")
    git(root, "config", "user.name", "Ada")
    git(root, "config", "user.email", "ada@example.invalid")
    (root / "gone.txt").unlink()
    write(root, "-- notes.txt --\nsaved\n-- new [1]/é.py --\n-- local.py --\n-- data.csv --\n")
    for hook in ("reference-transaction", "post-index-change", "pre-commit"):
        write(root, f"-- .git/hooks/{hook} --\n#!/bin/sh\ntouch hooked\nexit 1\n")
        (root / ".git/hooks" / hook).chmod(0o755)
    before = state(root)
    done = edit(root)
    assert state(root) == before
    assert done.earlier == ("gone.txt", "new [1]/é.py", "notes.txt", "secret.txt")
    assert done.left_out == ("data.csv", "secret.txt")
    assert blob(root, f"{done.branch}:notes.txt") == b"saved\n"
    assert git(root, "show", "--name-only", "--format=%an", done.branch).split() == ["Ada", "shop.py"]
    assert git(root, "rev-parse", f"{done.branch}~2") == git(root, "rev-parse", "HEAD")


@pytest.mark.parametrize("converted", [False, True])
def test_modes_encodings_and_line_endings_are_kept(root, converted):
    text = b"# coding: latin-1\r\n# caf\xe9\r\nx = 'a - b'\r\n"
    git(root, "config", "core.autocrlf", str(converted))
    (root / "tool.py").write_bytes(text)
    (root / "tool.py").chmod(0o755)
    commit(root)
    done = edit(root, "tool.py", fresh="y = 1\n")
    stored = text.replace(b"a - b", b"a + b").replace(b"\r\n", b"\n" if converted else b"\r\n")
    assert blob(root, f"{done.branch}:tool.py") == stored
    listing = git(root, "ls-tree", done.branch, "fresh.py", "tool.py").splitlines()
    assert ([line[:6] for line in listing], done.earlier) == (["100644", "100755"], ())


def test_a_workspace_below_the_top(tmp_path):
    root = write(tmp_path / "apps" / "shop", PROJECT)
    commit(write(tmp_path, "-- other.py --\n"))
    write(tmp_path, "-- other.py --\nchanged = 1\n-- apps/shop/new.py --\n")
    done = edit(root)
    assert git(tmp_path, "diff", "--name-only", "HEAD", done.branch).split() == [
        "apps/shop/new.py",
        "apps/shop/shop.py",
    ]


def test_an_unborn_head_stays_unborn(tmp_path):
    git(write(tmp_path, PROJECT), "init", "-q", "-b", "assay/fix-total")
    before = state(tmp_path)
    done = edit(tmp_path)
    assert (done.branch, done.earlier) == ("assay/fix-total-2", ("shop.py", "test_shop.py"))
    assert state(tmp_path) == before
    assert git(tmp_path, "rev-list", "--count", done.branch) == "2\n"


def test_a_name_that_is_taken(root):
    git(root, "branch", "assay")
    assert [edit(root).branch for _ in range(2)] == ["assay-fix-total", "assay-fix-total-2"]


@pytest.mark.parametrize("path", ["shop.py", "test_shop.py", "pyproject.toml", "conftest.py"])
def test_a_file_that_changed_since_the_snapshot_is_refused(root, path):
    with pytest.raises(StaleError, match=path):
        edit(root, meanwhile=lambda: (root / path).write_text("# typed just now\n"))
    assert "assay" not in git(root, "branch")


def test_an_ignored_file_is_never_committed(root):
    with pytest.raises(InputError, match="git ignores"):
        edit(write(root, "-- local.py --\nx = 'a - b'\n"), "local.py")
