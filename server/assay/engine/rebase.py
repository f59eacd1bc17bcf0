"""Carrying an edit over to text that the user has changed in the meantime."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from assay.core.snapshot import Snapshot
from assay.core.task import Target, Task
from assay.core.text import rebase, split_lines
from assay.engine.outcome import Change
from assay.engine.targeting import target_of
from assay.syntax.statement_diff import compare
from assay.syntax.symbols import function_named


def _source(text: str, name: str) -> list[str] | None:
    function = function_named(text, name)
    return function and split_lines(text)[function.start - 1 : function.end]


def carried(snapshot: Snapshot, root: Path, changes: Sequence[Change]) -> dict[str, str] | None:
    """The edit's new texts on top of `snapshot`. None if the user changed what it changes."""
    texts: dict[str, str] = {}
    for change in changes:
        path = change.file.relative_to(root).as_posix()
        current = snapshot.get(path)
        if current is None or change.old is None:
            merged = change.new if current == change.old else None
        else:
            edited = compare(path, change.old, change.new).functions
            intact = all(_source(change.old, name) == _source(current, name) for name in edited)
            merged = rebase(change.old, change.new, current) if intact else None
        if merged is None:
            return None
        texts[path] = merged
    return texts


def moved(snapshot: Snapshot, task: Task) -> Task:
    """The task with its functions where they are now."""

    def find(target: Target) -> Target:
        function = function_named(snapshot.get(target.path) or "", target.name or "")
        return target_of(target.path, function) if function and target.kind == "function" else target

    return replace(task, targets=tuple(map(find, task.targets)))
