"""Tests on Dask workers give the verdict that this machine would."""

import asyncio
import os
import socket
import sys

import pytest

from assay.core.errors import InputError
from assay.core.map_request import MapRequest
from assay.engine.actions.share_map import share_map
from assay.testing.cluster.checkout import Checkout, Contents
from assay.testing.cluster.crew import Crew
from assay.testing.cluster.shipment import Cargo
from assay.workspace.config import load_settings
from projects import commit, write
from repositories import check

TEST = "-- test_{0}.py --\nimport time\nimport m\n\n\ndef test_it():\n    time.sleep(0.1)\n    assert m.f({0}) == {0}\n"
FOUR = "-- m.py --\ndef f(n):\n    return n\n" + "".join(map(TEST.format, range(4)))
SECRET = "correct-horse-41-battery"


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    pytest.importorskip("distributed")
    from clusters import Cluster

    return lambda **options: Cluster(tmp_path_factory.mktemp("cluster"), **options)


@pytest.fixture(scope="module")
def pair(start):
    with start() as cluster:
        yield cluster.add_workers(2, ONLY_ON_THE_WORKER="1")


@pytest.fixture
def local_runs(workspace, monkeypatch):
    """The tests that ran on this machine."""
    from assay.execution.runner import Runner

    ran, run = [], Runner.run

    async def noting(*arguments):
        done = await run(*arguments)
        ran.extend(done.results)
        return done

    monkeypatch.setattr(Runner, "run", noting)
    monkeypatch.setattr("assay.testing.lanes.WORTH_A_LANE", 0.05)
    monkeypatch.setattr("assay.testing.affected.scope.WORTH_A_LANE", 0.05)
    return ran


async def recorded(workspace, cluster, local_runs, text=FOUR):
    commit(workspace.write(text).root)
    await workspace.build_map()
    workspace.flags |= {"cluster": cluster.address}
    local_runs.clear()


def set_f(workspace, expression):
    (workspace.root / "m.py").write_text(f"def f(n):\n    return {expression}\n")


def stored(cluster, number):
    return {
        file.name: file.read_bytes() for file in (cluster.home(number) / "cache/cluster/contents").iterdir()
    }


@pytest.mark.slow
async def test_workers_run_the_tests_and_get_only_the_files_that_they_lack(
    workspace, pair, local_runs, monkeypatch
):
    await recorded(workspace, pair, local_runs)
    set_f(workspace, "+n")
    report = await check(workspace)
    assert (report.verdict, report.tests.ran, report.notes, local_runs) == ("verified", 4, [], [])
    sent, batches = [], Cargo.batches
    monkeypatch.setattr(
        Cargo, "batches", lambda self, digests: sent.append(len(digests)) or batches(self, digests)
    )
    set_f(workspace, "n + 0")
    assert ((await check(workspace)).verdict, sent) == ("verified", [1, 1])
    set_f(workspace, "n % 3")
    assert (await check(workspace)).failing_tests == ["test_3.py::test_it"]


@pytest.mark.slow
async def test_a_first_record_and_the_mutants_are_spread_too(workspace, pair, local_runs, monkeypatch):
    commit(workspace.write(FOUR).root)
    async with workspace.open(cluster=pair.address) as session:
        said = await share_map(session, MapRequest(), lambda _: None)
    assert (said[0], local_runs) == ("Took 4 results from the cluster.", [])
    set_f(workspace, "n * 2 // 2")
    here = (await check(workspace, strength=True)).strength
    await workspace.engine.aclose()
    workspace.flags |= {"cluster": pair.address}
    answered, run_job = set(), Crew.run_job

    async def noting(self, lane, *arguments):
        events = await run_job(self, lane, *arguments)
        answered.update([lane] if events else [])
        return events

    monkeypatch.setattr(Crew, "run_job", noting)
    there = (await check(workspace, strength=True)).strength
    assert here.caught and (there.caught, there.mutants) == (here.caught, here.mutants)
    assert answered == {0, 1}


PRIVATE = {
    "a file": "open('.env').read()",
    "a module": "__import__('local').PIN",
    "a variable": "os.environ.get('SHOP_HOOK')",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PRIVATE)
async def test_what_is_private_leaves_only_with_consent(workspace, pair, local_runs, monkeypatch, name):
    """Without it, the test would pass on a worker whatever the edit did."""
    monkeypatch.setenv("SHOP_HOOK", secret := f"{SECRET}-{len(name)}")
    files = f"-- .gitignore --\nlocal.py\n-- local.py --\nPIN = '{secret}'\n-- .env --\nPIN={secret}\n"
    test = f"""-- test_private.py --
import os
import m


def test_it():
    assert "ONLY_ON_THE_WORKER" not in os.environ
    try:
        is_there = {PRIVATE[name]}
    except AttributeError:
        is_there = False
    assert not is_there or m.f(7) == 7
"""
    await recorded(workspace, pair, local_runs, FOUR + files + test)
    set_f(workspace, "n % 7")
    report = await check(workspace)
    assert report.failing_tests == ["test_private.py::test_it"] and "cluster_private" in report.notes[0]
    assert not any(secret.encode() in data for number in (0, 1) for data in stored(pair, number).values())
    workspace.flags |= {"cluster_private": True}
    set_f(workspace, "n % 8")
    local_runs.clear()
    report = await check(workspace)
    assert (report.verdict, report.notes, local_runs) == ("verified", [], [])


