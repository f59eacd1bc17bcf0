"""The real embedded model. Run `assay model pull` first."""

import asyncio
import subprocess
import sys

import httpx2
import psutil
import pytest

from assay.core.errors import ModelError
from assay.core.goal import Goal
from assay.core.settings import Settings
from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.client import ModelClient
from assay.proposers.models.exchange import Query
from assay.proposers.models.local.server import server_for
from assay.proposers.models.local.store import Weights, default_weights
from fakes import result

pytestmark = pytest.mark.local_model


@pytest.fixture
def weights():
    return default_weights() or pytest.fail("There is no local model. Run `assay model pull`.")


async def test_it_finds_the_doubtful_line(weights, loop):
    code = 'def f(numbers):\n    """The sum."""\n    total = 0\n'
    code += "    for n in numbers:\n        total -= n\n    return total\n"
    goal = Goal(must_pass=(result("t.py::test", "failed", "assert -3 == 3"),))
    run = loop({"m.py": code}, goal=goal, model=f"local:{weights.name}", max_tokens=1)
    assert "cut off" in (await run.round("cut off")).defect
    assert (await run.round()).texts == {"m.py": code.replace("-=", "+=")}


def test_it_listens_on_loopback_and_wants_its_key(weights):
    server = server_for(weights)
    process = psutil.Process(server.child.process.pid)
    assert {connection.laddr.ip for connection in process.net_connections()} == {"127.0.0.1"}
    assert server.key not in f"{process.cmdline()}{process.environ()}"
    with httpx2.Client(trust_env=False) as client:
        assert client.post(f"{server.url}/chat/completions", json={"messages": []}).status_code == 401
        assert client.get(server.url.removesuffix("v1")).status_code != 200


def test_it_stays_warm_and_is_restarted_if_it_dies(weights):
    first = server_for(weights)
    assert server_for(weights) is first
    first.child.process.kill()
    first.child.process.wait()
    assert server_for(weights).child.process.poll() is None


async def test_cancelling_stops_the_writing(weights):
    server = server_for(weights)
    choice = ModelChoice("local", weights.name, server.url, server.key)
    process = psutil.Process(server.child.process.pid)
    endless = Query("Count.", "Count to 5000.", 0, 3000, opening=", ".join(map(str, range(1, 12))))
    asking = asyncio.ensure_future(ModelClient(choice, Settings()).ask(endless))
    started = process.cpu_times().user
    while process.cpu_times().user < started + 5 and not asking.done():
        await asyncio.sleep(0.1)
    assert asking.cancel()
    # The server takes one call at a time, so this one waits for as long as the count goes on.
    async with asyncio.timeout(30):
        assert (
            await ModelClient(choice, Settings(max_tokens=1)).ask(Query("Count.", "Hi.", 0))
        ).output_tokens == 1


def test_it_ends_with_a_parent_that_is_killed(weights):
    code = (
        "from assay.proposers.models.local import server, store;"
        "print(server.server_for(store.default_weights()).child.process.pid, flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    _, left = psutil.wait_procs([child], timeout=30)
    assert not left or child.status() == psutil.STATUS_ZOMBIE


def test_a_broken_file_is_reported(tmp_path):
    (tmp_path / "m.gguf").write_bytes(b"GGUF" + bytes(10))
    with pytest.raises(ModelError, match="did not load"):
        server_for(Weights("m", tmp_path / "m.gguf"))
