"""`--continue`: going on from an earlier run's edit, with the user's remark on it."""

from collections.abc import Mapping
from dataclasses import replace

from assay.core.diff import diff
from assay.core.errors import InputError
from assay.core.outcome import FileEdit
from assay.core.snapshot import Snapshot
from assay.core.task import EarlierEdit, Target, Task
from assay.engine.actions.rebase import rebase_texts
from assay.engine.diagnosis.baseline import take_baseline, what_is_left
from assay.engine.diagnosis.problem import Problem
from assay.engine.request.parsing import ParsedRequest
from assay.engine.request.targets import relocate, whole_file
from assay.engine.run import Run
from assay.history.edits import KeptEdit


async def find_problem(run: Run, asked: ParsedRequest, earlier: KeptEdit) -> Problem:
    """The earlier task again, with the remark added to its prompt, and with what is left of its goal."""
    snapshot, remark = run.snapshot, asked.task.prompt
    texts = _not_yet_applied(run, earlier)
    shown = "".join(diff(path, old, new) for path, (old, new) in earlier.files.items())
    task = relocate(snapshot, earlier.task)
    task = replace(
        task,
        targets=_targets(snapshot, task, earlier, was_applied=not texts),
        suspects=tuple(target for target in task.suspects if snapshot.has(target.path)),
        prompt="\n".join(filter(None, [task.prompt, remark])),
        answers=asked.task.answers or task.answers,
        anywhere=task.anywhere and bool(texts),
        earlier=EarlierEdit(texts, shown, earlier.evidence, remark),
    )
    baseline, survey = await take_baseline(run.checks, snapshot, task, bool(earlier.goal.must_clear))
    left = await what_is_left(run.checks.tester, snapshot, earlier.goal, baseline, survey)
    return Problem(snapshot, task, baseline, left.must_pass, left.must_clear)


def _not_yet_applied(run: Run, earlier: KeptEdit) -> Mapping[str, str | None]:
    """The part of the earlier edit that the user has not taken, carried onto the files as they are now."""
    edits = [
        FileEdit(run.root / path, old, new)
        for path, (old, new) in earlier.files.items()
        if run.snapshot.get(path) != new
    ]
    if (texts := rebase_texts(run.snapshot, run.root, edits)) is None:
        raise InputError("The code that the earlier edit changed has changed again since. Ask for it anew.")
    return texts


def _targets(snapshot: Snapshot, task: Task, earlier: KeptEdit, was_applied: bool) -> tuple[Target, ...]:
    targets = [target for target in task.targets if target.kind == "new" or snapshot.has(target.path)]
    if was_applied:  # Its new code is now in the files, so it is to be changed, and not added a second time.
        existing = [target for target in targets if target.kind != "new"]
        targets = existing or [
            whole_file(path, snapshot.text(path)) for path in earlier.files if snapshot.has(path)
        ]
    if not targets:
        raise InputError("The files that the earlier edit was about are gone. Ask for it anew.")
    return tuple(targets)