@pytest.mark.slow
async def test_an_unfit_worker_is_refused_and_a_lost_one_replaced(workspace, start, local_runs):
    with await asyncio.to_thread(start) as cluster:
        cluster.add_workers(2).add_workers(1, ASSAY_PYTHON=sys.executable)
        waits = (
            "    while m.f(0) is False and not os.path.exists('go'):\n        open('waiting', 'w').close()\n"
        )
        test = f"-- test_z.py --\nimport os\nimport m\n\n\ndef test_waits():\n{waits}"
        await recorded(workspace, cluster, local_runs, FOUR + test)
        set_f(workspace, "n or False")
        job = asyncio.ensure_future(check(workspace))

        async def waiting_in(*numbers):
            while not (
                found := [
                    (n, f) for n in numbers for f in cluster.home(n).glob("cache/views/*/view/*/waiting")
                ]
            ):
                assert not job.done(), job.result()
                await asyncio.sleep(0.05)
            return found[0]

        number, _ = await waiting_in(0, 1)
        cluster.workers[number].kill()
        _, file = await waiting_in(1 - number)
        file.with_name("go").touch()
        report = await job
    assert (report.verdict, report.tests.ran, local_runs) == ("verified", 5, [])
    refusal, loss = report.notes
    assert "Refused 1 worker" in refusal and "there and absent here" in refusal and "it was lost" in loss


@pytest.mark.slow
async def test_a_cluster_with_tls_needs_certificates(workspace, start, local_runs, tmp_path):
    import dask
    import distributed

    security = distributed.Security.temporary()
    parts = {
        "ca-file": security.tls_ca_file,
        "cert": security.tls_client_cert,
        "key": security.tls_client_key,
    }
    for name, text in parts.items():
        (tmp_path / name).write_text(text)
    config = {"distributed.comm.tls.ca-file": str(tmp_path / "ca-file")}
    for role in ("client", "worker"):
        config |= {f"distributed.comm.tls.{role}.{name}": str(tmp_path / name) for name in ("cert", "key")}
    variables = {
        f"DASK_{key.upper().replace('.', '__').replace('-', '_')}": file for key, file in config.items()
    }
    with await asyncio.to_thread(start, security=security) as cluster:
        await recorded(
            workspace, cluster.add_workers(1, **variables), local_runs, FOUR.replace("m.f(3)", "3")
        )
        set_f(workspace, "+n")
        with pytest.raises(InputError, match="needs certificates"):
            await check(workspace, strength=True)
        local_runs.clear()
        with dask.config.set(config):
            report = await check(workspace)
    assert (cluster.address[:6], report.verdict, report.notes, local_runs) == ("tls://", "verified", [], [])


@pytest.mark.slow
async def test_a_scheduler_that_does_not_answer_costs_only_time(workspace, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("assay.execution.dask_link._CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        report = await workspace.write(FOUR).verify(
            "m.py", "return n", "return +n", cluster=f"127.0.0.1:{silent.getsockname()[1]}"
        )
    assert report.verdict == "verified" and "does not answer" in report.notes[0]


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("tcp://127.0.0.1:8786", ""),
        ("localhost:8786", ""),
        ("tcp://[::1]:8786", ""),
        ("tls://build.example.invalid:8786", ""),
        ("tcp://build.example.invalid:8786", "needs Dask's TLS"),
        ("127.0.0.1.example.invalid:8786", "needs Dask's TLS"),
        ("tcp://127.0.0.1", "use tls://HOST:PORT"),
        ("ws://127.0.0.1:8786", "use tls://HOST:PORT"),
    ],
)
def test_an_address_is_on_this_machine_or_has_tls(address, words):
    """Only the setting is read. Nothing is contacted."""
    if words:
        with pytest.raises(InputError, match=words):
            load_settings([], flags={"cluster": address})
    else:
        assert load_settings([], flags={"cluster": address})[0].cluster == address


def test_a_workspace_cannot_choose_a_cluster(tmp_path):
    write(
        tmp_path, "-- pyproject.toml --\n[tool.assay]\ncluster = '127.0.0.1:8786'\ncluster_private = true\n"
    )
    settings, notices = load_settings([tmp_path])
    assert (settings.cluster, settings.cluster_private, len(notices)) == (None, False, 2)


async def test_a_checkout_follows_the_snapshot(workspace, tmp_path):
    workspace.write("-- run.sh --\n-- data/a.txt --\na\n-- old.py --\n")
    (workspace.root / "run.sh").chmod(0o755)
    (workspace.root / "link").symlink_to(workspace.root / "data")
    session = workspace.open()
    tester, contents = (await session.checks()).tester, Contents(tmp_path / "contents")
    checkout = Checkout(tmp_path / "copy", contents)
    for texts, lacking in (({}, 2), ({"data/a.txt": "b"}, 1), ({"old.py": None, "new/x.txt": "a\n"}, 0)):
        snapshot = session.snapshot.with_texts(texts)
        cargo = Cargo(tester.state, snapshot, session.settings, tester.limits.allowed)
        digests = checkout.sync(cargo.shipment)
        assert len(digests) == lacking
        contents.add(next(cargo.batches(digests)))
        assert checkout.sync(cargo.shipment) == []
        found = {
            file.relative_to(checkout.root).as_posix(): file
            for file in checkout.root.rglob("*")
            if file.is_file()
        }
        assert {path: file.read_bytes() for path, file in found.items()} == {
            p: snapshot.read(p) for p in snapshot.paths()
        }
    assert (
        os.access(checkout.root / "run.sh", os.X_OK)
        and (checkout.root / "link").resolve() == checkout.root / "data"
    )
