"""Drafting tests for a function, and keeping those that pass and catch a mutant."""

import asyncio
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from time import monotonic

from assay.core.results import TestId, TestResult
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Task
from assay.engine.goals import Problem
from assay.engine.run import Run
from assay.engine.solving import case_for
from assay.execution.suite import Plan, Suite, TestCase, Watched
from assay.proposers.autofix import apply_safe_fixes
from assay.syntax.layout import plain_lines
from assay.syntax.mutants import Mutant
from assay.syntax.names import bound_by, module_names
from assay.syntax.new_tests import WrittenTests, read_tests
from assay.syntax.site import Site
from assay.syntax.symbols import functions, parse, parse_strictly
from assay.testing.differential.patches import PatchComparer
from assay.testing.differential.recording import Recorder, Style
from assay.testing.mutation import MutationTester
from assay.testing.patch_runner import PatchRunner, ran_at_import
from assay.testing.strength import Judged
from assay.workspace.test_placement import dotted_name, place_tests

_DRAFTS_A_SURVIVOR = 3
_STYLE_FILES = 3
_ORDERLESS = re.compile(r"\b(frozen)?set\(|\{[^:{}]*(,| for )[^:{}]*\}|\.keys\(\) *[-&|^]")


@dataclass(frozen=True)
class Kept:
    texts: Mapping[str, str]
    """The test file with them, and any other file that it needs. Empty if none was worth keeping."""
    caught: frozenset[Mutant]
    objections: list[str]
    """What is wrong with the others."""


def _owner(test: str) -> str:
    return TestId(test).name.partition(".")[0]


