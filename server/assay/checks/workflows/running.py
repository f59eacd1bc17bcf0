"""Choosing the jobs of a project's workflows, and running them one after another."""

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from assay.checks.workflows import deploys
from assay.checks.workflows.expressions import ExpressionScope
from assay.checks.workflows.head import Head
from assay.checks.workflows.job import OWN_FOLDER, SYSTEM, JobPlace, JobRun
from assay.checks.workflows.matrix import Combination, combinations
from assay.checks.workflows.reading import Workflow, WorkflowJob, read_workflows
from assay.checks.workflows.results import CiReport, JobResult, conclude
from assay.checks.workflows.triggers import Trigger, hash_files
from assay.checks.workflows.values import UnsupportedError, Value, as_text, member
from assay.core.errors import InputError
from assay.core.secrets import Redactor
from assay.core.snapshot import Snapshot
from assay.core.wording import listed
from assay.testing.tester import Tester
from assay.workspace.folders import cache_folder

UNCONFINED = (
    "Workflows are not run at the sandbox level `copy`, which cannot confine a shell step. "
    "Use Linux or macOS with ASSAY_SANDBOX=auto; `assay doctor` names the level in force."
)


@dataclass(frozen=True)
class WorkflowOrder:
    """What to run."""

    head: Head
    triggers: Sequence[Trigger]
    """A workflow runs for the first of these that starts it."""
    job: str | None = None
    deploy: bool = True
    seconds: float = math.inf


@dataclass(frozen=True)
class _JobInRun:
    """A job that is to run, with where it comes from."""

    file: str
    workflow: Workflow
    trigger: Trigger
    id: str

    @property
    def job(self) -> WorkflowJob:
        return self.workflow.jobs[self.id]

    @property
    def late(self) -> bool:
        return deploys.comes_late(self.workflow, self.id)

    def result(self, name: str = "") -> JobResult:
        deploy = deploys.is_deploy(self.id, self.job)
        return JobResult(
            workflow=self.file, id=self.id, name=name or self.id, status="skipped", deploy=deploy
        )


def _chosen(entries: list[_JobInRun], name: str) -> list[_JobInRun]:
    """The job, what it needs and, if it deploys, all that must pass first."""
    if not (named := [entry for entry in entries if name in (entry.id, entry.job.name)]):
        known = listed(list(dict.fromkeys(entry.id for entry in entries)), 12)
        raise InputError(
            f"There is no job {name} in the workflows that this event starts. They have: {known}."
        )
    wanted = {(e.file, job) for e in named for job in (e.id, *e.workflow.ancestors(e.id))}
    gated = any(entry.late for entry in named)
    return [entry for entry in entries if (entry.file, entry.id) in wanted or (gated and not entry.late)]


def _outcome(results: Sequence[JobResult]) -> str:
    """A job's `result`, as those that need it see it."""
    if any(result.status == "failed" for result in results):
        return "failure"
    return "success" if any(r.steps or r.status == "unsupported" for r in results) else "skipped"


def _label(entry: _JobInRun, scope: ExpressionScope, combination: Combination) -> str:
    name = scope.text(entry.job.name) or entry.id
    if not combination or "matrix" in entry.job.name:
        return name
    values = (json.dumps(v) if isinstance(v, dict | list) else as_text(v) for v in combination.values())
    return f"{name} ({', '.join(values)})"


def _system(job: WorkflowJob, scope: ExpressionScope) -> str:
    """A word on the machine that the job asks for, if it is not like this one."""
    if job.uses:
        raise UnsupportedError(f"it calls the workflow {job.uses}")
    for key, given in (("container", job.container), ("services", job.services)):
        if scope.fill(given):
            raise UnsupportedError(f"`{key}` needs Docker")
    if service := job.find_service():
        raise UnsupportedError(f"the step {service.title} must run in the background, beside the others")
    labels = json.dumps(scope.fill(job.runs_on)).lower()
    if "windows" in labels:
        raise UnsupportedError("it needs Windows")
    wanted = "macOS" if "macos" in labels else "Linux"
    return "" if wanted == SYSTEM else f"run on {SYSTEM}, not on {wanted}"


def _redacted(job: JobResult, redactor: Redactor) -> JobResult:
    redact, job = redactor.redact, job.model_copy(deep=True)
    job.name, job.detail = redact(job.name), redact(job.detail)
    job.outputs = {redact(name): redact(value) for name, value in job.outputs.items()}
    for step in job.steps:
        step.name, step.detail = redact(step.name), redact(step.detail)
        step.output = redactor.redact_output(step.output)
        step.installs = [*map(redact, step.installs)]
    return job


