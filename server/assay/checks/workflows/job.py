"""The steps of one job, in one shell."""

import json
import math
import os
import platform
import re
import shlex
import time
from dataclasses import dataclass, replace

from assay.checks.workflows.actions import CHECKOUT, action_name, stand_in
from assay.checks.workflows.expressions import ExpressionScope
from assay.checks.workflows.installs import only_installs, write_stand_ins
from assay.checks.workflows.reading import Step, Workflow, WorkflowJob
from assay.checks.workflows.results import JobStatus, StepResult
from assay.checks.workflows.values import UnsupportedError, Value, as_number, as_text, member, truthy
from assay.execution.sandbox import Sandbox
from assay.execution.shell import Ran, Shell

OWN_FOLDER = ".runner"
"""In the shell's home: scripts, stand-ins, and the files through which a step talks to the next."""
SYSTEM = "macOS" if platform.system() == "Darwin" else platform.system()

_JOB_MINUTES = 360
_SHELLS = {
    "": "bash -e {0}",
    "bash": "bash --noprofile --norc -eo pipefail {0}",
    "sh": "sh -e {0}",
    "python": "python {0}",
}
_FILES = ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY")
_OUTCOMES = {"failed": "failure", "tolerated": "failure", "skipped": "skipped"}
_OFFLINE = {"PIP_NO_INDEX": "1", "UV_OFFLINE": "1"}
"""An installer that is called by its path gets past the stand-ins. It should fail at once, and not retry."""
_COMMIT = "git -c user.name=Assay -c user.email=assay@localhost commit -qam Edit"


def assignments(text: str) -> dict[str, str]:
    """The `NAME=value` lines and `NAME<<END` blocks of GITHUB_ENV or GITHUB_OUTPUT."""
    found: dict[str, str] = {}
    lines = iter(text.replace("\r\n", "\n").split("\n"))
    for line in filter(None, lines):
        if not (start := re.match(r"(.+?)(=|<<)(.*)", line)):
            raise ValueError(f"`{line}` is not NAME=value")
        name, sign, rest = start.groups()
        block: list[str] = []
        while sign == "<<" and (part := next(lines, None)) != rest:
            if part is None:
                raise ValueError(f"the value of {name} does not end with {rest}")
            block.append(part)
        found[name] = rest if sign == "=" else "\n".join(block)
    return found


def _variables(scope: ExpressionScope, env: Value) -> dict[str, str]:
    filled = scope.fill(env) or {}
    if not isinstance(filled, dict):
        raise UnsupportedError("`env` is not a mapping")
    return {name: as_text(value) for name, value in filled.items()}


def _seconds(scope: ExpressionScope, minutes: Value) -> float:
    number = _JOB_MINUTES if minutes is None else as_number(scope.fill(minutes))
    if not 0 < number < math.inf:
        raise UnsupportedError("`timeout-minutes` is not a positive number")
    return 60 * number


def _exported(prefix: str, context: Value) -> dict[str, str]:
    items = context.items() if isinstance(context, dict) else ()
    return {f"{prefix}_{key.upper()}": as_text(value) for key, value in items if not isinstance(value, dict)}


def _why_it_failed(ran: Ran) -> str:
    if ran.status is None:
        return "it ran past timeout-minutes"
    missing = ran.status == 127 or "No module named" in ran.output[-300:]
    advice = "; nothing is installed here, so install what it lacks" if missing else ""
    return f"exit status {ran.status}{advice}"


@dataclass(frozen=True)
class JobPlace:
    """Where a job runs."""

    shell: Shell
    sandbox: Sandbox
    deadline: float
    """By `time.monotonic`. It is Assay's own, so reaching it is no fault of the code."""


