import asyncio
import json
import sys
from contextlib import suppress
from dataclasses import dataclass

import psutil
import pytest
from typer.testing import CliRunner

from assay.cli.app import app
from assay.core.errors import InputError, ModelError
from assay.evals.results import Arm
from assay.evals.resuming import EvalOrder, carry_out
from assay.evals.running import evaluate
from assay.evals.store import EvalStore
from assay.evals.tracks import humaneval
from assay.evals.tracks.catalogue import Track
from mock_model import Reply, fenced

HIDDEN_INPUT = 90417
DOUBLE = fenced("def double(n):\n    return n * 2")
OVERFITTED = fenced("def triple(n):\n    return abs(n) * 3")


def row(name, factor):
    head = f'def {name}(n):\n    """Multiply by {factor}."""\n'
    return {
        "id": f"Mine/{name}",
        "entry_point": name,
        "bug_type": "operator",
        "instruction": f"Write a Python function `{name}(n)` that multiplies by {factor}.",
        "stub": head,
        "buggy": f"{head}    return n + 1\n",
        "reference": f"{head}    return n * {factor}\n",
        "tests": f"def check(f):\n    assert f(3) == {3 * factor}\n    assert f(0) == 0\n\ncheck({name})",
        "hidden": [[f"[{n}]", repr(n * factor)] for n in (-2, 1.5, HIDDEN_INPUT)],
    }


@pytest.fixture
def data(tmp_path):
    file = tmp_path / "tasks.jsonl"
    file.write_text("".join(f"{json.dumps(task)}\n" for task in (row("double", 2), row("triple", 3))))
    return file


def command(*arguments):
    quiet = ["--set", "self_review=off"]
    return CliRunner().invoke(app, ["eval", *map(str, arguments), *quiet], catch_exceptions=False)


def test_a_run_stops_without_its_model_resumes_and_is_graded_on_hidden_cases(
    data, tmp_path, model, monkeypatch
):
    monkeypatch.delenv("ASSAY_HOME")
    server, out = model([DOUBLE, Reply(status=401), OVERFITTED]), tmp_path / "out"
    with pytest.raises(InputError, match="The eval stopped.*HTTP 401"):
        command("humanevalfix", "--data", data, "--out", out)
    [first] = EvalStore(out).results()
    ran = command("humanevalfix", "--data", data, "--out", out, "--json")

    assert "1 to run, and 1 done before" in ran.stderr
    assert not any(str(HIDDEN_INPUT) in prompt for prompt in server.prompts)
    kept, second = EvalStore(out).results()
    assert kept == first
    assert (first.success, first.passed, first.total) == (True, 3, 3)
    assert (second.reported("verdict"), second.plausible, second.success) == ("verified", True, False)
    assert second.failures == ["test_hidden.py::test_case[0]: Failed: 6 is not -6"]
    assert (out / "home" / "traces" / f"{first.reported('trace_id')}.jsonl").exists()
    [arm] = json.loads(ran.stdout)["arms"]
    assert (arm["successes"], arm["plausible"], arm["verified_correct"]) == (1, 2, 1)
    assert arm["cost_per_success"]["tokens"] == first.reported("tokens") + second.reported("tokens") > 0
    assert "1 of 2 (50%)" in command("report", "--out", out).stdout
    assert len(server.prompts) == 3


@pytest.mark.slow
async def test_the_ide_takes_the_arms_settings_and_tells_of_a_lost_model(data, model):
    server, results = model([DOUBLE, Reply(status=401)]), []
    arm = Arm(name="a", via="ide", settings={"temperature": 0.25, "self_review": "off"})
    with pytest.raises(ModelError, match="HTTP 401"):
        await evaluate(humaneval.load(data, "generate"), [arm], on_result=results.append)
    assert [(result.success, result.reported("applied")) for result in results] == [(True, True)]
    assert server.bodies[0]["temperature"] == 0.25


@pytest.mark.slow
async def test_solve_without_tests_sees_only_the_instruction_and_the_code(data, model):
    server = model([DOUBLE])
    settings = {"temperature": 0.25, "self_review": "off", "max_rounds": 1}
    arm = Arm(name="a", via="solve-no-tests", settings=settings)
    [result] = await evaluate(humaneval.load(data, "generate")[:1], [arm])
    assert (result.reported("verdict"), result.success) == ("unproven", True)
    assert "multiplies by 2" in server.prompts[0]
    assert not any("f(3)" in prompt for prompt in server.prompts)
    assert server.bodies[0]["temperature"] == 0.25


@pytest.mark.slow
async def test_code_that_hangs_or_exits_is_never_correct(tmp_path, monkeypatch):
    monkeypatch.setattr(humaneval, "_GRADING_SECONDS", 2)
    bodies = {"hangs": "__import__('time').sleep(600)", "exits": "__import__('os')._exit(0)"}
    rows = [
        row(name, 2) | {"reference": f"def {name}(n):\n    return {body} if n < 0 else n * 2\n"}
        for name, body in bodies.items()
    ]
    (tmp_path / "tasks.json").write_text(json.dumps(rows))
    results = await evaluate(humaneval.load(tmp_path / "tasks.json", "fix"), [Arm(name="a", via="reference")])
    assert [(result.success, result.error) for result in results] == [(False, None)] * 2
    assert results[1].plausible and results[1].passed == 2


