"""What Windows does differently, played on any system."""

import os
import sys
from pathlib import PureWindowsPath

import pytest

from assay.execution import links, mirror
from assay.workspace.uris import uri_to_path
from projects import commit, contents


@pytest.mark.parametrize(
    ("uri", "path"),
    [
        ("file:///c%3A/My%20Work/caf%C3%A9.py", r"C:\My Work\café.py"),
        ("file:///C:/work/a.py", r"C:\work\a.py"),
        ("file://server/share/a.py", r"\\server\share\a.py"),
    ],
)
def test_a_uri_gives_a_path_with_its_drive(uri, path):
    assert uri_to_path(uri, windows=True) == path
    assert PureWindowsPath(path).is_absolute()


PROJECT = """
    -- .gitignore --
    data/
    .venv-old/
    -- .venv-old/pyvenv.cfg --
    -- data/rate.txt --
    2
    -- lib/shop.py --
    def total(n):
        with open("data/rate.txt") as file:
            return n * int(file.read())
    -- test_shop.py --
    import subprocess
    from linked.shop import total

    def test_total():
        assert total(3) == 6
        assert subprocess.check_output(["git", "log", "--format=%s"]) == b"Start\\n"
    """


@pytest.mark.cold
@pytest.mark.skipif(sys.platform == "win32", reason="the project holds a symlink")
@pytest.mark.parametrize("junctions", [True, False])
@pytest.mark.sample(1)
async def test_tests_see_all_of_the_workspace_without_a_symlink(
    workspace, monkeypatch, few_repeats, junctions
):
    root = workspace.write(PROJECT).root
    (root / "linked").symlink_to("lib")
    commit(root)
    before, symlink = contents(root), os.symlink

    def refuse(*_, **__):
        raise OSError(1314, "A required privilege is not held by the client")

    monkeypatch.setattr(os, "symlink", refuse)
    monkeypatch.setattr(links, "SYMLINKS", False)
    monkeypatch.setattr(links, "make_junction", symlink if junctions else refuse)
    monkeypatch.setattr("assay.workspace.files._BULKY_FILES", 0)
    report = await workspace.verify("lib/shop.py", "n * int", "n + int", sandbox="copy", fork=False)
    assert report.verdict == "failed" and "5 == 6" in str(report)
    await workspace.engine.aclose()
    assert contents(root) == before


def test_a_file_that_is_still_open_is_removed_once_it_is_closed(tmp_path, monkeypatch):
    (file := tmp_path / "folder" / "log").parent.mkdir()
    file.touch()
    refusals, unlink = [PermissionError(32, "It is being used by another process")] * 2, os.unlink

    def unlink_when_closed(path):
        if refusals:
            raise refusals.pop()
        unlink(path)

    monkeypatch.setattr(mirror, "_WAITS", (0, 0))
    monkeypatch.setattr(os, "unlink", unlink_when_closed)
    mirror.remove(file.parent)
    assert not file.parent.exists()
