"""Whole jobs on a system that is not Linux, where the rest of the suite covers the same ground."""

import json
import sys
from contextlib import aclosing, suppress

import psutil
import pytest

from assay.execution import process_tree
from assay.ide import Ide
from assay.service.facade import Service
from assay.service.messages import Where
from assay.tools.context import Draft
from projects import cli, commit, write
from runs import Runs

pytestmark = pytest.mark.skipif(sys.platform == "linux", reason="for Windows and macOS")

SHOP = """
    -- pyproject.toml --
    -- shop/__init__.py --
    -- shop/café.py --
    def total(prices):
        return sum(prices) - 1
    -- tests/test_shop.py --
    from shop.café import total

    LOG = open("log.txt", "w")

    def test_total():
        assert (total([1, 2]), total([5]), total([])) == (3, 5, 0)
    -- conftest.py --
    """


@pytest.fixture
def shop(tmp_path):
    """With CRLF, a space in its path, and a test that holds a file open."""
    root = write(tmp_path / "My Shop", SHOP)
    for file in root.rglob("*.py"):
        file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    return root


async def test_a_fix_in_the_editor(shop):
    file = shop / "shop" / "café.py"
    # As VS Code spells it.
    uri = file.as_uri().replace(file.drive, file.drive.lower().replace(":", "%3A"), 1)
    async with Ide(shop, settings={"on_save": "off", "search_budget": 120}, patience=300) as ide:
        buffer = ide.open(file, uri=uri)
        buffer.move_after("def total")
        report = await ide.run("fix", buffer)
    assert (report["verdict"], report["applied"]) == ("verified", True)
    assert buffer.text == "def total(prices):\r\n    return sum(prices)\r\n"


def test_a_check_through_the_daemon(shop, monkeypatch):
    monkeypatch.setenv("ASSAY_DAEMON", "1")
    file = shop / "shop" / "café.py"
    wrong = file.read_bytes()
    file.write_bytes(wrong.replace(b" - 1", b""))
    commit(shop)
    try:
        for text, verdict in ((wrong.replace(b"- 1", b"+ 0"), "verified"), (wrong, "failed")):
            file.write_bytes(text)
            done = cli("check", "--json", cwd=shop)
            assert json.loads(done.stdout)["verdict"] == verdict, done.stdout + done.stderr
    finally:
        daemons = json.loads(cli("daemon", "stop", "--json", cwd=shop).stdout)["daemons"]
    assert [one["requests"] for one in daemons if shop.samefile(one["root"])] == [2]


def test_a_patch_is_verified_whatever_the_case_of_its_path(shop):
    lines = ["--- a/SHOP/café.py", "+++ b/SHOP/café.py", "@@ -1,2 +1,2 @@", " def total(prices):"]
    lines += ["-    return sum(prices) - 1", "+    return sum(prices)", ""]
    (patch := shop.parent / "fix.patch").write_bytes("\r\n".join(lines).encode())
    done = cli("verify", patch, "--json", cwd=shop)
    assert json.loads(done.stdout)["verdict"] == "verified", done.stdout + done.stderr
    assert "a/shop/caf" in json.loads(done.stdout)["diff"]


async def test_pyright_finds_a_definition(shop):
    arguments = {"path": "tests/test_shop.py", "name": "total"}
    async with aclosing(Service()) as service:
        reply, _ = await service.call_tool(Where(folder=shop), Draft(), "find_definition", arguments)
    assert "shop/café.py" in str(reply.data)


RUNAWAYS = """
    -- pyproject.toml --
    -- test_runaway.py --
    import subprocess, sys, time

    def test_leaves_an_orphan():
        sleeper = "import time; time.sleep(600)"
        parent = f"from subprocess import *; print(Popen([{sys.executable!r}, '-c', {sleeper!r}], stdout=DEVNULL).pid)"
        raise ValueError(int(subprocess.check_output([sys.executable, "-c", parent])))

    def test_memory():
        held = b"x" * (600 << 20)
        time.sleep(600)
    """


@pytest.mark.skipif(sys.platform != "win32", reason="of Job Objects")
async def test_no_child_outlives_a_run_and_memory_is_capped(tmp_path, monkeypatch):
    monkeypatch.setattr(process_tree, "MEMORY", 400 << 20)
    runs = Runs(write(tmp_path / "project", RUNAWAYS), tmp_path / "cache")
    try:
        results = await runs.run()
    finally:
        await runs.aclose()
    with suppress(psutil.NoSuchProcess):
        psutil.Process(int(results["test_leaves_an_orphan"].message.split()[1])).wait(30)
    assert "memory" in results["test_memory"].message.lower()
