"""One store of results, which holds only while everything that a run was seen to use is the same."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from assay.core.events import TestsProgressed
from assay.core.task import CheckRequest
from assay.execution.suite import Suite
from assay.testing.affected import AffectedRun
from assay.testing.audit import audit
from assay.testing.map.records import FileRecords, Record, TestMap
from assay.testing.map.store import Store
from projects import Workspace, children, cli, commit, write

TWO = """
-- m.py --
def f():
    return 1


def g():
    return 2
-- test_m.py --
import m


def test_f():
    assert m.f() == 1


def test_g():
    assert m.g() == 2
"""


def counts(report):
    return report.verdict, report.tests.ran, report.tests.reused


async def test_results_outlive_the_engine_and_serve_a_copy_in_another_folder(workspace, tmp_path):
    assert counts(await workspace.write(TWO).verify("m.py", "1", "2 - 1")) == ("verified", 2, 0)
    await workspace.engine.aclose()
    assert counts(await workspace.verify("m.py", "1", "2 - 1")) == ("verified", 0, 2)
    copy = Workspace(shutil.copytree(workspace.root, tmp_path / "copy"), workspace.engine, {})
    assert counts(await copy.verify("m.py", "1", "3 - 2")) == ("verified", 1, 1)
    assert counts(await workspace.verify("m.py", "1", "3 - 2")) == ("verified", 0, 2)


@pytest.mark.slow
async def test_a_library_beside_the_workspace_is_an_input(workspace, tmp_path, monkeypatch):
    library = write(tmp_path / "sibling", "-- rates.py --\nRATE = 1\n") / "rates.py"
    monkeypatch.setenv("PYTHONPATH", str(library.parent))
    workspace.write(
        TWO.replace("def f():\n    return 1", "import rates\n\n\ndef f():\n    return rates.RATE")
    )
    assert (await workspace.verify("m.py", "rates.RATE", "+rates.RATE")).failing_tests == []
    library.write_text("RATE = 100\n")
    assert (await workspace.verify("m.py", "rates.RATE", "+rates.RATE")).verdict == "unproven"
    harmless = await workspace.verify("m.py", "2", "1 + 1")
    assert (harmless.verdict, harmless.failing_tests) == ("verified", ["test_m.py::test_f"])
    library.write_text("RATE = 1 * 1\n")
    assert (await workspace.verify("m.py", "2", "1 + 1")).failing_tests == []


@pytest.mark.slow
async def test_a_file_in_a_bulky_ignored_folder_is_an_input(workspace):
    workspace.write(TWO.replace("return 1", "return int(open('data/0').read())") + "-- .gitignore --\ndata\n")
    workspace.write("".join(f"-- data/{n} --\n1\n" for n in range(1100)))
    commit(workspace.root)
    assert (await workspace.verify("m.py", "int(", "+int(")).verdict == "verified"
    (workspace.root / "data/0").write_text("5")
    assert (await workspace.verify("m.py", "int(", "+int(")).verdict == "unproven"


@pytest.mark.parametrize("name", ["GIT_DEPTH", "SHOP_DEPTH"])
async def test_a_variable_is_an_input_only_if_a_run_read_it(workspace, monkeypatch, name):
    reading = f"import os\n\n\ndef f():\n    return int(os.getenv('{name}', 1))"
    workspace.write(TWO.replace("def f():\n    return 1", reading))
    assert (await workspace.verify("m.py", "int(", "+int(")).verdict == "verified"
    monkeypatch.setenv("UNREAD", "1")
    assert counts(await workspace.verify("m.py", "int(", "+int(")) == ("verified", 0, 2)
    monkeypatch.setenv(name, "2")
    assert (await workspace.verify("m.py", "int(", "+int(")).failing_tests == ["test_m.py::test_f"]


async def test_a_crash_names_its_signal(workspace):
    workspace.write(
        f"{TWO}\n\ndef test_dies():\n    import os\n    m.f() is True and os.kill(os.getpid(), 11)\n"
    )
    assert "signal 11" in (await workspace.verify("m.py", "return 1", "return True")).message


@pytest.mark.slow
async def test_a_test_whose_process_is_killed_from_outside_runs_again(workspace):
    waits = "\n\ndef test_waits():\n    import time\n    open('waiting', 'w').close()\n    time.sleep(1)\n"
    session = workspace.write(TWO + waits).open()
    tester = (await session.checks()).tester
    job = asyncio.ensure_future(tester.run_whole(session.snapshot, Suite()))
    while not (tester.runner.sandbox.mirror.copy / "waiting").exists():
        await asyncio.sleep(0.02)
    max(children("_assay_worker"), key=lambda process: len(process.parents())).kill()
    assert len((await job).having("passed")) == 3


LEAKY = """
-- m.py --
SETTINGS = {}


