"""Refine must not change behaviour: the old and the new code run side by side, on more inputs than the tests have."""

from collections.abc import Sequence
from dataclasses import replace

from assay.core.evidence import LateCheck
from assay.core.snapshot import Snapshot
from assay.core.task import Task
from assay.core.wording import counted
from assay.syntax.statement_diff import SourceDiff
from assay.testing.baseline import Survey, Tester
from assay.testing.differential.fuzz import Finding, Hunt
from assay.testing.differential.reach import unreached
from assay.testing.differential.sides import Side
from assay.testing.differential.speed import asks_for_speed, judged, measure, workloads
from assay.testing.differential.subjects import subjects_of

__all__ = ["compare_behaviour"]


async def compare_behaviour(
    tester: Tester,
    snapshot: Snapshot,
    edited: Snapshot,
    task: Task,
    changes: Sequence[SourceDiff],
    survey: Survey,
) -> LateCheck:
    findings: list[Finding] = []
    hunts: list[Hunt] = []
    speedups: dict[str, float] = {}
    for subject in subjects_of(snapshot, edited, task, changes):
        old = Side(tester, snapshot, survey.selection.suite, subject.old)
        new = Side(tester, edited, survey.selection.suite, subject.new)
        hunt = Hunt(subject, old, new)
        hunts.append(hunt)
        timed = asks_for_speed(task.prompt) and not subject.obstacle
        await hunt.gather(survey)
        large = await workloads(old, hunt.typical) if timed else []
        finding = await hunt.compare(large)
        if finding.objection:
            objection = tester.redactor.redact(finding.objection)
            return LateCheck(f"{subject.name} behaves differently", objections=(objection,))
        # The target is compared in case the edit reaches it. Nothing is lost if it cannot be.
        findings.append(finding if subject.required else replace(finding, gap=None))
        if speedup := await measure(old, new, large):
            speedups[subject.name] = speedup
    agreed = sum(finding.agreed for finding in findings)
    gaps = [finding.gap for finding in findings if finding.gap]
    if not agreed and not gaps:
        gaps.append("behaviour was not compared: no function that the edit changes is in both versions")
    if not gaps and (gap := await unreached(hunts, changes)):
        gaps.append(gap)
    late = LateCheck(
        f"{counted(agreed, 'input')} agreed",
        gaps=tuple(map(tester.redactor.redact, gaps)),
        notes=tuple(finding.note for finding in findings if finding.note),
        inputs_agreed=agreed,
    )
    return judged(late, speedups, task.target.name) if asks_for_speed(task.prompt) else late
