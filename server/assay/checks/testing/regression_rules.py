"""What the tests on the head mean, given the same tests on the base. These rules run nothing."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from assay.core.change import Change
from assay.core.finding import Finding, Location, gap, reject
from assay.core.goal import Goal
from assay.core.results import WHOLE_SUITE, TestId, TestResult, TestRun
from assay.core.wording import listed
from assay.syntax.edited_tests import edited_tests, only_adds_tests
from assay.syntax.statement_diff import source_diffs
from assay.testing.baseline import Survey
from assay.testing.mentions import mentions

_MOST_CHARACTERS = 300


def objection_to(test: TestResult) -> Finding:
    line = next((frame.line for frame in test.frames if frame.path == test.path), test.line)
    place = None if test.id == WHOLE_SUITE else Location(test.path, line)
    if test.status == "skipped":
        return reject("test-skipped", f"{test.id} is now skipped, which counts as a failure.", place, test)
    return reject("test-failed", test.describe(), place, test)


def _not_collected(run: TestRun, relevant: set[str]) -> Iterator[Finding]:
    def is_relevant(path: str) -> bool:
        """A conftest.py that does not load is reported as its folder, which counts if it holds a relevant file."""
        return path in relevant or any(other.startswith(f"{path}/") for other in relevant)

    if files := [test for test in run.having("failed") if test.id.is_file and is_relevant(test.id)]:
        why = " ".join(files[0].message.split())[:_MOST_CHARACTERS].rstrip(".")
        yield gap("not-collected", f"{listed([test.id for test in files])} could not be collected: {why}")


def _never(_: object) -> bool:
    return False


@dataclass
class Rules:
    survey: Survey
    must_pass: frozenset[TestId] = frozenset()
    is_own: Callable[[TestId], bool] = _never
    """The change wrote or edited it."""
    may_be_dropped: Callable[[TestId], bool] = _never
    """The change edits it in the open, so `changed_tests` judges its going or being skipped."""
    is_owed: Callable[[TestResult], bool] = _never
    """It could not be loaded before, and is about code that the change was to make work."""
    before: dict[TestId, TestResult] = field(init=False)
    """It grows as results on the base are fetched."""
    flaky: set[TestId] = field(init=False)

    def __post_init__(self) -> None:
        self.before, self.flaky = dict(self.survey.run.results), set(self.survey.flaky)
        self.known = frozenset(self.survey.run.collected)

    def counts_against(self, test: TestResult) -> bool:
        if test.status == "passed" or test.id in self.flaky:
            return False
        if test.id in self.must_pass:
            return True
        if test.status == "skipped" and self.may_be_dropped(test.id):
            return False
        if before := self.before.get(test.id):
            return before.status == "passed" or (before.status, test.status) == ("skipped", "failed")
        if test.id.is_file:  # It loaded before, or is new, and does not load now.
            return WHOLE_SUITE not in self.before and (test.status == "failed" or not self.is_own(test.id))
        siblings = {other.status for other in self.before.values() if other.id.function == test.id.function}
        if siblings == {"passed"} and not self.may_be_dropped(test.id):  # The edit changed its parameters.
            return True
        loaded = not (self.survey.run.unloaded or {test.path, WHOLE_SUITE} & self.before.keys())
        # Examples that the project never ran may always have been out of date.
        unasked = test.doctest and test.path in self.survey.suite.extra
        new = test.id not in self.known and loaded and not unasked
        new = new and (siblings != {"failed"} or self.may_be_dropped(test.id))
        return test.status == "failed" and (new or self.is_owed(test) or self.is_own(test.id))

    def cured(self, run: TestRun) -> tuple[TestId, ...]:
        failed = {test.id for test in self.before.values() if test.status != "passed"}
        failed |= self.must_pass - self.before.keys()  # The survey may have been too brief to meet them.
        passed = (self.known - failed) | self.flaky
        # A doctest that the project never runs is not in the map, so only a run on the base could show it failing.
        passed |= run.loaded.guests - failed
        return tuple(t.id for t in run.having("passed") if t.id not in passed and not self.is_own(t.id))

    def missing(self, run: TestRun) -> Iterator[Finding]:
        # Parameters may print differently from run to run, so tests are counted by function.
        lost = Counter(test.function for test in self.known) - Counter(
            test.function for test in run.collected
        )
        present = set(run.collected)
        for test in self.survey.run.collected:
            passed = test not in self.before or self.before[test].status == "passed"
            owed = test in self.must_pass or (passed and not self.may_be_dropped(test))
            if owed and test.function in lost and test not in present:
                yield reject("test-lost", f"{test} is no longer collected, which counts as a failure.")
                return
        if cut := [test for test in run.unfinished if test in self.must_pass]:
            yield reject("not-run", f"{listed(cut)} did not finish within the test budget.")
        elif gone := sorted(test for test in self.must_pass if not test.is_file and test not in run.results):
            yield reject("not-run", f"{listed(gone)} did not run, so nothing shows that it is fixed.")

    def gaps(self, run: TestRun) -> Iterator[Finding]:
        """The tests that could have objected, and had no chance to."""
        relevant: set[str] = {*self.survey.named, WHOLE_SUITE}
        if run.having("blocked") or run.having("failed"):  # Finding those files takes a while.
            relevant.update(self.survey.nearby.relevant)
        if run.unfinished:
            yield gap("budget", f"the test budget ran out before {listed(run.unfinished)}")
        if run.unloaded:
            yield gap("budget", f"the test budget is too short to load {run.missed}")
        by_cause: dict[str, list[TestResult]] = {}
        for test in run.having("blocked"):
            if test.id in run.loaded.guests and not (test.confined or self.is_own(test.id)):
                continue  # An example that the project never runs, and that needs what it has not installed.
            # One that the sandbox stopped may reach the change by a URL or another process.
            if test.confined or test.executed or {test.id, test.path} & relevant or self.is_own(test.id):
                by_cause.setdefault(test.message, []).append(test)
        for cause, blocked in by_cause.items():
            message = f"{listed([test.id for test in blocked])} could not run: {cause}"
            yield gap("blocked", message, Location(blocked[0].path, blocked[0].line))

        def is_unknown(test: TestResult) -> bool:
            return (
                not test.id.is_file
                and test.id not in self.before
                and bool(test.executed or test.id in self.known)
            )

        def was_slow(test: TestResult) -> bool:
            """Given more time, it might have passed before the edit and failed after it."""
            return self.before.get(test.id, test).timed_out

        yield from _not_collected(run, relevant)
        doubts: dict[str, tuple[Callable[[TestResult], object], str]] = {
            "no-baseline": (is_unknown, "fails, and had no result before the edit to compare with"),
            "timeout": (was_slow, "ran past test_timeout even without the edit, so nothing is known of it"),
        }
        for code, (applies, reason) in doubts.items():
            if tests := [test.id for test in run.having("failed") if applies(test)]:
                yield gap(code, f"{listed(tests)} {reason}")


def rules_for(change: Change, goal: Goal, survey: Survey) -> Rules:
    sources = source_diffs(change)
    written = {source.path: edited_tests(source) for source in sources}
    added = {file.path for file in change.files if file.status == "added"}
    test_files = {path for file in change.having("test") for path in (file.path, file.old_path)}
    # A fixture, a helper or a table of cases may decide which tests there are, in any file.
    support = test_files - {test.path for test in survey.run.collected}
    support -= {s.path for s in sources if only_adds_tests(s) and not s.path.endswith("conftest.py")}
    names = frozenset(name.rpartition(".")[2] for source in sources for name in source.functions)

    def is_own(test: TestId) -> bool:
        return test.path in added or test.name.rpartition(".")[2] in written.get(test.path, ())

    def may_be_dropped(test: TestId) -> bool:
        return goal.tests_may_change and bool(support or test.path in test_files)

    def is_owed(test: TestResult) -> bool:
        touched = bool(test.executed) or any(frame.path in change.paths for frame in test.frames)
        return goal.behaviour == "must change" and (touched or mentions(change.head, test.id, names))

    return Rules(
        survey, frozenset(t.id for t in goal.must_pass) - goal.excused, is_own, may_be_dropped, is_owed
    )