def f():
    return 1
-- test_a.py --
import time
import m


def test_quick():
    assert m.f()


def test_slow():
    time.sleep(0.5)
    assert m.f()
-- test_b.py --
import time
import m


def test_reader():
    time.sleep(0.5)
    assert not m.SETTINGS
"""


@pytest.mark.slow
async def test_state_that_an_edit_leaves_is_still_noticed_after_an_interrupted_check(workspace, monkeypatch):
    monkeypatch.setattr("assay.testing.affected.run._WORTH_KEEPING", 0)
    await workspace.write(LEAKY).build_map()
    edit = "m.py", "return 1", "return SETTINGS.setdefault('a', 1)"
    listen = AffectedRun._listen

    def interrupt(self, reporter, lanes):
        listen(self, reporter, lanes)
        if lanes[0].results:
            job.cancel()

    with monkeypatch.context() as patch, suppress(asyncio.CancelledError):
        patch.setattr(AffectedRun, "_listen", interrupt)
        await (job := asyncio.ensure_future(workspace.verify(*edit)))
    assert job.cancelled()
    assert (await workspace.verify(*edit)).failing_tests == ["test_b.py::test_reader"]


@pytest.mark.slow
async def test_an_interrupted_run_is_resumed_and_shows_its_progress(workspace, monkeypatch):
    monkeypatch.setattr("assay.testing.affected.run._WORTH_KEEPING", 0)
    slow = "".join(f"\n\ndef test_{n}():\n    time.sleep(0.15)\n" for n in range(8))
    workspace.write(TWO.replace("import m", "import time\n\nimport m") + slow)
    seen, texts = [], {workspace.root / "m.py": TWO.split("--\n")[1].partition("--")[0].replace("1", "2 - 1")}

    def listen(event):
        if isinstance(event, TestsProgressed) and event.done >= 5:
            seen.append(event)
            job.cancel()

    job = asyncio.ensure_future(workspace.open().verify(texts, listen))
    with suppress(asyncio.CancelledError):
        await job
    assert seen[0].total == 10 and "the whole suite runs because nothing is recorded" in seen[0].detail
    report = (await workspace.open().verify(texts)).report
    assert (
        report.verdict == "verified"
        and report.tests.reused >= 5
        and report.tests.ran + report.tests.reused == 10
    )


@pytest.mark.slow
async def test_an_old_failure_does_not_keep_an_interrupted_run_from_resuming(workspace, monkeypatch):
    monkeypatch.setattr("assay.testing.affected.run._WORTH_KEEPING", 0)
    slow = "".join(f"\n\ndef test_{n}():\n    time.sleep(0.15)\n" for n in range(8))
    workspace.write(TWO.replace("import m", "import time\n\nimport m").replace("== 2", "== 0") + slow)
    texts = {workspace.root / "m.py": (workspace.root / "m.py").read_text().replace("1", "2 - 1")}

    def listen(event):
        if isinstance(event, TestsProgressed) and event.done >= 5:
            job.cancel()

    job = asyncio.ensure_future(workspace.open().verify(texts, listen))
    with suppress(asyncio.CancelledError):
        await job
    report = (await workspace.open().verify(texts)).report
    assert (report.verdict, report.whole_suite) == ("verified", "")


@pytest.mark.slow
async def test_code_that_goes_through_every_variable_notices_a_new_one(workspace, monkeypatch):
    listing = "import os\n\n\ndef f():\n    return 1 + sum(name.startswith('SHOP_') for name in os.environ)"
    await workspace.write(TWO.replace("def f():\n    return 1", listing)).build_map()

    async def to_run():
        session = workspace.open()
        return list((await (await session.checks()).tester.select(session.snapshot)).reasons)

    monkeypatch.setenv("TMUX_PANE", "%2")
    assert await to_run() == []
    monkeypatch.setenv("SHOP_DEBUG", "1")
    assert await to_run() == ["test_m.py::test_f"]


@pytest.mark.slow
@pytest.mark.parametrize("copy", ["dict(os.environ)", "os.environ.copy()", "{**os.environ}"])
@pytest.mark.parametrize("read", ["os.environ['GITHUB_EVENT']", "os.getenv('GITHUB_EVENT')"])
async def test_a_variable_of_the_job_counts_if_it_is_read_by_name_beside_a_copy(
    workspace, monkeypatch, copy, read
):
    reading = f"import os\n\n\ndef f():\n    return bool({copy}) and len({read})"
    monkeypatch.setenv("GITHUB_EVENT", "a")
    monkeypatch.setenv("GITHUB_RUN_ID", "1")
    await workspace.write(TWO.replace("def f():\n    return 1", reading)).build_map()

    async def to_run(name):
        monkeypatch.setenv(name, "other")
        session = workspace.open()
        return list((await (await session.checks()).tester.select(session.snapshot)).reasons)

    assert await to_run("GITHUB_RUN_ID") == []
    assert await to_run("GITHUB_EVENT") == ["test_m.py::test_f"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "loop",
    [
        "found = {\n        k: v\n        for k, v in os.environ.items()\n        if k.startswith('SHOP_')\n    }",
        "found = []\n    for k in os.environ:\n        if k.startswith('SHOP_'):\n            found.append(k)",
    ],
)
async def test_a_loop_over_the_variables_with_a_prefix_uses_only_those(workspace, monkeypatch, loop):
    listing = f"import os\n\n\ndef f():\n    {loop}\n    return len(found) + len(os.getenv('EXTRA', ''))"
    monkeypatch.setenv("SHOP_NAME", "a")
    monkeypatch.setenv("OTHER", "a")
    await workspace.write(TWO.replace("def f():\n    return 1", listing)).build_map()

    async def to_run(name):
        with monkeypatch.context() as patch:
            patch.setenv(name, "b")
            session = workspace.open()
            return list((await (await session.checks()).tester.select(session.snapshot)).reasons)

    assert await to_run("OTHER") == await to_run("NEW") == []
    for name in ("SHOP_NAME", "SHOP_NEW", "EXTRA"):
        assert await to_run(name) == ["test_m.py::test_f"]


async def test_independent_files_run_in_lanes_and_a_failure_in_any_is_found(workspace, monkeypatch):
    monkeypatch.setattr("assay.testing.lanes.WORTH_A_LANE", 0.05)
    test = "import time\nimport m\n\n\ndef test_it():\n    time.sleep(0.1)\n    assert m.f({0}) == {0}\n"
    tests = "".join(f"-- test_{n}.py --\n{test.format(n)}" for n in range(4))
    workspace.write("-- m.py --\ndef f(n):\n    return n\n" + tests)
    workspace.flags |= {"workers": 2}
    await workspace.build_map()
    assert counts(await workspace.verify("m.py", "return n", "return +n")) == ("verified", 4, 0)
    state = (await workspace.open().checks()).state
    assert not state.runner.isolated or "call 1 m.py" in state.runner_in(1).seen
    assert (await workspace.verify("m.py", "return n", "return n % 3")).failing_tests == [
        "test_3.py::test_it"
    ]


@pytest.mark.slow
async def test_a_test_that_notices_probes_is_judged_without_them(workspace):
    workspace.write(TWO + "\n\ndef test_code():\n    assert m.f() and not m.f.__code__.co_names\n")
    report = await workspace.verify("m.py", "1", "2 - 1")
    assert (report.verdict, report.tests.passed, report.notes) == ("verified", 3, [])


@pytest.mark.slow
async def test_the_audit_finds_a_miss_which_the_next_check_reports(workspace):
    """The C library's own generator stands for state that no walk of Python's objects can see."""
    workspace.write("""
        -- m.py --
        import ctypes


        def f():
            return 1
        -- test_m.py --
        import ctypes
        import m


        def test_f():
            assert m.f() is not None


        def test_later():
            assert ctypes.CDLL(None).rand() == 1804289383
    """)
    commit(workspace.root)
    await workspace.build_map()
    file = workspace.root / "m.py"
    file.write_text(file.read_text().replace("return 1", "return ctypes.CDLL(None).rand()"))
    assert counts((await workspace.open().check(CheckRequest())).report) == ("verified", 1, 1)
    session = workspace.open()
    tester = (await session.checks()).tester
    assert await audit(tester, session.snapshot) == {"test_m.py::test_later"}
    report = (await workspace.open().check(CheckRequest())).report
    assert (report.verdict, report.failing_tests) == ("failed", ["test_m.py::test_later"])
    assert "The audit found" in report.notes[0] and tester.state.store.count_misses() == 1


@pytest.mark.slow
async def test_a_test_that_fails_only_after_another_fails_at_every_check(workspace):
    workspace.write("""
        -- m.py --
        ROWS = []


        def f():
            return 1


        def count():
            return len(ROWS)
        -- test_a.py --
        import m


        def test_f():
            assert m.f() != 0
        -- test_b.py --
        import m


        def test_later():
            assert m.count() == 0
    """)
    commit(workspace.root)
    await workspace.build_map()
    file = workspace.root / "m.py"
    file.write_text(file.read_text().replace("return 1", "return ROWS.append(1)"))
    await workspace.build_map()
    for spelling in ("len(ROWS)", "len(ROWS) + 0"):
        file.write_text(file.read_text().replace("len(ROWS)", spelling))
        report = (await workspace.open().check(CheckRequest())).report
        assert report.failing_tests == ["test_b.py::test_later"]


@pytest.mark.slow
def test_the_command_line_lists_the_affected_tests_and_says_what_was_reused(workspace):
    commit(workspace.write(TWO).root)
    assert "2 tests" in cli("map", cwd=workspace.root).stdout
    file = workspace.root / "m.py"
    file.write_text(file.read_text().replace("1", "2 - 1"))
    assert cli("affected", cwd=workspace.root).stdout == "test_m.py::test_f\n"
    listed = json.loads(cli("affected", "--json", cwd=workspace.root).stdout)
    assert listed["tests"] == [{"id": "test_m.py::test_f", "reason": "m.py::f changed"}]
    assert "1 test passed; 1 result reused" in cli("check", cwd=workspace.root).stdout
    file.write_text("def f():\n    return 0\n\n\ndef g():\n    return 0\n")
    first, every = (cli("check", *flags, cwd=workspace.root).stdout for flags in ([], ["--all"]))
    assert "1 new problem" in first and "stopped at the first failure" in first
    assert "2 new problems" in every and "stopped" not in every


def a_map(number):
    record = Record("passed", 0.1, "", 1, frozenset([f"code m.py::f{number}"]))
    files = {"m.py": str(number), "test_m.py": "t", "README": "r"}
    return TestMap(
        "setup", files, {}, {"test_m.py": FileRecords({"test_m.py::test": record})}, ("test_m.py::test",)
    )


def rows(folder, table):
    with closing(sqlite3.connect(next(folder.glob("*.sqlite")))) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


async def test_the_store_takes_concurrent_writers_and_prunes_itself(tmp_path):
    def write_many(first):
        for number in range(first, first + 40):
            Store(tmp_path, "workspace").save(a_map(number), str(number))

    await asyncio.gather(*(asyncio.to_thread(write_many, first) for first in (0, 100, 200)))
    assert rows(tmp_path, "maps") <= 24 and rows(tmp_path, "blobs") < 100
    Store(tmp_path, "workspace").save(a_map(7), "7")
    (found,) = Store(tmp_path, "another").nearest("setup", a_map(7).files, "7")
    assert found.tests == a_map(7).tests
    assert Store(tmp_path, "another").nearest("other packages", a_map(7).files, "7") == []


def test_a_damaged_store_is_made_anew(tmp_path):
    Store(tmp_path, "workspace").save(a_map(1), "1")
    next(tmp_path.glob("*.sqlite")).write_bytes(b"not a database" * 100)
    assert Store(tmp_path, "workspace").nearest("setup", a_map(1).files, "1") == []
    Store(tmp_path, "workspace").save(replace(a_map(1), judges=("a hook",)), "1")
    assert Store(tmp_path, "workspace").nearest("setup", a_map(1).files, "1")[0].judges == ("a hook",)
