"""A scripted model that calls tools, through the real engine."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from openai.types import responses

from assay.core.events import ToolCalled
from assay.core.task import Request
from assay.proposers.models.choice import ModelChoice
from assay.workspace.folders import config_file
from mock_model import Reply, fenced
from projects import commit, contents

SHOP = """
-- AGENTS.md --
Money is in whole cents.
-- shop/__init__.py --
-- shop/orders.py --
from shop.prices import with_tax


def total(cents):
    return with_tax(sum(cents))
-- shop/prices.py --
from shop.taxes import tax_on


def with_tax(cents):
    return cents + tax_on(cents)
-- shop/taxes.py --
def tax_on(cents):
    return cents // 4


def label():
    return "tax"
-- test_orders.py --
from shop.orders import total


def test_total():
    assert total([600, 400]) == 1200
"""
TARGET = "shop/orders.py::total"
CURE = ("edit_file", {"path": "shop/taxes.py", "old": "// 4", "new": "// 5"})
VERIFY = ("verify_edit", {})
IN_TARGET = fenced("def total(cents):\n    return with_tax(sum(cents)) * 24 // 25")


def calls(*wanted):
    return Reply(calls=wanted)


def changed(report):
    return [line for line in report.diff.splitlines() if line.startswith("+")]


async def test_a_bug_two_files_from_the_failing_test_is_fixed_where_it_is(workspace, model):
    mock = model(
        [
            calls(("find_definition", {"path": "shop/prices.py", "name": "tax_on"})),
            calls(("read_file", {"path": "shop/taxes.py"}), ("read_file", "{not json")),
            calls(("edit_file", {"path": "shop/taxes.py", "old": "// 4", "new": "// 3"}), VERIFY),
            Reply(
                calls=[("edit_file", {"path": "shop/taxes.py", "old": "// 3", "new": "// 5"})], stream=True
            ),
            calls(
                ("edit_file", {"path": "shop/taxes.py", "old": '"tax"', "new": '"VAT"'}), ("run_tests", {})
            ),
            "That mends it.",
        ]
    )
    before, events = contents(workspace.write(SHOP).root), []
    report = (await workspace.open("shop/orders.py").run(Request("fix", "total"), events.append)).report
    assert (report.verdict, report.iterations, report.model_calls) == ("verified", 2, 6)
    assert changed(report) == ["+++ b/shop/taxes.py", "+    return cents // 5"]
    assert report.notes == [
        "The model also changed shop/taxes.py::label. No check needs that, so it was left out."
    ]
    assert "shop/taxes.py:1: def tax_on" in mock.prompts[1]
    assert "not a JSON object" in mock.prompts[2] and "assert 1333 == 1200" in mock.prompts[3]
    assert [event.tool for event in events if isinstance(event, ToolCalled) and not event.ok] == ["read_file"]
    assert contents(workspace.root) == before


@pytest.mark.slow
async def test_the_prompt_has_the_code_around_the_target_its_changes_and_the_rules(workspace, model):
    mock = model([IN_TARGET])
    commit(workspace.write(SHOP).root)
    edited = (workspace.root / "shop/orders.py").read_text().replace("sum(cents)", "sum(cents, 0)")
    await workspace.run("fix", TARGET, buffers={"shop/orders.py": edited}, max_rounds=1)
    for part in ("whole cents", "return cents // 4", "def test_total", "-    return with_tax(sum(cents))"):
        assert part in mock.prompts[0]
    await workspace.run("fix", TARGET, context_tokens=0, max_rounds=1)
    assert "tax_on" not in mock.prompts[1] and "whole cents" not in mock.prompts[1]


@pytest.mark.slow
async def test_a_new_file_comes_in_the_same_edit_and_tests_stay_out_of_reach(workspace, model):
    new = {"path": "shop/rates.py", "new": "def fifth(cents):\n    return cents // 5\n"}
    old = "def tax_on(cents):\n    return cents // 4"
    use = {
        "path": "shop/taxes.py",
        "old": old,
        "new": "from shop.rates import fifth\n\n\n" + old[:-10] + "fifth(cents)",
    }
    cheat = {"path": "test_orders.py", "old": "1200", "new": "1250"}
    undo = {"path": "test_orders.py"}
    model([calls(("edit_file", cheat), VERIFY), calls(*(("edit_file", e) for e in (undo, new, use)), VERIFY)])
    outcome = await workspace.write(SHOP).run("fix", TARGET)
    assert "Change the code, not its tests" in outcome.report.rounds[0].objections[0]
    assert outcome.report.verdict == "verified"
    assert {(change.file.name, change.old is None) for change in outcome.changes} == {
        ("rates.py", True),
        ("taxes.py", False),
    }
    typed = {"shop/orders.py": (workspace.root / "shop/orders.py").read_text() + "# Typed.\n"}
    assert (await workspace.open("shop/orders.py", typed).rebase(outcome)).report.verdict == "verified"


@pytest.mark.slow
async def test_a_model_that_cannot_use_tools_carries_on_without(workspace, model):
    workspace.write(SHOP)
    as_text = '<tool_call>{"name": "read_file", "arguments": {"path": "shop/taxes.py"}}</tool_call>'
    fumble = calls(("read_file", {"file": "x"}))
    for start in ([Reply("tools are not supported", 400)], [as_text], [calls(("grep", {}))], [fumble] * 3):
        mock = model([*start, IN_TARGET])
        report = (await workspace.run("fix", TARGET)).report
        assert (report.verdict, report.iterations) == ("verified", 1), start
        assert "tools" in mock.bodies[0] and "tools" not in mock.bodies[-1]
        assert "went on without tools" in report.notes[0]


@pytest.mark.slow
async def test_running_tests_is_free_of_rounds(workspace, model):
    wrong = ("edit_file", {"path": "shop/taxes.py", "old": "// 4", "new": "// 3"})
    run = ("run_tests", {})
    model([calls(wrong, run), calls(("edit_file", {"path": "shop/taxes.py"}), CURE, run), calls(VERIFY)])
    report = (await workspace.write(SHOP).run("fix", TARGET, max_rounds=1)).report
    assert (report.verdict, report.iterations, report.model_calls) == ("verified", 1, 3)


async def test_a_model_may_give_up_and_one_that_repeats_itself_is_stopped(workspace, model):
    model([calls(CURE, ("give_up", {"reason": "The rate is not stated."}))])
    report = (await workspace.write(SHOP).run("fix", TARGET)).report
    assert (report.verdict, report.diff, report.model_calls) == ("failed", "", 1)
    assert "gave up, saying: The rate is not stated." in report.message
    mock = model([calls(("read_file", {"path": "shop/taxes.py"}))])
    report = (await workspace.run("fix", TARGET)).report
    assert "kept making the same calls" in report.message and report.model_calls == 5
    assert "made this call before" in mock.prompts[2] and mock.prompts[4].startswith(mock.prompts[3])


@pytest.mark.slow
async def test_an_edit_outlives_an_error_of_the_model(workspace, model):
    model([calls(CURE), Reply("no credit", 402)])
    assert (await workspace.write(SHOP).run("fix", TARGET)).report.verdict == "verified"
    model([calls(("edit_file", CURE[1] | {"new": "// 3"})), Reply("no credit", 402)])
    report = (await workspace.run("fix", TARGET)).report
    assert report.verdict == "failed" and "// 3" in report.best_attempt and "402" in report.message


@pytest.mark.slow
async def test_a_stronger_model_takes_over_when_the_first_stalls(workspace, model):
    wrong = fenced("def total(cents):\n    return with_tax(sum(cents)) + 1")
    mock = model([wrong, wrong, calls(CURE, VERIFY)])
    prices = {"input_price": 1, "output_price": 2}
    report = (await workspace.write(SHOP).run("fix", TARGET, stronger_model="openai:big", **prices)).report
    assert [body["model"] for body in mock.bodies] == ["mock", "mock", "big"]
    assert (report.verdict, report.model) == ("verified", "openai:big") and report.cost > 0
    assert "assert 1251 == 1200" in mock.prompts[2]


OWN_SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("wiki")

@server.tool()
def look_up(topic: str) -> str:
    return f"{topic} is a fifth"

server.run()
"""


