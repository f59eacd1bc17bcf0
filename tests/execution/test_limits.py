"""Runaway code is stopped, with nothing left running. Each runaway here also ends by itself."""

import asyncio
import os
import sys
import uuid
from contextlib import suppress

import psutil
import pytest

from assay.execution import process_tree
from projects import is_alive, write
from runs import LEVELS, Runs, not_passed, use_level

RUNAWAYS = """
    -- test_runaway.py --
    import os, signal, subprocess, sys, time

    def linger():
        # A daemon: in a session of its own, and orphaned at once.
        subprocess.run(["sh", "-c", 'sh -c "sleep 60; :" "$0" &', {mark!r}], start_new_session=True)

    def test_loop():
        linger()
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        end = time.monotonic() + 60
        while time.monotonic() < end:
            time.sleep(0.01)

    def test_memory_in_one_process():
        bytearray(400 << 20)

    def test_memory_in_several():
        hog = "import time; held = b'x' * (100 << 20); time.sleep(60)"
        for child in [subprocess.Popen([sys.executable, "-S", "-c", hog, {mark!r}]) for _ in range(4)]:
            child.wait()

    def test_processes():
        for child in [subprocess.Popen(["sh", "-c", "sleep 60; :", {mark!r}]) for _ in range(20)]:
            child.wait()

    def test_flood():
        for _ in range(200):
            sys.stdout.write("x" * (1 << 20))
            os.write(2, b"x" * (1 << 20))

    def test_leaves_a_child():
        linger()

    def test_leaves_a_child_and_crashes():
        linger()
        os.kill(os.getpid(), signal.SIGKILL)
    """


@pytest.fixture
def mark():
    """In the command line of every process that the runaways start."""
    word = f"runaway-{uuid.uuid4()}"
    yield word
    for process in marked(word):
        with suppress(psutil.Error):
            process.kill()


def marked(word):
    return [p for p in psutil.process_iter(["cmdline"]) if word in (p.info["cmdline"] or ())]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


class TestRunaways:
    @pytest.fixture(scope="class", params=LEVELS)
    @staticmethod
    async def runs(request, tmp_path_factory):
        """One runner at each level meets every runaway, and so must recover from each."""
        root = write(tmp_path_factory.mktemp("project"), "-- pyproject.toml --\n")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(process_tree, "MEMORY", 300 << 20)
            patch.setattr(process_tree, "PROCESSES", 30)
            runs = Runs(root, tmp_path_factory.mktemp("cache"), use_level(request.param, patch))
            yield runs
            await runs.aclose()

    @pytest.mark.parametrize(
        ("test", "message"),
        [
            ("loop", "Timeout: still running after 0.2 s"),
            ("memory_in_one_process", "MemoryError"),
            ("memory_in_several", "it was stopped for using more than 300 MB of memory"),
            ("processes", "it was stopped for running more than 30 processes"),
            ("flood", None),
            ("leaves_a_child", None),
            ("leaves_a_child_and_crashes", "the test process was ended by signal 9 (Killed)"),
        ],
    )
    @pytest.mark.sample(4)
    async def test_they_are_stopped_and_leave_nothing(self, runs, mark, test, message):
        if (
            test.endswith("crashes") and runs.level == "copy"
        ):  # With no fork, no process is left to see the signal.
            message = "the test process ended before the test did"
        write(runs.root, RUNAWAYS.format(mark=mark))
        results = await runs.run(only=f"test_{test}", timeout=0.2 if test == "loop" else 50)
        assert not_passed(results).get(f"test_{test}") == (message and ("failed", message))
        await until(lambda: not marked(mark))


@pytest.mark.sample(1)
async def test_cancelling_ends_the_whole_tree(each_level, mark):
    write(each_level.root, RUNAWAYS.format(mark=mark))
    running = asyncio.create_task(each_level.run(only="test_loop"))
    await until(lambda: marked(mark))
    running.cancel()
    await until(lambda: not marked(mark))


HOST = """
import asyncio, pathlib, sys, pytest, runs
level = runs.use_level(sys.argv[1], pytest.MonkeyPatch())
asyncio.run(runs.Runs(*map(pathlib.Path, sys.argv[2:]), level).run(only="test_loop"))
"""


@pytest.mark.sample(1)
async def test_killing_assay_ends_the_whole_tree(each_level, level, mark, tmp_path):
    write(each_level.root, RUNAWAYS.format(mark=mark))
    path = {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", HOST, level, each_level.root, tmp_path / "cache"]
    host = await asyncio.create_subprocess_exec(*command, env=os.environ | path)
    try:
        await until(lambda: marked(mark))
        family = psutil.Process(host.pid).children(recursive=True)
    finally:
        host.kill()
        await host.wait()

    await until(lambda: not marked(mark) and not any(map(is_alive, family)))
