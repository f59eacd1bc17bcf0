"""Going on from an earlier run's edit, with the user's remark on it."""

from dataclasses import replace

from assay.core.diff import diff
from assay.core.errors import InputError
from assay.core.outcome import FileEdit
from assay.core.report import Report
from assay.core.snapshot import Snapshot
from assay.core.task import EarlierEdit, Request
from assay.engine import diagnosis, solving
from assay.engine.goals import Problem
from assay.engine.rebase import rebase_texts, relocate
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.targeting import whole_file
from assay.history.edits import LAST, KeptEdit, keep_edit


def remember(run: Run, snapshot: Snapshot, result: Result, report: Report, was_asked_for: bool) -> None:
    if not (result.task and result.attempt and (texts := result.attempt.candidate.texts)):
        return
    evidence = [f"{report.verdict}: {report.message}", *result.attempt.evidence.objections[:3]]
    files = {path: (snapshot.get(path), text) for path, text in texts.items()}
    edit = KeptEdit(replace(result.task, earlier=None), result.goal, files, "\n".join(evidence))
    keep_edit(run.settings, run.root, [run.trace_id, *[LAST] * was_asked_for], edit)


def _carry_over(run: Run, snapshot: Snapshot, kept: KeptEdit) -> dict[str, str | None]:
    """The part of the edit that the user has not taken."""
    edits = [
        FileEdit(run.root / path, *sides)
        for path, sides in kept.files.items()
        if snapshot.get(path) != sides[1]
    ]
    if (texts := rebase_texts(snapshot, run.root, edits)) is None:
        raise InputError("The code that the earlier edit changed has changed again since. Ask for it anew.")
    return texts


async def go_on(run: Run, snapshot: Snapshot, request: Request, kept: KeptEdit) -> Result:
    texts = _carry_over(run, snapshot, kept)
    shown = "".join(diff(path, *sides) for path, sides in kept.files.items())
    task = relocate(snapshot, kept.task)
    present = tuple(target for target in task.targets if target.kind == "new" or snapshot.has(target.path))
    if not texts:  # What the edit wrote is now there to be changed.
        present = tuple(target for target in present if target.kind != "new") or tuple(
            whole_file(path, snapshot.text(path)) for path in kept.files if snapshot.has(path)
        )
    if not present:
        raise InputError("The files that the earlier edit was about are gone. Ask for it anew.")
    task = replace(
        task,
        targets=present,
        suspects=tuple(target for target in task.suspects if snapshot.has(target.path)),
        prompt="\n".join(filter(None, [task.prompt, request.prompt])),
        answers=request.chosen or task.answers,
        anywhere=task.anywhere and bool(texts),
        earlier=EarlierEdit(texts, shown, kept.evidence, request.prompt),
    )
    baseline, survey = await diagnosis.examine(run.checks, snapshot, task)
    left = await diagnosis.what_is_left(run.checks.tester, snapshot, kept.goal, baseline, survey)
    return await solving.solve(run, snapshot, Problem(task, baseline, left.must_pass, left.must_clear))
