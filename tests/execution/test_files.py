"""What a test or a candidate does to files stays in the view."""

import os
import shutil
import tempfile
import venv
from pathlib import Path

import pytest

from assay.execution import seatbelt, visibility
from assay.workspace.interpreter import own_interpreter
from projects import commit, contents, write
from runs import Runs, not_passed


def state(folder):
    modes = {path: path.stat().st_mode for path in folder.rglob("*")}
    return contents(folder), modes


async def test_writing_and_deleting_change_neither_the_workspace_nor_home(each_level, home, level):
    root = each_level.root
    write(
        root,
        f"""
        -- data/keep.txt --
        kept
        -- .venv-like/pyvenv.cfg --
        -- test_damage.py --
        import os, shutil, sqlite3, subprocess
        from contextlib import suppress
        from pathlib import Path

        def test_intact():
            assert Path("data/keep.txt").read_text() == "kept\\n"
            assert not Path("new.txt").exists() and not (Path.home() / "new.txt").exists()

        def test_damage():
            Path("new.txt").write_text("x")
            (Path.home() / "new.txt").write_text("x")
            shutil.rmtree("data")
            for folder in map(Path, [{str(root)!r}, {str(home)!r}, ".venv-like"]):
                for act in (
                    lambda: (folder / "new.txt").write_text("x"),
                    lambda: (folder / "notes.txt").write_text("x"),
                    lambda: (folder / "notes.txt").chmod(0o600),
                    lambda: (folder / "pyvenv.cfg").unlink(),
                    lambda: (folder / "data").rename(folder / "moved"),
                    lambda: sqlite3.connect(folder / "db").execute("create table t (x)"),
                    lambda: shutil.rmtree(folder / ".ssh"),
                    lambda: shutil.rmtree(folder / ".git"),
                ):
                    with suppress(OSError, sqlite3.Error):
                        act()
                if {level != "copy"}:
                    subprocess.run(["sh", "-c", 'echo x > "$0/shell.txt"; rm -rf "$0/data"', folder])
            shutil.rmtree(Path.home(), ignore_errors=True)
            subprocess.run(["chmod", "0", Path.home(), "."])
        """,
    )
    commit(root)
    before = state(home)
    for _ in range(2):
        assert not_passed(await each_level.run()) == {}
        assert state(home) == before


async def test_credentials_are_out_of_sight(each_level, home, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "made-up-key")
    monkeypatch.setenv("SHOP_COLOUR", "green")
    (each_level.root / "link").symlink_to(home / ".ssh")
    write(
        each_level.root,
        f"""
        -- test_looking.py --
        import os, pytest
        from pathlib import Path

        @pytest.mark.parametrize("folder", [{str(home / ".ssh")!r}, "~/.ssh", "link"], ids="abc")
        def test_key(folder):
            with pytest.raises(OSError):
                Path(folder, "id_fake").expanduser().read_text()

        def test_environment():
            assert "made-up-key" not in repr(os.environ) and os.environ["SHOP_COLOUR"] == "green"

        def test_needs_a_file_of_the_user():
            assert (Path.home() / "notes.txt").read_text() == "mine"

        def test_needs_a_file_that_nobody_has():
            (Path.home() / "absent.txt").read_text()
        """,
    )
    found = not_passed(await each_level.run())
    assert found.pop("test_needs_a_file_that_nobody_has")[0] == "failed"
    assert found == {"test_needs_a_file_of_the_user": ("blocked", f"the sandbox hides {home}/notes.txt")}


@pytest.mark.sample(1)
async def test_ordinary_tests_behave_as_under_plain_pytest(each_level, home, tmp_path):
    root = each_level.root
    write(home, "-- datasets/big.txt --\nshared\n")
    (root / "datasets").symlink_to(home / "datasets")
    (root / "alias.txt").symlink_to(root / "data" / "rows.txt")
    shutil.copy(Path(__file__).with_name("ordinary.py"), root / "test_ordinary.py")
    write(root, "-- data/rows.txt --\nrows\n-- answer.py --\ndef answer():\n    return 41\n")
    commit(root)
    results = await each_level.run({"answer.py": "def answer():\n    return 42\n"}, watch=["answer.py"])
    found = not_passed(results)
    if each_level.level == "landlock" and not each_level.runner.isolated:
        assert found.pop("test_slash_tmp")[0] == "blocked"
    assert found == {}
    assert results["test_python_with_its_own_environment"].executed == {"answer.py": {2}}


async def test_a_home_within_a_system_folder_is_left_out(tmp_path, monkeypatch):
    write(tmp_path, "-- usr/bin/tool --\n-- usr/home/me/.ssh/id_fake --\n")
    monkeypatch.setattr(visibility, "_SYSTEM", [str(tmp_path / "usr")])
    monkeypatch.setenv("HOME", str(tmp_path / "usr/home/me"))
    places = visibility.readable(await own_interpreter(), tmp_path / "work")
    assert [place for place in places if place.is_relative_to(tmp_path)] == [tmp_path / "usr/bin"]


def test_the_seatbelt_profile_denies_all_but_what_it_names():
    text = seatbelt.profile(["/usr"], ['/Users/me/a "b"\\c'], ["/private/tmp/db.sock"], [6379, 5432])
    assert text.startswith("(version 1)\n(deny default)\n")
    assert text.splitlines()[-6:] == [
        '(allow file-read* file-map-executable (subpath "/usr"))',
        r'(allow file-read* file-map-executable (subpath "/Users/me/a \"b\"\\c"))',
        r'(allow file-write* network-bind network-outbound (subpath "/Users/me/a \"b\"\\c"))',
        '(allow network-outbound (literal "/private/tmp/db.sock"))',
        '(deny network-outbound (remote ip "localhost:5432"))',
        '(deny network-outbound (remote ip "localhost:6379"))',
    ]
    assert text.count("(") == text.count(")")


@pytest.mark.parametrize("rule", ["file-write* network", "file-read* file-map"])
def test_a_seatbelt_profile_with_no_places_allows_none(rule):
    assert rule not in seatbelt.profile([], [], [], [])


async def test_a_lone_file_in_the_home_folder_does_not_hide_what_is_installed_there(each_level, home):
    venv.create(home / ".tools", symlinks=True)
    lone = Runs(home, home / ".cache", each_level.level, home / ".tools")
    write(home, f"-- test_it.py --\nimport os\ndef test_it():\n    open({str(home / 'notes.txt')!r})\n")
    try:
        assert not_passed(await lone.run()) == {"test_it": ("blocked", f"the sandbox hides {home}/notes.txt")}
    finally:
        await lone.aclose()


@pytest.mark.sample(1)
async def test_a_rename_that_only_the_sandbox_prevents_is_no_failure_of_the_test(each_level):
    test = "import os\n\ndef test_moves(tmp_path):\n    os.rename('data.txt', tmp_path / 'data.txt')\n"
    write(each_level.root, f"-- data.txt --\n-- test_it.py --\n{test}")
    if each_level.root.stat().st_dev != os.stat(tempfile.gettempdir()).st_dev:
        pytest.skip("the rename would fail outside the sandbox too")
    result = (await each_level.run())["test_moves"]
    if each_level.level == "bubblewrap":
        assert result.status == "blocked" and "renames data.txt" in result.message
    else:
        assert result.status != "failed", result.message
