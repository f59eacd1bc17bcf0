"""Which of the tests that did not pass on the head are the change's doing."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from assay.checks.testing.probes import Probe
from assay.checks.testing.regression_rules import Rules
from assay.core.change import Change
from assay.core.results import TestId, TestResult, TestRun
from assay.execution.suite import Plan, Suite, TestCase
from assay.syntax.edited_tests import only_adds_tests
from assay.syntax.statement_diff import source_diffs
from assay.testing.affected import AffectedRun
from assay.testing.comparison import Comparison, Side
from assay.testing.map.records import status_of
from assay.testing.map.selection import Selection
from assay.testing.tester import Tester
from assay.workspace.import_index import source_of


class Blamed(NamedTuple):
    failing: list[TestResult]
    """The tests that the change breaks."""
    needs_their_order: bool = False
    """Some failure can be judged only in a run of the whole suite, in its own order."""


_NOT_WITHOUT_THE_ORDER = Blamed([], needs_their_order=True)


def _lies_in_functions(change: Change) -> bool:
    code = source_diffs(change, "code")
    inside = all(changed.scope.in_function for source in code for changed in source.everything)
    new_tests = [*filter(only_adds_tests, source_diffs(change, "test"))]
    return inside and len(code) + len(new_tests) + len(change.having("doc")) == len(change.files)


def has_failed_on_base(change: Change, on_base: Selection, test: TestId) -> bool:
    """A failure on another snapshot says nothing, since what the test lacked there is not in its footprint."""
    is_of_the_base = all(change.base.role(path) == "doc" for path in on_base.differences.paths)
    return is_of_the_base and on_base.status(test) == "failed"


def _outcome(test: TestResult) -> tuple[object, ...]:
    """Its status, the kind of error and where that arose. The rest of a message may differ in each process."""
    kind = re.match(r"\w*", test.message)
    return test.status, kind and kind[0], [(frame.path, frame.code) for frame in test.frames]


def _fared_alike(test: TestResult, rules: Rules) -> bool:
    return test.id in rules.before and _outcome(rules.before[test.id]) == _outcome(test)


@dataclass(frozen=True)
class Blame:
    change: Change
    probes: Sequence[Probe]
    excused: frozenset[TestId]
    on_base: Selection
    head_tester: Tester
    base_tester: Tester
    thorough: bool
    """Go on past the first test that is to blame."""
    failed_alone: set[TestId] = field(default_factory=set[TestId])
    """The failures that the latest comparison also saw apart from the other tests."""

    def _comparison(self, rules: Rules, on_head: Suite, loaded: Suite | None = None) -> Comparison:
        """`loaded` may be on the base already, and would then serve as well as the survey's suite."""
        change = self.change
        base = Side(self.base_tester, change.base, rules.survey.suite)
        if loaded and self.base_tester.has_loaded(change.base, loaded):
            base = replace(base, suite=loaded)
        head = Side(self.head_tester, change.head, on_head)
        watched = _lies_in_functions(change) and not any(probe.before for probe in self.probes)
        return Comparison(base, head, rules.before, rules.flaky, watched)

    def _suspects(self, run: TestRun, rules: Rules, in_reach: Collection[TestId]) -> list[TestResult]:
        """The tests that did not pass, and of which it is not known that they fare the same on the base.

        An old failure that is `in_reach` of the change stays a suspect. It may have been chance, and be certain now.
        """
        suspects = list[TestResult]()
        compared = (rules.known | run.loaded.guests) - rules.must_pass - rules.flaky
        for test in run.results.values():
            if test.status == "passed" or test.id not in compared:
                continue
            if test.status == "skipped" and rules.may_be_dropped(test.id):
                continue
            is_old = self.on_base.status(test.id) == test.status
            if test.status == "failed":
                is_old = has_failed_on_base(self.change, self.on_base, test.id)
            if is_old and (test.id not in in_reach or test.status == "skipped"):
                rules.before[test.id] = test
            elif test.id in run.loaded.guests and _fared_alike(test, rules):
                continue  # A doctest that the project never runs, and that was already out of date.
            else:
                suspects.append(test)
        return suspects

    async def among_the_nearest(self, run: TestRun, rules: Rules, suite: Suite) -> list[TestResult]:
        """For a suite that is too large to load, and so cannot be run in its own order."""
        suspects = self._suspects(run, rules, in_reach=run.results)
        failing = await self._comparison(rules, suite).alone(suspects, self.thorough)
        sure = (test for test in run.results.values() if test.id in rules.must_pass or test.id.is_file)
        return [*filter(rules.counts_against, sure), *failing]

    async def among_the_affected(
        self, affected: AffectedRun, run: TestRun, rules: Rules, in_reach: Collection[TestId]
    ) -> Blamed:
        """First come the tests that have no past to compare with. The others are tried alone, and then in order."""
        scope, guests = affected.scope, run.loaded.guests
        suspects = self._suspects(run, rules, in_reach)
        has_guests = any(test.id in guests for test in suspects)
        comparison = self._comparison(rules, scope.suite, None if has_guests else scope.base_suite)
        in_order, compared = affected.is_in_order, {test.id for test in suspects}
        others = (
            test
            for test in run.results.values()
            if test.id not in compared and (test.id in rules.must_pass or test.id not in rules.known)
        )
        failing = [*filter(rules.counts_against, others)]
        if failing and not (in_order or await self._fails_in_its_file(failing[0], rules, scope.suite)):
            return _NOT_WITHOUT_THE_ORDER
        if failing and not self.thorough:
            return Blamed(failing)
        known = self.on_base.test_map.tests
        are_old = all(test.id in known and known[test.id].status == test.status for test in suspects)
        failing += await comparison.alone(suspects, self.thorough or are_old)
        self.failed_alone.clear()
        self.failed_alone.update(comparison.failed_alone_on_head)
        if failing:
            return Blamed(failing)
        # A test that now fails or skips itself may lack an earlier one, in a way that went unseen.
        changed = (t for t in suspects if t.id not in known or known[t.id].status != status_of(t))
        needs_no_order = run.loaded.parallel and self._need_no_other_file(suspects, rules)
        is_as_the_project_runs = in_order or (
            needs_no_order and scope.whole_suite and not affected.was_scouting
        )
        if not is_as_the_project_runs and any(
            test.id not in rules.flaky and test.id not in guests for test in changed
        ):
            return _NOT_WITHOUT_THE_ORDER
        order = [test for test in (*run.results, *run.unfinished) if not test.is_file]
        left_out = self.excused.union(guests)
        base_order = [test for test in rules.survey.run.collected if not (test.is_file or test in left_out)]
        if needs_no_order:
            files = {test.path for test in comparison.doubtful}
            base_order = [test for test in base_order if test.path in files]
        old_failures = [test for test in compared if has_failed_on_base(self.change, self.on_base, test)]
        await comparison.in_order(order, base_order, old_failures)
        failing = [*filter(rules.counts_against, suspects)]
        if not in_order and any(test.id not in guests for test in failing):
            return _NOT_WITHOUT_THE_ORDER
        return Blamed(failing)

    def _need_no_other_file(self, suspects: Sequence[TestResult], rules: Rules) -> bool:
        """Whether these fared just the same alone on the base, and nothing suggests that another file would cure them.

        That holds only where the project's command is parallel, and so keeps no order between files.
        """
        known, head = self.on_base.test_map.tests, self.change.head
        for test in (test for test in suspects if test.id not in rules.flaky):
            if not _fared_alike(test, rules) or (test.id in known and known[test.id].status == "passed"):
                return False
        # A group or a scheduler of pytest-xdist can tie files together.
        texts = (source_of(head, path) for path in head.python_files() if head.is_test(path))
        return bool(suspects) and self.head_tester.reuses and not any("xdist" in text for text in texts)

    async def _fails_in_its_file(self, test: TestResult, rules: Rules, loaded: Suite) -> bool:
        """A new test that ran apart from the others may need those before it, or what another file's import does."""
        suite = replace(loaded, files=None, effects=frozenset()) if test.id.is_file else loaded

        def choose(cases: Sequence[TestCase]) -> Plan:
            ids = [case.id for case in cases if case.id.path == test.path and case.id not in self.excused]
            return Plan(ids[: ids.index(test.id) + 1] if test.id in ids else [])

        if test.id in rules.must_pass or test.timed_out or (suite == loaded and test.id.is_file):
            return True
        again = (await self.head_tester.run(self.change.head, suite, choose)).results.get(test.id)
        return again is not None and again.status != "passed"
