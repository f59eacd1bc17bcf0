"""The search for an input on which the old and the new version of one function differ.

The old version runs on every input first. Those on which it sets no standard, because it hangs, say, are counted and
put aside. The new version runs on the rest. A difference counts only if the old version repeats its own answer, since
otherwise the clock or chance is to blame. The plainest difference is then shrunk, and becomes the objection. If there
is none, `sufficiency.py` decides whether the agreements amount to proof.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from assay.core.results import TestResult
from assay.execution.suite import Watched, wire_watch
from assay.testing.differential import sufficiency
from assay.testing.differential.comparer import Comparer
from assay.testing.differential.differences import (
    Difference,
    crashed,
    is_partly_unread,
    reason_to_skip,
    was_not_followed,
)
from assay.testing.differential.formatting import size
from assay.testing.differential.inputs import (
    ENDLESS,
    SLOWER,
    THOROUGH,
    GatheredInputs,
    drop_refuted,
    is_doubtful,
    was_taken,
)
from assay.testing.differential.versions import Input, Seen, Version

_BUDGET = 0.6
"""Seconds of the processor's time, for all inputs on the old side."""
_FIRST_TRACED = 40
_SHRINKS_WITH_FORK, _SHRINKS_WITHOUT = 6, 1
_MOST_DOUBTED, _REPEATS = 5, 12
_MOST_SHUFFLED = 24


@dataclass(frozen=True)
class FuzzResult:
    agreed: int = 0
    objection: str | None = None
    gap: str | None = None
    note: str | None = None
    doubt: str | None = None
    """A difference that may be harmless. It is a gap whatever other comparisons find."""


@dataclass(frozen=True)
class _Sample:
    """An input, with what the old version did, and how the new version differs if it does."""

    given: Input
    old: Seen
    difference: Difference | None = None
    doubtful: bool = False

    def timed_input(self, at_least: float = ENDLESS) -> Input:
        """The input, with a time limit that goes by how long the old version took."""
        return {**self.given, "seconds": at_least + SLOWER * self.old["seconds"]}


def _plainness(sample: _Sample) -> tuple[object, ...]:
    return sample.doubtful, "guess" in sample.given, size(sample.old)


