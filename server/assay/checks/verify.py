"""The verifier: the same judgement for every candidate, whoever wrote it."""

import ast
import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

from assay.checkers import quality
from assay.checkers.ruff import SYNTAX_ERROR
from assay.checks import policy
from assay.checks.module_shadowing import stand_ins
from assay.checks.policy.tests import targets_tests
from assay.checks.regression import Outcome, Trial, describe
from assay.core.errors import InputError
from assay.core.events import Checked
from assay.core.evidence import Baseline, Diagnostic, Evidence, Quality, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Target, Task
from assay.core.text import split_lines
from assay.core.wording import counted, listed
from assay.syntax.slicing import sliced
from assay.syntax.statement_diff import SourceDiff, bound_names, compare
from assay.syntax.symbols import functions, is_test_file, parse, parse_strictly
from assay.testing import quick_rejection
from assay.testing.baseline import Survey, Tester
from assay.testing.selection import Reach, reach_of

_MOST_CALLERS = 12
"""Files to type-check beside a changed signature."""
_TESTS_HEAD_START = 3.0
_Pair = tuple[list[Diagnostic], list[Diagnostic]]
"""Before the edit, and after it."""


def reach_of_targets(targets: Sequence[Target]) -> Reach:
    """A file that is only the last resort after its functions counts once a candidate really changes it."""
    named = frozenset((target.path, target.name) for target in targets if target.name)
    whole = {target.path for target in targets if target.kind == "file"} - {path for path, _ in named}
    return Reach(frozenset(target.path for target in targets), named, frozenset(whole))


def difference(these: Sequence[Diagnostic], those: Sequence[Diagnostic]) -> list[Diagnostic]:
    """The diagnostics among `these` that `those` do not account for."""
    allowance = Counter(diagnostic.key for diagnostic in those)
    found: list[Diagnostic] = []
    for diagnostic in these:
        allowance[diagnostic.key] -= 1
        if allowance[diagnostic.key] < 0:
            found.append(diagnostic)
    return found


async def score(snapshot: Snapshot, path: str, names: set[str], diagnostics: Sequence[Diagnostic]) -> Quality:
    return (await quality.scorer(path, snapshot.text(path), diagnostics))(names)


