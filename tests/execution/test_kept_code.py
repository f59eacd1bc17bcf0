"""Compiled modules outlive the process, unless a secret or a candidate could be in them."""

import pytest

from assay.core.task import CheckRequest
from projects import commit

PROJECT = """
-- shop.py --
def price():
    return 2
-- test_shop.py --
from shop import price


def test_price():
    assert price() == 2
"""


@pytest.fixture
async def kept(workspace, monkeypatch):
    """Ends the engine's processes, and gives the contents of what it has kept."""
    monkeypatch.setattr("assay.execution.kept_code._WORTH_KEEPING", 1)
    commit(workspace.write(PROJECT).root)
    state = (await workspace.open().checks()).state
    if not state.runner.sandbox.mirror.mounted:
        pytest.skip("Without namespaces, the copy has another path in each process.")

    async def contents():
        await workspace.engine.aclose()
        return {file.name: file.read_bytes() for file in state.cache_folder.glob("compiled-1/*/files/*")}

    return contents


async def test_a_later_process_starts_with_the_code_and_still_sees_an_edit(workspace, kept):
    await workspace.build_map()
    names = (await kept()).keys()
    folder = (await workspace.open().checks()).state.runner.sandbox.compiled
    assert len(names) == 2 and names == {file.name for file in folder.iterdir()}
    (workspace.root / "shop.py").write_text("def price():\n    return 3\n")
    assert (await workspace.open().check(CheckRequest())).report.verdict == "failed"


async def test_nothing_is_kept_once_a_candidate_has_run(workspace, kept):
    await workspace.build_map()
    await workspace.verify("shop.py", "return 2", "return len('candidate') - 7")
    contents = await kept()
    assert contents and not any(b"candidate" in code for code in contents.values())


async def test_nothing_is_kept_of_a_project_with_a_secret_in_its_code(workspace, kept):
    workspace.write('-- .gitignore --\nlocal.py\n-- local.py --\nDB_PASSWORD = "hunter2-correct-horse"\n')
    await workspace.build_map()
    assert not await kept()
