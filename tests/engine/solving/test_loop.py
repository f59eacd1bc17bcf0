import asyncio
import json

import psutil
import pytest

from assay.core.errors import InputError
from assay.core.events import Finished, Stage
from assay.core.settings import Settings
from assay.core.task import Request
from assay.engine.engine import Engine
from assay.history.traces.store import read_report, read_trace
from mock_model import Reply, fenced
from projects import Workspace, children, commit, contents, is_alive

MEAN = '''
-- stats.py --
def mean(values):
    """The average."""
    # Callers never pass an empty list.
    return sum(values)
-- test_stats.py --
from stats import mean


def test_mean():
    assert mean([2, 4]) == 3
'''
RIGHT = fenced("def mean(values):\n    return sum(values) / len(values)")
WRONG = fenced("def mean(values):\n    return sum(values) / 3")
UGLY = fenced(
    "def mean(values):\n    l = 0\n    for v in values: l += v\n    sum = l\n    return sum / len(values)"
)


async def test_the_tests_output_is_fed_back(workspace, model):
    model(lambda prompt: RIGHT if "assert 2.0 == 3" in prompt else WRONG)
    before = contents(workspace.write(MEAN).root)
    events = []
    session = workspace.open("stats.py")
    outcome = await session.run(Request("fix", "mean"), events.append)
    report = outcome.report
    assert (report.verdict, report.proposer, report.iterations, report.model_calls) == (
        "verified",
        "agent",
        2,
        2,
    )
    assert outcome.changes[0].new == outcome.changes[0].old.replace(
        "sum(values)", "sum(values) / len(values)"
    )
    assert contents(workspace.root) == before
    stages = [event.name for event in events if type(event) is Stage]  # Progress depends on the load.
    assert stages == ["analyse", "plan", "implement", "test", "diagnose", "refine", "retest", "submit"]
    assert read_report(session.settings, report.trace_id) == report
    assert read_trace(session.settings, report.trace_id[:8])[0]["format"] == 1


@pytest.mark.slow
async def test_the_loop_ends_at_its_limits(workspace, model):
    workspace.write(MEAN)
    model([fenced(f"def mean(values):\n    return sum(values) / {n}") for n in range(3, 20)])
    rounds = (await workspace.run("fix", "stats.py::mean")).report
    assert (rounds.verdict, rounds.iterations, rounds.model_calls, rounds.diff) == ("failed", 5, 5, "")
    assert rounds.best_attempt and "test_mean fails" in rounds.message

    tokens = (await workspace.run("fix", "stats.py::mean", token_budget=1)).report
    assert tokens.model_calls == 1 and "budget of 1 tokens" in tokens.message
    money = (await workspace.run("fix", "stats.py::mean", input_price=1e6, output_price=1e6)).report
    assert money.model_calls == 1 and "$0.5 ran out" in money.message

    model([WRONG])
    stuck = (await workspace.run("fix", "stats.py::mean")).report
    assert (stuck.iterations, stuck.model_calls) == (1, 4) and "same edit" in stuck.message

    model([Reply(hang=True)])
    late = (await workspace.run("fix", "stats.py::mean", time_budget=1)).report
    assert late.verdict == "failed" and "time budget" in late.message


@pytest.mark.slow
async def test_poor_quality_gets_one_more_round_and_a_passing_edit_is_never_lost(workspace, model):
    workspace.write(MEAN + "-- ruff.toml --\nlint.select = ['F']\n")
    ugly = UGLY.replace("    sum = l\n", "    sum = l; id = 1; sum *= id\n")
    model([ugly, RIGHT])
    better = (await workspace.run("fix", "stats.py::mean")).report
    assert (better.verdict, better.iterations, better.quality) == ("verified", 2, 100)
    for second in (WRONG, Reply(status=401)):
        model([ugly, second])
        kept = (await workspace.run("fix", "stats.py::mean")).report
        assert kept.verdict == "verified" and kept.quality < 85 and "sum *= id" in kept.diff


@pytest.mark.slow
async def test_cancelling_stops_the_tests_and_reports_failed(workspace, model):
    workspace.write(MEAN)
    marker = "time.sleep(987)"
    model(
        [
            fenced(
                f"def mean(values):\n    import subprocess, sys\n"
                f"    return subprocess.call([sys.executable, '-c', 'import time; {marker}'])"
            )
        ]
    )

    events = []
    job = asyncio.create_task(workspace.open("stats.py").run(Request("fix", "mean"), events.append))
    while not (running := children(marker)):
        assert not job.done()
        await asyncio.sleep(0.05)
    job.cancel()
    with pytest.raises(asyncio.CancelledError):
        await job
    assert isinstance(events[-1], Finished) and events[-1].report.verdict == "failed"
    await asyncio.to_thread(psutil.wait_procs, running, 10)
    assert not any(map(is_alive, running))
    model([RIGHT])
    assert (await workspace.run("fix", "stats.py::mean")).report.verdict == "verified"


