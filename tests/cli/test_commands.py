import json
import socket

import pytest

from assay.core.outcome import FileEdit
from assay.workspace.writing import StaleError, write_edit
from mock_model import MockModel, fenced
from projects import cli, commit, contents, git, write

PROJECT = """
-- pyproject.toml --
-- m.py --
def double(n):
    return n * 3


def untested():
    return f"text"
-- test_m.py --
from m import double


def test_double():
    assert double(2) == 4
"""
CONTRACT = {
    "verdict",
    "message",
    "diff",
    "proposer",
    "iterations",
    "candidates",
    "model_calls",
    "tokens",
    "seconds",
    "quality",
    "tests",
    "trace_id",
}


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "my project", PROJECT)


@pytest.mark.pyright
def test_fix_prints_a_diff_and_writes_only_when_told(project):
    before = contents(project)
    with MockModel([fenced("def double(n):\n    return n * 2")]) as model:
        env = model.env | {"ASSAY_SEARCH": "0"}
        shown = cli("fix", "m.py::double", cwd=project, env=env)
        assert (shown.returncode, contents(project)) == (0, before)
        assert "-    return n * 3\n+    return n * 2\n" in shown.stdout and "verified" in shown.stdout
        applied = cli("fix", project / "m.py::double", "--apply", "--json", cwd="/", env=env)
    report = json.loads(applied.stdout)
    assert report.keys() >= CONTRACT
    assert report["tests"] == {"total": 1, "ran": 1, "passed": 1, "failed": 0, "reused": 0, "stopped": False}
    assert contents(project) == before | {"m.py": before["m.py"].replace(b"* 3", b"* 2")}


@pytest.mark.slow
def test_an_unproven_edit_is_written_only_if_allowed_and_keeps_the_files_form(project):
    real = project / "m.py"
    original = b"\xef\xbb\xbf" + real.read_bytes().replace(b"\n", b"\r\n")
    real.write_bytes(original)
    real.chmod(0o750)
    (project / "link.py").symlink_to("m.py")
    held = cli("fix", "link.py::untested", "--apply", cwd=project)
    assert (held.returncode, real.read_bytes()) == (0, original) and "--allow-unproven" in held.stdout
    cli("fix", "link.py::untested", "--apply", "--allow-unproven", cwd=project)
    assert real.read_bytes() == original.replace(b'f"text"', b'"text"')
    assert (project / "link.py").is_symlink() and real.stat().st_mode & 0o777 == 0o750


@pytest.mark.slow
def test_verify_takes_a_file_or_a_patch_and_leaves_git_alone(project, tmp_path):
    commit(project)
    good = (project / "m.py").read_text().replace("* 3", "* 2")
    (tmp_path / "broken.py").write_text(good.replace("return n", "return m"))
    (project / "m.py").write_text(good)
    patch = git(project, "diff")
    git(project, "checkout", "m.py")
    before = contents(project)
    patched = cli("verify", "-", "--json", cwd=project, stdin=patch)
    assert (patched.returncode, json.loads(patched.stdout)["verdict"]) == (0, "verified")
    broken = cli("verify", "m.py", "--with", tmp_path / "broken.py", cwd=project)
    assert broken.returncode == 1 and "F821" in broken.stdout
    assert contents(project) == before


@pytest.mark.slow
@pytest.mark.pyright
def test_doctor_names_each_part_and_the_cure_for_a_broken_one(project):
    well = cli("doctor", "--json", cwd=project)
    topics = {finding["topic"] for finding in json.loads(well.stdout)["findings"] if finding["ok"]}
    assert well.returncode == 0 and topics >= {"interpreter", "runner", "sandbox", "tests", "model"}
    broken = cli("doctor", cwd=project, env={"ASSAY_PYTHON": "/no/such/python"})
    assert broken.returncode == 2 and "set ASSAY_PYTHON" in broken.stdout


@pytest.fixture
def refusing_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize(
    ("arguments", "stdin", "env", "said"),
    [
        (["fix", "nope.py"], None, {}, "no file nope.py"),
        (["fix", "m.py::tripple"], None, {}, "no function tripple"),
        (["fix", "pyproject.toml"], None, {}, "not a Python file"),
        (["refine"], None, {}, "Name a file"),
        (["generate", "m.py", "--prompt", "half"], None, {}, "assay model pull"),
        (["fix", "m.py"], None, {"ASSAY_PYTHON": "/bin/false"}, "/bin/false"),
        (["fix", "m.py"], None, {"ASSAY_HOME": "inside"}, "inside the workspace"),
        (["fix", "m.py"], None, {"ASSAY_MODEL": "openai:x", "ASSAY_SEARCH": "0"}, "127.0.0.1"),
        (["verify", "m.py"], None, {}, "not a unified diff"),
        (["verify", "-"], "--- a/m.py\n+++ b/m.py\n@@ -1 +1 @@\n-gone\n+x\n", {}, "does not apply"),
        (["verify", "-"], "--- /dev/null\n+++ b/../x.py\n@@ -0,0 +1 @@\n+x\n", {}, "outside the workspace"),
        (["solve"], "{", {}, "not JSON"),
        (["solve"], '{"prompt": "x"}', {}, "initial_code"),
        (["solve"], '{"prompt": 1, "initial_code": ""}', {}, "must be a string"),
        (["solve"], '{"prompt": "x", "initial_code": "", "tests": "assert ("}', {}, "syntax error"),
    ],
)
@pytest.mark.sample(5)
def test_bad_input_gets_one_message_and_changes_nothing(project, refusing_port, arguments, stdin, env, said):
    before = contents(project)
    result = cli(
        *arguments,
        cwd=project,
        stdin=stdin,
        env={"OPENAI_BASE_URL": f"http://127.0.0.1:{refusing_port}/v1"} | env,
    )
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert said in result.stderr
    assert contents(project) == before


def test_an_edit_to_several_files_lands_whole_or_not_at_all(tmp_path):
    first, second = tmp_path / "a.py", tmp_path / "b.py"
    first.write_text("a\n")
    second.write_text("typed since\n")
    with pytest.raises(StaleError):
        write_edit([FileEdit(first, "a\n", "A\n"), FileEdit(second, "b\n", "B\n")])
    assert contents(tmp_path) == {"a.py": b"a\n", "b.py": b"typed since\n"}
    write_edit([FileEdit(first, "a\n", "A\n"), FileEdit(tmp_path / "new" / "c.py", None, "C\n")])
    assert contents(tmp_path) == {"a.py": b"A\n", "b.py": b"typed since\n", "new/c.py": b"C\n"}


def test_output_to_a_pipe_is_utf8_whatever_the_locale(tmp_path):
    write(
        tmp_path,
        "-- pyproject.toml --\n-- .assay/lessons/a.md --\n---\nmatch: {keywords: [a]}\n---\n# Größe\n",
    )
    listed = cli("lessons", cwd=tmp_path, env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert (listed.returncode, "Größe" in listed.stdout) == (0, True)
