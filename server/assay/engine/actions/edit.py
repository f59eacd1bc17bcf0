"""The one path of fix, generate and refine: from a request, through baseline and loop, to a report."""

import asyncio

from assay.core.events import Listener
from assay.core.outcome import Outcome
from assay.core.question import LEAVE
from assay.core.task import Request, Task
from assay.engine.actions import fix, follow_up, generate, refine
from assay.engine.actions.rebase import rebase
from assay.engine.diagnosis.problem import Problem
from assay.engine.diagnosis.suspects import problem_from_words
from assay.engine.lifecycle import finish_run, start_of, start_run
from assay.engine.questions.asking import TIDY
from assay.engine.request.parsing import ParsedRequest, parse_request
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.session import Session
from assay.engine.solving.solve import solve
from assay.history.answers import read_answer, remember_question
from assay.proposers.models.link import load_ahead


async def edit(
    session: Session,
    request: Request,
    listener: Listener | None = None,
    trace_id: str | None = None,
    *,
    paid: bool = True,
) -> Outcome:
    """With `paid` false, a model that costs money is left out."""
    asked = parse_request(session, request)
    models = session.models(paid)
    async with start_run(session, start_of(asked.task), listener, trace_id, models) as run:
        if models and (asked.task.prompt or asked.task.action == "generate"):
            # Importing the model's libraries would slow the copying of the workspace, which the first tests wait for.
            await run.checks.tester.prepare(session.snapshot)
            load_ahead(models.first, session.settings)
        problem = await _first_problem(run, asked)
        if isinstance(problem, Result):  # The baseline shows nothing to solve.
            result = problem
        else:
            result = await solve(run, problem)
            if problem.find_next:
                result = await fix.solve_the_rest(run, problem, result)
            elif asked.task.action == "generate" and not (asked.task.anywhere or asked.earlier):
                result = await generate.add_tests(run, result)
        outcome = await finish_run(run, result)
    if outcome.question:
        remember_question(session.settings, session.root, outcome.question, outcome.report.choices)
        # The request may carry the answer to this very question, asked on another machine or before the cache
        # was cleared. Its words have a meaning here only now, so the run is made again with that meaning.
        if read_answer(session.settings, session.root, request.answer) != asked.task.answers:
            return await edit(session, request, listener, trace_id, paid=paid)
    # Evidence from before a file was saved, or a branch switched, proves nothing about the files as they are now.
    if outcome.changes and await asyncio.to_thread(session.snapshot.disk.has_moved):
        return await rebase(session.on_current_disk(), outcome, listener)
    return outcome


async def _first_problem(run: Run, asked: ParsedRequest) -> Problem | Result:
    """Take the baseline, and find in it what to solve. If there is nothing, the result says why."""
    task = asked.task
    if asked.earlier:
        found = await follow_up.find_problem(run, asked, asked.earlier)
    elif task.action == "fix":
        found = await fix.find_problem(run, asked)
    elif task.anywhere:
        found = await problem_from_words(run, task)
    elif task.action == "generate":
        found = await generate.find_problem(run, task)
    else:
        found = await refine.find_problem(run, task)
    if isinstance(found, Problem) and LEAVE in found.task.answers:
        return Result.nothing_to_do("Nothing was changed, as you chose.", found.task)
    if isinstance(found, Problem) and TIDY in found.task.answers and found.task.target.kind != "new":
        return await refine.find_problem(run, Task("refine", found.task.targets))
    return found
