"""Commands through the runner."""

import asyncio
import sys

import psutil
import pytest

from projects import contents

PROJECT = """
-- src/shop/__init__.py --
PRICE = 1
"""


async def shell_of(workspace, **buffers):
    session = workspace.write(PROJECT).open(buffers=buffers)
    return (await session.checks()).tester.state.runner.shell(session.snapshot)


def running(mark):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", mark]]


async def test_commands_see_the_view_and_leave_the_workspace_alone(each_sandbox, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "not-for-commands")
    each_sandbox.flags |= {"python": sys.executable}
    opened = await shell_of(each_sandbox, **{"src/shop/__init__.py": "PRICE = 2\n"})
    before = contents(each_sandbox.root)
    async with opened as shell:
        code = "import os, shop, sys; print(shop.PRICE, os.getenv('SHOP_TOKEN'), os.getenv('A'), sys.prefix)"
        ran = await shell.run(["python", "-c", code], seconds=30, env={"A": "b", "PYTHONPATH": "other"})
        assert (ran.status, ran.output) == (0, f"2 None b {sys.prefix}\n")
        ran = await shell.run(
            ["sh", "-c", "echo kept >made; echo a; echo b >&2; exit 3"], seconds=30, cwd="src"
        )
        assert (ran.status, ran.output) == (3, "a\nb\n")
        assert (await shell.run(["cat", "src/made"], seconds=30)).output == "kept\n"
        assert (await shell.run(["no-such-program"], seconds=30)).status == 127
    assert contents(each_sandbox.root) == before


async def test_output_is_bounded_and_time_is_limited(workspace):
    async with await shell_of(workspace) as shell:
        ran = await shell.run(["seq", "200000"], seconds=30)
        assert ran.output.startswith("1\n2\n") and ran.output.endswith("\n200000\n")
        assert len(ran.output) < 70_000 and "bytes left out" in ran.output
        assert (await shell.run(["sleep", "600"], seconds=0.05)).status is None
        assert (await shell.run(["true"], seconds=30)).status == 0


@pytest.mark.parametrize("cancel", [False, True])
async def test_leaving_or_cancelling_ends_every_process(both_paths, cancel):
    mark = f"600.{id(both_paths)}"
    async with await shell_of(both_paths) as shell:
        script = f"setsid sleep {mark} >/dev/null 2>&1 &" + (" wait" if cancel else "")
        command = asyncio.ensure_future(shell.run(["sh", "-c", script], seconds=60))
        async with asyncio.timeout(30):
            while not (started := running(mark)):
                await asyncio.sleep(0.02)
        if cancel:
            command.cancel()
        await asyncio.wait([command])
    psutil.wait_procs(started, 0.1)
    assert not running(mark)
