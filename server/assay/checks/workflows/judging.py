"""The workflows as the last check before `verified`."""

import asyncio
from collections.abc import Iterator

from assay.checks.workflows.deploys import may_be_a_check
from assay.checks.workflows.head import read_head
from assay.checks.workflows.reading import FOLDER, read_workflows, workflow_files
from assay.checks.workflows.results import CiReport, JobResult, StepResult
from assay.checks.workflows.running import WorkflowOrder, run_workflows
from assay.checks.workflows.triggers import USUAL_BRANCHES, Trigger, likely_triggers
from assay.core.errors import InputError
from assay.core.finding import Finding, gap, note, reject
from assay.core.snapshot import Snapshot
from assay.core.wording import listed
from assay.testing.tester import Tester

_LAST_LINES = 12
_Key = tuple[str, str, str, int, str]


def _steps(report: CiReport) -> Iterator[tuple[_Key, JobResult, StepResult]]:
    for job in report.jobs:
        for number, step in enumerate(job.steps):
            yield (job.workflow, job.id, job.name, number, step.name), job, step


def _failures(after: CiReport, before: CiReport | None) -> tuple[list[str], list[str]]:
    """The objections, and the gaps."""
    objections: list[str] = []
    gaps: list[str] = []
    earlier = {key: step.status for key, _, step in _steps(before)} if before else {}
    for key, job, step in _steps(after):
        if step.status != "failed" or job.status != "failed":
            continue
        name = f"workflow step {job.title} / {step.name}"
        if earlier.get(key) == "passed":
            lines = step.last_lines(_LAST_LINES)
            objections.append(
                "\n  ".join([f"The {name} passed before, and now fails ({step.detail}):", *lines])
            )
        elif earlier.get(key) == "failed":
            gaps.append(f"the {name} fails with and without the edit")
        else:
            gaps.append(f"the {name} fails, and did not run without the edit")
    return objections, gaps


def _gaps(report: CiReport, snapshot: Snapshot, edited: Snapshot) -> Iterator[str]:
    if any(snapshot.get(path) != edited.get(path) for path in workflow_files(edited)):
        yield "it changes a workflow, and a workflow cannot prove itself"
    workflows = read_workflows(edited)
    missing = [part for job in report.jobs if not job.deploy for part in job.unsupported()]
    missing += [
        f"{job.title} ({job.detail})"
        for job in report.jobs
        if job.status == "held" and may_be_a_check(job.id, workflows[job.workflow].jobs[job.id])
    ]
    if missing:
        yield f"part of the workflow did not run: {listed(missing)}"
    if report.verdict == "nothing ran":
        yield "no step of the workflow ran and passed"


def _notes(report: CiReport) -> Iterator[str]:
    idle = [job.title for job in report.jobs if job.status in ("skipped", "held")]
    idle += [f"{job.title} / {step.name}" for _, job, step in _steps(report) if step.status == "skipped"]
    idle += [note.partition(" did not run")[0] for note in report.notes if " did not run" in note]
    tolerated = [job.title for job in report.jobs if job.status == "tolerated"]
    others = [part.detail for job in report.jobs for part in (job, *job.steps) if ", not " in part.detail]
    for heading, items in (("not run", idle), ("allowed to fail, and did", tolerated), ("used", others)):
        if items:
            yield f"Workflow, {heading}: {listed(list(dict.fromkeys(items)), 6)}."


async def check_workflows(tester: Tester, snapshot: Snapshot, edited: Snapshot) -> tuple[str, list[Finding]]:
    """A summary, and the findings."""
    if not workflow_files(edited):
        return "no workflow", [gap("did-not-run", f"the setting `ci` is on, and {FOLDER} has no workflow")]
    head = await asyncio.to_thread(read_head, tester.state.project.root)
    # The edit is bound for the main branch in the end, so what runs only there counts too.
    triggers = (*likely_triggers(head), *(Trigger("push", branch) for branch in USUAL_BRANCHES))
    order = WorkflowOrder(head, triggers, deploy=False, seconds=tester.limits.total)

    async def run(code: Snapshot) -> CiReport | InputError:
        try:
            return await tester.state.cache.get(
                code, ("ci", order), lambda: run_workflows(tester, code, order)
            )
        except InputError as error:
            return error

    after = await run(edited)
    if isinstance(after, InputError):
        return "did not run", [
            gap("did-not-run", f"the workflow did not run: {str(after).removesuffix('.')}")
        ]
    before = await run(snapshot) if after.verdict == "failed" else None
    objections, gaps = _failures(after, before if isinstance(before, CiReport) else None)
    notes = [] if after.verdict == "failed" else [f"Workflow: {after.message.partition('.')[0]}."]
    gaps += _gaps(after, snapshot, edited)
    return after.message, [
        *(reject("step-failed", text) for text in objections),
        *(gap("step-unproven", text) for text in gaps),
        *(note("workflow", text) for text in (*notes, *_notes(after))),
    ]
