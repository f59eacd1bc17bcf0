"""Carrying an edit over to text that the user has changed in the meantime."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from assay.core.outcome import FileEdit, Outcome
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Target, Task
from assay.core.text import rebase, split_lines
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.solving import judge_again
from assay.engine.targeting import target_of
from assay.syntax.statement_diff import compare
from assay.syntax.symbols import function_named

_STALE = "The code changed while Assay was working on it, so nothing was edited. Ask again."


def _source(text: str, name: str) -> list[str] | None:
    function = function_named(text, name)
    return function and split_lines(text)[function.start - 1 : function.end]


def rebase_texts(snapshot: Snapshot, root: Path, changes: Sequence[FileEdit]) -> dict[str, str | None] | None:
    """The edit's new texts on top of `snapshot`. None if the user changed what it changes."""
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
        if not intact or (merged := rebase(change.old, change.new, current)) is None:
            return None
        texts[path] = merged
    return texts


def relocate(snapshot: Snapshot, task: Task) -> Task:
    """The task with its functions where they are now."""

    def find(target: Target) -> Target:
        function = function_named(snapshot.get(target.path) or "", target.name or "")
        return target_of(target.path, function) if function and target.kind == "function" else target

    return replace(task, targets=tuple(map(find, task.targets)))


async def rebase_edit(run: Run, snapshot: Snapshot, task: Task, earlier: Outcome) -> Result:
    """It is held to the same goal, by the same verifier."""
    run.resume(earlier.report)
    run.recall.withheld = list(earlier.withheld)
    task = relocate(snapshot, replace(task, targets=earlier.goal.focus))
    if (texts := rebase_texts(snapshot, run.root, earlier.changes)) is None:
        return Result(task, message=_STALE)
    # Its rounds have been counted, whoever wrote it.
    candidate = Candidate(texts, earlier.report.proposer, by_model=True)
    result = await judge_again(run, snapshot, task, earlier.goal, candidate)
    if not result.winner:
        return replace(result, message=f"{_STALE} {result.message}")
    return replace(
        result, attempt=replace(result.winner, review=earlier.report.review), question=earlier.question
    )
