"""Explaining a failure: the evidence, and then a model's reading of it, marked as such."""

from assay.core.events import Listener, Started
from assay.core.markdown import escaped, fenced, inert
from assay.core.task import Request, is_about_tests
from assay.core.text import split_lines
from assay.engine.diagnosis.from_tests import ProblemsFromTests
from assay.engine.diagnosis.in_file import ProblemsInFile
from assay.engine.diagnosis.problem import Problem
from assay.engine.lifecycle import finish_run, start_run
from assay.engine.request.parsing import ParsedRequest, task_on_existing_code
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.session import Session
from assay.engine.solving.case import case_for
from assay.proposers.prompting.explain import explain_failure
from assay.testing.fault_localization import suspect_lines

_SHOWN = 3


async def explain(session: Session, request: Request, listener: Listener | None = None) -> str:
    """Markdown on what fails at the request's place, and why."""
    async with start_run(
        session, Started("fix", "", request.prompt), listener, models=session.models()
    ) as run:
        found = await _first_problem(run, ParsedRequest(request, task_on_existing_code(session, request)))
        if isinstance(found, Result):
            await finish_run(run, found)
            return escaped(found.message)
        parts, case = [_evidence_of(found)], case_for(run, found)
        if run.models:
            parts.append(f"## What {escaped(run.models.first.label)} makes of it (not checked)")
            parts.append(inert(await explain_failure(case)))
        message = "Explained, and nothing was changed."
        await finish_run(run, Result(found.task, found.baseline, case.goal, message=message))
        return "\n\n".join(parts)


async def _first_problem(run: Run, asked: ParsedRequest) -> Problem | Result:
    """What a fix would start with. On a failing test, that is the code which it tests, whatever the prompt."""
    if is_about_tests(asked.task.targets) and (
        problem := await ProblemsFromTests(run, asked).find(run.snapshot)
    ):
        return problem
    return await ProblemsInFile(run, asked).first()


def _evidence_of(problem: Problem) -> str:
    snapshot, baseline = problem.snapshot, problem.baseline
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
