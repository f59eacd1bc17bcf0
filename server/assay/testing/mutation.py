"""Running tests against mutants: by a swap where that is sound, and otherwise by an import.

A false failure would flatter the tests. So a catch counts only if the same tests then pass with no mutant.
A time-out counts only if they are then quick too, which shows that the machine's load was not to blame.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Literal

from assay.core.results import TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.execution.suite import Plan, Suite, TestCase
from assay.syntax.mutants import Mutant
from assay.syntax.site import Site
from assay.testing.patch_runner import PatchRunner, Trial
from assay.testing.tester import Tester

_FIRST_TESTS = 6
"""Most mutants fall to these, and the control run is then short."""
_BATCH = 25
"""If time runs out before the controls, only so many results are lost."""
_SHORTEST, _SLOWER = 0.15, 10
"""A test gets this many seconds of the processor, plus this many times what it took."""
_AN_IMPORT = 1.0
"""Seconds, for a project that is not small."""
_CLEARLY_QUICKER = 3
"""With no mutant, a test that timed out must be this many times within its limit."""

Tests = Sequence[TestResult]


@dataclass(frozen=True)
class Fate:
    kind: Literal["caught", "timeout", "survived", "uncovered", "unknown"]
    """`unknown`: its tests do not pass by themselves, even with no mutant."""
    test: str | None = None
    """The one that noticed."""


def _varied(tests: Tests, site: Site) -> list[TestResult]:
    """One test for each path through the function comes before any second, since like tests miss alike."""
    body, by_path = range(site.first, site.last + 1), dict[frozenset[int], list[TestResult]]()
    for test in tests:
        by_path.setdefault(frozenset(body).intersection(test.executed.get(site.path, ())), []).append(test)
    return [test for row in zip_longest(*by_path.values()) for test in row if test]


def fate_of(trial: Trial, control: Trial | None, limits: Mapping[TestId, float]) -> Fate | None:
    """`control` is the same tests with no mutant, unless that is left for later. None if the trial shows nothing."""
    if trial.outcome == "survived":
        return Fate("survived")
    if trial.outcome == "unswappable" or (control and control.outcome != "survived"):
        return None
    test = trial.test or next(iter(limits))
    if trial.outcome == "rejected":
        return Fate("caught", test)
    timed = [one for one in limits if trial.test in (one, None)]  # A process that was ended names no test.
    is_quick = not control or all(control.seconds[one] * _CLEARLY_QUICKER <= limits[one] for one in timed)
    return Fate("timeout", test) if is_quick else None


@dataclass(frozen=True)
class MutationTester:
    tester: Tester
    snapshot: Snapshot
    suite: Suite
    tests: Tests
    """They pass, and their lines are known. The likeliest to notice come first."""
    ran_at_import: Callable[[Site], bool]
    deadline: float
    """On the monotonic clock."""
    set_up: float = 0.0
    """Seconds that a test may need for shared fixtures, such as a database, if it is the first in its process."""

    @property
    def seconds(self) -> float:
        return self.deadline - time.monotonic()

    def covering(self, mutant: Mutant) -> list[TestResult]:
        parts = (mutant, *mutant.also)
        if mutant.files or not all(part.lines for part in parts):
            return sorted(self.tests, key=lambda test: not test.executed)
        ran = [
            t for t in self.tests if any(p.lines & t.executed.get(p.site.path, frozenset()) for p in parts)
        ]
        return _varied(ran, mutant.site)

    def can_swap(self, mutant: Mutant) -> bool:
        return (
            self.tester.state.runner.forks
            and mutant.in_functions
            and not any(map(self.ran_at_import, mutant.patch))
        )

    def expected_seconds(self, mutants: Sequence[Mutant]) -> float:
        """Roughly, as if half of them survived every test that covers them."""
        tests = (test for mutant in mutants for test in self.covering(mutant))
        imports = sum(not self.can_swap(mutant) for mutant in mutants)
        return sum(test.seconds for test in tests) / 2 + len(mutants) * self.set_up + imports * _AN_IMPORT

    async def warmed_up(self, mutants: Sequence[Mutant]) -> "MutationTester":
        """With the tests loaded and their set-up timed. The time that this takes is added to the deadline."""
        swappable = [mutant for mutant in mutants if self.can_swap(mutant)]
        first = {test.id: test for mutant in swappable for test in self.covering(mutant)[:1]}
        if not (tests := list(first.values())[:_FIRST_TESTS]):
            return self
        began, limit, site = time.monotonic(), self.tester.limits.test, swappable[0].site
        runner = PatchRunner(self.tester, self.snapshot, self.suite, [site])
        trials = await runner.first_failures([({site: []}, {test.id: limit for test in tests})], limit)
        took = trials.get(0, Trial("unswappable")).seconds
        set_up = max(took.get(test.id, 0.0) - test.seconds for test in tests)
        return replace(self, deadline=self.deadline + time.monotonic() - began, set_up=max(set_up, 0.0))

    def _limit(self, test: TestResult) -> float:
        return _SHORTEST + _SLOWER * test.seconds + 2 * _CLEARLY_QUICKER * self.set_up

    async def by_swap(self, mutants: Sequence[Mutant]) -> dict[Mutant, Fate]:
        """Those that are left out need an import, or more time."""
        tests = {mutant: self.covering(mutant) for mutant in mutants}
        fates = {mutant: Fate("uncovered") for mutant in mutants if not tests[mutant]}
        first = {m: found[:_FIRST_TESTS] for m, found in tests.items() if found and self.can_swap(m)}
        for start in range(0, len(first), _BATCH):
            fates |= await self._swap(dict(list(first.items())[start : start + _BATCH]), controlled=True)
        rest = {
            m: tests[m] for m, fate in fates.items() if fate.kind == "survived" and tests[m][_FIRST_TESTS:]
        }
        fates = {mutant: fate for mutant, fate in fates.items() if mutant not in rest}
        later = await self._swap(rest, controlled=False)
        fates |= {mutant: fate for mutant, fate in later.items() if not fate.test}
        alone = {m: [t for t in rest[m] if t.id == fate.test] for m, fate in later.items() if fate.test}
        return fates | {
            m: fate for m, fate in (await self._swap(alone, controlled=True)).items() if fate.test
        }

    async def _swap(self, tests: Mapping[Mutant, Tests], controlled: bool) -> dict[Mutant, Fate]:
        """The controls come last, so that they meet whatever files a failing test left behind."""
        if not tests or self.seconds <= 0:
            return {}
        limits = {mutant: {test.id: self._limit(test) for test in some} for mutant, some in tests.items()}
        sites = list(dict.fromkeys(site for mutant in tests for site in mutant.patch))
        controls = {tuple(limit): limit for limit in limits.values()} if controlled else {}
        runs = [(mutant.patch, limit) for mutant, limit in limits.items()]
        runs += [({site: [] for site in sites}, limit) for limit in controls.values()]
        runner = PatchRunner(self.tester, self.snapshot, self.suite, sites)
        trials = await runner.first_failures(runs, self.seconds)
        unmutated = {ids: trials.get(n, Trial("unswappable")) for n, ids in enumerate(controls, len(limits))}
        fates: dict[Mutant, Fate] = {}
        for number, (mutant, limit) in enumerate(limits.items()):
            trial = trials.get(number, Trial("unswappable"))
            if fate := fate_of(trial, unmutated.get(tuple(limit)), limit):
                fates[mutant] = fate
        return fates

    def within(self, tests: Tests) -> "MutationTester":
        """With only these tests' files to load, which is most of what an import costs."""
        files = frozenset(test.path for test in tests)
        tests = [test for test in self.tests if test.path in files]
        return replace(self, suite=replace(self.suite, files=files), tests=tests)

    async def by_import(self, mutant: Mutant) -> Fate | None:
        """The file of the likeliest test goes first, by itself. None if time ran out."""
        tests = self.covering(mutant)
        first = [test for test in tests if test.path == tests[0].path]
        fate = await self.within(first)._fate_by_import(mutant, first)
        if fate and not fate.test and first != tests:
            fate = await self.within(tests)._fate_by_import(mutant, tests)
        # A test may need what the import of another file does.
        return await self._fate_by_import(mutant, tests) if fate and fate.kind == "unknown" else fate

    async def _fate_by_import(self, mutant: Mutant, tests: Tests) -> Fate | None:
        wanted = {test.id for test in tests}
        run = await self._import(self.snapshot.with_texts(mutant.texts), wanted)
        files = {test.path for test in tests}
        failed = [t for t in run.having("failed") if t.id in wanted or t.id in files or not run.collected]
        if not failed:
            return None if run.unfinished else Fate("survived" if run.results.keys() >= wanted else "unknown")
        ran = frozenset(run.results.keys() & wanted or [tests[0].id])
        if failed[0].timed_out:  # A stored control was made under another load.
            passed = (await self._import(self.snapshot, set(ran))).having("passed")
            quick = {t.id for t in passed if t.seconds * _CLEARLY_QUICKER <= self._limit_by_import(wanted)}
            return Fate("timeout", failed[0].id) if quick >= ran else Fate("unknown")
        control = await self.tester.state.cache.get(
            self.snapshot, ("control", self.suite, ran), lambda: self._import(self.snapshot, set(ran))
        )
        if {test.id for test in control.having("passed")} >= ran:
            return Fate("caught", failed[0].id)
        return Fate("unknown")

    def _limit_by_import(self, wanted: set[TestId]) -> float:
        longest = max(self._limit(test) for test in self.tests if test.id in wanted)
        return min(self.tester.limits.test, 1 + longest)

    async def _import(self, snapshot: Snapshot, wanted: set[TestId]) -> TestRun:
        # Whole files move, never single tests, since a test may depend on the one before it.
        place = {test.path: number for number, test in reversed(list(enumerate(self.tests)))}

        def choose(cases: Sequence[TestCase]) -> Plan:
            ids = (case.id for case in cases if case.id in wanted)
            return Plan(sorted(ids, key=lambda test: place[test.path]), stop=True)

        limits = replace(self.tester.limits, test=self._limit_by_import(wanted))
        return await replace(self.tester, limits=limits).run(snapshot, self.suite, choose)
