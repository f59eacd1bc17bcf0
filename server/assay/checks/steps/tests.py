"""All of the project's tests: those that a warm worker takes, and then the steps that run as written."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from assay.checks.context import CheckContext
from assay.checks.steps.rules import as_dropped, judge_command
from assay.checks.steps.running import CommandOutcome, run_step
from assay.checks.testing import regression
from assay.checks.testing.probes import probes_for, to_watch
from assay.checks.testing.templates import templates_to_watch
from assay.core.change import Change, FileChange
from assay.core.evidence import ReadInSteps, Tested
from assay.core.finding import Finding, fact, gap, note
from assay.core.goal import Goal
from assay.core.results import TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.core.wording import listed
from assay.execution.attaching import merge_results, union
from assay.execution.suite import Watched
from assay.execution.test_ids import is_named
from assay.syntax.edited_tests import edited_tests, only_adds_tests
from assay.syntax.statement_diff import source_diffs
from assay.workspace.import_index import source_of
from assay.workspace.pytest_config import pytest_options
from assay.workspace.steps.kinds import tool_words
from assay.workspace.steps.plan import ProjectStep

AS_WRITTEN = "by the project's own command"
_BEYOND_CHANCE = 5
"""So many tests do not all fail by chance in one run."""


def _merged(runs: Sequence[TestRun]) -> TestRun:
    """The first, with the tests of the others."""
    results: dict[TestId, TestResult] = {}
    imported: Mapping[str, frozenset[int]] = {}
    for run in runs:
        results |= {name: merge_results(results.get(name, test), test) for name, test in run.results.items()}
        imported = union(imported, run.imported)
    collected = tuple(dict.fromkeys(test for run in runs for test in run.collected))
    return replace(runs[0], results=results, collected=collected, imported=imported)


def _tests_of(outcomes: Sequence[CommandOutcome]) -> TestRun:
    """A step that passes with no test runner in it, such as `python -m doctest`, counts as one test a command."""
    run = _merged([TestRun(), *(outcome.tests for outcome in outcomes)])
    if run.results or any(outcome.status != 0 for outcome in outcomes):
        return run
    scripts = (outcome.reported.outside for outcome in outcomes if outcome.reported)
    return replace(run, results={script.id: script for script in scripts if script.executed})


@dataclass
class _Steps:
    change: Change
    context: CheckContext
    on_head: list[TestRun] = field(default_factory=list[TestRun])
    on_base: list[TestRun] = field(default_factory=list[TestRun])
    flaky: set[TestId] = field(default_factory=set[TestId])
    files_read: set[str] = field(default_factory=set[str])

    def __post_init__(self) -> None:
        self._probes = probes_for(self.change)
        self._removed = [probe for probe in self._probes if probe.before]

    async def _run(
        self, snapshot: Snapshot, step: ProjectStep, watch: Mapping[str, Watched]
    ) -> list[CommandOutcome]:
        tester = self.context.tester

        async def run() -> list[CommandOutcome]:
            async with tester.state.runner.shell(snapshot) as shell:
                return await run_step(shell, tester, snapshot, step, watch)

        def summarise(outcomes: list[CommandOutcome]) -> str:
            return "failed" if any(outcome.failed for outcome in outcomes) else "passed"

        return await tester.timed(step.origin, run(), summarise, baseline=snapshot is self.change.base)

    def _needs_base(self, head: Sequence[CommandOutcome]) -> bool:
        run = _merged([TestRun(), *(outcome.tests for outcome in head)])
        # A test is skipped for what it runs itself, or for what ran or was read while it was loaded.
        may_skip = run.imported or len(self.change.having("code")) < len(self.change.files)
        skips = any(may_skip or test.executed for test in run.having("skipped"))
        fails = any(outcome.failed for outcome in head) or run.having("failed")
        return bool(fails or skips or self._removed)

    def _compare(
        self, step: ProjectStep, base: Sequence[CommandOutcome], head: Sequence[CommandOutcome]
    ) -> list[Finding]:
        prefix, excluded = self.context.state.project.prefix, self.context.settings.exclude_tests
        paths, tests_changed = (
            [path.removeprefix(prefix) for path in self.change.paths],
            self.change.having("test"),
        )
        findings: list[Finding] = []
        for before, now in zip(base, head, strict=True):
            # An excluded test cannot be kept from running, so it counts as one that always failed.
            if left_out := {t.id: t for t in now.tests.having("failed") if is_named(t.id, excluded, prefix)}:
                tests = replace(before.tests, results={**before.tests.results, **left_out})
                before = replace(before, status=before.status or now.status, tests=tests)
            findings += judge_command(step, before, now, paths, bool(tests_changed))
        return findings

    async def _objections(
        self, step: ProjectStep, snapshot: Snapshot, head: list[CommandOutcome]
    ) -> list[Finding]:
        """`head` is how the step fared on the snapshot. A lone objection must show again in a second run."""
        if not self._needs_base(head):
            return []
        base = await self._run(self.change.base, step, to_watch(self._removed, before=True))
        self.on_base.append(_tests_of(base))
        first = self._compare(step, base, head)
        objections = sum(finding.level == "reject" for finding in first)
        if not objections or objections >= _BEYOND_CHANCE or any(outcome.status is None for outcome in head):
            return first
        again = self._compare(step, base, await self._run(snapshot, step, {}))
        tests = [{f.data.id for f in found if isinstance(f.data, TestResult)} for found in (first, again)]
        self.flaky |= tests[0] ^ tests[1]
        lasting = [f for f in again if not (isinstance(f.data, TestResult) and f.data.id in self.flaky)]
        if any(finding.level == "reject" for finding in lasting):
            return lasting
        what = listed(sorted(tests[0])) or f"`{step}`"
        return [*lasting, gap("flaky", f"{what} failed with the change, and passed when it was run again")]

    async def judge(self, step: ProjectStep) -> list[Finding]:
        change = self.change
        head = await self._run(change.head, step, to_watch(self._probes) | templates_to_watch(change))
        self.on_head.append(_tests_of(head))
        passing = (one.reported for one in head if one.status == 0 and one.tests.having("passed"))
        self.files_read.update(path for reported in passing if reported for path in reported.files_read)
        findings = await self._objections(step, change.head, head)
        if all(finding.level != "reject" for finding in findings):
            findings += await self._with_old_tests(step)
        return findings

    async def _with_old_tests(self, step: ProjectStep) -> list[Finding]:
        """What the step would say of the new code, if the change had left its tests alone."""
        change = self.change
        harmless = {source.path for source in source_diffs(change, "test") if only_adds_tests(source)}
        prefix = self.context.state.project.prefix
        named = {
            prefix + c.locate(w) for c in step.commands for w in re.findall(r"[\w./-]+", " ".join(c.words))
        }
        scripts = {prefix + command.locate(tool_words(command)[0]) for command in step.commands}

        def steers_tests(file: FileChange) -> bool:
            name = file.path.rpartition("/")[2]
            old, new = (
                pytest_options(name, source_of(side, file.path)) for side in (change.base, change.head)
            )
            is_input = file.path in scripts or (file.path in named and file.role != "code")
            return file.role == "test" or is_input or old != new

        existing = (file for file in change.files if file.status != "added" and file.path not in harmless)
        edited = list(filter(steers_tests, existing))
        if not edited or len(edited) == len(change.files):
            return []
        texts = {file.path: None for file in edited} | {
            f.old_path: change.base.content(f.old_path) for f in edited
        }
        hybrid = change.head.with_texts(texts)
        found = await self._objections(step, hybrid, await self._run(hybrid, step, {}))
        said = next((" ".join(f.message.split())[:300].rstrip(".") for f in found if f.level == "reject"), "")
        what = (
            f"it edits {listed([file.path for file in edited])}, without which `{step}` would object: {said}"
        )
        return [gap("expectation-edited", what)] if said else []

    async def judge_dropped(self, step: ProjectStep) -> list[Finding]:
        found = await self._objections(step, self.change.head, await self._run(self.change.head, step, {}))
        return [as_dropped(step, finding) for finding in found if finding.level == "reject"][:1]

    def added_to(self, tested: Tested) -> Tested:
        run, before = _merged([tested.run, *self.on_head]), _merged([tested.baseline, *self.on_base])
        written = {source.path: edited_tests(source) for source in source_diffs(self.change)}
        added = {file.path for file in self.change.files if file.status == "added"}
        ours = run.results.keys() - tested.run.results.keys()
        own = {t for t in ours if t.path in added or t.name.rpartition(".")[2] in written.get(t.path, ())}
        failed = {test.id for test in before.having("failed")}
        cured = (test.id for test in run.having("passed") if test.id in (failed & ours) - own)
        return replace(
            tested,
            run=run,
            selection=tested.selection or AS_WRITTEN,
            baseline=before,
            cured=(*tested.cured, *cured),
            flaky=tested.flaky | self.flaky,
            own=tested.own | own,
        )


async def _warm(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    return [replace(finding, check="regression") for finding in await regression.run(change, goal, context)]


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    find = context.state.steps
    old, new = [await asyncio.to_thread(find, side) for side in (change.base, change.head)]
    steps = [step for step in new.as_written if step.role == "test"]
    before = [step for step in (old.warm_step, *old.as_written) if step and step.role == "test"]
    dropped = [step for step in before if step not in (new.warm_step, *steps)]
    # A goal was set by what a warm worker saw, so one must show that it is met.
    only_as_written = new.warm.stands_in and not (goal.must_pass or goal.focus)
    findings = [] if only_as_written else await _warm(change, goal, context)
    if not (steps or dropped):
        return findings
    judge = await asyncio.to_thread(_Steps, change, context)
    for step in (*steps, *dropped):
        if any(finding.level == "reject" for finding in findings):
            break
        findings += await (judge.judge(step) if step in steps else judge.judge_dropped(step))
    passed = all(finding.level != "reject" for finding in findings)
    # A script that ran no test runner may be beside the usual tests, and not in their place.
    if only_as_written and passed and not new.warm.exact and not any(run.collected for run in judge.on_head):
        findings += await _warm(change, goal, context)
    if judge.flaky:
        findings.append(note("flaky", f"Flaky, so not counted as proof: {listed(sorted(judge.flaky))}."))
    tested = next((f.data for f in findings if isinstance(f.data, Tested)), Tested())
    tested = judge.added_to(tested)
    if goal.new_tests_count or not tested.own:
        findings.append(fact(ReadInSteps(frozenset(judge.files_read))))
    return [fact(tested), *(f for f in findings if not isinstance(f.data, Tested))]
