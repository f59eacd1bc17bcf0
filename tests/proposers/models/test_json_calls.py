"""The embedded model's tool calls, against a mock in its server's place."""

import json
from types import SimpleNamespace

import pytest

from assay.proposers.models.local.json_calls import read_calls, without_tools

SHOP = """
-- prices.py --
def with_tax(cents):
    return cents - cents // 5
-- orders.py --
from prices import with_tax


def total(items):
    return with_tax(max(items))
-- test_shop.py --
from orders import total


def test_total():
    assert total([500, 250]) == 900
"""


def edits(path, old, new):
    return json.dumps([{"name": "edit_file", "arguments": {"path": path, "old": old, "new": new}}])


@pytest.fixture
def embedded(model, monkeypatch, tmp_path):
    def start(script):
        mock = model(script)
        (tmp_path / "m.gguf").write_bytes(b"GGUF")
        monkeypatch.setenv("ASSAY_MODEL", f"local:{tmp_path / 'm.gguf'}")
        server = SimpleNamespace(url=mock.env["OPENAI_BASE_URL"], key="key")
        monkeypatch.setattr("assay.proposers.models.link.server_for", lambda *_: server)
        return mock

    return start


def test_calls_and_their_results_become_plain_turns_and_the_reply_gets_a_form():
    parameters = {"type": "object", "properties": {"path": {"type": "string"}}}
    tool = {"function": {"name": "read", "description": "Read it.", "parameters": parameters}}
    call = {"function": {"name": "read", "arguments": '{"path": "a"}'}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Fix it."},
        {"role": "assistant", "content": None, "tool_calls": [call, call]},
        {"role": "tool", "content": "one"},
        {"role": "tool", "content": "two"},
    ]
    sent = without_tools({"messages": messages, "tools": [tool], "tool_choice": "auto"})
    assert sent.keys() == {"messages", "response_format"}
    system, _, assistant, results = sent["messages"]
    assert system["content"].startswith("Be brief.") and system["content"].endswith("- read(path): Read it.")
    assert json.loads(assistant["content"]) == [{"name": "read", "arguments": {"path": "a"}}] * 2
    assert results == {"role": "user", "content": "one\ntwo"}


@pytest.mark.parametrize("text", ['[{"name": "edit_file", "argu', "", "3", '["a"]'])
def test_a_reply_that_is_no_list_of_calls_stays_text(text):
    read_calls(message := {"content": text})
    assert message == {"content": text}


async def test_each_reply_that_edits_is_judged_and_the_edits_add_up(workspace, embedded):
    mock = embedded([edits("orders.py", "max(", "sum("), edits("prices.py", "cents - ", "cents + ")])
    outcome = await workspace.write(SHOP).run("fix", None, tools="on")
    assert (outcome.report.verdict, outcome.report.iterations) == ("verified", 2)
    assert sorted(change.file.name for change in outcome.changes) == ["orders.py", "prices.py"]
    assert "assert 600 == 900" in mock.prompts[1]
