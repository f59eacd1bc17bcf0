"""Refine must not change behaviour: the old and the new code run side by side, on more inputs than the tests have."""

from collections.abc import Sequence
from dataclasses import replace

from assay.checks.diff_coverage import probes
from assay.core.evidence import LateCheck
from assay.core.snapshot import Snapshot
from assay.core.task import Task
from assay.core.wording import counted
from assay.syntax.statement_diff import SourceDiff
from assay.syntax.symbols import is_test_file
from assay.testing.baseline import Survey, Tester
from assay.testing.differential.fuzz import Comparison, Fuzzer
from assay.testing.differential.speed import asks_for_speed, judged, measure, workloads
from assay.testing.differential.subjects import subjects_of
from assay.testing.differential.versions import Version
from assay.testing.patch_runner import PatchRunner

_SHOWN = 5


async def _unreached(fuzzers: Sequence[Fuzzer], changes: Sequence[SourceDiff]) -> str | None:
    """Agreement says nothing of a changed statement that no compared input ran."""
    left = [
        (probe.path, {*probe.lines, *(probe.columns or ())[:1]})
        for change in changes
        if change.path.endswith(".py") and not is_test_file(change.path)
        for probe in probes(change, ())
        # The others are about the old text, or about what runs at import.
        if (probe.lines or probe.columns) and not (probe.before or probe.names)
    ]
    for fuzzer in fuzzers:
        left = await fuzzer.unreached(left)
    places = [f"{path}:{line}" for path, line in sorted({(path, min(lines)) for path, lines in left})]
    listed = ", ".join(places[:_SHOWN]) + ", ..." * (len(places) > _SHOWN)
    return f"no input on which the old and new code could be compared ran {listed}" if places else None


async def compare_behaviour(
    tester: Tester,
    snapshot: Snapshot,
    edited: Snapshot,
    task: Task,
    changes: Sequence[SourceDiff],
    survey: Survey,
) -> LateCheck:
    comparisons: list[Comparison] = []
    fuzzers: list[Fuzzer] = []
    speedups: dict[str, float] = {}
    for subject in subjects_of(snapshot, edited, task, changes):
        old = Version(PatchRunner(tester, snapshot, survey.selection.suite), subject.old)
        new = Version(PatchRunner(tester, edited, survey.selection.suite), subject.new)
        fuzzer = Fuzzer(subject, old, new)
        fuzzers.append(fuzzer)
        timed = asks_for_speed(task.prompt) and not subject.obstacle
        await fuzzer.gather(survey)
        large = await workloads(old, fuzzer.typical) if timed else []
        comparison = await fuzzer.compare(large)
        if comparison.objection:
            objection = tester.redactor.redact(comparison.objection)
            return LateCheck(f"{subject.name} behaves differently", objections=(objection,))
        # The target is compared in case the edit reaches it. Nothing is lost if it cannot be.
        comparisons.append(comparison if subject.required else replace(comparison, gap=None))
        if speedup := await measure(old, new, large):
            speedups[subject.name] = speedup
    agreed = sum(comparison.agreed for comparison in comparisons)
    gaps = [comparison.gap for comparison in comparisons if comparison.gap]
    if not agreed and not gaps:
        gaps.append("behaviour was not compared: no function that the edit changes is in both versions")
    if not gaps and (gap := await _unreached(fuzzers, changes)):
        gaps.append(gap)
    late = LateCheck(
        f"{counted(agreed, 'input')} agreed",
        gaps=tuple(map(tester.redactor.redact, gaps)),
        notes=tuple(comparison.note for comparison in comparisons if comparison.note),
        inputs_agreed=agreed,
    )
    return judged(late, speedups, task.target.name) if asks_for_speed(task.prompt) else late
