"""Tests that need a service are blocked until the user allows it. Every server here is the test's own."""

import asyncio
import json
import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from assay.cli.app import app
from assay.core.errors import InputError
from assay.engine.doctor import examine
from assay.execution import denials
from assay.execution.runner import Limits, Runner
from assay.execution.suite import Suite
from assay.execution.worker.network import is_local
from assay.workspace.allowances import allowance_for, record_answer
from assay.workspace.folders import config_file
from projects import write
from runs import Runs, not_passed


class Service:
    """Greets each client, and counts them."""

    def __init__(self):
        self.clients = self.present = self.most_at_once = 0

    async def greet(self, reader, writer):
        self.clients += 1
        self.present += 1
        self.most_at_once = max(self.most_at_once, self.present)
        writer.write(b"hello\n")
        await reader.read()
        self.present -= 1
        writer.close()


@pytest.fixture
async def service():
    service = Service()
    folder = tempfile.mkdtemp()  # Short enough for a socket's path.
    service.path = f"{os.path.realpath(folder)}/service"
    async with (
        await asyncio.start_server(service.greet, "127.0.0.1", 0) as server,
        await asyncio.start_unix_server(service.greet, service.path),
    ):
        service.port = str(server.sockets[0].getsockname()[1])
        yield service
    shutil.rmtree(folder)


NEEDY = """
    -- test_needy.py --
    import os, socket, subprocess, pytest

    def greeting():
        with socket.create_connection(("localhost", {port})) as client:
            return client.recv(9)

    def test_port():
        assert greeting() == b"hello\\n"

    def test_port_whose_error_is_swallowed():
        try:
            said = greeting()
        except OSError:
            said = None
        assert said

    def test_port_or_skip():
        try:
            greeting()
        except OSError:
            pytest.skip("not today")

    @pytest.fixture(scope="session")
    def shared():
        return greeting()

    @pytest.mark.parametrize("turn", [1, 2])
    def test_port_in_a_fixture(shared, turn):
        pass

    def test_socket():
        with socket.socket(socket.AF_UNIX) as client:
            client.connect({path!r})

    def test_variable():
        assert os.environ["SHOP_API_KEY"] == "made-up-key"

    @pytest.mark.skipif(not os.getenv("SHOP_API_KEY"), reason="no account")
    def test_variable_or_skip():
        pass

    def test_own_server_that_never_listens():
        with socket.socket() as server:
            server.bind(("127.0.0.1", 0))
            socket.create_connection(server.getsockname())

    def test_variable_that_nobody_has():
        os.environ["ABSENT_API_KEY"]
    """
FAILURES = {"test_own_server_that_never_listens", "test_variable_that_nobody_has"}


@pytest.mark.sample(1)
async def test_blocked_until_allowed(each_level, service, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "made-up-key")
    write(each_level.root, NEEDY.format(port=service.port, path=service.path))
    results = await each_level.run()
    needs = {"port": service.port, "socket": service.path, "variable": "SHOP_API_KEY"}
    assert {name for name, test in results.items() if test.status == "failed"} == FAILURES
    for name in results.keys() - FAILURES:
        assert results[name].status == "blocked"
        assert needs[name.split("_")[1]] in results[name].needs, name
    assert results["test_port"].message == (
        f"it needs port {service.port}, which the sandbox withholds (`assay allow {service.port}` allows that)"
    )
    assert service.clients == 0

    record_answer(each_level.root, [service.port], True)
    blocked = {name for name, test in (await each_level.run()).items() if test.status == "blocked"}
    assert blocked == {"test_socket", "test_variable", "test_variable_or_skip"}
    record_answer(each_level.root, needs.values(), True)
    assert not_passed(await each_level.run()).keys() == FAILURES


@pytest.mark.sample(1)
async def test_a_program_that_is_not_python_is_blocked_too(each_level, level, service):
    if level == "copy":
        pytest.skip("a plain copy does not confine other programs")
    write(
        each_level.root,
        f"""
        -- test_native.py --
        import subprocess

        def test_native():
            done = subprocess.run(["bash", "-c", ": </dev/tcp/127.0.0.1/{service.port}"], capture_output=True)
            assert not done.returncode, "cannot connect to port {service.port}"

        def test_that_only_talks_of_a_refusal():
            raise ValueError("Connection refused")
        """,
    )
    results = await each_level.run()
    assert [(t.status, t.needs) for t in results.values()] == [("blocked", (service.port,)), ("failed", ())]
    assert service.clients == 0
    record_answer(each_level.root, [service.port], True)
    assert (await each_level.run())["test_native"].status == "passed"


ON_IMPORT = """
    -- conftest.py --
    import os, socket
    os.environ["IMPORTER"] = str(os.getpid())
    CLIENT = socket.create_connection(("127.0.0.1", {port}))
    -- test_a.py --
    import os, time

    def test_a():
        time.sleep(0.2)
        assert os.environ["IMPORTER"] == str(os.getpid())
    """


@pytest.mark.slow
async def test_allowed_tests_take_turns_and_inherit_no_connection(project, service, tmp_path):
    write(project.root, ON_IMPORT.format(port=service.port))
    assert [test.needs for test in (await project.run()).values()] == [(service.port,)]
    record_answer(project.root, [service.port], True)
    other_editor = Runs(project.root, tmp_path / "cache")
    try:
        both = await asyncio.gather(project.run(), other_editor.run())
    finally:
        await other_editor.aclose()
    assert [not_passed(results) for results in both] == [{}, {}]
    assert (service.clients, service.most_at_once) == (2, 1)


