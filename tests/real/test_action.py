"""The steps of the GitHub action, run by bash against a local repository that is laid out as GitHub lays one out."""

import os
import re
import shutil
import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import pytest
import yaml

from projects import commit, git, write
from repositories import PROJECT, SECOND_TEST, VERDICTS, WRONG, set_body

pytestmark = pytest.mark.services

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}

READS_EVERY_VARIABLE = "-- conftest.py --\nimport os\n\nSETTINGS = dict(os.environ)\n"


class Runner:
    """One job. `shared` holds the folders that stand for GitHub's cache and for the run's artifacts."""

    def __init__(self, temporary, values=(), shared=None):
        self.temporary, self._shared = temporary, shared
        temporary.mkdir(exist_ok=True)
        self.values = {f"inputs.{name}": given["default"] for name, given in ACTION["inputs"].items()}
        self.values |= {"steps.python.outputs.python-path": sys.executable, "runner.temp": str(temporary)}
        self.values |= {"github.event.repository.default_branch": "trunk", **dict(values)}

    def _filled(self, text):
        def value(found):
            return next(filter(None, map(self.values.get, found[1].split(" || "))), "")

        return re.sub(r"\$\{\{ (.*?) }}", value, str(text))

    def holds(self, condition):
        clauses = (
            re.fullmatch(r"(\S+) ([=!])= '(.*)'", clause).groups() for clause in condition.split(" && ")
        )
        return all((self.values.get(name, "") == value) == (sign == "=") for name, sign, value in clauses)

    def run(self, step, folder, **variables):
        (outputs := self.temporary / "outputs").write_text("")
        env = {name: self._filled(value) for name, value in STEPS[step].get("env", {}).items()}
        env |= {"RUNNER_TEMP": str(self.temporary), "RUNNER_OS": "Linux", "RUNNER_ARCH": "X64"}
        env |= {
            f"GITHUB_{name.upper()}": self.values.get(f"github.{name}", "")
            for name in ("event_name", "ref", "sha")
        }
        env |= {"GITHUB_ACTION_PATH": str(ROOT), "GITHUB_STEP_SUMMARY": str(self.temporary / "summary")}
        env |= {"GITHUB_OUTPUT": str(outputs), "ASSAY_HOME": str(self.temporary / "home")}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[step]["run"]]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | env | variables, capture_output=True, text=True, check=False
        )
        for name, _, value in (line.partition("=") for line in outputs.read_text().splitlines()):
            self.values[f"steps.{step}.outputs.{name}"] = value
        return done

    def _use(self, action, given):
        (cache := self._shared / "cache").mkdir(exist_ok=True)
        artifacts, path = self._shared / "artifacts", Path(given["path"])
        match action.partition("@")[0]:
            case "actions/cache/save":
                shutil.copyfile(path, cache / given["key"])
            case "actions/cache/restore":
                newest = sorted(cache.glob(f"{given['restore-keys']}*"), key=os.path.getmtime, reverse=True)
                for entry in [*cache.glob(given["key"]), *newest][:1]:
                    shutil.copyfile(entry, path)
            case "actions/upload-artifact":
                (artifacts / given["name"]).mkdir(parents=True)
                shutil.copy(path, artifacts / given["name"])
            case "actions/download-artifact":
                for folder in artifacts.glob(given["pattern"]):
                    shutil.copytree(folder, path, dirs_exist_ok=True)
            case _:
                pytest.fail(f"Nothing stands in for {action}")

    def job(self, checkout):
        """What the steps after the installation print."""
        printed = ""
        for name, step in list(STEPS.items())[list(STEPS).index("plan") :]:
            if "if" in step and not self.holds(step["if"]):
                continue
            if "uses" in step:
                self._use(step["uses"], {key: self._filled(value) for key, value in step["with"].items()})
                continue
            done = self.run(name, checkout)
            assert done.returncode == done.stdout.count("\nfailed\n"), done.stdout + done.stderr
            printed += done.stdout
        return printed


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    runner = Runner(folder := tmp_path_factory.mktemp("runner temp"))
    done = runner.run("install", folder)
    assert done.returncode == 0, done.stderr
    return {name: value for name, value in runner.values.items() if name.startswith("steps.")}


def pull_request(tmp_path, edit, meanwhile, *clone_options):
    """A checkout of the merge, made after the trunk has moved on from the base that the event names."""
    commit(origin := write(tmp_path / "origin", PROJECT + SECOND_TEST + READS_EVERY_VARIABLE))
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
    return event | {"inputs.python": shutil.which("python"), "github.event_name": "pull_request"}


def add_readme(root):
    (root / "README.md").write_text("Sums.\n")


def judge(tmp_path, values):
    return Runner(tmp_path, values, tmp_path).job(tmp_path / "checkout").splitlines()[-1]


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


