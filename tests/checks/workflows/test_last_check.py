"""The setting `ci`: workflows as the last check before `verified`."""

import pytest

from assay.checks.workflows.judging import check_workflows
from assay.core.evidence import Evidence
from assay.execution.sandbox_levels import available_levels
from projects import commit

pytestmark = pytest.mark.skipif(available_levels() == ["copy"], reason="no sandbox works on this machine")

WORKFLOW = ".github/workflows/ci.yml"
PROJECT = """
-- shop.py --
def double(n: int) -> int:
    return n * 2
-- test_shop.py --
from shop import double


def test_double():
    assert double(2) == 4
"""


def with_jobs(workspace, jobs):
    return workspace.write(PROJECT).write(f"-- {WORKFLOW} --\non: push\njobs: {jobs}\n")


async def check(workspace, texts=None, **flags):
    session = workspace.open(**flags)
    edited = session.snapshot.with_texts(texts or {"shop.py": "def double(n):\n    return n + n\n"})
    return Evidence(
        tuple((await check_workflows((await session.checks()).tester, session.snapshot, edited))[1])
    )


async def test_the_workflow_rejects_what_the_tests_miss(workspace, tmp_path):
    steps = [
        "uses: actions/checkout@v5",
        "run: git diff --exit-code",
        "{name: Three, run: python -c 'import shop; assert shop.double(3) == 6'}",
    ]
    with_jobs(workspace, f"{{test: {{steps: [{', '.join(steps)}]}}, deploy: {{steps: [run: 'false']}}}}")
    commit(workspace.root)
    bad = await workspace.verify("shop.py", "n * 2", "n * n", ci=True)
    assert bad.verdict == "failed"
    assert "ci.yml: test / Three passed before, and now fails" in bad.message
    assert "AssertionError" in bad.rounds[0].objections[0]
    good = await workspace.verify("shop.py", "n * 2", "n + n", ci=True)
    assert good.verdict == "verified"
    assert "Workflow, not run: ci.yml: deploy." in good.notes


@pytest.mark.parametrize(
    ("jobs", "gap"),
    [
        ("{a: {steps: [run: 'false']}}", "fails with and without the edit"),
        ("{a: {steps: [run: grep + shop.py, run: 'false']}}", "did not run without the edit"),
        ("{a: {steps: [run: 'true', uses: some/lint@v1]}}", "no stand-in for some/lint"),
        ("{a: {steps: [run: pip install .]}}", "no step of the workflow ran"),
        ("{a: {steps: [run: 'true']}, test-and-deploy: {steps: [run: x]}}", "test-and-deploy"),
        (
            "{a: {steps: [run: 'true']}, release: {steps: [run: x]}, test: {needs: release, steps: [run: x]}}",
            "test (",
        ),
        ("[", "not a valid workflow"),
    ],
)
async def test_what_proves_nothing_is_a_gap(workspace, jobs, gap):
    late = await check(with_jobs(workspace, jobs))
    assert not late.objections and gap in late.gaps[0]


async def test_so_are_no_workflow_no_sandbox_and_an_edited_workflow(workspace):
    assert "has no workflow" in (await check(workspace.write(PROJECT))).gaps[0]
    with_jobs(workspace, "{a: {steps: [run: 'false']}}")
    assert "cannot confine" in (await check(workspace, sandbox="copy")).gaps[0]
    weakened = {WORKFLOW: "on: push\njobs: {a: {steps: [run: 'true']}}"}
    assert "cannot prove itself" in (await check(workspace, weakened)).gaps[0]
