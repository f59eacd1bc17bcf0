import json
import os
from pathlib import Path

from opentelemetry import trace

from assay.core.events import Checked, Stage
from assay.history.traces.opentelemetry_spans import as_json, spans_of
from assay.history.traces.tree import tree_of
from history.traces.stored_runs import (
    BASELINE,
    CHECKS,
    STARTED,
    asked,
    finished,
    judged,
    shape,
    store,
    tool,
    tree,
    with_calls,
)

THREE = ["ruff", "pyright", "tests"]


def spans(trace_id):
    return [as_json(span) for span in spans_of(tree(trace_id), content=True)]


def test_calls_fall_into_their_rounds():
    events = [STARTED, *BASELINE, Checked("search", "9 edits tried, 0 passed the tests", 0)]
    events += [asked(), tool("edit_file", path="stats.py"), asked(), tool("run_tests", tested=True)]
    events += [asked(), tool("edit_file", path="stats.py"), *CHECKS, judged("no"), tool("verify_edit")]
    events += [asked(), *CHECKS, judged(diff="other"), asked(purpose="review"), *CHECKS]
    events += [asked(purpose="tests"), *CHECKS, finished()]
    assert shape(tree(store(events)).root)["assay fix"] == [
        {"baseline": THREE},
        "search",
        {"round 1": ["ask mock", "edit_file", "ask mock", "run_tests"]},
        {"round 2": ["ask mock", "edit_file", {"verify_edit": THREE}]},
        {"round 3": ["ask mock", *THREE]},
        "ask mock",
        {"verification": THREE},
        {"new tests": ["ask mock", *THREE]},
    ]


def test_spans_have_the_runs_id_and_say_who_called():
    provider = trace.get_tracer_provider()
    trace_id = store(with_calls(tool("read_file", "text", path="stats.py"), tool("x = 1", ok=False)))
    found = spans(trace_id)
    named = {span["name"]: span for span in found}
    assert {span["trace_id"] for span in found} == {trace_id}
    ids = [span["span_id"] for span in found]
    assert len(set(ids)) == len(ids) and not {span["span_id"] for span in spans(store(with_calls()))} & {*ids}
    assert found[0]["parent_span_id"] is None and all(span["parent_span_id"] in ids for span in found[1:])
    assert named["check tests"]["attributes"]["assay.caller"] == "engine"
    assert named["check tests"]["parent_span_id"] == named["execute_tool verify_edit"]["span_id"]
    read, chat = named["execute_tool read_file"]["attributes"], named["chat mock"]["attributes"]
    assert (read["assay.caller"], read["gen_ai.tool.call.arguments"]) == ("model", '{"path": "stats.py"}')
    assert (chat["gen_ai.provider.name"], chat["gen_ai.usage.input_tokens"]) == ("openai", 100)
    assert named["execute_tool unknown"]["status"]["code"] == "ERROR"
    assert trace.get_tracer_provider() is provider


def test_a_killed_run_has_spans_and_they_keep_their_ids_if_it_goes_on():
    trace_id = store([STARTED, *BASELINE, asked(), Stage("test", "checking the edit"), CHECKS[0]])
    before = spans(trace_id)
    assert "killed" in before[0]["status"]["message"] and tree(trace_id).report is None
    store([*CHECKS[1:], judged(), finished()], trace_id)
    after = spans(trace_id)
    assert [span["span_id"] for span in after[: len(before)]] == [span["span_id"] for span in before]
    assert after[0]["status"]["code"] == "UNSET"


def test_an_edit_that_is_carried_over_adds_spans_and_changes_none():
    trace_id = store(with_calls())
    before = spans(trace_id)
    store([STARTED, *BASELINE, CHECKS[0], finished(verdict="failed", diff="")], trace_id)
    after = spans(trace_id)
    carried = after[len(before)]
    assert after[: len(before)] == before
    assert (carried["name"], carried["parent_span_id"]) == ("carried over", before[0]["span_id"])
    assert tree(trace_id).report.verdict == carried["attributes"]["assay.verdict"] == "failed"


def test_what_another_release_wrote_is_passed_over():
    trace_id = store([STARTED, Stage("analyse", "")])
    lines = [
        {"event": "Checked", "at": 5.0, "check": "ruff", "summary": "\ud800", "seconds": 1, "colour": "red"},
        {"event": "Dreamt", "at": 1e12},
        [1, 2],
        {"event": "Stage", "name": "ponder"},
        {"event": "ModelCalled", "at": "soon", "model": "editor", "purpose": "poem", "input_tokens": None},
        {"event": "Finished", "report": {"verdict": "clean", "message": "", "trace_id": "", "mood": 1}},
    ]
    with (Path(os.environ["ASSAY_HOME"]) / "traces" / f"{trace_id}.jsonl").open("a") as file:
        file.write("".join(f"{json.dumps(line)}\n" for line in lines) + '{"event": "Sta')
    found = spans(trace_id)
    assert [span["name"] for span in found] == ["assay fix", "baseline", "check ruff", "chat editor"]
    assert (found[2]["start_time_unix_nano"], found[2]["end_time_unix_nano"]) == (4 * 10**9, 5 * 10**9)
    assert found[0]["attributes"]["assay.verdict"] == "clean"
    assert json.dumps(found, ensure_ascii=False).encode()
    assert len(spans_of(tree_of([{"format": 1, "trace_id": trace_id}]), content=True)) == 1
