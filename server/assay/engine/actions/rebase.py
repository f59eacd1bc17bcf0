"""Carrying an edit over to text that the user has changed in the meantime, and verifying it there."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from assay.core import text
from assay.core.events import Listener
from assay.core.outcome import FileEdit, Outcome, Standing
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Task
from assay.engine.lifecycle import finish_run, start_of, start_run
from assay.engine.request.targets import relocate
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.session import Session
from assay.engine.verification.edits import verify_again
from assay.syntax.statement_diff import compare
from assay.syntax.symbols import function_named

_STALE = "The code changed while Assay was working on it, so nothing was edited. Ask again."
_A_DAY = 86_400.0


async def rebase(
    session: Session, earlier: Outcome, listener: Listener | None = None, *, unhurried: bool = False
) -> Outcome:
    """The edit is held to the same goal, by the same verifier. `unhurried` lifts the test budget."""
    if not (earlier.changes and earlier.task):
        return earlier
    if unhurried:
        session = session.with_settings(test_budget=_A_DAY)
    async with start_run(session, start_of(earlier.task), listener, earlier.report.trace_id) as run:
        run.resume(earlier.report)
        run.recall.withheld = list(earlier.withheld)
        return await finish_run(run, await _carry_over(run, earlier.task, earlier))


async def _carry_over(run: Run, task: Task, earlier: Outcome) -> Result:
    task = relocate(run.snapshot, replace(task, targets=earlier.goal.focus))
    if (texts := rebase_texts(run.snapshot, run.root, earlier.changes)) is None:
        return Result(task, message=_STALE)
    # The earlier report has counted this edit as an iteration, and `by_model` keeps it from being counted again.
    edit = Candidate(texts, earlier.report.proposer, by_model=True)
    result = await verify_again(run, task, earlier.goal, edit)
    if not result.passed:
        return replace(result, message=f"{_STALE} {result.message}")
    return replace(result, review=earlier.report.review, question=earlier.question)


def standing(session: Session, outcome: Outcome) -> Standing:
    if rebase_texts(session.snapshot, session.root, outcome.changes) is None:
        return "overtaken"
    return "current" if session.snapshot.inputs() == outcome.inputs else "outdated"


def rebase_texts(snapshot: Snapshot, root: Path, changes: Sequence[FileEdit]) -> dict[str, str | None] | None:
    """The edit's new texts on top of `snapshot`. None if the user changed a line or function that it changes."""
    texts: dict[str, str | None] = {}
    for change in changes:
        path = change.file.relative_to(root).as_posix()
        current = snapshot.get(path)
        if current == change.old:
            texts[path] = change.new
            continue
        if current is None or change.old is None or change.new is None:
            return None
        edited = compare(path, change.old, change.new).functions
        intact = all(_source(change.old, name) == _source(current, name) for name in edited)
        if not intact or (merged := text.rebase(change.old, change.new, current)) is None:
            return None
        texts[path] = merged
    return texts


def _source(module: str, name: str) -> list[str] | None:
    function = function_named(module, name)
    return function and text.split_lines(module)[function.start - 1 : function.end]
