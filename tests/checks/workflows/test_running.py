"""Workflows in the sandbox."""

import json
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

from assay.checks.workflows.head import read_head
from assay.checks.workflows.running import WorkflowOrder, run_workflows
from assay.checks.workflows.triggers import likely_triggers
from assay.core.errors import InputError
from assay.execution.sandbox_levels import available_levels
from projects import cli, commit, contents, git, write

pytestmark = pytest.mark.skipif(available_levels() == ["copy"], reason="no sandbox works on this machine")

FIXTURE = Path(__file__).parents[3] / "fixtures" / "workflow"


async def run(workspace, text, job=None, seconds=60, **flags):
    write(workspace.root, f"-- .github/workflows/ci.yml --\non: push\n{textwrap.dedent(text)}")
    session, head = workspace.open(**flags), read_head(workspace.root)
    order = WorkflowOrder(head, likely_triggers(head), job, seconds=seconds)
    return await run_workflows((await session.checks()).tester, session.snapshot, order)


def statuses(parts):
    return [part.status for part in parts]


@pytest.fixture
def fixture(tmp_path):
    root = shutil.copytree(FIXTURE, tmp_path / "postage")
    workflow = root / ".github/workflows/ci.yml"
    workflow.write_text(workflow.read_text().replace('"3.11", "3.12"', "3.10"))
    commit(root)
    git(root, "branch", "-M", "main")
    return root


def test_a_good_edit_is_deployed(fixture):
    before = contents(fixture)
    done = cli("ci", "--patch", "edits/good.patch", "--json", cwd=fixture)
    report = json.loads(done.stdout)
    test, deploy = report["jobs"]
    assert (done.returncode, report["verdict"], test["name"]) == (0, "passed", "test (3.10)")
    assert "not the 3.10 that it asks for" in test["steps"][1]["detail"]
    assert "2 passed" in test["steps"][3]["output"]
    assert contents(Path(deploy["folder"])) == {"workspace/site/prices.txt": b"100 100 180\n"}
    assert contents(fixture) == before


def test_a_bad_edit_is_not_deployed(fixture, tmp_path):
    done = cli("ci", "--patch", "edits/bad.patch", cwd=fixture, env={"ASSAY_HOME": str(tmp_path / "home")})
    assert done.returncode == 1
    assert "assert 140 == 100" in done.stdout and "deploy, on push to main: held" in done.stdout
    assert not list(tmp_path.rglob("prices.txt"))


async def test_values_pass_between_steps_and_jobs(each_sandbox):
    workflow = """
        env: {A: workflow, B: workflow, C: workflow}
        defaults: {run: {working-directory: sub}}
        jobs:
          use:
            needs: make
            strategy: {matrix: {n: "${{ fromJSON(needs.make.outputs.list) }}"}}
            steps:
              - {shell: python, working-directory: ., run: "import os; print(${{ matrix.n }}, os.listdir('sub'))"}
          make:
            env: {B: job, C: job}
            outputs: {list: "${{ steps.first.outputs.list }}"}
            steps:
              - id: first
                run: |
                  printf 'list<<END\\n[1,\\n2]\\nEND\\n' >> "$GITHUB_OUTPUT"
                  echo D=handed >> "$GITHUB_ENV"
                  printf '#!/bin/sh\\necho tool' > tool && chmod +x tool && pwd >> "$GITHUB_PATH"
              - env: {C: step}
                run: echo $A $B $C ${{ env.D }} $(tool) $GITHUB_REF_NAME $CI "[${{ secrets.KEY }}]"
        """
    each_sandbox.write("-- sub/kept --\n")
    if each_sandbox.flags["sandbox"] == "copy":
        with pytest.raises(InputError, match="cannot confine a shell step"):
            await run(each_sandbox, workflow)
        return
    report = await run(each_sandbox, workflow)
    outputs = [job.steps[-1].output for job in report.jobs]
    assert outputs == ["workflow job step handed tool main true []\n", "1 ['kept']\n", "2 ['kept']\n"]
    assert "ci.yml: secrets and repository variables are empty here" in report.notes


async def test_failures_and_conditions(workspace):
    report = await run(
        workspace,
        """
        jobs:
          a:
            steps:
              - run: false | true
              - {id: soft, run: false | true, shell: bash, continue-on-error: true}
              - {if: "steps.soft.outcome == 'failure'", run: sleep 600, timeout-minutes: 0.001}
              - run: echo never
              - {if: failure(), run: echo tidy}
          b: {needs: a, steps: [run: echo never]}
          c: {needs: b, if: failure(), steps: [run: "test ${{ needs.b.result }} = skipped"]}
        """,
    )
    assert statuses(report.jobs[0].steps) == ["passed", "tolerated", "failed", "skipped", "passed"]
    assert (report.verdict, statuses(report.jobs)) == ("failed", ["failed", "skipped", "passed"])


async def test_installs_are_named_and_the_rest_of_the_step_runs(workspace):
    workspace.flags |= {"python": sys.executable}
    workspace.write("-- show.py --\nimport sys; print(sys.prefix)\n")
    script = "sudo apt-get -y install jq; sh -c 'pip install x'; uv run --with y --frozen show.py; poetry run echo hi"
    (step,) = (await run(workspace, f'jobs: {{a: {{steps: [run: "{script}"]}}}}')).jobs[0].steps
    assert (step.status, step.installs) == ("passed", ["apt-get -y install jq", "pip install x"])
    assert step.output == f"{sys.prefix}\nhi\n"