async def test_tolerance_is_for_floats_wherever_they_are_and_not_for_large_integers(tmp_path):
    cases = {"1000001.0": "1000000", "5.0": "5", "1000001.0 ": "1000000.5", "{1: 0.30000000001}": "{1: 0.3}"}
    cases |= {"{1: 0.3, 2: 0}": "{1: 0.3}"}
    task = row("echo", 1) | {"reference": "def echo(n):\n    return n\n", "tests": ""}
    hidden = [[f"[{got}]", wanted] for got, wanted in cases.items()]
    rows = [task | {"hidden": hidden}, task | {"id": "right", "hidden": hidden[1:4]}]
    (tmp_path / "tasks.json").write_text(json.dumps(rows))
    mixed, right = await evaluate(
        humaneval.load(tmp_path / "tasks.json", "fix"), [Arm(name="a", via="reference")]
    )
    assert [line.split()[0] for line in mixed.failures] == [
        f"test_hidden.py::test_case[{n}]:" for n in (0, 4)
    ]
    assert (mixed.success, right.success) == (False, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": 1,}', "line 3, column 10"),
        (
            json.dumps(row("f", 1) | {"hidden": [["[1]", "1"], ["[1]", "true"]]}),
            "hidden: case 2 is not a pair",
        ),
        (json.dumps(row("f", 1) | {"hidden": [["'ab'", "1"]]}), "arguments of case 1 are not a list"),
    ],
)
def test_a_slip_in_a_task_is_named_with_its_place(data, line, message):
    data.write_text(f"{data.read_text()}{line}\n")
    with pytest.raises(InputError, match=message):
        humaneval.load(data, "fix")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("humanevalfx", "There is no track"),
        ("humanevalfix", "Give --data"),
        ("humanevalfix --data missing.jsonl", "Cannot read"),
        ("swebench --data DATA", "Task 1 .* the field instance_id"),
        ("humaneval --data DATA", "has no model"),
        ("humanevalfix --data DATA --compare feedback", "has no model, and search is off"),
        ("humanevalfix --data DATA --compare model", "with --arm"),
        ("humanevalfix --data DATA --set max_round=1", "Did you mean max_rounds"),
        ("humanevalfix --data DATA --set max_rounds=9", "cannot be '9'"),
        ("humanevalfix --data DATA --set max_rounds", "sets nothing"),
        ("humanevalfix --data DATA --arm ../up", "cannot be named"),
        ("humanevalfix --data DATA --arm a --arm a:search=1", "Two arms are named a"),
        ("humanevalfix --data DATA --via mail", "via cannot be"),
        ("humanevalfix --data DATA --skip 2", "leaves none"),
        ("humanevalfix --data DATA --baseline other", "There is no arm other"),
        ("behavioural --ide", "cannot be run via ide"),
        ("practical --data .", "no git history"),
        ("report", "There is no eval"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(data, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        command(*(data if word == "DATA" else word for word in arguments.split()), "--out", "out")
    assert not EvalStore(tmp_path / "out").results()


def test_a_cluster_without_dask_says_what_to_install(data, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"assay-ls\[dask\]"):
        command("humanevalfix", "--data", data, "--out", tmp_path / "out", "--cluster", "tcp://127.0.0.1:1")


@pytest.mark.slow
async def test_a_killed_worker_loses_no_result_and_doubles_none(data, tmp_path):
    distributed = pytest.importorskip("distributed")
    starts = tmp_path / "starts"
    starts.mkdir()

    @dataclass
    class Watched:
        """A real task that notes each start. The first worker to get `stuck` never finishes it."""

        id: str
        task: object
        category = ""

        def check(self, arm):
            pass

        async def attempt(self, harness, arm):
            again = any(starts.glob(f"{self.id}.*"))
            (starts / f"{self.id}.{psutil.Process().pid}").touch()
            if self.id == "stuck" and not again:
                await asyncio.Event().wait()
            return await self.task.attempt(harness, arm)

    names, real = ["a", "b", "stuck", "c", "d"], humaneval.load(data, "fix")[0]

    async def tasks(*_):
        return [Watched(name, real) for name in names]

    said, store = [], EvalStore(tmp_path / "out")
    async with distributed.Scheduler(host="127.0.0.1", port=0, dashboard_address="127.0.0.1:0") as scheduler:
        start = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.address]
        start += ["--host", "127.0.0.1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        start += ["--nthreads", "1", "--local-directory", str(tmp_path)]
        workers = {w.pid: w for w in [await asyncio.create_subprocess_exec(*start) for _ in range(2)]}
        try:
            async with asyncio.timeout(180):
                while len(scheduler.workers) < 2:
                    await asyncio.sleep(0.05)
                order = EvalOrder([], [], {"via": "reference"}, 0, None, 1, False, scheduler.address, None)
                running = asyncio.create_task(carry_out(Track("mine", "", tasks), order, store, said.append))
                while not (stuck := list(starts.glob("stuck.*"))) and not running.done():
                    await asyncio.sleep(0.05)
                for file in stuck:
                    workers[int(file.suffix[1:])].kill()
                await running
        finally:
            for worker in workers.values():
                with suppress(ProcessLookupError):
                    worker.kill()
                await worker.wait()

    assert {int(file.suffix[1:]) for file in starts.glob("stuck.*")} == workers.keys()
    assert sorted((result.task, result.success) for result in store.results()) == [
        (n, True) for n in sorted(names)
    ]
    assert sum(line.startswith("[") for line in said) == len(names)
