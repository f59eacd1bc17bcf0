"""Stop hooks: each agent's dialect, the rules of a turn, and installing."""

import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay.cli.github_output import annotations
from assay.core.errors import InputError
from assay.hooks.answer import answer
from assay.hooks.dialects import HookEvent, read_event
from assay.hooks.install import AGENTS, set_hooks
from assay.hooks.jsonc import blank_comments, with_value
from assay.hooks.timeouts import seconds_to_answer
from projects import cli, commit, write

FAILED = {
    "verdict": "failed",
    "best_attempt": "+x",
    "findings": [{"level": "reject", "message": "test_a fails"}],
}
UNPROVEN = {"verdict": "unproven", "findings": [{"level": "gap", "message": "no test ran a.py:1"}]}
PROMPT = {"hook_event_name": "UserPromptSubmit"}
STOP = {"hook_event_name": "Stop"}
CURSOR = {"hook_event_name": "stop", "cursor_version": "2", "status": "completed"}


class Agent:
    def __init__(self, root):
        self.root, self.requests = root, []

    def send(self, event, report=FAILED, hook="claude"):
        def check(_, request):
            self.requests.append(request)
            if isinstance(report, Exception):
                raise report
            return report

        read = read_event(hook, {"session_id": "1", "cwd": str(self.root), **event})
        return answer(hook, read, check, time.monotonic())


@pytest.fixture
def agent(tmp_path):
    commit(write(tmp_path, "-- a.py --\nx = 1\n"))
    return Agent(tmp_path)


@pytest.mark.parametrize(
    ("hook", "event", "keys"),
    [
        ("claude", STOP, {"decision", "reason"}),
        ("codex", STOP | {"turn_id": "1"}, {"decision", "reason"}),
        ("gemini", {"hook_event_name": "AfterAgent", "timestamp": "", "prompt": ""}, {"decision", "reason"}),
        ("cursor", CURSOR, {"followup_message"}),
        ("claude", CURSOR, {"followup_message"}),
        ("copilot", STOP | {"timestamp": "", "stop_reason": "end_turn"}, {"decision", "reason"}),
        ("copilot", {"timestamp": 1, "stopReason": "end_turn"}, {"decision", "reason"}),
        ("copilot", STOP | {"timestamp": ""}, {"hookSpecificOutput"}),
        ("claude", STOP | {"timestamp": ""}, {"hookSpecificOutput"}),
    ],
)
def test_a_failure_sends_each_agent_back_in_its_own_dialect(agent, hook, event, keys):
    reply = agent.send(event, hook=hook)
    assert reply.keys() == keys and "test_a fails" in str(reply) and "give up" in str(reply)


def test_gaps_go_to_the_user_and_an_aborted_turn_is_not_checked(agent):
    assert agent.send(CURSOR | {"status": "aborted"}) == {} and not agent.requests
    assert agent.send(CURSOR | {"hook_event_name": "beforeSubmitPrompt"}) == {"continue": True}
    (message,) = agent.send(STOP, UNPROVEN).items()
    assert message[0] == "systemMessage" and "no test ran a.py:1" in message[1]


def test_copilot_shows_a_gap_as_a_line_of_progress(agent):
    reply = agent.send({"timestamp": 1, "stopReason": "end_turn"}, UNPROVEN, "copilot")
    assert reply["type"] == "progress" and "no test ran a.py:1" in reply["message"]


def test_cursor_is_asked_once_to_say_that_there_was_no_check(agent):
    replies = [agent.send(CURSOR, InputError("no disk"), "cursor") for _ in range(2)]
    assert "no disk" in replies[0]["followup_message"] and replies[1] == {}


@pytest.mark.parametrize("ending", [InputError("no disk"), UNPROVEN | {"unfinished": 3}])
def test_a_check_that_did_not_finish_keeps_its_base(agent, ending):
    agent.send(PROMPT)
    (agent.root / "a.py").write_text("x = 2\n")
    assert agent.send(STOP, ending)["systemMessage"]
    agent.send(PROMPT)
    agent.send(STOP, UNPROVEN)
    agent.send(STOP)
    assert [list(request["earlier"]) for request in agent.requests] == [[], [], ["a.py"]]