async def test_a_run_in_which_nothing_real_ran_is_no_pass(workspace):
    report = await run(
        workspace,
        """
        jobs:
          a:
            typo: 1
            steps: [uses: actions/checkout@v5, run: pip install ., uses: some/tests@v1, {run: x, shell: pwsh}]
          b: {runs-on: windows-latest, steps: [run: echo]}
          c: {services: {db: {image: postgres}}, steps: [run: echo]}
          d: {uses: ./.github/workflows/other.yml}
          e: {if: "what(", steps: [run: echo]}
        """,
    )
    assert report.verdict == "nothing ran"
    assert statuses(report.jobs) == ["incomplete", *["unsupported"] * 4]
    assert statuses(report.jobs[0].steps) == ["stand-in", "passed over", "unsupported", "unsupported"]
    assert "ci.yml: no effect here: jobs.a.typo" in report.notes


@pytest.mark.parametrize(
    ("test", "deploys"),
    [
        ("{steps: [run: 'true']}", True),
        ("{steps: [run: 'false']}", False),
        ("{continue-on-error: true, steps: [run: 'false']}", False),
        ("{steps: [run: 'true', {run: 'false', continue-on-error: true}]}", False),
        ("{steps: [run: 'true', uses: some/tests@v1]}", False),
        ("{steps: [run: pip install .]}", False),
        ("{if: false, steps: [run: 'true']}", False),
    ],
)
async def test_a_deploy_waits_for_every_other_job_whatever_it_says(workspace, test, deploys):
    workflow = f"""
        jobs:
          publishDocs: {{if: always(), steps: [run: "echo up > ~/site; ln -s /etc/passwd link"]}}
          smoke: {{needs: publishDocs, if: always(), steps: [run: 'true']}}
          test: {test}
          alarm: {{needs: test, if: failure(), steps: [run: 'true']}}
        """
    deploy, smoke = (await run(workspace, workflow)).jobs[2:]
    assert statuses([deploy, smoke]) == ["passed" if deploys else "held"] * 2
    assert (deploy.folder and contents(Path(deploy.folder))) == ({"home/site": b"up\n"} if deploys else None)


async def test_one_job(workspace):
    workflow = """
        jobs:
          a: {steps: [run: 'true']}
          b: {steps: [run: 'false']}
          live: {environment: live, steps: [run: 'true']}
        """
    assert statuses((await run(workspace, workflow, "a")).jobs) == ["passed"]
    assert statuses((await run(workspace, workflow, "live")).jobs) == ["passed", "failed", "held"]
    with pytest.raises(InputError, match="no job z"):
        await run(workspace, workflow, "z")


async def test_a_deploy_that_failed_holds_the_next(workspace):
    jobs = (
        "{a: {steps: [run: 'true']}, release-tests: {steps: [run: 'false']}, deploy: {steps: [run: 'true']}}"
    )
    assert statuses((await run(workspace, f"jobs: {jobs}")).jobs) == ["passed", "failed", "held"]


async def test_our_own_time_limit_is_no_failure_and_no_pass(workspace):
    report = await run(workspace, "jobs: {a: {steps: [run: sleep 600]}}", seconds=0.2)
    assert (report.verdict, statuses(report.jobs)) == ("nothing ran", ["incomplete"])


def test_output_is_redacted_and_cannot_steer_the_terminal(tmp_path):
    write(
        tmp_path,
        """
        -- pyproject.toml --
        -- .env --
        API_TOKEN=hunter2hunter2
        -- .github/workflows/ci.yml --
        on: push
        jobs: {a: {steps: [run: 'cat .env; printf "\\033[2J"; exit 1']}}
        """,
    )
    done = cli("ci", cwd=tmp_path)
    assert done.returncode == 1
    assert "hunter2" not in done.stdout
    assert "API_TOKEN=<private-1>" in done.stdout and "\\x1b[2J" in done.stdout


def test_no_workflow_is_bad_input(tmp_path):
    done = cli("ci", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "no workflow in .github/workflows" in done.stderr


async def test_steps_that_run_side_by_side_run_in_turn_or_are_named(workspace):
    write(workspace.root, "-- .github/workflows/later.yml --\non: release\njobs: {a: {novel: true}}\n")
    report = await run(
        workspace,
        """
        jobs:
          together:
            steps:
              - {id: slow, background: true, run: echo n=1 >> $GITHUB_OUTPUT}
              - wait: slow
              - parallel:
                  - run: exit ${{ case(steps.slow.outputs.n == 2, 2, steps.slow.outputs.n == 1, 7, 0) }}
                  - run: "true"
              - wait-all:
              - run: "true"
          served:
            steps: [{id: db, background: true, run: sleep 999}, {run: "true"}, {cancel: db}, {wait-all: true}]
          newer:
            steps: [{run: "true"}, {teleport: there}]
        """,
    )
    together, served, newer = report.jobs
    assert statuses(together.steps) == ["passed", "failed", "passed", "skipped"]
    assert together.steps[1].detail == "exit status 7"
    assert served.status == "unsupported" and "sleep 999 must run in the background" in served.detail
    assert [*newer.unsupported()] == ["ci.yml: newer / teleport (this kind of step is not supported)"]
    assert any("later.yml did not run" in note for note in report.notes)
