"""What ordinary suites do. It is copied into a project, and run on a candidate whose answer is 42."""

import asyncio
import getpass
import http.server
import multiprocessing
import os
import pty
import socket
import subprocess
import sys
import tempfile
import threading
import urllib.request
import uuid
from pathlib import Path

import pytest
from answer import answer

SHOW = [sys.executable, "-c", "import answer; print(answer.answer())"]


def test_data_files_and_links():
    assert (Path(__file__).parent / "data" / "rows.txt").read_text() == "rows\n"
    assert Path("alias.txt").read_text() == "rows\n"
    assert Path("datasets/big.txt").read_text() == "shared\n"


def test_git(tmp_path):
    assert subprocess.check_output(["git", "log", "--format=%s"], text=True) == "Start\n"
    assert "answer.py" in subprocess.check_output(["git", "status", "--short"], text=True)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)


def test_python():
    assert subprocess.check_output(SHOW, text=True) == "42\n"


def test_python_with_its_own_environment(tmp_path):
    environment = {"PYTHONPATH": str(Path(__file__).parent)}
    assert subprocess.check_output(SHOW, text=True, env=environment, cwd=tmp_path) == "42\n"


def test_loopback_server():
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert direct.open(f"http://localhost:{server.server_port}/data/rows.txt").read() == b"rows\n"


def test_unix_server():
    path = os.path.join(tempfile.mkdtemp(), "socket")
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(path)
        server.listen()
        client.connect(path)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(answer) == 42


def test_manager():
    with multiprocessing.get_context("fork").Manager() as manager:
        assert list(manager.list([1])) == [1]


def test_slash_tmp():
    file = Path("/tmp", f"assay-test-{uuid.uuid4()}")
    file.write_text("x")
    file.unlink()


def test_the_system():
    assert asyncio.run(asyncio.to_thread(answer)) == 42
    assert getpass.getuser() and len(os.urandom(4)) == 4
    assert all(map(os.isatty, pty.openpty()))
    assert subprocess.check_output("echo hi > /dev/null; echo hi", shell=True) == b"hi\n"
