"""Where behaviour must stay, the old and the new code run side by side, on more inputs than the tests have."""

import ast
import asyncio
from collections.abc import Sequence
from dataclasses import replace

from assay.checks.context import CheckContext
from assay.checks.testing.probes import probes
from assay.checks.testing.regression import survey_for
from assay.core.change import Change
from assay.core.evidence import Evidence, Figures
from assay.core.finding import Finding, fact, gap, note, reject
from assay.core.goal import Goal
from assay.core.wording import counted, listed
from assay.syntax.renames import only_renames
from assay.syntax.statement_diff import SourceDiff, bound_names, source_diffs
from assay.testing.baseline import Survey
from assay.testing.differential.comparer import Comparer
from assay.testing.differential.fuzz import Fuzzer, FuzzResult
from assay.testing.differential.speed import asks_for_speed, judge_speed, measure, workloads
from assay.testing.differential.subjects import subjects_of
from assay.testing.differential.versions import Version
from assay.testing.patch_runner import PatchRunner
from assay.testing.tester import Tester

_SHOWN = 5


async def _unreached(fuzzers: Sequence[Fuzzer], changes: Sequence[SourceDiff]) -> str | None:
    """Agreement says nothing of a changed statement that no compared input ran."""
    left = [
        (probe.path, {*probe.lines, *(probe.columns or ())[:1]})
        for change in changes
        for probe in probes(change, ())
        # The others are about the old text, or about what runs at import.
        if (probe.lines or probe.columns) and not (probe.before or probe.names)
    ]
    for fuzzer in fuzzers:
        left = await fuzzer.unreached(left)
    places = [f"{path}:{line}" for path, line in sorted({(path, min(lines)) for path, lines in left})]
    shown = ", ".join([*places[:_SHOWN], "..."] if len(places) > _SHOWN else places)
    return f"no input on which the old and new code could be compared ran {shown}" if places else None


async def _compare(tester: Tester, change: Change, goal: Goal, survey: Survey) -> list[Finding]:
    snapshot, edited, changes = change.base, change.head, source_diffs(change)
    comparisons: list[FuzzResult] = []
    fuzzers: list[Fuzzer] = []
    speedups: dict[str, float] = {}
    for subject in subjects_of(snapshot, edited, goal.focus, changes):
        comparer = Comparer(PatchRunner(tester, snapshot, survey.suite), subject)
        old = comparer.reference
        new = Version(PatchRunner(tester, edited, survey.suite), subject.new)
        fuzzer = Fuzzer(comparer, new)
        fuzzers.append(fuzzer)
        timed = asks_for_speed(goal.request) and not subject.obstacle
        await fuzzer.gather(survey.run.having("passed"))
        large = await workloads(old, fuzzer.typical) if timed else []
        comparison = await fuzzer.compare(large)
        if comparison.objection:
            objection = tester.redactor.redact_output(comparison.objection)
            return [reject("behaviour-changed", objection)]
        # The target is compared in case the edit reaches it. Nothing is lost if it cannot be.
        comparisons.append(comparison if subject.required else replace(comparison, gap=None))
        if speedup := await measure(old, new, large):
            speedups[subject.name] = speedup
    agreed = sum(comparison.agreed for comparison in comparisons)
    gaps = [comparison.gap for comparison in comparisons if comparison.gap]
    if not agreed and not gaps:
        gaps.append("behaviour was not compared: no function that the edit changes is in both versions")
    if not gaps and (reason := await _unreached(fuzzers, source_diffs(change, "code"))):
        gaps.append(reason)
    found = [gap("not-compared", tester.redactor.redact(reason)) for reason in gaps]
    found += [note("behaviour", comparison.note) for comparison in comparisons if comparison.note]
    summary = f"the old and new code agree on {counted(agreed, 'input')}" if agreed else ""
    found.append(fact(Figures({"inputs_agreed": agreed}, summary)))
    return [*found, judge_speed(speedups, goal.focus)] if asks_for_speed(goal.request) else found


def _summarise(findings: list[Finding]) -> str:
    found = Evidence(tuple(findings))
    summaries = [*found.objections, *(figures.summary for figures in found.data(Figures))]
    return "; ".join(summary.partition("\n")[0] for summary in summaries)


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    if goal.behaviour != "must stay" or (goal.renames and await asyncio.to_thread(only_renames, change)):
        return []

    values = (c.node for source in source_diffs(change) for c in source.outside_functions if not c.new)
    names = sorted(
        {n for v in values if not isinstance(v, ast.Import | ast.ImportFrom) for n in bound_names(v)}
    )
    gaps = (
        [gap("not-compared", f"it changes {listed(names)}, whose other users were not compared")]
        if names
        else []
    )
    comparing = _compare(context.tester, change, goal, await survey_for(change, goal, context.tester))
    return gaps + await context.tester.timed("behaviour", comparing, _summarise)
