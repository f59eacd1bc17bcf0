"""The daemon behind `assay check`: it is only ever a way to the same verdict sooner."""

import json
import os
import shutil
import socket
import stat
import tempfile
from pathlib import Path

import psutil
import pytest

from assay.service.client import ask_daemon, tell_daemons
from assay.service.transport import encode, runtime_folder, stem_for
from projects import cli, commit, write

PROJECT = """
-- pyproject.toml --
-- m.py --
def f():
    return 1
-- test_m.py --
import os

from m import f


def test_f():
    assert f() <= int(os.environ.get("MOST", 1))
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        monkeypatch.setenv("ASSAY_DAEMON", "1")
        monkeypatch.setenv("ASSAY_CHECKERS", "ruff")
        commit(write(tmp_path / "project", PROJECT))
        yield (tmp_path / "project").resolve()
        tell_daemons("stop")


def verdict(root, progress=lambda _: None):
    reply = ask_daemon(str(root), {"call": {"where": {"folder": str(root)}}}, progress)
    return reply.get("trouble") or reply["report"]["verdict"]


def daemon():
    (status,) = tell_daemons("status")
    return psutil.Process(status["pid"])


@pytest.mark.slow
def test_one_daemon_serves_each_request_in_its_own_environment(root, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-the-daemon")
    (root / "m.py").write_text("def f():\n    return 2\n")
    assert verdict(root) == "failed"
    first = daemon()
    assert "not-for-the-daemon" not in first.environ().values()
    monkeypatch.setenv("MOST", "2")
    assert verdict(root) == "verified" and daemon() == first

    assert stat.S_IMODE(os.stat(runtime_folder()).st_mode) == 0o700
    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.connect(f"{stem_for(str(root))}.sock")
        stranger.sendall(encode({"action": "status", "token": "wrong"}))
        assert stranger.recv(1) == b""

    processes = [first, *first.children(recursive=True)]
    shutil.rmtree(root)
    alive = psutil.wait_procs(processes, timeout=60)[1]
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.slow
def test_the_command_answers_when_the_daemon_dies_or_cannot_start(root):
    (root / "m.py").write_text("def f():\n    return 2\n")
    trouble = verdict(root, lambda _: [os.kill(one["pid"], 9) for one in tell_daemons("status")])
    assert "The daemon ended without an answer" in trouble
    os.chmod(runtime_folder(), 0o755)
    done = cli("check", "--json", cwd=root)
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "failed")
    os.chmod(f"{os.environ['XDG_RUNTIME_DIR']}/assay-daemons-{os.getuid()}", 0o700)
    assert cli("daemon", "status", cwd=root).stdout == "No daemon is running.\n"


@pytest.mark.parametrize(
    ("fault", "shown", "logged"),
    [
        ("1 / 0", "crashed with ZeroDivisionError", "in broken"),
        ("__import__('ctypes').string_at(0)", "ended without an answer", "Segmentation fault"),
    ],
)
@pytest.mark.sample(1)
@pytest.mark.sample(1)
def test_a_crash_is_logged_and_shown_and_the_verdict_is_still_given(root, tmp_path, fault, shown, logged):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'assay.service.daemon' in sys.orig_argv:\n"
        "    from assay.service.facade import Service\n"
        f"    def broken(*_): return {fault}\n"
        "    Service.check = broken\n"
    )
    (root / "m.py").write_text("def f():\n    return 2\n")
    done = cli("check", "--json", cwd=root, env={"PYTHONPATH": str(tmp_path)})
    log = Path(f"{stem_for(str(root))}.log")
    assert json.loads(done.stdout)["verdict"] == "failed"
    assert shown in done.stderr and str(log) in done.stderr and logged in log.read_text()


@pytest.mark.slow
def test_each_home_has_daemons_of_its_own(root, tmp_path):
    assert verdict(root) == "clean"
    ours, other = daemon(), {"ASSAY_HOME": str(tmp_path / "other")}
    assert cli("daemon", "stop", cwd=root, env=other).stdout == "No daemon is running.\n"
    cli("check", cwd=root, env=other)
    (stopped,) = json.loads(cli("daemon", "stop", "--json", cwd=root, env=other).stdout)["daemons"]
    assert daemon() == ours and stopped["pid"] != ours.pid


@pytest.mark.slow
def test_the_daemon_of_one_workspace_is_stopped(root, tmp_path):
    assert verdict(root) == "clean"
    (elsewhere := tmp_path / "elsewhere" / ".git").mkdir(parents=True)
    assert cli("daemon", "stop", str(elsewhere.parent), cwd=root).stdout == "No daemon is running.\n"
    (inner := root / "inner").mkdir()
    assert cli("daemon", "stop", ".", cwd=inner).stdout.startswith(f"Stopped for {root}")


@pytest.mark.slow
def test_terminals_that_differ_in_an_unread_variable_share_the_workers(root, monkeypatch):
    def workers():
        return {child.pid for child in daemon().children()}

    (root / "m.py").write_text("def f():\n    return 0\n")
    assert verdict(root) == "verified"
    warm = workers()
    for number in range(3):
        monkeypatch.setenv("WINDOW", str(number))
        (root / "m.py").write_text(f"def f():\n    return -{number}\n")
        assert verdict(root) == "verified"
    assert warm and warm <= workers()
