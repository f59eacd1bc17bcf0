"""Files that are saved while a check runs."""

import shutil
from itertools import count

import pytest

from assay.core.errors import InputError
from assay.core.events import Stage, Started
from assay.core.task import CheckRequest
from projects import commit
from repositories import PROJECT, RIGHT, SECOND_TEST, VERDICTS, WRONG, check, pytest_says, set_body

IGNORED = "-- .gitignore --\n.claude/worktrees/\n*.tmp\n-- .claude/worktrees/a/m.py --\n-- NOTES.md --\n"


async def check_while(workspace, meddle):
    """The report, and how many checks it took. `meddle` is called during each."""
    starts = []

    def listener(event):
        if isinstance(event, Started):
            starts.append(event)
        elif isinstance(event, Stage) and event.name == "submit":
            meddle()

    async with workspace.open() as session:
        return (await session.check(CheckRequest(), listener)).report, len(starts)


@pytest.mark.parametrize("name", ["NOTES.md", ".NOTES.md.swp", ".claude/worktrees/a/m.py", "new-{}.tmp"])
@pytest.mark.sample(1)
@pytest.mark.sample(1)
async def test_documents_and_ignored_files_do_not_restart_a_check(workspace, name):
    commit(root := workspace.write(PROJECT + SECOND_TEST + IGNORED).root)
    numbers = count()
    for expression, verdict in VERDICTS.items():
        set_body(root, expression)
        report, checks = await check_while(
            workspace, lambda: (root / name.format(next(numbers))).write_text(f"# {next(numbers)}\n")
        )
        assert (report.verdict, checks) == (verdict, 1) and pytest_says(root) == verdict


@pytest.mark.slow
async def test_code_that_keeps_changing_is_never_verified_and_may_still_fail(workspace):
    commit(root := workspace.write(PROJECT + SECOND_TEST).root)
    numbers = count()
    set_body(root, WRONG)
    report, checks = await check_while(workspace, lambda: set_body(root, f"{WRONG}  # {next(numbers)}"))
    assert report.verdict == "failed" and checks > 1
    set_body(root, RIGHT)
    with pytest.raises(InputError, match="kept changing"):
        await check_while(workspace, lambda: set_body(root, f"{RIGHT}  # {next(numbers)}"))


@pytest.mark.cold
async def test_a_workspace_that_is_deleted_meanwhile_is_said_to_be(workspace):
    commit(root := workspace.write(PROJECT).root)
    set_body(root, RIGHT)
    with pytest.raises(InputError, match="was deleted or moved"):
        await check_while(workspace, lambda: shutil.rmtree(root))


@pytest.mark.cold
async def test_a_full_disk_is_named_whatever_was_being_written(workspace, monkeypatch):
    def fill(source, place, *_, **__):
        with open("/dev/full", "wb", buffering=0) as file:
            file.write(b"more")

    commit(root := workspace.write(PROJECT).root)
    set_body(root, RIGHT)
    monkeypatch.setattr(shutil, "copyfile", fill)
    with pytest.raises(InputError, match=r"No space left on device\. Make room"):
        await check(workspace)
