"""How well tests pin some code: which mutants they catch, and which of the others matter."""

import asyncio
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from time import monotonic

from assay.core.report import Strength, Survivor
from assay.core.snapshot import Snapshot
from assay.syntax.mutants import Mutant
from assay.syntax.site import Site
from assay.testing.baseline import survey_tests
from assay.testing.differential.separation import Separation, Witness, separate
from assay.testing.lanes import WORTH_A_LANE
from assay.testing.mutation import Fate, MutationTester
from assay.testing.patch_runner import PatchRunner, ran_at_import
from assay.testing.reach import Reach
from assay.testing.tester import Tester

_TO_FINISH = 2.0
"""Seconds past the budget for a job to end by itself. Cancelling it would cost a warm worker."""
_LONGEST_CALL = 140
"""A longer one hides the point of a message. The survivor's `input` still has it."""


@dataclass(frozen=True)
class JudgedMutant:
    mutant: Mutant
    fate: Fate
    separation: Separation = field(default_factory=Separation)

    @property
    def missed(self) -> bool:
        return self.fate.kind in ("survived", "uncovered")

    @property
    def matters(self) -> bool:
        return self.fate.kind == "uncovered" or (self.missed and not self.separation.equivalent)


@dataclass(frozen=True)
class Assessment:
    judged: Sequence[JudgedMutant]
    complete: bool
    """Every mutant was tried."""
    mutation: MutationTester | None = None

    @property
    def survivors(self) -> list[JudgedMutant]:
        """A statement that no test runs is named once, and so is a line that could be taken back in several ways."""

        def rank(one: JudgedMutant) -> tuple[bool, ...]:
            return one.fate.kind != "uncovered", not one.separation.witnesses

        found: dict[Hashable, JudgedMutant] = {}
        for one in sorted((one for one in self.judged if one.matters), key=rank):
            mutant, key = one.mutant, one.mutant.key
            if mutant.kind == "hunk":
                key = mutant.site, mutant.line
            elif mutant.kind == "seeded" and one.fate.kind == "uncovered":
                key = mutant.site, min(mutant.lines, default=mutant.line)
            found.setdefault(key, one)
        return sorted(found.values(), key=lambda one: (one.mutant.site.path, one.mutant.line))

    def summarise(self, tester: Tester) -> Strength:
        kinds = [one.fate.kind for one in self.judged]
        survivors = [_describe(one, tester) for one in self.survivors]
        caught, timeouts = kinds.count("caught"), kinds.count("timeout")
        equivalent = sum(one.missed and not one.matters for one in self.judged)
        complete = self.complete and "unknown" not in kinds
        return Strength(
            mutants=caught + timeouts + equivalent + len(survivors),
            caught=caught,
            timeouts=timeouts,
            equivalent=equivalent,
            pinned=complete and caught + timeouts > 0 and not survivors,
            cut_short=not self.complete,
            untested=kinds.count("unknown"),
            survivors=survivors,
        )


def _consequence(witness: Witness, function: str) -> str:
    now, then = witness.difference
    call = f"`{witness.call}`" if len(witness.call) <= _LONGEST_CALL else f"one call of `{function}`"
    if now.startswith("returns ") and then.startswith("returns "):
        return f"{call} would give {then.removeprefix('returns ')}, not {now.removeprefix('returns ')}"
    return f"{call} {now}, but with that it {then}"


def _describe(one: JudgedMutant, tester: Tester) -> Survivor:
    mutant, (old, new), witness = one.mutant, one.mutant.sides, next(iter(one.separation.witnesses), None)
    if mutant.kind == "whole":
        change, message = "the new code to the old", "no test tells the new code from the old"
    else:
        what = f"{old} is removed" if new in ("`pass`", "nothing") else f"{old} becomes {new}"
        change, message = (
            f"{old} to {new}",
            f"no test notices if {f'{new} is put back' if old == 'nothing' else what}",
        )
    if one.fate.kind == "uncovered":
        message = "no test runs this line"
    elif witness:
        message += f"; {_consequence(witness, mutant.site.name)}"
    redact = tester.redactor.redact_output
    call = witness and redact(witness.call)
    return Survivor(
        path=mutant.site.path, line=mutant.line, change=redact(change), input=call, message=redact(message)
    )


