"""Files in Git LFS, for which git itself holds only a pointer."""

import os
import shutil
import socket

import pytest

from projects import commit, git
from repositories import DATA_TEST, PROJECT, assert_agrees_with_pytest, check, pytest_says

pytestmark = pytest.mark.services


@pytest.fixture
def root(workspace, tool):
    root = workspace.write(PROJECT + DATA_TEST).root
    git(root, "init", "-q")
    tool("git-lfs", "install", "--local", "--skip-repo", cwd=root)
    tool("git-lfs", "track", "*.csv", cwd=root)
    commit(root)
    assert git(root, "show", "HEAD:data.csv").startswith("version ")
    return root


async def test_a_file_that_was_only_touched_is_no_change(workspace, root):
    os.utime(root / "data.csv", (1, 1))
    assert (await check(workspace)).verdict == "clean"
    await assert_agrees_with_pytest(workspace)


async def test_a_file_that_changed_is_compared_with_its_earlier_content(workspace, root):
    for text, verdict in {"5,6\n": "verified", "5,7\n": "failed"}.items():
        (root / "data.csv").write_text(text)
        assert (await check(workspace)).verdict == pytest_says(root) == verdict


async def test_earlier_content_that_is_not_here_is_a_gap_and_is_not_downloaded(workspace, root):
    (root / "data.csv").write_text("5,7\n")
    shutil.rmtree(root / ".git/lfs/objects")
    with socket.create_server(("127.0.0.1", 0)) as server:
        git(root, "config", "lfs.url", f"http://127.0.0.1:{server.getsockname()[1]}")
        git(root, "config", "lfs.activitytimeout", "1")
        report = await check(workspace)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert report.verdict == "unproven" and "data.csv changed, but cannot be compared" in report.gaps[0]