class _Run:
    def __init__(
        self, tester: Tester, snapshot: Snapshot, order: WorkflowOrder, progress: Callable[[str], None]
    ) -> None:
        self._tester, self._snapshot, self._order, self._progress = tester, snapshot, order, progress
        self._runner = tester.state.runner
        self._deadline = time.monotonic() + order.seconds
        self.done: list[tuple[_JobInRun, JobResult]] = []

    def _results(self, entry: _JobInRun, *jobs: str) -> list[JobResult]:
        return [result for other, result in self.done if other.file == entry.file and other.id in jobs]

    def _scope(self, entry: _JobInRun) -> ExpressionScope:
        needs: dict[str, Value] = {}
        for name in entry.job.needs:
            results = self._results(entry, name)
            outputs: Value = {k: v for result in results for k, v in result.outputs.items() if v}
            needs[name] = {"result": _outcome(results), "outputs": outputs}
        before = [_outcome(self._results(entry, name)) for name in entry.workflow.ancestors(entry.id)]
        github = entry.trigger.context(entry.workflow, self._order.head, str(self._runner.sandbox.root))
        contexts: dict[str, Value] = {
            "github": github | {"job": entry.id},
            "needs": needs,
            "inputs": entry.trigger.inputs(entry.workflow),
            **{name: {} for name in ("secrets", "vars", "matrix", "strategy")},
        }
        succeeded = all(outcome == "success" for outcome in before)
        return ExpressionScope(contexts, partial(hash_files, self._snapshot), succeeded, "failure" in before)

    def _hold(self, entry: _JobInRun) -> str | None:
        ancestors = self._results(entry, *entry.workflow.ancestors(entry.id))
        if held := [result.name for result in ancestors if result.status == "held"]:
            return f"it needs {held[0]}, which was held back"
        if not deploys.is_deploy(entry.id, entry.job):
            return None
        if not self._order.deploy:
            return "it deploys"
        return deploys.reason_to_hold(
            (other.job, result)
            for other, result in self.done
            if not other.late or result in ancestors or result.status in ("failed", "tolerated")
        )

    async def take(self, entry: _JobInRun) -> None:
        scope, result, job = self._scope(entry), entry.result(), entry.job
        try:
            # One that its own `if` would skip even if all had passed is not being held back.
            if (reason := self._hold(entry)) and replace(scope, succeeded=True).holds(job.condition):
                result.status, result.detail = "held", reason
            elif reason or not scope.holds(job.condition):
                own = job.condition and (reason or scope.succeeded)
                result.detail = (
                    f"`if: {job.condition}` is false" if own else "a job that it needs did not pass"
                )
            else:
                every = combinations(member(scope.fill(job.strategy), "matrix"))
                for index, combination in enumerate(every):
                    strategy: Value = {"job-index": index, "job-total": len(every)}
                    own = scope.adding(matrix=combination, strategy=strategy)
                    self.done.append((entry, await self._run(entry, own, combination)))
                return
        except UnsupportedError as error:
            result.status, result.detail = "unsupported", str(error)
        self.done.append((entry, result))

    async def _run(self, entry: _JobInRun, scope: ExpressionScope, combination: Combination) -> JobResult:
        result = entry.result(_label(entry, scope, combination))
        try:
            result.detail = _system(entry.job, scope)
            async with self._runner.shell(self._snapshot) as shell:
                run = JobRun(
                    JobPlace(shell, self._runner.sandbox, self._deadline), entry.workflow, entry.job, scope
                )
                result.steps = run.steps
                for number, step in enumerate(entry.job.steps, 1):
                    self._progress(self._tester.redactor.redact(f"{result.title}, step {number}"))
                    await run.take(step)
                if result.deploy:
                    folder = deploys.new_folder(cache_folder(self._tester.settings), entry.id)
                    await shell.keep_files(folder, but=shell.home / OWN_FOLDER)
                    result.folder = str(folder)
            result.status = run.status()
            if result.status == "skipped":
                result.detail = "none of its steps is one that runs here"
            result.outputs = run.outputs()
        except UnsupportedError as error:
            failed = any(step.status == "failed" for step in result.steps)
            result.status, result.detail = "failed" if failed else "unsupported", str(error)
        return result


def _notes(file: str, workflow: Workflow, trigger: Trigger) -> Iterator[str]:
    filters = [key for key in ("paths", "paths-ignore", "types") if member(workflow.on[trigger.event], key)]
    unknown = (key for key in workflow.unknown_keys() if not key.endswith("run-name"))
    if ignored := [*(f"on.{trigger.event}.{key}" for key in filters), *unknown]:
        yield f"{file}: no effect here: {', '.join(ignored)}"
    if any(word in workflow.model_dump_json() for word in ("secrets.", "secrets[", "vars.", "github.token")):
        yield f"{file}: secrets and repository variables are empty here"


async def run_workflows(
    tester: Tester, snapshot: Snapshot, order: WorkflowOrder, progress: Callable[[str], None] = lambda _: None
) -> CiReport:
    workflows = read_workflows(snapshot, lambda one: any(trigger.starts(one) for trigger in order.triggers))
    sandbox = tester.state.runner.sandbox
    if sandbox.level == "copy":
        raise InputError(UNCONFINED)
    entries: list[_JobInRun] = []
    notes: list[str] = []
    for file, workflow in workflows.items():
        if trigger := next((trigger for trigger in order.triggers if trigger.starts(workflow)), None):
            entries += [_JobInRun(file, workflow, trigger, name) for name in workflow.in_order()]
            notes += _notes(file, workflow, trigger)
        else:
            notes.append(f"{file} did not run: {order.triggers[0]} does not start it")
    if not entries:
        events = ", ".join(dict.fromkeys(event for workflow in workflows.values() for event in workflow.on))
        raise InputError(
            f"No workflow starts on {order.triggers[0]}. Try `assay ci` with --branch, or --event ({events})."
        )
    chosen = _chosen(entries, order.job) if order.job else entries
    if left := [entry.id for entry in entries if entry not in chosen]:
        notes.append(f"Not asked for: {', '.join(left)}")
    if not sandbox.isolated:
        notes.append("This sandbox shares the machine's network, and closes only part of it")
    run = _Run(tester, snapshot, order, progress)
    for entry in sorted(chosen, key=lambda entry: entry.late):
        await run.take(entry)
    jobs = [_redacted(result, tester.redactor) for _, result in run.done]
    verdict, message = conclude(jobs)
    triggers = {entry.file: str(entry.trigger) for entry in chosen}
    return CiReport(
        verdict=verdict, message=message, triggers=triggers, jobs=jobs, notes=notes, sandbox=sandbox.level
    )
