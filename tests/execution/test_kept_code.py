"""Compiled modules outlive the process, unless a secret or a candidate could be in them."""

import pytest

from assay.core.task import CheckRequest
from assay.execution.kept_code import _may_hold_private_data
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


async def test_nothing_is_kept_if_a_file_was_saved_meanwhile(workspace, kept):
    """It may have lost a secret that its compiled code still has."""
    await workspace.build_map()
    (workspace.root / "shop.py").write_text("def price():\n    return 1 + 1\n")
    assert not await kept()


async def test_a_module_that_warns_as_it_is_compiled_meets_the_present_filters(workspace):
    commit(
        workspace.write(
            PROJECT + '-- pytest.ini --\n[pytest]\n-- shop.py --\ndef price():\n    return len("\\d")\n'
        ).root
    )
    await workspace.build_map()
    report = await workspace.verify("pytest.ini", "[pytest]", "[pytest]\nfilterwarnings = error")
    assert report.verdict == "failed" and "invalid escape" in report.message


def test_a_database_is_private_if_a_migration_read_a_private_file(workspace, tmp_path):
    commit(workspace.write("-- .gitignore --\npeople.csv\n-- people.csv --\na\n-- units.csv --\nkg\n").root)
    snapshot, listing = workspace.open().snapshot, tmp_path / "database-1.read"
    for read, is_private in (("units.csv\n", False), ("units.csv\npeople.csv\n", True)):
        listing.write_text(read)
        assert _may_hold_private_data(snapshot, [listing]) == is_private
