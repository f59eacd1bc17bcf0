"""Snapshots by digest, and the change between two of them."""

import pytest

from assay.core.snapshot import Snapshot
from assay.workspace.files import Files
from assay.workspace.project import Project
from fakes import change, snapshot
from projects import write


@pytest.mark.parametrize(
    ("path", "role"),
    [
        *(
            (path, "code")
            for path in ("shop/testing.py", "docs/example.py", ".github/release.py", "shop/a.pyi")
        ),
        *((path, "test") for path in ("tests/rows.csv", "shop/a_test.py", "testing/near.py", "conftest.py")),
        *(
            (path, "config")
            for path in ("pyproject.toml", "requirements-dev.txt", ".github/workflows/ci.yml")
        ),
        *(
            (path, "doc")
            for path in ("CHANGES", "docs/conf.py", "docs/a.png", "shop/README.md", "news/12.bugfix")
        ),
        *(
            (path, "doc")
            for path in ("releasenotes/notes/a.yaml", "changelog.d/1", "newsfragments/1.feature")
        ),
        *(
            (path, "data")
            for path in ("history.csv", "shop/prompts/ask.md", "templates/mail.md", "shop/fast.c")
        ),
    ],
)
def test_the_role_of_a_file(path, role):
    assert snapshot({"shop/__init__.py": ""}).role(path) == role


def test_the_runner_s_configuration_says_what_else_is_a_test(tmp_path):
    write(tmp_path, "-- pytest.ini --\n[pytest]\npython_files = check_*.py\ntestpaths = src unit_tests\n")
    files = Snapshot(Files(Project(tmp_path, tmp_path)))
    assert [*map(files.is_test, ("src/check_a.py", "unit_tests/near.py", "src/a.py"))] == [True, True, False]


def test_the_same_files_have_the_same_digest_however_they_came_about(tmp_path):
    def on_disk(**edits):
        return Snapshot(Files(Project(tmp_path, tmp_path)), edits)

    write(tmp_path, "-- a --\n1\n-- b --\n2\n")
    edited = on_disk(a="3\n", b=None).digest
    assert edited != on_disk().digest == on_disk(a=b"1\n").digest
    (tmp_path / "a").write_text("3\n")
    (tmp_path / "b").unlink()
    assert on_disk().digest == edited


def test_each_file_is_added_modified_deleted_or_renamed():
    base = {"same.py": "a\n", "edited.py": "b\n", "gone.py": "c\n", "old.py": "d\ne\nf\n"}
    texts = {
        "same.py": b"a\n",
        "edited.py": "B\n",
        "gone.py": None,
        "old.py": None,
        "new.py": "d\ne\nF\n",
        "x": b"\xff",
    }
    assert [(file.old_path, file.status, file.path) for file in change(base, texts).files] == [
        ("edited.py", "modified", "edited.py"),
        ("gone.py", "deleted", "gone.py"),
        ("old.py", "renamed", "new.py"),
        ("x", "added", "x"),
    ]
