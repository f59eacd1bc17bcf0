"""Where behaviour must stay, the old and the new code are compared: on made-up inputs, and as tests call them."""

import ast
import asyncio
from collections.abc import Sequence
from dataclasses import replace

from assay.checks.context import CheckContext
from assay.checks.testing.probes import probes
from assay.checks.testing.regression import reach_to_survey
from assay.core.change import Change
from assay.core.evidence import Evidence, Figures
from assay.core.finding import Finding, fact, gap, note, reject
from assay.core.goal import Goal
from assay.core.wording import counted, listed
from assay.syntax.renames import only_renames
from assay.syntax.statement_diff import SourceDiff, bound_names, source_diffs
from assay.testing.baseline import Survey, survey_tests
from assay.testing.differential.comparer import Comparer
from assay.testing.differential.demands import demands_of
from assay.testing.differential.fuzz import Fuzzer, FuzzResult
from assay.testing.differential.in_tests import InTestsComparison, InTestsResult, choose_tests
from assay.testing.differential.speed import asks_for_speed, judge_speed, measure, workloads
from assay.testing.differential.subjects import subjects_of
from assay.testing.differential.versions import Version
from assay.testing.patch_runner import PatchRunner
from assay.testing.tester import Tester

_SHOWN = 5


async def _unreached(
    fuzzers: Sequence[Fuzzer], in_tests: Sequence[InTestsResult], changes: Sequence[SourceDiff]
) -> str | None:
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
    ran = {place for result in in_tests if not result.lack for place in result.ran}
    left = [(path, lines) for path, lines in left if all((path, line) not in ran for line in lines)]
    places = [f"{path}:{line}" for path, line in sorted({(path, min(lines)) for path, lines in left})]
    shown = ", ".join([*places[:_SHOWN], "..."] if len(places) > _SHOWN else places)
    return f"no input on which the old and new code could be compared ran {shown}" if places else None


async def _compare_in_tests(
    comparer: Comparer, new: Version, survey: Survey, changes: Sequence[SourceDiff]
) -> InTestsResult | None:
    subject = comparer.subject
    tests = choose_tests(survey.run.having("passed"), subject.path, subject.lines)
    if not (tests and subject.can_be_watched):
        return None
    rewrite = await asyncio.to_thread(demands_of, *subject.sites)
    return await InTestsComparison(comparer, new, rewrite, [change.path for change in changes]).compare(tests)


def _together(name: str, fuzzed: FuzzResult, in_tests: InTestsResult) -> FuzzResult:
    """Either way of comparing may prove it, unless the other has a doubt."""
    if in_tests.objection:
        return FuzzResult(objection=in_tests.objection)
    if doubt := in_tests.doubt or fuzzed.doubt:
        return replace(fuzzed, gap=doubt)
    if fuzzed.agreed and not (in_tests.takes_tables and in_tests.lack):
        return fuzzed
    if not in_tests.lack:
        return FuzzResult(in_tests.agreed, note=f"{name} was compared only where the tests call it.")
    if fuzzed.agreed:
        return FuzzResult(gap=f"the old and new {name} agree on the tests' own tables, but {in_tests.lack}")
    if in_tests.agreed:
        return FuzzResult(gap=f"{fuzzed.gap}. They agree on the tests' own calls, but {in_tests.lack}")
    return fuzzed


async def _compare(tester: Tester, change: Change, goal: Goal, survey: Survey) -> list[Finding]:
    snapshot, edited, changes = change.base, change.head, source_diffs(change)
    comparisons: list[FuzzResult] = []
    fuzzers: list[Fuzzer] = []
    in_tests: list[InTestsResult] = []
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
        if not comparison.objection and (watched := await _compare_in_tests(comparer, new, survey, changes)):
            in_tests.append(watched)
            comparison = _together(subject.name, comparison, watched)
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
    if not gaps and (reason := await _unreached(fuzzers, in_tests, source_diffs(change, "code"))):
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
    survey = await survey_tests(context.tester, change.base, await reach_to_survey(change, goal))
    comparing = _compare(context.tester, change, goal, survey.without(goal.excused))
    return gaps + await context.tester.timed("behaviour", comparing, _summarise)