async def _separate(
    mutation: MutationTester, judged: dict[Mutant, JudgedMutant], mutants: Iterable[Mutant]
) -> None:
    missed = [m for m in mutants if m in judged and judged[m].missed and m.in_functions and not m.also]
    missed.sort(key=lambda mutant: (mutant.site.path, mutant.site.first))
    for site, group in groupby(missed, lambda mutant: mutant.site):
        some, body = list(group), range(site.first, site.last + 1)
        near = [test for mutant in some for test in mutation.covering(mutant)[:8]]
        far = (t for t in mutation.tests if any(n in body for n in t.executed.get(site.path, ())))
        tests = list({test.id: test for test in (*near, *far)}.values())[:24]
        runner = PatchRunner(mutation.tester, mutation.snapshot, mutation.suite, [site])
        for mutant, separation in (
            (await separate(runner, some, tests)).items() if mutation.seconds > 0 else ()
        ):
            judged[mutant] = replace(judged[mutant], separation=separation)


async def _lanes(mutation: MutationTester, mutants: Sequence[Mutant]) -> list[MutationTester]:
    """One for each worker of the cluster. On this machine, a further lane must first load the tests."""
    tester = await mutation.tester.on_cluster(mutation.snapshot) if mutants else mutation.tester
    lanes = min(tester.lanes, len(mutants))
    if not tester.is_remote:
        lanes = min(lanes, int(mutation.expected_seconds(mutants) / WORTH_A_LANE))
        if tester.is_small or lanes < 2:
            return [mutation]
    return [replace(mutation, tester=tester.in_lane(lane)) for lane in range(lanes)]


async def assess(mutation: MutationTester, mutants: Sequence[Mutant], all_of_them: bool = True) -> Assessment:
    """What is found is kept by content, so that asking again goes on from where the budget ended."""

    async def nothing() -> dict[Hashable, tuple[Fate, Separation]]:
        return {}

    key = "mutants", mutation.suite, frozenset(test.id for test in mutation.tests)
    known = await mutation.tester.state.cache.get(mutation.snapshot, key, nothing)
    judged = {mutant: JudgedMutant(mutant, *known[mutant.key]) for mutant in mutants if mutant.key in known}
    mutation = await mutation.warmed_up([mutant for mutant in mutants if mutant not in judged])

    async def settle(fates: dict[Mutant, Fate], mutation: MutationTester) -> None:
        judged.update({mutant: JudgedMutant(mutant, fate) for mutant, fate in fates.items()})
        await _separate(mutation, judged, fates)
        done = (judged[m] for m in fates if mutation.seconds > 0 or not judged[m].missed)
        known.update({one.mutant.key: (one.fate, one.separation) for one in done})

    async def judge(share: Sequence[Mutant], mutation: MutationTester) -> None:
        await settle(await mutation.by_swap(share), mutation)
        # Last, since each import takes the place of a warm collection.
        for mutant in share:
            if mutant not in judged and mutation.seconds > 0 and (fate := await mutation.by_import(mutant)):
                await settle({mutant: fate}, mutation.within(mutation.covering(mutant)))

    left = [mutant for mutant in mutants if mutant not in judged]
    with suppress(TimeoutError):
        async with asyncio.timeout(mutation.seconds + _TO_FINISH):
            lanes = await _lanes(mutation, left)
            await asyncio.gather(*(judge(left[n :: len(lanes)], lane) for n, lane in enumerate(lanes)))
    found = [judged[mutant] for mutant in mutants if mutant in judged]
    return Assessment(found, all_of_them and all(mutant.key in known for mutant in mutants), mutation)


async def tester_for(
    tester: Tester, snapshot: Snapshot, sites: Sequence[Site], seconds: float
) -> MutationTester:
    """With every test that runs these functions. `seconds` begin once those are known."""
    reach = Reach(frozenset(site.path for site in sites), frozenset((site.path, site.name) for site in sites))
    survey = await survey_tests(tester, snapshot, reach, "complete")
    tests = [test for test in survey.run.having("passed") if test.executed and test.id not in survey.flaky]
    tests.sort(key=lambda test: test.seconds)
    imported, suite = survey.run.imported, survey.suite
    return MutationTester(
        tester, snapshot, suite, tests, lambda s: ran_at_import(s, imported), monotonic() + seconds
    )
