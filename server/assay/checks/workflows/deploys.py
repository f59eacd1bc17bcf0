"""Which jobs deploy, when they may, and where what they write is kept.

A job that was skipped, ran only in part, or failed under `continue-on-error` holds a deploy back. One that was
skipped by `if: failure()` does not.
"""

import re
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from assay.checks.workflows.expressions import status_calls
from assay.checks.workflows.reading import Workflow, WorkflowJob
from assay.checks.workflows.results import JobResult
from assay.core.errors import cannot_write
from assay.execution.mirror import remove

_KEPT = 20
_SHORT_OF_PASSING = {"failed": "failed", "tolerated": "had a failure", "incomplete": "ran only in part"}


def _words(name: str, job: WorkflowJob) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\$\{\{.*?\}\}|[\W_]", " ", f"{name} {job.name}").lower()


def is_deploy(name: str, job: WorkflowJob) -> bool:
    return bool(job.environment or re.search(r"\b(deploy|publish|release)", _words(name, job)))


def may_be_a_check(name: str, job: WorkflowJob) -> bool:
    """As `test-and-deploy` may."""
    return bool(re.search(r"\b(test|lint|check)(s|ing)?\b", _words(name, job)))


def comes_late(workflow: Workflow, name: str) -> bool:
    """Whether it is a deploy job, or needs one."""
    return any(is_deploy(other, workflow.jobs[other]) for other in (name, *workflow.ancestors(name)))


def reason_to_hold(earlier: Iterable[tuple[WorkflowJob, JobResult]]) -> str | None:
    """Why a deploy must not follow these jobs, whatever its own `if` says."""
    passed = False
    for job, result in earlier:
        # A job that only reports a failure is skipped exactly when all is well.
        idle = result.status == "skipped" and not result.steps and status_calls(job.condition) == {"failure"}
        if result.status != "passed" and not idle:
            return f"{result.name} {_SHORT_OF_PASSING.get(result.status, 'did not run')}"
        passed |= result.status == "passed"
    return None if passed else "no other job has passed"


def new_folder(cache: Path, job: str) -> Path:
    parent = cache / "deploys"
    prefix = time.strftime("%Y%m%d-%H%M%S-") + re.sub(r"[^\w-]", "_", job)[:40] + "-"
    try:
        parent.mkdir(parents=True, exist_ok=True)
        for old in sorted(parent.iterdir())[: 1 - _KEPT]:
            with suppress(OSError):
                remove(old)
        return Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    except OSError as error:
        raise cannot_write(parent, error) from None