class JobRun:
    def __init__(self, place: JobPlace, workflow: Workflow, job: WorkflowJob, scope: ExpressionScope) -> None:
        self._place, self._shell, self._job = place, place.shell, job
        self._defaults = job.defaults.run, workflow.defaults.run
        self._own = place.shell.home / OWN_FOLDER
        self._ends = time.monotonic() + _seconds(scope, job.timeout_minutes)
        arch = "ARM64" if platform.machine() in ("arm64", "aarch64") else "X64"
        temporary = place.shell.home / "temp"
        self._base = scope.adding(
            runner={"name": "assay", "os": SYSTEM, "arch": arch, "temp": str(temporary)}
        )
        self._env = _variables(self._base, workflow.env)
        self._env |= _variables(self._base.adding(env={**self._env}), job.env)
        self._path: list[str] = []
        self._by_id: dict[str, Value] = {}
        self.steps: list[StepResult] = []
        # Nothing has run yet, so these can be written from outside.
        temporary.mkdir()
        write_stand_ins(self._own / "bin", self._own / "installs", place.shell.path)
        (self._own / "event.json").write_text(json.dumps(member(scope.contexts["github"], "event")))

    @property
    def _scope(self) -> ExpressionScope:
        failed = any(step.status == "failed" for step in self.steps)
        job: Value = {"status": "failure" if failed else "success"}
        scope = self._base.adding(env={**self._env}, steps=self._by_id, job=job)
        return replace(scope, succeeded=not failed, failed=failed)

    def outputs(self) -> dict[str, str]:
        return {name: self._scope.text(value) for name, value in self._job.outputs.items()}

    def status(self) -> JobStatus:
        statuses = {step.status for step in self.steps}
        if "failed" in statuses:
            return "tolerated" if truthy(self._base.fill(self._job.continue_on_error)) else "failed"
        if "unsupported" in statuses:
            return "incomplete"
        return "tolerated" if "tolerated" in statuses else "passed" if "passed" in statuses else "skipped"

    async def take(self, step: Step) -> None:
        """Steps that GitHub runs side by side run in turn, so there is never one left to wait for."""
        scope, env = self._scope, {**self._env}
        plain_group = step.parallel and step.model_fields_set <= {"parallel", "name"}
        for one in step.parallel if plain_group else () if step.only_waits else (step,):
            await self._take_one(one, scope, env)

    async def _take_one(self, step: Step, scope: ExpressionScope, env: dict[str, str]) -> None:
        began, outputs = time.monotonic(), dict[str, str]()
        result = StepResult(name=step.title, status="skipped")
        try:
            env = env | _variables(scope, step.env)
            scope = scope.adding(env={**env})
            result.name = scope.text(step.name) or result.name
            if not scope.holds(step.condition):
                result.detail = (
                    "an earlier step failed" if scope.failed else f"`if: {step.condition}` is false"
                )
            elif step.uses:
                await self._use(step, scope, result)
            elif step.run:
                outputs = await self._run(step, scope, env, result)
            else:
                raise UnsupportedError("this kind of step is not supported")
            if result.status == "failed" and truthy(scope.fill(step.continue_on_error)):
                result.status = "tolerated"
        except UnsupportedError as error:
            result.status, result.detail = (
                "failed" if result.status == "failed" else "unsupported",
                str(error),
            )
        result.seconds = round(time.monotonic() - began, 3)
        self.steps.append(result)
        if step.id:
            outcome = _OUTCOMES.get(result.status, "success")
            conclusion = "success" if result.status == "tolerated" else outcome
            self._by_id[step.id] = {"outputs": {**outputs}, "outcome": outcome, "conclusion": conclusion}

    async def _use(self, step: Step, scope: ExpressionScope, result: StepResult) -> None:
        sandbox = self._place.sandbox
        result.status, result.detail = stand_in(
            step.uses, scope.fill(step.inputs), sandbox.interpreter.version
        )
        scripts = (one.run for other in self._job.steps for one in (other, *other.parallel))
        looks = any(re.search(r"\bgit\s.*\b(diff|status)\b", script) for script in scripts)
        if looks and action_name(step.uses) == CHECKOUT and sandbox.mirror.repository:
            # On GitHub the edit would be committed, so `git diff --exit-code` must not see it.
            await self._shell.run(_COMMIT.split(), seconds=60, cwd=str(sandbox.root))

    def _command(self, step: Step, scope: ExpressionScope, script: str) -> list[str]:
        name = scope.text(step.shell or self._defaults[0].shell or self._defaults[1].shell)
        try:
            words = shlex.split(_SHELLS.get(name, name))
        except ValueError:
            words = []
        if not any("{0}" in word for word in words):
            raise UnsupportedError(f"the shell {name} is not supported")
        return [word.replace("{0}", script) for word in words]

    def _environment(self, scope: ExpressionScope, env: dict[str, str]) -> dict[str, str]:
        path = [*self._path, str(self._own / "bin"), env.get("PATH") or self._shell.path]
        return {
            "CI": "true",
            **_OFFLINE,
            **env,
            **_exported("GITHUB", scope.contexts["github"]),
            **_exported("RUNNER", scope.contexts["runner"]),
            **{name: str(self._own / name) for name in _FILES},
            "GITHUB_EVENT_PATH": str(self._own / "event.json"),
            "PATH": os.pathsep.join(path),
        }

    async def _run(
        self, step: Step, scope: ExpressionScope, env: dict[str, str], result: StepResult
    ) -> dict[str, str]:
        """Returns the step's outputs."""
        shell, own, script = self._shell, self._own, scope.text(step.run)
        file = own / f"step-{len(self.steps)}"
        command = self._command(step, scope, str(file))
        folders = (step.working_directory, *(defaults.working_directory for defaults in self._defaults))
        folder = self._place.sandbox.root / scope.text(next(filter(None, folders), ""))
        allowed = min(_seconds(scope, step.timeout_minutes), self._ends - time.monotonic())
        left = self._place.deadline - time.monotonic()
        ran = Ran(None, "")
        if (seconds := min(allowed, left)) > 0:
            await shell.write({file: script, **{own / name: "" for name in (*_FILES, "installs")}})
            ran = await shell.run(
                command, seconds=seconds, cwd=str(folder), env=self._environment(scope, env)
            )
            result.installs = (await shell.read(own / "installs") or "").splitlines()
        result.output = ran.output
        if ran.status is None and left < allowed:
            raise UnsupportedError("it did not finish within test_budget")
        if ran.status != 0:
            result.status, result.detail = "failed", _why_it_failed(ran)
        else:
            result.status = "passed over" if result.installs and only_installs(script) else "passed"
        try:
            return await self._hand_on() if seconds > 0 else {}
        except ValueError as error:
            result.status, result.detail = "failed", f"in GITHUB_ENV or GITHUB_OUTPUT, {error}"
            return {}

    async def _hand_on(self) -> dict[str, str]:
        env, outputs, path = [await self._shell.read(self._own / name) or "" for name in _FILES[:3]]
        self._path[:0] = reversed([line for line in path.splitlines() if line])
        self._env |= assignments(env)
        return assignments(outputs)
