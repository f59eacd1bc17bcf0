"""The verifier. Its evidence depends only on the base, the head, the goal and the settings."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from assay.checks import policy, workflows
from assay.checks.context import CheckContext, CheckModule
from assay.checks.source import dependencies, module_shadowing, sparse_checkout, valid_source
from assay.checks.static import lint, quality, type_errors
from assay.checks.steps import hooks, linters, tests
from assay.checks.testing import (
    behaviour,
    changed_tests,
    diff_coverage,
    disguised_tests,
    goal_shown,
    import_path,
    likely_failure,
    migrations,
    other_projects,
    parallel_collection,
    reproduction,
    session_end,
    unwatched_files,
    withheld_variables,
)
from assay.core.change import Change
from assay.core.errors import CheckError
from assay.core.evidence import Evidence
from assay.core.finding import Finding, gap, reject
from assay.core.goal import Goal

_HEAD_START = 3.0
"""Seconds. A failing test is a better reason than a type error, but is not worth a long wait."""
_QUICK_STAGE = 0.15
"""Seconds. If a stage takes longer, its `meanwhile` checks start."""

RunningCheck = asyncio.Future[list[Finding]]


@dataclass(frozen=True)
class CheckStage:
    checks: Sequence[CheckModule]
    """They run side by side. The one whose objections say most comes first."""
    conclusive: bool = True
    """Its objections end even a thorough verification."""
    after_all_projects: bool = False
    """In a monorepo it runs once, on the merged evidence, since another project may close a gap that it looks at."""
    needs_warm_tests: bool = False
    """It is left out where the project's tests run only as written."""
    meanwhile: Sequence[CheckModule] = ()
    """Checks of a later stage, which start on a spare core if this one takes a while."""


STAGES = (
    CheckStage([likely_failure], needs_warm_tests=True, meanwhile=[type_errors]),
    CheckStage([valid_source, dependencies, sparse_checkout]),
    CheckStage([policy]),
    CheckStage([lint], conclusive=False),
    CheckStage([tests, type_errors, linters, hooks]),
    CheckStage([changed_tests]),
    CheckStage([parallel_collection]),
    CheckStage([import_path], needs_warm_tests=True),
    CheckStage([session_end]),
    CheckStage([migrations]),
    CheckStage(
        [diff_coverage, module_shadowing, disguised_tests, unwatched_files, withheld_variables, quality]
    ),
    CheckStage([other_projects], after_all_projects=True),
    CheckStage([reproduction], after_all_projects=True),
    CheckStage([goal_shown], after_all_projects=True),
    CheckStage([behaviour], after_all_projects=True),
    CheckStage([workflows], after_all_projects=True),
)


async def verify(
    change: Change, goal: Goal, context: CheckContext, stages: Sequence[CheckStage] = STAGES
) -> Evidence:
    evidence, ahead = context.found, dict[CheckModule, RunningCheck]()
    steps = await asyncio.to_thread(context.state.steps, change.base)
    try:
        for stage in (stage for stage in stages if not (stage.needs_warm_tests and steps.warm.stands_in)):
            so_far = replace(context, found=evidence)
            evidence = evidence.plus(await _run_stage(stage, change, goal, so_far, ahead))
            if not evidence.passed and (stage.conclusive or not context.thorough):
                break
    finally:
        await _cancel(ahead.values())
    return evidence


async def _run_stage(
    stage: CheckStage,
    change: Change,
    goal: Goal,
    context: CheckContext,
    ahead: dict[CheckModule, RunningCheck],
) -> list[Finding]:
    """`ahead` has the checks that were started before their stage."""

    def start(check: CheckModule) -> RunningCheck:
        return asyncio.ensure_future(_run_check(check, change, goal, context))

    jobs = [ahead.pop(check, None) or start(check) for check in stage.checks]
    try:
        pending = set(jobs)
        if stage.meanwhile:
            _, pending = await asyncio.wait(pending, timeout=_QUICK_STAGE)
            if pending and context.tester.beside().lane:
                ahead.update({check: start(check) for check in stage.meanwhile})
        while pending and not any(map(_rejects, jobs)):
            _, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        if pending and (better := pending & set(takewhile(lambda job: not _rejects(job), jobs))):
            await asyncio.wait(better, timeout=None if context.thorough else _HEAD_START)
        return [finding for job in jobs if job.done() for finding in job.result()]
    finally:
        await _cancel(jobs)


async def _cancel(jobs: Collection[RunningCheck]) -> None:
    for job in jobs:
        job.cancel()
    await asyncio.gather(*jobs, return_exceptions=True)


def _rejects(job: RunningCheck) -> bool:
    return job.done() and any(finding.level == "reject" for finding in job.result())


async def _run_check(check: CheckModule, change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    try:
        findings = list(await check.run(change, goal, context))
    except CheckError as error:
        findings = [gap("did-not-run", str(error).removesuffix("."))]
    except RecursionError:  # Python's own tools for syntax trees recurse.
        findings = [reject("too-deep", "The code is nested too deeply to be checked.")]
    return [
        replace(finding, check=finding.check or check.__name__.rpartition(".")[2]) for finding in findings
    ]
