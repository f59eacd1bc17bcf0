"""Runs of the real engine, scored by the real TruLens."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from assay.core.task import Request
from assay.engine.engine import Engine
from assay.history.traces.metrics import PASS_OR_FAIL
from assay.history.traces.store import new_trace_id
from history.traces.stored_runs import MEAN, RIGHT, shape, tree, wrong
from mock_model import MockModel, Reply, fenced
from projects import Workspace, cli, write

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
TESTS, TOOLS, QUALITY, ROUNDS = PASS_OR_FAIL
UGLY = fenced(
    "def mean(values):\n    l = 0\n    for v in values: l += v\n"
    "    sum = l; id = 1; sum *= id\n    return sum / len(values)"
)
READ = Reply(calls=[("read_file", {"path": "stats.py"})])
EDIT = ("edit_file", {"path": "stats.py", "old": "sum(values)", "new": "sum(values) / len(values)"})
HAND_IN = Reply(calls=[EDIT, ("verify_edit", {})])
SCRIPTS = {
    "good": [RIGHT],
    "slow": [wrong(3), wrong(4), RIGHT],
    "ugly": [UGLY],
    "talk": ["I would rather not."],
    "fumbling": [READ, READ, Reply(calls=[("read_file", {"path": "absent.py"})]), HAND_IN],
}


async def _runs(root, patch):
    engine, ids = Engine(), {}
    workspace = Workspace(root, engine, {"search": False, "self_review": "off", "write_tests": False})
    workspace.write(MEAN + "-- pyproject.toml --\n[tool.ruff]\nlint.select = ['F']\n")

    async def run(name, script, request=Request("fix", "mean"), **flags):  # noqa: B008
        with MockModel(script) as model:
            for variable, value in model.env.items():
                patch.setenv(variable, value)
            ids[name] = new_trace_id()
            job = asyncio.create_task(workspace.open("stats.py", **flags).run(request, trace_id=ids[name]))
            if name == "cancelled":
                await asyncio.to_thread(model.asked.wait, 60)
                job.cancel()
                await asyncio.wait([job])
            else:
                await job

    try:
        for name, script in SCRIPTS.items():
            await run(name, script, max_rounds=3)
        await run("tools", [READ, HAND_IN, "It is fine."], self_review="on")
        await run("cancelled", [Reply(hang=True)])
        (root / "test_stats.py").unlink()
        await run("untested", [RIGHT], Request("fix", "mean", prompt="It should give the average."))
    finally:
        await engine.aclose()
    return ids


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    home, root = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("project")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("ASSAY_", "OTEL_")):
                patch.delenv(name)
        patch.setenv("ASSAY_HOME", str(home))
        patch.setenv("XDG_CONFIG_HOME", str(home / "config"))
        ids = asyncio.run(_runs(root, patch))
        before = set(root.iterdir())
        patch.setenv("PYTHONPATH", str(HERE.parents[1]))
        command = [sys.executable, HERE / "trulens_user.py", *ids.values()]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, "")
        assert set(root.iterdir()) == before
        found = json.loads(done.stdout)
        runs = dict(zip(ids, found["first"]["runs"], strict=True))
        return found | runs | {"home": home, "ids": ids, "trees": {name: tree(ids[name]) for name in ids}}


def failing(run):
    return {name: run["reasons"][name] for name in PASS_OR_FAIL if run["scores"][name] != 1}


def test_a_good_run_is_stored_under_its_id_and_passes_all_four(seen):
    trace_id, report = seen["ids"]["good"], seen["trees"]["good"].report
    assert (seen["good"]["trace_id"], seen["good"]["scores"]) == (trace_id, dict.fromkeys(PASS_OR_FAIL, 1))
    record = seen["stored"][trace_id]
    assert (record["app_version"], record["total_tokens"]) == ("openai:mock", report.tokens)
    assert record["CodeQualityScore"] == 1 and "/ len(values)" in record["output"]
    assert (seen["home"] / "trulens" / "default.sqlite").is_file() and not seen["network"]


def test_code_that_no_test_ran_fails_functionality(seen):
    assert failing(seen["untested"]) == {TESTS: "no test ran"}


def test_a_model_that_never_gives_an_edit_fails_tool_usage(seen):
    assert failing(seen["talk"])[TOOLS] == "no edit reached a check"


def test_the_calls_that_the_model_chose_are_scored_on_their_own(seen):
    assert not failing(seen["tools"]) and seen["tools"]["scores"]["ModelToolCalls"] == 1
    (step,) = seen["trees"]["tools"].root.walk("round")
    *calls, verifying = shape(step)["round 1"]
    assert calls == ["ask mock", "read_file", "ask mock", "edit_file"]
    assert sorted(verifying["verify_edit"]) == ["pyright", "ruff", "tests"]
    wrong_calls = "read_file was repeated with no edit in between; read_file was refused"
    assert failing(seen["fumbling"]) == {TOOLS: wrong_calls}
    assert seen["fumbling"]["scores"]["ModelToolCalls"] == 3 / 5


def test_clumsy_code_fails_quality(seen):
    assert list(failing(seen["ugly"])) == [QUALITY]


def test_a_third_round_fails_iterations(seen):
    assert failing(seen["slow"]) == {ROUNDS: "3 rounds, and 2 are allowed"}
    root = seen["trees"]["slow"].root
    baseline, rounds = root.children[0], list(root.walk("round"))
    assert sorted(shape(baseline)["baseline"]) == ["pyright", "ruff", "tests"]
    assert [(step.count("assay.round.number"), step.facts["assay.round.passed"]) for step in rounds] == [
        (1, False),
        (2, False),
        (3, True),
    ]
    assert all({"ask mock", "ruff", "tests"} <= set(*shape(step).values()) for step in rounds)


def test_a_cancelled_run_fails_all_four(seen):
    assert failing(seen["cancelled"]).keys() == PASS_OR_FAIL.keys()


def test_several_runs_give_pass_rates(seen):
    runs = seen["first"]["runs"]
    assert seen["first"]["pass_rates"][ROUNDS] == (len(runs) - 3) / len(runs)
    lines = [" ".join(line.split()) for line in seen["text"].splitlines()]
    assert f"{ROUNDS} FAIL 3 rounds, and 2 are allowed" in lines and f"{ROUNDS} 50% 1 of 2" in lines


def test_recording_again_adds_nothing(seen):
    assert seen["stored later"] == seen["stored"] and len(seen["stored"]) == len(seen["ids"])


def test_a_run_that_went_on_is_replaced_in_the_database_that_is_named(seen):
    (record,) = seen["other"]
    assert (record["CodeQualityScore"], record["total_tokens"]) == (0, 120) and "Again." in record["output"]
    assert seen["no folder"].startswith("refused: Cannot use the TruLens database")


@pytest.mark.local_model
def test_a_run_of_the_real_model_is_read_back_with_its_four_scores(tmp_path):
    write(tmp_path, MEAN + "-- pyproject.toml --\n")
    prompt = "Divide the sum by len(values)."
    env = {"ASSAY_SEARCH": "0", "ASSAY_MAX_ROUNDS": "2"}
    fixed = cli("fix", "stats.py::mean", "--prompt", prompt, "--json", cwd=tmp_path, env=env)
    report = json.loads(fixed.stdout)
    assert (report["verdict"], report["proposer"]) == ("verified", "agent"), "Run `assay model pull` first."
    assert report["model"].startswith("local:")
    (run,) = json.loads(cli("trace", "--trulens", "--json", cwd=tmp_path).stdout)["runs"]
    assert (run["trace_id"], run["scores"]) == (report["trace_id"], dict.fromkeys(PASS_OR_FAIL, 1))
