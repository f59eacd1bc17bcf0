"""What is shown follows the disk and git, of which the editor says nothing."""

import asyncio
from pathlib import Path

import pytest

from assay.ide import ServerError
from assay.lsp.live.watcher import WatchedPlaces
from assay.workspace.head import head_stamp
from assay.workspace.project import Project
from lsp.bench import BUGGY, FIXED, TESTS, at_rest, caught_up, commit, failures, git

LIVE = {"settings": {"test_diagnostics": True}, "extensions": ("status", "marks")}


@pytest.fixture
def shop(project):
    (project / "shop.py").write_text(FIXED)
    (project / "test_shop.py").write_text(TESTS)
    commit(project)
    return project


def runs_since(ide, start: int) -> list[dict]:
    return [status for status in ide.received["assay/status"][start:] if status["state"] == "checking"]


@pytest.mark.slow
@pytest.mark.parametrize("removal", [["mv", "shop.py", "store.py"], ["rm", "shop.py"]])
async def test_a_buffer_with_no_edits_does_not_stand_in_for_a_file_that_is_gone(launch, shop, removal):
    async with launch(shop, environment={"ASSAY_DAEMON": "0"}) as ide:
        buffer = ide.open("shop.py")
        await caught_up(ide)
        git(shop, *removal)

        for uri in (shop.as_uri(), buffer.uri):
            assert (await ide.execute("assay.check", {"uri": uri}))["verdict"] == "failed"
        with pytest.raises(ServerError, match="shop.py has changed on disk, or is gone"):
            await ide.run("fix", buffer)

        buffer.replace("Add up", "Sum")
        assert (await ide.execute("assay.check", {}))["verdict"] != "failed", "Unsaved edits do count."


async def test_a_branch_shows_its_own_results_and_a_return_to_it_needs_no_run(launch, shop):
    git(shop, "checkout", "-qb", "broken")
    (shop / "shop.py").write_text(BUGGY)
    commit(shop)
    git(shop, "checkout", "-q", "main")
    async with launch(shop, **LIVE) as ide:
        tests = ide.open("test_shop.py")
        await at_rest(ide)
        git(shop, "checkout", "-q", "broken")
        await ide.diagnostic(tests, "test-failed")
        await at_rest(ide)

        start = len(ide.received["assay/status"])
        git(shop, "checkout", "-q", "main")
        await ide.until(lambda: not failures(tests))
        git(shop, "checkout", "-q", "broken")
        await ide.diagnostic(tests, "test-failed")
        assert not runs_since(ide, start)


@pytest.mark.slow
async def test_marks_go_with_a_commit_and_failures_with_a_stash(launch, shop):
    async with launch(shop, **LIVE) as ide:
        buffer = ide.open("shop.py")
        buffer.replace("sum(prices)", "sum(prices, 0)")
        await ide.save(buffer)
        await ide.until(lambda: ide.marks(buffer) == {3: "passed"})
        commit(shop)
        await ide.until(lambda: ide.marks(buffer) == {})

        buffer.replace(", 0)", ", 1)")
        await ide.save(buffer)
        await ide.diagnostic(buffer, "test-failed")
        git(shop, "stash")
        await ide.until(lambda: not failures(buffer))  # The editor has not even loaded the file again.


@pytest.mark.slow
async def test_a_file_in_a_new_folder_is_noticed(launch, shop):
    async with launch(shop, **LIVE) as ide:
        buffer = ide.open("shop.py")
        await at_rest(ide)
        (shop / "more/deep").mkdir(parents=True)
        test = "from shop import total\n\n\ndef test_more():\n    assert total([1]) == {}\n"
        (shop / "conftest.py").touch()
        (shop / "more/deep/test_more.py").write_text(test.format(2))
        await ide.diagnostic(buffer, "test-failed")
        (shop / "more/deep/test_more.py").write_text(test.format(1))
        await ide.until(lambda: not failures(buffer))


@pytest.mark.slow
async def test_a_typed_failure_goes_when_live_results_are_turned_off(launch, shop):
    async with launch(shop, **LIVE) as ide:
        buffer = ide.open("shop.py")
        buffer.replace("sum(prices)", "sum(prices[1:])")
        await ide.diagnostic(buffer, "test-failed")

        ide.configure(live_results=False)
        buffer.undo()

        await ide.until(lambda: buffer.diagnosed_version == buffer.version and not failures(buffer))


@pytest.mark.slow
async def test_without_live_results_an_autosave_runs_no_test(launch, shop):
    async with launch(
        shop, settings={"test_diagnostics": True, "live_results": False}, extensions=("status",)
    ) as ide:
        buffer = ide.open("shop.py")
        await at_rest(ide)
        start = len(ide.received["assay/status"])

        buffer.replace("sum(prices)", "sum(prices[1:])")
        await ide.save(buffer, auto=True)
        await asyncio.sleep(2)  # Nothing is sent when nothing happens.
        assert not runs_since(ide, start)

        await ide.save(buffer)
        await ide.diagnostic(buffer, "test-failed")


def test_only_what_can_bear_on_a_result_is_watched(shop):
    (shop / ".gitignore").write_text("db.sqlite3\n.env\nlocal_settings.py\n")
    for name in ("db.sqlite3", ".env", "local_settings.py", ".venv/pyvenv.cfg"):
        (shop / name).parent.mkdir(exist_ok=True)
        (shop / name).touch()
    watched = WatchedPlaces(Project(shop, shop))
    wanted = ["shop.py", "prices.csv", ".env", "local_settings.py", ".git/HEAD", ".git/refs/heads/main"]
    unwanted = ["db.sqlite3", "server.log", ".git/index", ".venv/a.py", "__pycache__/a.pyc", ".shop.py.swp"]

    assert [name for name in (*wanted, *unwanted) if watched.matters(None, str(shop / name))] == wanted
    assert shop / ".venv" not in watched.places


def test_a_commit_in_a_linked_work_tree_moves_only_its_own_head(shop, tmp_path: Path):
    git(shop, "worktree", "add", "-q", str(linked := tmp_path / "linked"))
    before = head_stamp(shop), head_stamp(linked)
    git(linked, "commit", "--allow-empty", "-qm", "More")
    assert (head_stamp(shop) == before[0], head_stamp(linked) == before[1]) == (True, False)