@pytest.mark.parametrize("name", AGENTS)
def test_the_time_out_is_read_from_the_agents_settings(tmp_path, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    event = HookEvent("stop", name, "1", ())
    assert seconds_to_answer(name, event, [tmp_path]) == {"claude": 580, "codex": 580, "gemini": 48}.get(
        name, 24
    )
    file, _ = set_hooks(tmp_path, name, True)
    assert seconds_to_answer(name, event, [tmp_path]) == 580
    file.write_text(file.read_text().replace("600", "50"))
    assert seconds_to_answer(name, event, [tmp_path]) == 40


def test_three_blocks_keep_the_start_of_the_turn_and_count_once_for_two_hooks(agent):
    agent.send({"hook_event_name": "UserPromptSubmit"})
    (agent.root / "a.py").write_text("x = 2\n")
    for _ in range(3):
        assert agent.send(STOP)["decision"] == "block"
        assert agent.send(STOP, hook="copilot") == {}
        agent.send({"hook_event_name": "UserPromptSubmit"})
        agent.send({"hook_event_name": "SessionStart"})
    assert "still fails" in agent.send(STOP)["systemMessage"]
    assert all(request["commit"] and not request["earlier"] for request in agent.requests)


def test_only_the_work_of_the_turn_is_judged(tmp_path):
    test = "import m\n\n\ndef test_{0}():\n    assert m.{0}() == 1\n"
    code = "def a():\n    return {}\n\n\ndef b():\n    return {}\n"
    write(
        tmp_path,
        f"-- m.py --\n{code.format(1, 1)}-- test_a.py --\n{test.format('a')}-- test_b.py --\n{test.format('b')}",
    )
    commit(tmp_path)

    def send(name):
        event = "\ufeff" + json.dumps({"hook_event_name": name, "session_id": "1", "cwd": str(tmp_path)})
        done = cli("hook", "claude", cwd=tmp_path.parent, stdin=event)
        assert done.returncode == 0
        return json.loads(done.stdout)

    (tmp_path / "m.py").write_text(code.format(2, 1))
    assert send("UserPromptSubmit") == {}
    (tmp_path / "m.py").write_text(code.format(2, 3))
    reason = send("Stop")["reason"]
    assert "test_b fails: assert 3 == 1" in reason and "test_a" not in reason
    broken = cli("hook", "claude", cwd=tmp_path, stdin="[")
    assert broken.returncode == 0 and "could not check" in json.loads(broken.stdout)["systemMessage"]


@pytest.mark.parametrize("name", AGENTS)
def test_installing_merges_repeats_and_can_be_undone(tmp_path, name):
    layout = AGENTS[name]
    file, theirs = tmp_path / layout.file, {"command": "theirs"}
    assert set_hooks(tmp_path, name, True)[1] and set_hooks(tmp_path, name, False)[1] and not file.exists()
    before = {
        "version": 1,
        "é": 1,
        "hooks": {layout.events[2]: [{"hooks": [theirs]} if layout.grouped else theirs]},
    }
    file.write_text(json.dumps(before, indent=4, ensure_ascii=False) + "\n", encoding="utf-8-sig")
    original = file.read_bytes()
    assert [set_hooks(tmp_path, name, True)[1] for _ in range(2)] == [True, False]
    assert file.read_text("utf-8").count(f"assay hook {name}") == 3
    set_hooks(tmp_path, name, False)
    assert file.read_bytes() == original
    file.write_text('{\n"hooks": }')
    with pytest.raises(InputError, match=r"line 2.*left alone"):
        set_hooks(tmp_path, name, True)


COMMENTED = """\
// Ours.
{
  "theme": "a // b", // Not a comment inside.
  /* "hooks": {}, */
  "tools": {"sandbox": true} // Last.
}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_comments_in_geminis_settings_are_kept(tmp_path, newline):
    (file := tmp_path / AGENTS["gemini"].file).parent.mkdir()
    file.write_bytes(original := COMMENTED.replace("\n", newline).encode())
    set_hooks(tmp_path, "gemini", True)
    text = file.read_text()
    assert json.loads(blank_comments(text))["hooks"].keys() == set(AGENTS["gemini"].events)
    assert all(comment in text for comment in ("// Ours.", '/* "hooks": {}, */', "// Last."))
    set_hooks(tmp_path, "gemini", False)
    assert file.read_bytes() == original


VALUES = st.recursive(
    st.integers(0, 2).map(str) | st.sampled_from(["//", '"/*', None]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)
OBJECTS = st.dictionaries(st.sampled_from("abc"), VALUES)


@settings(derandomize=True, database=None, deadline=None)
@given(OBJECTS, OBJECTS, st.sampled_from([None, 2]))
def test_any_value_can_be_written_between_comments(old, new, indent):
    text = json.dumps(old, indent=indent).replace("\n", " // a, b\n") + " /* end */"
    written = with_value(text, new)
    assert json.loads(blank_comments(written)) == new and written.endswith("/* end */")


def test_a_message_cannot_become_a_command_to_github():
    finding = {"code": "test-failed", "level": "reject", "message": "1%\n::stop", "path": "a,b.py", "line": 3}
    assert [*annotations({"findings": [finding]})] == [
        "::error title=Assay,file=a%2Cb.py,line=3::1%25%0A::stop"
    ]
