"""Drafting tests for one function, by a model or by recording, and keeping those that pass and catch a mutant."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import monotonic

from assay.core.errors import InputError
from assay.core.results import TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Task
from assay.engine.diagnosis.problem import Problem
from assay.engine.new_tests.home import Home, find_home
from assay.engine.new_tests.recorded import record_tests
from assay.engine.run import Run
from assay.engine.solving.case import case_for
from assay.execution.suite import Plan, Suite, TestCase, Watched
from assay.proposers.autofix import apply_safe_fixes
from assay.proposers.prompting.write_tests import ask_for_tests
from assay.proposers.replies.code_blocks import Defect
from assay.syntax.mutants import Mutant, in_turn, seed, sites_in
from assay.syntax.new_tests import WrittenTests
from assay.syntax.site import Site
from assay.syntax.symbols import functions
from assay.testing.mutation import MutationTester
from assay.testing.patch_runner import ran_at_import
from assay.testing.strength import JudgedMutant

_MOST_MUTANTS = 24


@dataclass(frozen=True)
class KeptTests:
    texts: Mapping[str, str] = field(default_factory=dict[str, str])
    """The test file with the kept tests added, and any other file that it needs. Empty if none was worth keeping."""
    caught: frozenset[Mutant] = frozenset()
    objections: tuple[str, ...] = ()
    """What is wrong with each test that was not kept."""


def _draft_of(test: str, names: Collection[str]) -> str:
    """The draft that a test's id belongs to: a function, a method, or a new class, which is kept or dropped whole."""
    return _draft_named(TestId(test).name, names)


def _draft_named(function: str, names: Collection[str]) -> str:
    return next((name for name in names if f"{function}.".startswith(f"{name}.")), function)