def on_the_trunk(tmp_path, event, name="push"):
    """A checkout of the commit that the pull request began at."""
    sha = event["github.event.pull_request.base.sha"]
    git(tmp_path, "clone", "-q", "origin", "trunk")
    git(tmp_path / "trunk", "checkout", "-q", sha)
    pushed = {"github.event_name": name, "github.ref": "refs/heads/trunk", "github.sha": sha}
    return pushed | {"inputs.python": event["inputs.python"]}


def cached(tmp_path):
    return {file.name: file.read_bytes() for file in (tmp_path / "cache").iterdir()}


def add_function(root):
    (root / "n.py").write_text("def g():\n    return 1\n")
    (root / "tests/test_n.py").write_text("from n import g\n\n\ndef test_g():\n    assert g() == 1\n")


def test_the_trunk_records_and_a_pull_request_only_restores(installed, tmp_path):
    event = pull_request(tmp_path, add_function, add_readme, "--depth=1")
    recorded = Runner(tmp_path / "1", installed | on_the_trunk(tmp_path, event), tmp_path).job(
        tmp_path / "trunk"
    )
    before = cached(tmp_path)
    assert "after running 2 tests" in recorded and len(before) == 1
    assert judge(tmp_path, installed | event) == "verified"
    assert "2 results reused" in (tmp_path / "summary").read_text()
    assert cached(tmp_path) == before

    (tmp_path / "cache" / next(iter(before))).write_bytes(b"damaged")
    printed = Runner(tmp_path / "2", installed | event, tmp_path).job(tmp_path / "checkout")
    assert "::warning" in printed and printed.endswith("verified\n")


@pytest.mark.parametrize(
    ("changes", "records"),
    [
        ({}, True),
        ({"github.event_name": "schedule"}, True),
        ({"github.event_name": "pull_request_target"}, False),
        ({"github.event_name": "workflow_run"}, False),
        ({"github.ref": "refs/heads/pull"}, False),
        ({"github.sha": "0" * 40}, False),
        ({"inputs.cache": "false"}, False),
        ({"inputs.shard": "1/2"}, False),
    ],
)
def test_only_the_default_branch_itself_may_write_the_cache(tmp_path, changes, records):
    values = on_the_trunk(tmp_path, pull_request(tmp_path, add_function, add_readme))
    runner = Runner(tmp_path, values | {"inputs.base": "HEAD"} | changes)
    assert runner.run("plan", tmp_path / "trunk").returncode == 0
    savers = [step for step in STEPS.values() if re.match(r"actions/cache(/save)?@", step.get("uses", ""))]
    assert [runner.holds(step["if"]) for step in savers] == [records]


@pytest.mark.parametrize("expression", VERDICTS)
def test_shards_leave_their_results_for_the_job_that_judges(installed, tmp_path, expression):
    event = installed | pull_request(
        tmp_path, lambda root: set_body(root, expression), add_readme, "--depth=1"
    )
    for number in "12":
        shard = Runner(tmp_path / number, event | {"inputs.shard": f"{number}/2"}, tmp_path)
        assert f"Shard {number}/2 ran 1 test." in shard.job(tmp_path / "checkout")
    assert judge(tmp_path, event | {"inputs.shards": "true"}) == VERDICTS[expression]
    assert expression == WRONG or "2 results reused" in (tmp_path / "summary").read_text()


def test_the_gitlab_recipe_records_and_then_judges_with_those_results(installed, tmp_path):
    """A server on loopback stands for GitLab's interface to artifacts."""
    script = yaml.safe_load((ROOT / "docs/gitlab-ci.yml").read_text())[".assay"]["script"]
    event = pull_request(tmp_path, add_function, add_readme)
    on_the_trunk(tmp_path, event)
    (artifacts := tmp_path / "api/projects/7/jobs/artifacts/trunk/raw").mkdir(parents=True)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "api"))
    Thread(target=server.serve_forever, daemon=True).start()

    def job(folder, source):
        variables = {
            "assay": installed["steps.install.outputs.assay"],
            "ASSAY_HOME": str(tmp_path / source),
            "CI_API_V4_URL": f"http://127.0.0.1:{server.server_port}",
            "CI_PROJECT_ID": "7",
            "CI_DEFAULT_BRANCH": "trunk",
            "CI_PIPELINE_SOURCE": source,
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": event["github.event.pull_request.base.sha"],
            "no_proxy": "127.0.0.1",
        }
        command = ["bash", "-ec", "\n".join(script)]
        return subprocess.check_output(command, cwd=tmp_path / folder, env=os.environ | variables, text=True)

    with server:
        try:
            assert "No recorded results" in job("trunk", "push")
            shutil.move(tmp_path / "trunk/assay-map.gz", artifacts)
            assert "2 results reused" in job("checkout", "merge_request_event")
        finally:
            server.shutdown()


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