@pytest.mark.slow
async def test_search_and_background_runs_need_an_opt_in(project, service):
    write(project.root, NEEDY.format(port=service.port, path=service.path))
    runner: Runner = await project.start()
    tests = {"test_needy.py::test_port": 30}
    job = {"job": "first_failure", "units": [], "tests": [*tests], "seconds": 30, "memory": 1 << 30}
    job |= {"patches": [{"id": 0, "changes": [], "tests": tests}], "explain": False}
    for opted_in in (False, True):
        record_answer(project.root, [service.port], True, opted_in)
        background = await project.run(
            only="test_port", allowed=allowance_for(project.root).when_unattended()
        )
        assert background["test_port"].status == ("passed" if opted_in else "blocked")
        assert opted_in or "`assay allow --unattended`" in background["test_port"].message
        assert not_passed(await project.run(only="test_port")) == {}
        before = service.clients
        await runner.run_job(project.snapshot(), Suite(), job, Limits(30, 60))
        assert service.clients - before == opted_in


async def test_a_service_that_is_not_running_is_not_a_bug(project):
    with socket.socket() as idle:
        idle.bind(("127.0.0.1", 0))
        port = str(idle.getsockname()[1])
        write(project.root, NEEDY.format(port=port, path=""))
        record_answer(project.root, [port], True)
        found = not_passed(await project.run(only="swallowed"))
    assert list(found.values()) == [
        ("blocked", f"it needs a service on port {port}, where nothing is listening")
    ]


async def test_another_host_is_a_block_that_cannot_be_allowed(project):
    event = {"status": "failed", "message": "assert None", "asked": [["host", "made-up-host"]]}
    block = denials.find_block(event, (await project.start()).sandbox, allowance_for(project.root))
    assert block == denials.Block("the sandbox has no network, so made-up-host is out of reach")
    assert all(map(is_local, ["localhost", "127.0.0.2", "::1", b"", None, "app.localhost"]))
    assert not any(map(is_local, ["127.example", "localhost.example", "192.0.2.1"]))


@pytest.mark.slow
async def test_a_blocked_test_caps_the_verdict_and_is_offered_once(workspace, service, monkeypatch):
    workspace.write(
        f"""
        -- shop.py --
        def double(n):
            return n + n
        -- test_shop.py --
        import socket
        from shop import double

        def test_alone():
            assert double(2) == 4

        def test_with_the_service():
            with socket.create_connection(("127.0.0.1", {service.port})) as client:
                assert double(len(client.recv(9))) == 12
        """
    )
    report = await workspace.verify("shop.py", "n + n", "n * n")
    assert (report.verdict, report.needs) == ("unproven", [service.port])
    assert "test_shop.py::test_with_the_service" in report.message
    assert f"`assay allow {service.port}`" in report.message
    record_answer(workspace.root, [service.port], False)
    report = await workspace.verify("shop.py", "n + n", "n * 2")
    assert (report.verdict, report.needs) == ("unproven", [])

    monkeypatch.chdir(workspace.root)
    said = CliRunner().invoke(app, ["allow", service.port]).output
    assert (
        said
        == f"The tests of {workspace.root} may use port {service.port}, only for work that you ask for.\n"
    )
    assert (await workspace.verify("shop.py", "n + n", "n * n")).verdict == "failed"
    assert (await workspace.verify("shop.py", "n + n", "n * 2")).verdict == "verified"
    assert "may use nothing" in CliRunner().invoke(app, ["allow", "--reset"]).output


def test_answers_are_kept_for_one_workspace_in_a_versioned_file(tmp_path):
    record_answer(tmp_path, ["5432", "/run/db.sock", "DATABASE_URL"], True)
    allowed = allowance_for(tmp_path)
    assert (allowed.ports, allowed.sockets, allowed.variables) == ({5432}, {"/run/db.sock"}, {"DATABASE_URL"})
    assert allowance_for(tmp_path / "other").needs == set()
    file = Path(config_file()).with_name("allowed.json")
    assert json.loads(file.read_text())["version"] == 1
    file.write_text('{"version": 2}')
    with pytest.raises(InputError, match="newer Assay"):
        record_answer(tmp_path, ["5432"], True)
    assert file.read_text() == '{"version": 2}'


@pytest.mark.parametrize("text", ["80", "70000", "db.example:5432", "run/db.sock", "", "٥٤٣٢"])
def test_what_cannot_be_allowed_is_refused(tmp_path, text):
    with pytest.raises(InputError, match="Give a port from 1024 to 65535"):
        record_answer(tmp_path, [text], True)


@pytest.mark.slow
async def test_one_cause_is_one_line_and_doctor_finds_it_first(workspace, service):
    workspace.write(
        f"""
        -- shop.py --
        def double(n):
            '''
            >>> double(some_number)
            'twice that'
            '''
            return n + n
        -- test_shop.py --
        import socket
        import pytest
        from shop import double

        def test_alone():
            assert double(2) == 4

        @pytest.mark.parametrize("n", range(5))
        def test_with_the_service(n):
            socket.create_connection(("127.0.0.1", double(0) + {service.port}))
        """
    )
    session = workspace.open()
    troubles = [item for item in await examine(session.snapshot, session.checks) if item.topic == "services"]
    assert [(item.ok, f"`assay allow {service.port}`" in item.detail) for item in troubles] == [(False, True)]
    report = await workspace.verify("shop.py", "n + n", "n * 2")
    assert ["and 2 more could not run" in gap for gap in report.gaps] == [True]
    assert report.failing_tests == [] and "still failing" not in report.message
