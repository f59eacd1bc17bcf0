"""The steps of the GitHub action, run by bash against a local repository that is laid out as GitHub lays one out."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from projects import commit, git, write
from repositories import PROJECT, SECOND_TEST, VERDICTS, WRONG, set_body

pytestmark = pytest.mark.services

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}


class Runner:
    def __init__(self, temporary, values=()):
        self.temporary = temporary
        self.values = {f"inputs.{name}": given["default"] for name, given in ACTION["inputs"].items()}
        self.values |= {"steps.python.outputs.python-path": sys.executable, **dict(values)}

    def _value(self, expression):
        names = re.fullmatch(r"\$\{\{ (.*) }}", expression)[1].split(" || ")
        return next(filter(None, map(self.values.get, names)), "")

    def run(self, step, folder, **variables):
        (outputs := self.temporary / "outputs").write_text("")
        env = {name: self._value(value) for name, value in STEPS[step].get("env", {}).items()}
        env |= {"RUNNER_TEMP": str(self.temporary), "RUNNER_OS": "Linux", "GITHUB_OUTPUT": str(outputs)}
        env |= {"GITHUB_ACTION_PATH": str(ROOT), "GITHUB_STEP_SUMMARY": str(self.temporary / "summary")}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[step]["run"]]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | env | variables, capture_output=True, text=True, check=False
        )
        for name, _, value in (line.partition("=") for line in outputs.read_text().splitlines()):
            self.values[f"steps.{step}.outputs.{name}"] = value
        return done


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    runner = Runner(folder := tmp_path_factory.mktemp("runner temp"))
    done = runner.run("install", folder)
    assert done.returncode == 0, done.stderr
    return runner.values


def pull_request(tmp_path, edit, meanwhile, *clone_options):
    """A checkout of the merge, made after the trunk has moved on from the base that the event names."""
    commit(origin := write(tmp_path / "origin", PROJECT + SECOND_TEST))
    event = {"github.event.pull_request.base.sha": git(origin, "rev-parse", "HEAD").strip()}
    git(origin, "checkout", "-qb", "pull")
    edit(origin)
    commit(origin)
    event["github.event.pull_request.head.sha"] = git(origin, "rev-parse", "HEAD").strip()
    git(origin, "checkout", "-qb", "merge", "HEAD~")
    meanwhile(origin)
    commit(origin)
    git(origin, "merge", "-q", "--no-ff", "--no-edit", "pull")
    git(tmp_path, "clone", "-q", *clone_options, origin.as_uri(), "checkout")
    return event | {"inputs.python": shutil.which("python")}


def add_readme(root):
    (root / "README.md").write_text("Sums.\n")


def judge(tmp_path, values):
    runner = Runner(tmp_path, values)
    found = runner.run("base", tmp_path / "checkout")
    assert found.returncode == 0, found.stderr
    done = runner.run("check", tmp_path / "checkout", ASSAY_CHECKERS="")
    assert done.returncode == done.stdout.count("\nfailed\n"), done.stderr
    return done.stdout.splitlines()[-1]


@pytest.mark.parametrize("expression", VERDICTS)
def test_a_pull_request_gets_its_verdict_from_a_checkout_with_no_history(installed, tmp_path, expression):
    event = pull_request(tmp_path, lambda root: set_body(root, expression), add_readme, "--depth=1")
    assert judge(tmp_path, installed | event) == VERDICTS[expression]
    assert VERDICTS[expression] in (tmp_path / "summary").read_text().lower()


def test_it_is_not_blamed_for_what_the_trunk_did_meanwhile(installed, tmp_path):
    event = pull_request(tmp_path, add_readme, lambda root: set_body(root, WRONG))
    assert judge(tmp_path, installed | event) == "verified"
    given = {"inputs.base": event["github.event.pull_request.base.sha"]}
    assert judge(tmp_path, installed | event | given) == "failed"


def test_a_checkout_of_the_branch_itself_is_compared_with_where_it_began(installed, tmp_path):
    event = pull_request(tmp_path, lambda root: set_body(root, WRONG), add_readme, "--branch=pull")
    assert judge(tmp_path, installed | event) == "failed"


@pytest.mark.parametrize(
    ("restricted", "kind", "lifted", "warned"),
    [
        ("1", "github-hosted", True, False),
        ("1", "self-hosted", False, True),
        ("", "github-hosted", False, False),
    ],
)
def test_user_namespaces_are_allowed_only_on_a_machine_that_is_thrown_away(
    tmp_path, restricted, kind, lifted, warned
):
    for name, script in {"sysctl": f"echo {restricted}", "sudo": f'echo "$@" > {tmp_path}/asked'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    done = Runner(tmp_path).run("sandbox", tmp_path, PATH=path, RUNNER_ENVIRONMENT=kind)
    assert (done.returncode, (tmp_path / "asked").exists(), "::warning" in done.stdout) == (0, lifted, warned)


def test_the_action_and_its_scripts_are_valid(tool, tmp_path):
    """actionlint reads the steps only of workflows, so they are put into one."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-24.04", "steps": list(STEPS.values())}
    workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"assay": job}}
    (tmp_path / "action.yml").write_text(yaml.safe_dump(workflow))
    assert tool("actionlint", "action.yml", cwd=tmp_path) == ""