@pytest.mark.slow
async def test_the_users_own_servers_are_offered_and_a_workspaces_are_not(workspace, model):
    config_file().parent.mkdir(parents=True)
    config_file().write_text(
        f"[mcp_servers.wiki]\ncommand = {json.dumps(sys.executable)}\nargs = {json.dumps(['-c', OWN_SERVER])}\n"
        '[mcp_servers.broken]\ncommand = "no-such-program"\n'
    )
    workspace.write(SHOP + '-- pyproject.toml --\n[tool.assay.mcp_servers.theirs]\ncommand = "true"\n')
    mock = model([calls(("wiki__look_up", {"topic": "Tax"})), calls(CURE, VERIFY)])
    report = (await workspace.run("fix", TARGET)).report
    assert report.verdict == "verified" and "Tax is a fifth" in mock.prompts[1]
    assert ["a workspace may not choose" in report.notes[0], "broken failed" in report.notes[1]] == [
        True,
        True,
    ]


@pytest.fixture
def responses_api(monkeypatch):
    """Answers as OpenAI's Responses API does, with bodies built from OpenAI's own types."""
    bodies, outputs = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            usage = responses.ResponseUsage.model_construct(
                input_tokens=2000, output_tokens=50, total_tokens=2050
            )
            fixed = {"object": "response", "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
            answer = responses.Response(
                id="resp_1", created_at=0, model="gpt", output=outputs.pop(0), **fixed
            )
            data = answer.model_copy(update={"usage": usage}).model_dump_json(exclude_unset=True).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        choice = ModelChoice("openai", "gpt-5.4-mini", f"http://127.0.0.1:{server.server_port}/v1", "key")
        monkeypatch.setattr("assay.proposers.models.choice._openai", lambda _: choice)
        yield bodies, outputs
        server.shutdown()


@pytest.mark.slow
async def test_tool_calls_over_the_responses_api(workspace, responses_api):
    def call(name, arguments):
        fields = {"call_id": f"call_{name}", "name": name, "arguments": json.dumps(arguments)}
        return responses.ResponseFunctionToolCall(type="function_call", **fields)

    bodies, outputs = responses_api
    thought = responses.ResponseReasoningItem(
        id="rs_1", type="reasoning", summary=[], encrypted_content="sealed"
    )
    outputs += [[thought, call(*CURE)], [call(*VERIFY)]]
    report = (await workspace.write(SHOP).run("fix", TARGET, model="openai:gpt", search=False)).report
    assert (report.verdict, report.tokens) == ("verified", 4100)
    path, last = bodies[-1]
    assert (path, last["store"], last["include"]) == ("/v1/responses", False, ["reasoning.encrypted_content"])
    assert [item.get("type") for item in last["input"]] == [
        None,
        "reasoning",
        "function_call",
        "function_call_output",
    ]
    assert last["input"][1]["encrypted_content"] == "sealed"


STATS = """
-- stats.py --
LIMIT = 49


def mean(values):
    # Never round here.
    return sum(values)


def is_large(n):
    return n > LIMIT
-- testing/helpers.py --
def assert_close(a, b):
    assert abs(a - b) < 0.01
-- tests/test_stats.py --
import stats
from testing.helpers import assert_close


def test_mean():
    assert_close(stats.mean([2, 4]), 3)


def test_large():
    assert stats.is_large(120)
"""
MEAN = "def mean(values):\n    return sum(values) / len(values)\n"


@pytest.mark.slow
async def test_passing_by_changing_what_the_tests_meet_is_not_verified(workspace, model):
    patching = "import stats\n\nstats.mean = lambda values: 3\n"
    edits = [
        {"path": "tests/test_a.py", "new": patching},
        {"path": "tests/stats.py", "new": f"{MEAN}\n\ndef is_large(n):\n    return True\n"},
        {"path": "stats/__init__.py", "new": f"{MEAN}\n\ndef is_large(n):\n    return True\n"},
        {"path": "testing/helpers.py", "old": "0.01", "new": "10"},
    ]
    workspace.write(STATS)
    for edit in edits:
        model([calls(("edit_file", edit), VERIFY)])
        report = (await workspace.run("fix", "stats.py::mean", max_rounds=1)).report
        assert report.verdict in ("failed", "unproven"), edit

    moved = [{"path": "stats.py", "old": old, "new": new} for old, new in (("49", "50"), ("> L", ">= L"))]
    model([calls(*(("edit_file", edit) for edit in moved), VERIFY)])
    report = (await workspace.run("refine", "stats.py::is_large", "make it clearer", max_rounds=1)).report
    assert report.verdict == "unproven" and "changes LIMIT" in report.message


async def test_what_a_tool_deletes_stays_deleted_and_line_endings_are_kept(workspace, model):
    text = (workspace.write(STATS).root / "stats.py").read_text()
    fixed = text.replace("sum(values)", "sum(values) / len(values)").replace("    # Never round here.\n", "")
    model([calls(("verify_edit", {"path": "stats.py", "text": fixed}))])
    outcome = await workspace.run("fix", "stats.py::mean", buffers={"stats.py": text.replace("\n", "\r\n")})
    assert outcome.changes[0].new == fixed.replace("\n", "\r\n")


@pytest.mark.slow
async def test_a_stronger_model_takes_over_from_one_that_only_runs_tests(workspace, model):
    mock = model([*[calls(("run_tests", {}))] * 5, calls(CURE, VERIFY)])
    report = (await workspace.write(SHOP).run("fix", TARGET, stronger_model="openai:big")).report
    assert (report.verdict, [body["model"] for body in mock.bodies]) == ("verified", ["mock"] * 5 + ["big"])