class Verifier:
    def __init__(self, tester: Tester, snapshot: Snapshot, task: Task, baseline: Baseline) -> None:
        self._tester, self._state, self._snapshot = tester, tester.state, snapshot
        self._task, self._baseline, self._emit = task, baseline, tester.emit

    async def verify(self, candidate: Candidate, thorough: bool = True) -> Evidence:
        """`thorough` goes on past the first objection, for fuller feedback. The verdict is the same."""
        try:
            return await self._without_its_tests_too(candidate, thorough)
        except RecursionError:  # Python's own tools for syntax trees recurse.
            return Evidence(("The code is nested too deeply to be checked.",))

    async def _without_its_tests_too(self, candidate: Candidate, thorough: bool) -> Evidence:
        """A test that comes with an edit could patch the code, so the edit must also pass without it."""
        evidence = await self._screen(candidate, thorough)
        code = {p: text for p, text in candidate.texts.items() if not (p.endswith(".py") and is_test_file(p))}
        given = [SourceDiff(path, "", "") for path in candidate.texts]
        if not evidence.proven or code == candidate.texts or targets_tests(self._task, given):
            return evidence
        bare = await self._screen(replace(candidate, texts=code), thorough)
        return replace(evidence, gaps=bare.gaps) if bare.passed else bare

    async def _screen(self, candidate: Candidate, thorough: bool) -> Evidence:
        if candidate.defect:
            return Evidence((candidate.defect,))
        texts = {path: text for path, text in candidate.texts.items() if text != self._snapshot.get(path)}
        if not texts:
            unchanged = ("The code is unchanged.", *map(describe, self._baseline.failing[:1]))
            return Evidence(unchanged, failing=self._baseline.failing)
        if not (thorough or self._baseline.excused) and (failure := await self._quick_failure(texts)):
            run = TestRun({failure.id: failure})
            return Evidence(
                (describe(failure),), failing=(failure,), tests=run, selection="the likeliest to fail"
            )
        if broken := list(self._syntax_errors(texts)):
            return Evidence(tuple(broken))
        changes = await asyncio.to_thread(lambda: [self._compare(*item) for item in texts.items()])
        reach = reduce(Reach.__or__, map(reach_of, changes), reach_of_targets(self._task.targets))
        typed = await asyncio.to_thread(self._to_typecheck, changes)
        # Pyright works in its own process, so it costs nothing while the tests run.
        types = asyncio.ensure_future(
            self._tester.timed("pyright", self._types(changes, typed), _count_added)
        )
        try:
            return await self._verify(
                changes, await self._tester.survey(self._snapshot, reach), types, thorough
            )
        finally:
            types.cancel()
            await asyncio.gather(types, return_exceptions=True)

    async def _verify(
        self,
        changes: list[SourceDiff],
        survey: Survey,
        types: asyncio.Future[_Pair],
        thorough: bool,
    ) -> Evidence:
        task, snapshot = self._task, self._snapshot
        edited = snapshot.with_texts({change.path: change.new for change in changes})
        test_files = sorted({test.partition("::")[0] for test in (*survey.chosen, *survey.run.results)})
        if guarded := await asyncio.to_thread(policy.objections, task, changes, snapshot, test_files):
            self._emit(Checked("guards", guarded[0], 0.0))
            return Evidence(tuple(guarded))
        sources = [change.path for change in changes if change.path.endswith((".py", ".pyi"))]
        linting = asyncio.gather(self._state.lint(snapshot, sources), self._state.lint(edited, sources))
        before, after = await self._tester.timed("ruff", linting, _count_added)
        evidence = self._diagnosed(Evidence(selection=survey.method), before, after, edited, "ruff")
        if evidence.objections and not thorough:
            return evidence
        trial = Trial(self._tester, snapshot, survey, changes, excused=self._baseline.excused)
        judging = trial.judge(self._baseline.failing, task.action in ("fix", "generate"), stop=not thorough)
        testing = asyncio.ensure_future(self._tester.timed("tests", judging, lambda found: found.run.summary))
        try:
            if not thorough and (early := await self._type_errors_first(testing, types, evidence, edited)):
                return early
            outcome = await testing
        finally:
            testing.cancel()
            await asyncio.gather(testing, return_exceptions=True)
        evidence = replace(
            evidence,
            objections=(*outcome.objections, *evidence.objections),
            failing=tuple(outcome.failing),
            tests=outcome.run,
            cured=tuple(outcome.newly_passing),
            notes=tuple(outcome.notes),
        )
        if outcome.objections:
            return evidence
        before, after = await types
        evidence = self._diagnosed(evidence, before, after, edited, "pyright")
        if evidence.objections:
            return evidence
        evidence = replace(evidence, quality=await self._quality(changes, edited, after))
        gaps = (*outcome.gaps, *self._gaps(changes, outcome))
        evidence = replace(evidence, objections=tuple(self._unmet_aim(evidence)), gaps=gaps)
        return await self._check_late(evidence, changes, survey, edited)

    async def _check_late(
        self, evidence: Evidence, changes: list[SourceDiff], survey: Survey, edited: Snapshot
    ) -> Evidence:
        tester, snapshot = self._tester, self._snapshot
        if evidence.passed and self._task.action == "refine":
            from assay.checks.behaviour import compare_behaviour  # Hypothesis is slow to load.

            comparing = compare_behaviour(tester, snapshot, edited, self._task, changes, survey)
            evidence = evidence.joined(await tester.timed("behaviour", comparing, lambda late: late.summary))
        if evidence.passed and tester.settings.ci:
            from assay.checks.workflows import check_workflows

            running = check_workflows(tester, snapshot, edited)
            evidence = evidence.joined(await tester.timed("ci", running, lambda late: late.summary))
        return evidence

    async def _type_errors_first(
        self,
        testing: asyncio.Future[Outcome],
        types: asyncio.Future[_Pair],
        evidence: Evidence,
        edited: Snapshot,
    ) -> Evidence | None:
        """A failing test is the better reason, but is not worth a long wait once pyright has one."""
        await asyncio.wait([testing], timeout=_TESTS_HEAD_START)
        await asyncio.wait([testing, types], return_when=asyncio.FIRST_COMPLETED)
        if testing.done():
            return None
        evidence = self._diagnosed(evidence, *types.result(), edited, "pyright")
        return evidence if evidence.objections else None

    async def _quick_failure(self, texts: dict[str, str]) -> TestResult | None:
        began = time.monotonic()
        (path, text), *others = texts.items()
        old = self._snapshot.get(path)
        swap = (
            quick_rejection.swap_for(path, old, text) if old and not others and path.endswith(".py") else None
        )
        if not swap or is_test_file(path):
            return None
        reach = Reach(frozenset([path]), frozenset([(path, swap.function.name)]))
        reach |= reach_of_targets(self._task.targets)
        # A fix has surveyed its targets already, and `verify` should not wait to load a whole suite.
        survey = await self._tester.survey(
            self._snapshot, replace(reach, only_near=self._task.action == "verify")
        )
        goal = {test.id for test in self._baseline.failing}
        if failure := await quick_rejection.first_failure(self._tester, self._snapshot, survey, swap, goal):
            self._state.last_failed.append(failure.id)
            self._emit(Checked("tests", f"{failure.id} failed", time.monotonic() - began))
        return failure

    def _compare(self, path: str, text: str) -> SourceDiff:
        old = self._snapshot.get(path) or ""
        return (
            compare(path, old, text)
            if path.endswith(".py")
            else SourceDiff(path, old, text, comparable=False)
        )

    def _syntax_errors(self, texts: dict[str, str]) -> Iterator[str]:
        for path, text in texts.items():
            try:
                self._snapshot.encoded(path, text)
            except InputError as error:
                yield str(error)
            if not path.endswith(".py") or parse(text) or self._was_unreadable(path):
                continue
            try:
                parse_strictly(text)
            except SyntaxError as error:
                yield f"{path}:{error.lineno or 1}: SyntaxError: {error.msg}\n  {(error.text or '').strip()}"

    def _was_unreadable(self, path: str) -> bool:
        """It has a syntax error outside the target, or newer syntax than our own Python. Ruff still judges it."""
        wanted = any(fault.rule == SYNTAX_ERROR for fault in self._baseline.faults)
        return not wanted and parse(self._snapshot.get(path) or "") is None

    def _to_typecheck(self, changes: Sequence[SourceDiff]) -> list[str]:
        """The changed files, and those that use a name whose signature changed or which is gone."""
        paths = [change.path for change in changes if change.path.endswith((".py", ".pyi"))]
        names = {
            name
            for change in changes
            for changed in change.everything
            if not changed.scope.in_function and not changed.new
            for name in bound_names(changed.node) | {changed.scope.name}
        }
        users = self._state.index.dependents(self._snapshot, paths) if names else {}
        callers = sorted(path for path, words in users.items() if names & words and path not in paths)
        return [*paths, *callers[:_MOST_CALLERS]]

    async def _types(self, changes: list[SourceDiff], paths: list[str]) -> _Pair:
        async def check(old: dict[str, str], new: dict[str, str]) -> _Pair:
            before = await self._state.typecheck(self._snapshot.with_texts(old), paths)
            return before, await self._state.typecheck(self._snapshot.with_texts(new), paths)

        # Emptied functions would mislead other files, and could hide the diagnostic that is to go.
        alone = len(changes) == len(paths) == 1 and all(f.source != "pyright" for f in self._baseline.faults)
        if alone and (parts := await asyncio.to_thread(sliced, changes[0])):
            before, after = await check({paths[0]: parts[0]}, {paths[0]: parts[1]})
            # What looks unused in a slice may not be, and only the whole file can say.
            if not any(found.rule.startswith("reportUnused") for found in difference(after, before)):
                return before, after
        return await check({}, {change.path: change.new for change in changes})

    def _diagnosed(
        self,
        evidence: Evidence,
        before: list[Diagnostic],
        after: list[Diagnostic],
        edited: Snapshot,
        source: str,
    ) -> Evidence:
        def shown(diagnostic: Diagnostic) -> str:
            lines = split_lines(edited.text(diagnostic.path))[diagnostic.line - 1 : diagnostic.line]
            return "\n  ".join([str(diagnostic), *(line.strip() for line in lines)])

        added, removed = difference(after, before), difference(before, after)
        remaining = difference([d for d in self._baseline.faults if d.source == source], removed)
        objections = [f"New {source} finding: {shown(d)}" for d in added if not d.advisory]
        objections += [f"Still there: {diagnostic}" for diagnostic in remaining]
        return replace(
            evidence,
            objections=(*evidence.objections, *objections),
            added=(*evidence.added, *added),
            removed=(*evidence.removed, *removed),
            notes=(*evidence.notes, *(f"pyright warns: {d}" for d in added if d.advisory)),
        )

    async def _quality(
        self, changes: list[SourceDiff], edited: Snapshot, types: list[Diagnostic]
    ) -> Quality | None:
        """The lowest score among the changed files."""
        scores: list[Quality] = []
        for change in changes:
            if change.path.endswith(".py"):
                names = change.functions | {
                    t.name for t in self._task.targets[:1] if t.path == change.path and t.name
                }
                present = names & {function.name for function in functions(change.new)}
                scores.append(await score(edited, change.path, present or {""}, types))
        return min(scores, key=lambda found: found.score, default=None)

    def _unmet_aim(self, evidence: Evidence) -> Iterator[str]:
        before, after = self._baseline.quality, evidence.quality
        if (
            self._task.action == "refine"
            and not self._task.prompt
            and before
            and after
            and after.score <= before.score
        ):
            yield "\n  ".join(
                [f"Quality did not rise: it was {before.score} and is {after.score}.", *after.findings[:3]]
            )

    def _gaps(self, changes: list[SourceDiff], outcome: Outcome) -> Iterator[str]:
        task, baseline = self._task, self._baseline
        if any(change.path.endswith(".py") and parse(change.new) is None for change in changes):
            yield "the file does not parse under the Python that Assay runs on, so its statements cannot be traced"
        yield from stand_ins(self._snapshot, changes, self._state.interpreter)
        if task.action == "refine":
            values = (c.node for change in changes for c in change.outside_functions if not c.new)
            if names := {
                n for v in values if not isinstance(v, ast.Import | ast.ImportFrom) for n in bound_names(v)
            }:
                yield f"it changes {listed(sorted(names))}, whose other users were not compared"
        if targets_tests(task, changes):
            yield "it changes a test, and a test cannot prove itself"
        elif task.action in ("fix", "generate") and not (
            baseline.failing or baseline.faults or outcome.newly_passing or outcome.gaps
        ):
            yield "the tests passed before the edit too, so none shows that it does what was asked"
        if task.action in ("fix", "generate") and baseline.failing:
            failed = (test for test in outcome.run.having("failed") if test.id not in outcome.flaky)
            if doubts := [test.id for test in failed if test.executed]:
                yield f"{listed(doubts)} runs the changed code and still fails"


def _count_added(found: Sequence[list[Diagnostic]]) -> str:
    return counted(len(difference(found[1], found[0])), "new finding")
