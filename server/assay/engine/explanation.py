"""Explaining a failure: the evidence, and then a model's reading of it, marked as such."""

from assay.core.markdown import escaped, fenced
from assay.core.snapshot import Snapshot
from assay.core.task import Request
from assay.core.text import split_lines
from assay.engine.fixing import first_problem
from assay.engine.goals import Problem
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.solving import case_for
from assay.proposers.prompting.explain import explain_failure
from assay.testing.fault_localization import suspect_lines

_SHOWN = 3


def _evidence_of(snapshot: Snapshot, problem: Problem) -> str:
    baseline = problem.baseline
    parts = [f"# {escaped(str(problem.task.target))}"]
    parts += [fenced(test.describe()) for test in problem.failing[:_SHOWN]]
    parts += [fenced(str(fault)) for fault in problem.faults[:_SHOWN]]
    ranked = list(suspect_lines(problem.failing, baseline.tests.having("passed")))[:_SHOWN]
    if ranked:
        lines = (
            f"{path}:{n}: {''.join(split_lines(snapshot.text(path))[n - 1 : n]).strip()}"
            for path, n in ranked
        )
        parts += [
            "## Lines that the failing tests ran, and the fewest passing ones",
            fenced("\n".join(lines)),
        ]
    return "\n\n".join(parts)


async def explain(run: Run, snapshot: Snapshot, request: Request, path: str) -> tuple[str, Result]:
    problem = await first_problem(run, snapshot, request, path)
    if isinstance(problem, Result):
        return escaped(problem.message), problem
    parts, case = [_evidence_of(snapshot, problem)], case_for(run, snapshot, problem)
    if run.models:
        parts.append(f"## What {escaped(run.models.first.label)} makes of it (not checked)")
        parts += map(escaped, (await explain_failure(case)).split("\n\n"))
    message = "Explained, and nothing was changed."
    return "\n\n".join(parts), Result(problem.task, problem.baseline, case.goal, message=message)
