"""Whole turns through the real command. A turn is sent back exactly where plain pytest fails."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import warm_cli
from assay.hooks.install import set_hooks
from projects import cli, commit, contents, git, write
from repositories import PROJECT, RIGHT, SECOND_TEST, VERDICTS, WRONG, pytest_says, set_body


@pytest.fixture
def root(tmp_path):
    commit(write(tmp_path / "project", PROJECT + SECOND_TEST))
    return tmp_path / "project"


def event(name, folder):
    return json.dumps({"hook_event_name": name, "session_id": "1", "cwd": str(folder)})


def send(name, folder):
    done = cli("hook", "claude", cwd=folder, stdin=event(name, folder))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def stop(folder):
    """What the reply says of the turn, as a verdict."""
    reply = send("Stop", folder)
    return "failed" if reply.get("decision") == "block" else reply or "verified"


@pytest.mark.parametrize("expression", VERDICTS)
@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.sample(1)
@pytest.mark.sample(2)
def test_an_interrupted_turn_is_judged_with_the_next(root, expression, committed):
    send("UserPromptSubmit", root)
    set_body(root, expression)
    if committed:
        commit(root)
    send("UserPromptSubmit", root)
    assert stop(root) == pytest_says(root) == VERDICTS[expression]


def test_another_branch_is_not_the_work_of_an_interrupted_turn(root):
    git(root, "checkout", "-qb", "broken")
    set_body(root, WRONG)
    commit(root)
    git(root, "checkout", "-q", "-")
    set_body(root, RIGHT)
    commit(root)
    send("UserPromptSubmit", root)
    git(root, "checkout", "-q", "broken")
    send("UserPromptSubmit", root)
    assert send("Stop", root) == {}


@pytest.mark.slow
def test_a_hook_that_is_killed_leaves_the_turn_open(root, tmp_path):
    send("UserPromptSubmit", root)
    set_body(root, WRONG)
    # Git runs this filter when the check reads the file, and it waits there for good.
    os.mkfifo(reached := tmp_path / "reached")
    (root / ".git/info/attributes").write_text("m.py filter=wait\n")
    git(root, "config", "filter.wait.smudge", f"echo >{reached}; cat {reached}")
    with subprocess.Popen(warm_cli.command("hook", "claude"), stdin=subprocess.PIPE, cwd=root) as hook:
        hook.stdin.write(event("Stop", root).encode())
        hook.stdin.close()
        reached.read_text()
        hook.kill()
    (root / ".git/info/attributes").unlink()
    send("UserPromptSubmit", root)
    reached.write_text("")
    assert stop(root) == "failed"


@pytest.mark.slow
def test_the_hook_answers_before_its_time_out_and_judges_the_turn_later(root):
    file, _ = set_hooks(root, "claude", True)
    file.write_text(file.read_text().replace("600", "4"))
    commit(root)
    send("UserPromptSubmit", root)
    set_body(root, "__import__('time').sleep(25) or x + 1")
    assert "did not finish within the hook's time-out" in send("Stop", root)["systemMessage"]
    file.write_text(file.read_text().replace(": 4", ": 600"))
    set_body(root, WRONG)
    send("UserPromptSubmit", root)
    assert stop(root) == "failed"


@pytest.mark.parametrize("expression", VERDICTS)
@pytest.mark.parametrize("is_repository", [False, True])
@pytest.mark.sample(1)
@pytest.mark.sample(2)
@pytest.mark.slow
def test_a_turn_is_judged_wherever_the_agent_has_gone(root, tmp_path, expression, is_repository):
    elsewhere = write(tmp_path / "elsewhere", "-- notes.md --\n")
    if is_repository:
        commit(elsewhere)
    send("SessionStart", root)
    send("UserPromptSubmit", elsewhere)
    set_body(root, expression)
    assert stop(elsewhere) == pytest_says(root) == VERDICTS[expression]


@pytest.mark.slow
def test_a_work_tree_that_the_agent_left_is_not_its_work(root, tmp_path):
    git(root, "worktree", "add", "-q", str(own := tmp_path / "own"))
    send("SessionStart", root)
    send("UserPromptSubmit", own)
    set_body(root, WRONG)
    set_body(own, RIGHT)
    assert stop(own) == "verified"


def test_a_turn_that_breaks_the_settings_is_sent_back_with_the_line(root):
    send("UserPromptSubmit", root)
    with (root / "pyproject.toml").open("a") as file:
        file.write("addopts = -q\n")
    assert "line 3" in send("Stop", root)["reason"]


@pytest.mark.slow
def test_what_was_uncommitted_and_is_not_copied_is_no_part_of_the_turn(root):
    (root / ".env.production").write_text("MAILGUN=k3y-0f-the-shop\n")
    (root / "large.bin").write_bytes(bytes(6_000_000))
    git(root, "update-index", "--assume-unchanged", "pyproject.toml")
    (root / "pyproject.toml").write_text((root / "pyproject.toml").read_text() + 'addopts = "-q"\n')
    send("UserPromptSubmit", root)
    set_body(root, RIGHT)
    assert stop(root) == "verified"
    assert not any(b"k3y-0f" in data for data in contents(Path(os.environ["ASSAY_HOME"])).values())
    (root / ".env.production").write_text("MAILGUN=another\n")
    assert ".env.production changed, but cannot be compared" in send("Stop", root)["systemMessage"]


@pytest.mark.slow
def test_a_dotenv_file_that_the_turn_made_is_its_work(root):
    (root / "tests/test_env.py").write_text(
        "import os\n\n\ndef test_env():\n    assert not os.path.exists('.env')\n"
    )
    send("UserPromptSubmit", root)
    (root / ".env").write_text("MODE=live\n")
    assert stop(root) == pytest_says(root) == "failed"


def test_a_repository_of_the_whole_home_folder_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    git(write(tmp_path, "-- letters/bank.txt --\nDear bank\n"), "init", "-q")
    assert [send(name, tmp_path / "letters") for name in ("UserPromptSubmit", "Stop")] == [{}, {}]
    assert not contents(Path(os.environ["ASSAY_HOME"]))