@pytest.mark.slow
async def test_a_file_saved_during_the_run_makes_the_edit_face_it(workspace, model):
    workspace.write(MEAN)

    def reply(_prompt):
        workspace.write(
            "-- test_new.py --\nfrom stats import mean\n\n\ndef test_one():\n    assert mean([1, 1]) == 2\n"
        )
        return RIGHT

    model(reply)
    outcome = await workspace.run("fix", "stats.py::mean")
    assert (outcome.report.verdict, outcome.changes, outcome.report.model_calls) == ("failed", (), 1)
    assert "test_new.py::test_one" in outcome.report.message


@pytest.mark.slow
async def test_secrets_reach_no_prompt_and_no_trace(workspace, model, monkeypatch):
    secrets = ["hunter2-in-dotenv", "token-in-the-environment", "sk-" + "a1" * 15]
    monkeypatch.setenv("SERVICE_TOKEN", secrets[1])
    workspace.write(f"""
        -- .env --
        DB_PASSWORD={secrets[0]}
        -- token.txt --
        {secrets[1]}
        -- stats.py --
        from pathlib import Path


        def mean(values):
            key = "{secrets[2]}"
            raise ValueError(Path(".env").read_text(), Path("token.txt").read_text(), key)
        -- test_stats.py --
        from stats import mean


        def test_mean():
            assert mean([2, 4]) == 3
    """)
    server = model(
        lambda prompt: fenced(
            'def mean(values):\n    key = "'
            + prompt.split('key = "')[1].split('"')[0]
            + '"\n    return len(key) - 30'
        )
    )
    outcome = await workspace.run("fix", "stats.py::mean")
    assert secrets[2] in outcome.changes[0].new
    stored = json.dumps(read_trace(workspace.open().settings, outcome.report.trace_id))
    assert "DB_PASSWORD" in server.prompts[0]
    assert not [secret for secret in secrets if secret in stored + "".join(server.prompts)]


@pytest.mark.slow
async def test_ignored_files_and_files_outside_the_workspace_reach_no_prompt(workspace, model, tmp_path):
    (tmp_path / "outside.py").write_text("FAR = 'beyond the link'\n")
    (workspace.root / "linked.py").symlink_to(tmp_path / "outside.py")
    workspace.write("""
        -- .gitignore --
        local.py
        -- local.py --
        HOST = "private.internal"
        API_PASSWORD = "correct horse battery"
        -- m.py --
        from linked import FAR
        from local import API_PASSWORD, HOST


        def f():
            return HOST and FAR and API_PASSWORD
        -- test_m.py --
        from m import f


        def test():
            assert f() == 1
    """)
    commit(workspace.root)
    server = model(["No."])
    await workspace.run("fix", max_rounds=1, sandbox="copy")
    assert "return HOST and FAR" in server.prompts[0]
    assert not [
        text for text in ("private.internal", "horse", "beyond the link") if text in server.prompts[0]
    ]


@pytest.mark.slow
async def test_a_tool_call_in_plain_text_is_read_for_its_code(workspace, model):
    call = {
        "name": "edit",
        "arguments": {"path": "stats.py", "code": "def mean(values):\n    return sum(values) / len(values)"},
    }
    model(["x" * 1_000_001, f"<tool_call>\n{json.dumps(call)}\n</tool_call>"])
    report = (await workspace.write(MEAN).run("fix", "stats.py::mean", token_budget=10**6)).report
    assert report.verdict == "verified" and "over 1,000,000 characters" in report.rounds[0].objections[0]
    model(["x" * 20_000_001])
    with pytest.raises(InputError, match="over 20 MB"):
        await workspace.run("fix", "stats.py::mean")


@pytest.mark.slow
async def test_two_engines_share_one_home(workspace, model):
    model([RIGHT])
    other = Workspace(workspace.write(MEAN).root, Engine(), {})
    outcomes = await asyncio.gather(*(one.run("fix", "stats.py::mean") for one in (workspace, other)))
    await other.engine.aclose()
    stored = [read_report(workspace.open().settings, outcome.report.trace_id) for outcome in outcomes]
    assert [report.verdict for report in stored] == ["verified", "verified"]
    assert (await workspace.verify("stats.py", "sum(values)", "sum(values) // 2")).verdict == "verified"


def test_a_trace_of_format_1_opens_even_with_its_last_line_cut(tmp_path):
    report = {"verdict": "clean", "message": "Nothing to fix.", "trace_id": "ab" * 16}
    records = [{"format": 1, "trace_id": "ab" * 16}, {"event": "Finished", "at": 1.0, "report": report}]
    (tmp_path / "traces").mkdir()
    (tmp_path / "traces" / f"{'ab' * 16}.jsonl").write_text(
        "\n".join(map(json.dumps, records)) + '\n{"event": "St'
    )
    assert read_report(Settings(home=tmp_path), "abab").message == "Nothing to fix."
    with pytest.raises(InputError, match="no trace"):
        read_report(Settings(home=tmp_path), "../*")


async def test_work_that_needs_a_model_says_how_to_get_one(workspace):
    workspace.write(MEAN)
    with pytest.raises(InputError, match="assay model pull"):
        await workspace.run("refine", "stats.py::mean", "use statistics.fmean")
    report = (await workspace.run("fix", "stats.py::mean", search=False)).report
    assert (
        report.verdict == "failed"
        and "assert 6 == 3" in report.message
        and "assay model pull" in report.message
    )