class Drafter:
    def __init__(
        self, run: Run, snapshot: Snapshot, task: Task, site: Site, tests: Sequence[TestResult] = ()
    ) -> None:
        """`site` is the function, and `tests` are known to run it, or code near it."""
        self._run, self._snapshot, self._site = run, snapshot, site
        self.case = case_for(run, snapshot, Problem(task))
        prefix, lines = run.checks.state.project.prefix, range(site.first, site.last + 1)
        near = (t for t in tests if not t.doctest and any(n in lines for n in t.executed.get(site.path, ())))
        covering = [path for path, _ in Counter(test.path for test in near).most_common()]
        self.path, self._markers = place_tests(snapshot, site.path, prefix, covering)
        self.existing = snapshot.get(self.path) or ""
        self.module = dotted_name(snapshot, site.path, prefix)

    def _style(self) -> Style:
        others = [
            path for path in self._snapshot.python_files() if "test_" in path and self._snapshot.is_test(path)
        ]
        return Style.of(
            self.existing or "\n".join(self._snapshot.get(path) or "" for path in others[:_STYLE_FILES])
        )

    def _imports(self) -> str:
        """Any name that the module has may be part of an argument or a result."""
        body = getattr(parse(self._site.text), "body", [])
        site, absolute = (
            self._site,
            [node for node in body if getattr(node, "level", 0) == 0 and hasattr(node, "names")],
        )
        own = sorted({name for node in body if node not in absolute for name in bound_by(node)} - {"*"})
        copied = (Site(site.path, site.text, "", node).written(node) for node in absolute)
        return "\n".join([*copied, f"from {self.module} import {', '.join(own)}"])

    async def record(self, mutation: MutationTester, survivors: Sequence[Judged]) -> WrittenTests:
        """Tests of what the code does now. Those that would catch the most survivors come first."""
        comparer = PatchComparer(PatchRunner(mutation.tester, mutation.snapshot, mutation.suite), self._site)
        recorder = Recorder(comparer.subject.old, self._site.text, self._style())
        found = [(one, witness) for one in survivors for witness in one.separation.witnesses]
        loose = [False] * len(found)
        if found and _ORDERLESS.search(self._site.text):
            loose = await comparer.follow_set_order([(witness.given, witness.real) for _, witness in found])
        shared, drafted = Counter(witness.call for _, witness in found), Counter[Mutant]()
        taken, bodies, lines = module_names(plain_lines(self.existing)), set[str](), list[str]()
        stem = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[._]+", "_", self._site.name).strip("_").lower()
        spelt = {name.replace("_", "").lower() for name in taken}
        names = (f"{stem}_case_{n}" for n in count(1) if f"test{stem.replace('_', '')}case{n}" not in spelt)
        for (one, witness), unordered in sorted(
            zip(found, loose, strict=True), key=lambda p: -shared[p[0][1].call]
        ):
            if drafted[one.mutant] < _DRAFTS_A_SURVIVOR and (draft := recorder.write("", witness, unordered)):
                drafted[one.mutant] += 1
                if str(draft) not in bodies:
                    bodies.add(str(draft))
                    lines += recorder.write(next(names), witness, unordered) or ()
        return read_tests([(parse_strictly("\n".join(lines)), lines)], taken, self._imports())

    async def _texts(self, written: WrittenTests, names: Collection[str]) -> dict[str, str]:
        texts = dict.fromkeys(self._markers, "") | {self.path: written.added_to(self.existing, names)}
        tidy = await apply_safe_fixes(self.case, Candidate(texts))
        return {path: text or "" for path, text in tidy.texts.items()}

    async def _linted(self, edited: Snapshot, names: Collection[str]) -> dict[str, str]:
        """What the project's linters have against each test."""
        spans = [f for f in functions(edited.text(self.path)) if f.name.partition(".")[0] in names]
        found = await self._run.checks.checkers.diagnose("lint", edited, [self.path])
        return {f.name.partition(".")[0]: str(d) for d in found for f in spans if f.start <= d.line <= f.end}

    async def keep(self, written: WrittenTests, mutants: Sequence[Mutant], fewest: bool) -> Kept:
        """With `fewest`, a test is left out if those before it catch all that it does."""
        tester, site, names = self._run.checks.tester, self._site, list(written.tests)
        edited = self._snapshot.with_texts(await self._texts(written, names))
        suite = Suite(frozenset([self.path]), watched=frozenset([site.path]))

        def choose(cases: Sequence[TestCase]) -> Plan:
            ours = [case.id for case in cases if case.id.path == self.path and _owner(case.id) in names]
            return Plan(ours, watch={site.path: Watched()})

        running = tester.timed("tests", tester.run(edited, suite, choose), lambda run: run.summary)
        run, wrong = await asyncio.gather(running, self._linted(edited, names))
        wrong |= {
            _owner(test.id): test.describe() for test in run.results.values() if test.status != "passed"
        }
        flaky = await tester.find_flaky(edited, suite, run.having("passed"), 1)
        wrong |= {_owner(test): f"{test} passes only some of the time." for test in flaky}
        idle: list[TestResult] = [test for test in run.having("passed") if _owner(test.id) not in wrong]
        deadline = monotonic() + self._run.settings.strength_budget
        mutation = MutationTester(
            tester, edited, suite, idle, lambda s: ran_at_import(s, run.imported), deadline
        )
        useful, caught = set[str](), set[Mutant]()
        while idle and (catches := await _catches(replace(mutation, tests=idle), mutants)):
            useful.update(map(_owner, catches.values()))
            caught.update(catches)
            idle = [test for test in idle if _owner(test.id) not in useful and not fewest]
        idlers = [
            f"{name} catches no bug that is put into {site.name}."
            for name in names
            if name not in {*useful, *wrong}
        ]
        return Kept(
            await self._texts(written, useful) if useful else {},
            frozenset(caught),
            [*wrong.values(), *idlers],
        )


async def _catches(mutation: MutationTester, mutants: Sequence[Mutant]) -> dict[Mutant, str]:
    """For each mutant that is noticed, the first test to do so."""
    fates = await mutation.by_swap(mutants)
    for mutant in mutants:
        if mutant not in fates and mutation.seconds > 0 and (fate := await mutation.by_import(mutant)):
            fates[mutant] = fate
    return {mutant: fate.test for mutant, fate in fates.items() if fate.test}