class Fuzzer:
    def __init__(self, comparer: Comparer, new: Version) -> None:
        self._comparer, self._old, self._new = comparer, comparer.reference, new
        self._name = comparer.subject.name
        self._inputs = GatheredInputs(shortage=comparer.subject.obstacle)
        self._sound: list[_Sample] = []
        """The samples that agreed in more than the type of an error."""
        self._budget = _BUDGET
        self._skipped: Counter[str] = Counter()
        """For each reason, how many inputs could not be compared."""

    @property
    def typical(self) -> list[Input]:
        """The tests' own inputs, or failing those, some others."""
        return self._inputs.tested or self._inputs.made_up[:40]

    async def gather(self, passed: Sequence[TestResult]) -> None:
        subject = self._comparer.subject
        if not subject.obstacle:
            tests = [t for t in passed if any(n in subject.lines for n in t.executed.get(subject.path, ()))]
            self._inputs = await self._comparer.gather(tests, THOROUGH)
            self._new.shared = self._old.shared
            self._budget += min(4 * self._inputs.slowest, 4)

    async def compare(self, large: Sequence[Input]) -> FuzzResult:
        """`large` are the inputs that will be timed, on which the versions must agree too."""
        budget = self._budget + 0.1 * len(large)
        samples = await self._run_old(large, budget)
        answers = await self._new.replay([s.timed_input() for s in samples], 5 * budget, most_slow=1)
        self._skipped["unreached"] += len(samples) - len(answers)
        await self._allow_for_sets(samples, answers)
        agreed, suspects, doubt = self._sort_out(samples, answers)
        if plainest := min(await self._confirmed(samples, suspects), key=_plainness, default=None):
            if plainest.doubtful:
                doubt = self._doubt(plainest)
            elif objection := await self._objection(plainest):
                return FuzzResult(objection=objection)
            else:
                doubt = f"the new {self._name} ran out of time once, and the comparison was cut short"
        self._sound = [s for s in agreed if self._comparer.subject.cleans_up or not crashed(s.old)]
        return self._conclude(agreed, doubt)

    async def unreached(self, places: list[tuple[str, set[int]]]) -> list[tuple[str, set[int]]]:
        """The places that the new code runs on no input that agreed. Any one of a place's lines will do."""
        inputs = [sample.timed_input() for sample in self._sound]
        # Tracing is slow, and the first few inputs usually reach everything.
        for some in (inputs[:_FIRST_TRACED], inputs[_FIRST_TRACED:]):
            watch = wire_watch({path: Watched() for path, _ in places})
            answers = await self._new.replay(some if places else [], 5 * self._budget, watch=watch)
            ran = {(path, line) for seen in answers for path, line in seen.get("ran", ())}
            places = [(path, lines) for path, lines in places if all((path, n) not in ran for n in lines)]
        return places

    async def _run_old(self, large: Sequence[Input], budget: float) -> list[_Sample]:
        tested = self._inputs.tested
        inputs = [*tested, *(given for given in large if given not in tested), *self._inputs.made_up]
        seen = await self._old.replay(inputs, budget, hurry=True)
        tried = drop_refuted(list(zip(inputs, seen, strict=False)))
        self._skipped.update(filter(None, (reason_to_skip(old) for _, old in tried)))
        samples = [_Sample(given, old) for given, old in tried if not reason_to_skip(old)]
        self._comparer.learn_scale((s.old for s in samples if s.given in tested), (s.old for s in samples))
        return samples

    async def _allow_for_sets(self, samples: list[_Sample], answers: list[Seen]) -> None:
        """An order that the old code took from a set is an accident, which the new code need not repeat."""
        comparer = self._comparer
        pairs = [(sample, new) for sample, new in zip(samples, answers, strict=False) if "skipped" not in new]
        while pairs := [
            (sample, new)
            for sample, new in pairs
            if comparer.difference(sample.old, new)
            and comparer.tolerances.only_order_differs(sample.old, new)
        ]:
            few = [(s.timed_input(), s.old) for s, _ in pairs[:: 1 + len(pairs) // _MOST_SHUFFLED]]
            if not await comparer.learn_set_order(few, 5 * self._budget):
                return

    def _sort_out(
        self, samples: list[_Sample], answers: list[Seen]
    ) -> tuple[list[_Sample], dict[int, _Sample], str | None]:
        """The samples that agree, those that seem to differ by their indexes, and a gap if there is one."""
        comparer, agreed, suspects = self._comparer, list[_Sample](), dict[int, _Sample]()
        doubt = None
        for index, (sample, new) in enumerate(zip(samples, answers, strict=False)):
            if was_not_followed(new):
                reason = new.get("act") or new["skipped"]
                self._skipped[reason] += 1
                call = comparer.format_call(sample.old)
                doubt = (
                    doubt or f"only the new code could not be followed on {call}: {sufficiency.why(reason)}"
                )
            elif sample.given not in self._inputs.tested and comparer.tolerances.is_malformed(
                sample.old, new
            ):
                self._skipped["malformed"] += 1
            elif difference := comparer.difference(sample.old, new):
                suspects[index] = replace(
                    sample, difference=difference, doubtful=is_doubtful(sample.given, new)
                )
            elif is_partly_unread(sample.old):
                self._skipped["unreadable"] += 1
            else:
                agreed.append(sample)
        return agreed, suspects, doubt

    async def _confirmed(self, samples: list[_Sample], suspects: dict[int, _Sample]) -> list[_Sample]:
        """The suspects on which the old code repeats its first answer.

        An earlier call may have left something behind that explains a difference. So the old code now goes through
        exactly the calls that the new code did, in the same order, up to the last suspect.
        """
        repeats = self._comparer.repeats
        calls = [sample.timed_input() for sample in samples[: max(suspects, default=-1) + 1]]
        again = await self._old.replay(calls, 10 * self._budget)
        steady = [s for index, s in suspects.items() if index < len(again) and repeats(s.old, again[index])]
        if len(steady) < len(suspects):
            # Chance is at work in this function, so two equal answers may be luck. Ask for many more, of a few.
            few = sorted(steady, key=_plainness)[:_MOST_DOUBTED]
            again = await self._old.replay([s.timed_input() for s in few] * _REPEATS, 10 * self._budget)
            runs_of = ((sample, again[index :: len(few)]) for index, sample in enumerate(few))
            steady = [s for s, runs in runs_of if runs and all(repeats(s.old, run) for run in runs)]
        self._skipped["unsteady"] += len(suspects) - len(steady)
        return steady

    async def _objection(self, sample: _Sample) -> str | None:
        """The difference in words, on the simplest input that shows it. None if the new code was only held up once."""
        assert sample.difference
        endless = sample.difference[1].startswith("does not finish")
        near = await self._with_simpler(sample)
        if not (alone := await self._first_differing(near[:1], ENDLESS)):
            return None if endless else self._worded(sample, ", after calls with other arguments")
        sample = alone
        rounds = _SHRINKS_WITH_FORK if self._old.runner.tester.state.runner.forks else _SHRINKS_WITHOUT
        for number in range(1, rounds + 1):
            simpler = sorted((s for s in near if size(s.old) < size(sample.old)), key=lambda s: size(s.old))
            if not (found := await self._first_differing(simpler, ENDLESS / 10 if endless else ENDLESS)):
                break
            sample = found
            if number < rounds:
                near = await self._with_simpler(sample)
        return self._worded(sample, "")

    async def _with_simpler(self, sample: _Sample) -> list[_Sample]:
        """The sample's own input, run afresh, and then simpler inputs that are made from it."""
        tried = await self._old.around(sample.given, self._budget / 3)
        if "guess" not in sample.given:
            return [_Sample(given, old) for given, old in tried if not reason_to_skip(old)]
        # What is made from a guess is a guess too.
        return [
            _Sample(given | {"guess": sample.given["guess"]}, old) for given, old in tried if was_taken(old)
        ]

    async def _first_differing(self, samples: list[_Sample], seconds: float) -> _Sample | None:
        inputs = [sample.timed_input(seconds) for sample in samples]
        for sample, new in zip(
            samples, await self._new.replay(inputs, self._budget, most_slow=1), strict=False
        ):
            if was_not_followed(new) or self._comparer.tolerances.is_malformed(sample.old, new):
                continue
            if difference := self._comparer.difference(sample.old, new):
                return replace(sample, difference=difference)
        return None

    def _worded(self, sample: _Sample, when: str) -> str:
        assert sample.difference
        call, (old, new) = self._comparer.format_call(sample.old), sample.difference
        return f"Behaviour changed for {call}{when}.\n  Before: {old}\n  Now: {new}"

    def _doubt(self, sample: _Sample) -> str:
        assert sample.difference
        call, (old, new) = self._comparer.format_call(sample.old), sample.difference
        return f"if {call} can happen, behaviour changed: the old code {old}, and the new {new}"

    def _conclude(self, agreed: list[_Sample], doubt: str | None) -> FuzzResult:
        skipped = Counter({reason: count for reason, count in self._skipped.items() if count})
        if trouble := self._old.trouble or self._new.trouble:
            lack = f"it could not be loaded ({trouble})"
        else:
            lack = sufficiency.why_too_little(self._inputs, [(s.given, s.old) for s in agreed], skipped)
        if lack:
            return FuzzResult(gap=f"the old and new {self._name} could not be compared: {lack}", doubt=doubt)
        return FuzzResult(
            len(agreed), gap=doubt, doubt=doubt, note=sufficiency.note_on_skipped(self._name, skipped)
        )