class Drafter:
    def __init__(
        self, run: Run, snapshot: Snapshot, task: Task, site: Site, tests: Sequence[TestResult] = ()
    ) -> None:
        """`site` is the function. The drafts go into the file in which most of the `tests` that run it are."""
        self._run, self._snapshot, self._site = run, snapshot, site
        self._case = case_for(run, Problem(snapshot, task))
        lines = range(site.first, site.last + 1)
        near = (t for t in tests if not t.doctest and any(n in lines for n in t.executed.get(site.path, ())))
        self._covering = [path for path, _ in Counter(test.path for test in near).most_common()]
        self._found: Home | None = None

    async def _home(self) -> Home:
        self._found = self._found or await find_home(
            self._run.checks.tester, self._snapshot, self._site, self._covering
        )
        return self._found

    async def from_model(
        self, mutants: Sequence[Mutant], objections: Sequence[str] = (), fewest: bool = False
    ) -> KeptTests:
        """`objections` are those to the model's last tests."""
        home = await self._home()
        importing = f"from {home.module} import {self._site.name.partition('.')[0]}"
        try:
            written = await ask_for_tests(self._case, home.file, home.example, importing, objections)
        except Defect as defect:
            return KeptTests(objections=(str(defect),))
        return await self._keep(written, mutants, fewest)

    async def from_recording(self, mutation: MutationTester, survivors: Sequence[JudgedMutant]) -> KeptTests:
        home = await self._home()
        written = await record_tests(mutation, self._site, survivors, home.module, home.file, home.style)
        if not written.tests:
            return KeptTests()
        return await self._keep(written, [survivor.mutant for survivor in survivors], fewest=True)

    async def _keep(self, written: WrittenTests, mutants: Sequence[Mutant], fewest: bool) -> KeptTests:
        """Keep the drafts that pass, satisfy the linters and catch a mutant.

        A mutant is credited only to the first test that fails on it. With `fewest`, the tests that got no credit
        are dropped, since those before them catch all that they do. Otherwise they are tried again without the
        credited tests, and are dropped only if they catch nothing even then.
        """
        home, names = await self._home(), list(written.tests)
        written, edited, faulty = await self._linted(written)
        suite = Suite(frozenset([home.path]), watched=frozenset([self._site.path]), bare_path=home.bare_path)
        run, failing = await self._try(edited, suite, names)
        faulty |= failing
        uncredited: list[TestResult] = [
            test for test in run.having("passed") if _draft_of(test.id, names) not in faulty
        ]
        deadline = monotonic() + self._run.settings.strength_budget
        mutation = MutationTester(
            self._run.checks.tester,
            edited,
            suite,
            uncredited,
            lambda s: ran_at_import(s, run.imported),
            deadline,
        )
        useful, caught = set[str](), set[Mutant]()
        while uncredited and (catches := await _catches(replace(mutation, tests=uncredited), mutants)):
            useful.update(_draft_of(test, names) for test in catches.values())
            caught.update(catches)
            uncredited = (
                [] if fewest else [test for test in uncredited if _draft_of(test.id, names) not in useful]
            )
        useless = [name for name in names if name not in useful and name not in faulty]
        return KeptTests(
            await self._texts(written, useful) if useful else {},
            frozenset(caught),
            (
                *faulty.values(),
                *(f"{name} catches no bug that is put into {self._site.name}." for name in useless),
            ),
        )

    async def _linted(self, written: WrittenTests) -> tuple[WrittenTests, Snapshot, dict[str, str]]:
        """The drafts, annotated if the project wants that. Also their snapshot, and the linters' objections."""
        names, tried = list(written.tests), list[tuple[WrittenTests, Snapshot, dict[str, str]]]()
        for version in (
            [written.annotated()] if (await self._home()).style.annotated else [written, written.annotated()]
        ):
            edited = self._snapshot.with_texts(await self._texts(version, names))
            tried.append((version, edited, await self._lint(edited, names)))
            if not tried[-1][2]:
                break
        return min(reversed(tried), key=lambda one: len(one[2]))

    async def _try(
        self, edited: Snapshot, suite: Suite, names: Collection[str]
    ) -> tuple[TestRun, dict[str, str]]:
        """Also gives, by name, why each faulty draft is faulty."""
        tester, path = self._run.checks.tester, (await self._home()).path

        def choose(cases: Sequence[TestCase]) -> Plan:
            drafts = [
                case.id for case in cases if case.id.path == path and _draft_of(case.id, names) in names
            ]
            return Plan(drafts, watch={self._site.path: Watched()})

        run = await tester.timed("tests", tester.run(edited, suite, choose), lambda run: run.summary)
        faulty = {_draft_of(t.id, names): t.describe() for t in run.results.values() if t.status != "passed"}
        unheard = set(names).difference(_draft_of(test, names) for test in (*run.results, *run.unfinished))
        if not any(test.is_file for test in run.results):
            faulty |= {
                name: f"The project's test runner does not collect {name} in {path}."
                for name in sorted(unheard)
            }
        flaky = await tester.find_flaky(edited, suite, run.having("passed"), 1)
        faulty |= {_draft_of(test, names): f"{test} passes only some of the time." for test in flaky}
        return run, faulty

    async def _lint(self, edited: Snapshot, names: Collection[str]) -> dict[str, str]:
        path = (await self._home()).path
        drafts = [f for f in functions(edited.text(path)) if _draft_named(f.name, names) in names]
        found = await self._run.checks.checkers.diagnose("lint", edited, [path])
        return {
            _draft_named(function.name, names): str(diagnostic)
            for diagnostic in found
            for function in drafts
            if function.start <= diagnostic.line <= function.end
        }

    async def _texts(self, written: WrittenTests, names: Collection[str]) -> dict[str, str]:
        home = await self._home()
        texts = dict.fromkeys(home.empty_files, "") | {home.path: written.added_to(home.file.text, names)}
        tidy = await apply_safe_fixes(self._case, Candidate(texts))
        return {path: text or "" for path, text in tidy.texts.items()}


def drafter_for(run: Run, snapshot: Snapshot, task: Task) -> tuple[Drafter, Sequence[Mutant]]:
    """A drafter for the task's function, and mutants from all over that function for its tests to catch."""
    path = task.target.path
    sites = [site for site in sites_in(path, snapshot.text(path)) if site.name == task.target.name]
    if not sites:
        raise InputError(f"{path} does not parse. Mend that first.")
    site = sites[-1]  # After overloads, the last definition is the one in force.
    mutants, _ = in_turn(seed(site), _MOST_MUTANTS)
    return Drafter(run, snapshot, task, site), mutants


async def _catches(mutation: MutationTester, mutants: Sequence[Mutant]) -> dict[Mutant, str]:
    """For each mutant that is noticed, the first test to notice it."""
    fates = await mutation.by_swap(mutants)
    for mutant in mutants:
        if mutant not in fates and mutation.seconds > 0 and (fate := await mutation.by_import(mutant)):
            fates[mutant] = fate
    return {mutant: fate.test for mutant, fate in fates.items() if fate.test}
