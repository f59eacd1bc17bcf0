"""Proof for declarations that only a framework reads: they are knocked out, and something must notice.

That is a test which passes with the declaration and fails without it. Where the change has a migration, it may also
be the framework, which then finds that the models and the migrations disagree.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest

from assay.checks.context import CheckContext
from assay.checks.testing.migrations import AppliedMigrations, examine, request_for
from assay.checks.testing.probes import Probe
from assay.core.change import Change
from assay.core.results import TestId, TestResult
from assay.core.snapshot import Snapshot
from assay.execution.suite import Plan, Suite, TestCase
from assay.syntax.knockouts import Knockout, Ways, knockouts
from assay.syntax.statement_diff import SourceDiff, bound_names, imports, own_lines, source_diffs
from assay.syntax.symbols import parse
from assay.testing.map.records import TestMap

_MOST_TESTS = 150
_MOST_PARTS = 24
"""Each costs an import of the project. The declarations beyond these stay unproven."""

Place = tuple[str, int]


def _users_of_what_is_named(
    sources: Iterable[SourceDiff], places: set[Place], test_map: TestMap
) -> set[TestId]:
    """The tests that entered a function or a class which the declarations name, such as a field's validator."""
    declarations = (
        one.node
        for source in sources
        for one in source.written
        if (source.path, own_lines(one.node)[0]) in places
    )
    names = {node.id for one in declarations for node in ast.walk(one) if isinstance(node, ast.Name)}
    entered = (entry for entry in test_map.entered if entry.startswith("code "))
    return test_map.users(entry for entry in entered if entry.partition("::")[2].partition(".")[0] in names)


def _varied(witnesses: Sequence[TestResult], own: frozenset[TestId], likely: set[TestId]) -> list[TestId]:
    """The change's own tests, then the likely ones, and one of each file before any second. All keep their order."""
    others = (test.id for test in witnesses if test.id not in own)
    files = [list(tests) for _, tests in groupby(others, lambda test: test.path)]
    in_turns = [test for row in zip_longest(*files) for test in row if test]
    chosen = set(sorted(in_turns, key=lambda test: test not in likely)[:_MOST_TESTS])
    return [test.id for group in (own, chosen) for test in witnesses if test.id in group]


def _fails_at_import(test: TestResult) -> bool:
    return test.id.is_file or any(frame.function == "<module>" for frame in test.frames)


@dataclass(frozen=True)
class _Experiment:
    change: Change
    context: CheckContext
    tests: Sequence[TestId]

    @property
    def _suite(self) -> Suite:
        return Suite(frozenset(test.path for test in self.tests))

    async def _fails_a_test(self, knocked: Snapshot, counts_at_import: bool) -> bool:
        tester, suite = self.context.tester, self._suite

        def choose(cases: Sequence[TestCase]) -> Plan:
            loaded = {case.id for case in cases}
            return Plan([test for test in self.tests if test in loaded], stop=True)

        failed = (await tester.run(knocked, suite, choose)).having("failed")
        telling = (t for t in failed if not t.timed_out and (counts_at_import or not _fails_at_import(t)))
        if (test := next(telling, None)) is None:
            return False
        # It may have failed by chance, or for being run apart from the others.
        alone = frozenset([test.id])
        if test.id.is_file:
            alone = frozenset([next((one for one in self.tests if one.path == test.id), self.tests[0])])
        again = (await tester.results(knocked, suite, alone)).results.get(test.id)
        control = await tester.results(self.change.head, suite, alone)
        fails_again = again is not None and again.status == "failed" and not again.timed_out
        return fails_again and alone.issubset(one.id for one in control.having("passed"))

    async def _lacks_a_migration(self, knocked: Snapshot) -> bool:
        has_one = any(applied.lines for applied in self.context.found.data(AppliedMigrations))
        if not (has_one and (job := request_for(self.change, self.context))):
            return False
        tester, job = self.context.tester, job | {"changed": list[str]()}
        head = await tester.state.cache.get(
            self.change.head, ("examined", repr(job)), lambda: examine(tester, self.change.head, job)
        )
        new = (await examine(tester, knocked, job)).problems.keys() - head.problems.keys()
        return head.finished and not head.setbacks and any(key.startswith("migration-missing") for key in new)

    async def _is_noticed(self, path: str, knockout: Knockout) -> bool:
        knocked = self.change.head.with_texts({path: knockout.text})
        if parse(knockout.text) is None:
            return False
        return await self._lacks_a_migration(knocked) or await self._fails_a_test(
            knocked, knockout.counts_at_import
        )

    async def is_used(self, path: str, parts: Sequence[Ways]) -> bool:
        for ways in parts:
            for knockout in ways:
                if await self._is_noticed(path, knockout):
                    break
            else:
                return False
        return True


def _holds_one_of(source: SourceDiff, line: int, proven: set[Place]) -> bool:
    """Whether the line starts a new class, of which a member is proven."""
    classes = (one.node for one in source.written if one.new and isinstance(one.node, ast.ClassDef))
    spans = [range(line, (one.end_lineno or line) + 1) for one in classes if own_lines(one)[0] == line]
    return any(path == source.path and inner in span for span in spans for path, inner in proven)


def _imports_in_use(source: SourceDiff, unproven: set[Place]) -> Iterator[Place]:
    """The imports that were written for changed declarations, all of which are proven."""
    written = [one.node for one in source.written if not one.scope.inside(one.node).in_function]
    needed: dict[str, bool] = {}
    for node in (node for node in written if not isinstance(node, ast.Import | ast.ImportFrom)):
        is_proven = (source.path, own_lines(node)[0]) not in unproven
        for name in (inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)):
            needed[name] = needed.get(name, True) and is_proven
    before, after = imports(source.old), imports(source.new)
    new, rebound = ({name.partition(".")[0] for name, _ in some} for some in (after - before, before - after))
    for node in (node for node in written if isinstance(node, ast.Import | ast.ImportFrom)):
        if (
            (names := bound_names(node) & new)
            and all(needed.get(name) for name in names)
            and not names & rebound
        ):
            yield source.path, node.lineno


async def proven_declarations(
    change: Change, context: CheckContext, left: Sequence[Probe], witnesses: Sequence[TestResult]
) -> set[Place]:
    """The places of those probes that turn out to be met. `left` are the ones that no line and no name has met."""
    if not (left and witnesses and context.found.data(Suite)):
        return set()
    sources = {source.path: source for source in source_diffs(change, "code") if source.comparable}
    places = {(probe.path, probe.line) for probe in left if probe.path in sources}
    imported = context.found.tested.run.imported
    # Knocking out a function that was made and never called, or a line that never ran, would show nothing of it.
    barred = {
        (probe.path, probe.line)
        for probe in left
        if probe.columns or (probe.at_import and probe.at_import.isdisjoint(imported.get(probe.path, ())))
    }
    test_map = (await context.tester.select(change.head)).test_map
    likely = _users_of_what_is_named(sources.values(), places, test_map)
    experiment = _Experiment(change, context, _varied(witnesses, context.found.tested.own, likely))
    proven, room = set[Place](), _MOST_PARTS
    for path, line in sorted(places - barred, reverse=True):  # Members come before their class.
        parts = knockouts(sources[path], line)
        if _holds_one_of(sources[path], line, proven):
            proven.add((path, line))
        elif 0 < len(parts) <= room:
            room -= len(parts)
            if await experiment.is_used(path, parts):
                proven.add((path, line))
    for source in sources.values():
        proven.update(place for place in _imports_in_use(source, places - proven) if place not in barred)
    return proven
