"""`assay.generateTests`: a model's tests for one function. Only those that pass and catch a seeded bug are offered."""

from dataclasses import replace

from assay.core.errors import InputError
from assay.core.events import Listener
from assay.core.outcome import Outcome
from assay.core.task import Candidate, Request, Task
from assay.engine.actions.strengthen import strengthen
from assay.engine.lifecycle import finish_run, start_of, start_run
from assay.engine.new_tests.drafter import drafter_for
from assay.engine.new_tests.offer import note_left_out, verify_tests
from assay.engine.request.parsing import task_on_existing_code
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.session import Session


async def write_tests(
    session: Session, request: Request, listener: Listener | None = None, trace_id: str | None = None
) -> Outcome:
    """The tests are at best `unproven`. With no model, they are recorded from the code, as by strengthen."""
    task = task_on_existing_code(session, request)
    if task.target.kind != "function":
        raise InputError("There is no function here to test. Put the cursor in one.")
    if not (models := session.models()):
        return await strengthen(session, request, listener, trace_id)
    started = replace(start_of(task), action="generate")
    async with start_run(session, started, listener, trace_id, models) as run:
        return await finish_run(run, await _ask_until_some_pass(run, task))


async def _ask_until_some_pass(run: Run, task: Task) -> Result:
    drafter, mutants = drafter_for(run, run.snapshot, task)
    objections: tuple[str, ...] = ()  # To the model's last try, which its next try is told of.
    for _ in range(run.settings.max_rounds):
        if run.budget.exhausted():
            break
        kept = await drafter.from_model(mutants, objections)
        objections = kept.objections
        if kept.texts:
            tests = Candidate(kept.texts, "agent", "new tests", by_model=True)
            result = await verify_tests(run, tests, task.prompt)
            if result.passed:
                note_left_out(run, objections)
                return result
            objections = result.evidence.objections
    message = " ".join([f"No test for {task.target.name} passed.", *objections[:1]])
    return Result(replace(task, action="generate"), message=message)
