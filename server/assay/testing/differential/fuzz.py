"""The search for an input on which the two versions of one function differ."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

from assay.core.wording import counted
from assay.execution.suite import Watched, wire_watch
from assay.testing.baseline import Survey
from assay.testing.differential.differences import (
    Difference,
    Rules,
    crashed,
    is_partly_unread,
    reason_to_skip,
    scale_of,
)
from assay.testing.differential.formatting import format_call, size
from assay.testing.differential.inputs import ENDLESS, SLOWER, THOROUGH, Inputs, gather_inputs
from assay.testing.differential.key_order import loose_places
from assay.testing.differential.speculative_inputs import drop_refuted, is_doubtful, was_taken
from assay.testing.differential.subjects import Subject
from assay.testing.differential.versions import Input, Seen, Version

_BUDGET = 0.6
"""Of the processor's time, for all inputs on the old side."""
_FIRST_TRACED = 40
_SHRINKS = {True: 6, False: 1}
"""Rounds, with and without fork."""
_DOUBTED, _REPEATS = 5, 12
_SHUFFLED, _SHUFFLES = 24, 8
_REASONS = {
    "slow": "the old code takes too long",
    "died": "the old code takes too long or ends the process",
    "broken": "the old code runs out of stack or reads an unset variable",
    "large": "the values are too large",
    "unreadable": "the result cannot be inspected",
    "unbuilt": "the arguments could not be built",
    "malformed": "a record lacks a key that the old code counts on",
    "unsteady": "the old code gives another answer each time",
    "unreached": "time ran out",
}
_WEIGHTLESS = ("slow", "died", "broken", "unbuilt", "malformed")
"""Such inputs are most likely not what the function is for."""


@dataclass(frozen=True)
class Comparison:
    agreed: int = 0
    objection: str | None = None
    gap: str | None = None
    note: str | None = None


@dataclass(frozen=True)
class _Case:
    given: Input
    old: Seen
    difference: Difference | None = None
    doubtful: bool = False


def _why(reason: str) -> str:
    return _REASONS.get(reason, f"the code {reason}")


def _plainest(case: _Case) -> tuple[object, ...]:
    return case.doubtful, "guess" in case.given, size(case.old)


def _for_new(case: _Case, at_least: float = ENDLESS) -> Input:
    return {**case.given, "seconds": at_least + SLOWER * case.old["seconds"]}


class Fuzzer:
    def __init__(self, subject: Subject, old: Version, new: Version) -> None:
        self._subject, self._old, self._new = subject, old, new
        self._rules = Rules(subject.returns_floats, subject.keys, subject.cleans_up)
        self._inputs = Inputs(shortage=subject.obstacle)
        self._sound: list[_Case] = []
        """Those that agreed in more than the type of an error."""
        self._budget = _BUDGET
        self._skipped: Counter[str] = Counter()

    @property
    def typical(self) -> list[Input]:
        """The tests' own inputs, or failing those, some others."""
        return self._inputs.tested or self._inputs.made_up[:40]

    async def gather(self, survey: Survey) -> None:
        subject = self._subject
        if not subject.obstacle:
            passed = survey.run.having("passed")
            tests = [t for t in passed if any(n in subject.lines for n in t.executed.get(subject.path, ()))]
            self._inputs = await gather_inputs(self._old, subject, tests, THOROUGH)
            self._new.shared = self._old.shared
            self._budget += min(4 * self._inputs.slowest, 4)

    async def compare(self, large: Sequence[Input]) -> Comparison:
        """`large` are the inputs that will be timed, on which the versions must agree too."""
        inputs = [
            *self._inputs.tested,
            *(given for given in large if given not in self._inputs.tested),
            *self._inputs.made_up,
        ]
        budget = self._budget + 0.1 * len(large)
        seen = await self._old.replay(inputs, budget, hurry=True)
        tried = drop_refuted(list(zip(inputs, seen, strict=False)))
        self._skipped.update(filter(None, (reason_to_skip(old) for _, old in tried)))
        cases = [_Case(given, old) for given, old in tried if not reason_to_skip(old)]
        tested = (case.old for case in cases if case.given in self._inputs.tested)
        self._rules = replace(self._rules, scale=scale_of(tested, (case.old for case in cases)))
        answers = await self._new.replay([*map(_for_new, cases)], 5 * budget, most_slow=1)
        self._skipped["unreached"] += len(cases) - len(answers)
        await self._allow_for_sets(cases, answers)
        agreed, differing, doubt = await self._sorted_out(cases, answers)
        if case := min(differing, key=_plainest, default=None):
            if case.doubtful:
                doubt = self._doubt(case)
            elif objection := await self._objection(case):
                return Comparison(objection=objection)
            else:
                doubt = f"the new {self._subject.name} ran out of time once, and the comparison was cut short"
        self._sound = [case for case in agreed if self._rules.cleans_up or not crashed(case.old)]
        return self._conclude(agreed, doubt)

    async def unreached(self, places: list[tuple[str, set[int]]]) -> list[tuple[str, set[int]]]:
        """Those that the new code runs on no input that agreed. Any one of a place's lines will do."""
        inputs = [*map(_for_new, self._sound)]
        for some in (inputs[:_FIRST_TRACED], inputs[_FIRST_TRACED:]):
            watch = wire_watch({path: Watched() for path, _ in places})
            seen = await self._new.replay(some if places else [], 5 * self._budget, watch=watch)
            ran = {(path, line) for one in seen for path, line in one.get("ran", ())}
            places = [(path, lines) for path, lines in places if all((path, n) not in ran for n in lines)]
        return places

    async def _allow_for_sets(self, cases: list[_Case], answers: list[Seen]) -> None:
        """An order that the old code took from a set is an accident, which the new code need not repeat."""
        pairs = [(case, new) for case, new in zip(cases, answers, strict=False) if "skipped" not in new]
        while pairs := [
            (case, new)
            for case, new in pairs
            if self._rules.difference(case.old, new) and self._rules.only_order_differs(case.old, new)
        ]:
            few = [case for case, _ in pairs[:: 1 + len(pairs) // _SHUFFLED]]
            seen = await self._old.shuffled([*map(_for_new, few)], _SHUFFLES, 5 * self._budget)
            loose = loose_places((case.old, again) for case, again in zip(cycle(few), seen))
            if loose <= self._rules.loose:
                return
            self._rules = replace(self._rules, loose=self._rules.loose | loose)

    async def _sorted_out(
        self, cases: list[_Case], answers: list[Seen]
    ) -> tuple[list[_Case], list[_Case], str | None]:
        """Those that agree, those that surely differ, and any doubt that remains."""
        agreed: list[_Case] = []
        suspect: dict[int, Difference] = {}
        doubt = None
        for index, (case, new) in enumerate(zip(cases, answers, strict=False)):
            if new.get("skipped", "slow") not in ("slow", "died"):
                reason = new.get("act") or new["skipped"]
                self._skipped[reason] += 1
                call = format_call(self._subject.old, case.old)
                doubt = doubt or f"only the new code could not be followed on {call}: {_why(reason)}"
            elif case.given not in self._inputs.tested and self._rules.is_malformed(case.old, new):
                self._skipped["malformed"] += 1
            elif difference := self._rules.difference(case.old, new):
                suspect[index] = difference
            elif is_partly_unread(case.old):
                self._skipped["unreadable"] += 1
            else:
                agreed.append(case)
        # The clock, chance or earlier calls may be to blame, so the old code goes through just what the new did.
        rerun = [_for_new(case) for case in cases[: max(suspect, default=-1) + 1]]
        again = await self._old.replay(rerun, 10 * self._budget)
        differing: list[_Case] = []
        for index, difference in suspect.items():
            case = cases[index]
            if index < len(again) and self._repeats(case.old, again[index]):
                differing.append(
                    _Case(case.given, case.old, difference, is_doubtful(case.given, answers[index]))
                )
            else:
                self._skipped["unsteady"] += 1
        return agreed, await self._steady(differing) if self._skipped["unsteady"] else differing, doubt

    def _repeats(self, first: Seen, second: Seen) -> bool:
        return "skipped" not in second and not self._rules.difference(first, second)

    async def _steady(self, cases: list[_Case]) -> list[_Case]:
        """Where chance is at work, two equal answers may be luck."""
        few = sorted(cases, key=_plainest)[:_DOUBTED]
        seen = await self._old.replay([_for_new(case) for case in few] * _REPEATS, 10 * self._budget)
        again = ((case, seen[n :: len(few)]) for n, case in enumerate(few))
        steady = [case for case, runs in again if runs and all(self._repeats(case.old, run) for run in runs)]
        self._skipped["unsteady"] += len(cases) - len(steady)
        return steady

    async def _first_differing(self, cases: list[_Case], seconds: float) -> _Case | None:
        inputs = [_for_new(case, seconds) for case in cases]
        for case, new in zip(cases, await self._new.replay(inputs, self._budget, most_slow=1), strict=False):
            if new.get("skipped", "slow") not in ("slow", "died") or self._rules.is_malformed(case.old, new):
                continue
            if found := self._rules.difference(case.old, new):
                return _Case(case.given, case.old, found)
        return None

    async def _around(self, case: _Case) -> list[_Case]:
        tried = await self._old.around(case.given, self._budget / 3)
        # What is made from a guess is a guess too.
        marks = {"guess": case.given["guess"]} if "guess" in case.given else {}
        near = [_Case(given | marks, old) for given, old in tried if not reason_to_skip(old)]
        return [case for case in near if not marks or was_taken(case.old)]

    async def _objection(self, case: _Case) -> str | None:
        """None if the new code was only held up for a moment."""
        assert case.difference
        endless = case.difference[1].startswith("does not finish")
        near = await self._around(case)
        if not (alone := await self._first_differing(near[:1], ENDLESS)):
            return None if endless else self._worded(case, ", after calls with other arguments")
        case = alone
        for left in reversed(range(_SHRINKS[self._old.runner.tester.state.runner.forks])):
            simpler = sorted((c for c in near if size(c.old) < size(case.old)), key=lambda c: size(c.old))
            if not (found := await self._first_differing(simpler, ENDLESS / 10 if endless else ENDLESS)):
                break
            case, near = found, await self._around(found) if left else []
        return self._worded(case, "")

    def _worded(self, case: _Case, when: str) -> str:
        assert case.difference
        call, (old, new) = format_call(self._subject.old, case.old), case.difference
        return f"Behaviour changed for {call}{when}.\n  Before: {old}\n  Now: {new}"

    def _doubt(self, case: _Case) -> str:
        assert case.difference
        call, (old, new) = format_call(self._subject.old, case.old), case.difference
        return f"if {call} can happen, behaviour changed: the old code {old}, and the new {new}"

    def _conclude(self, agreed: list[_Case], doubt: str | None) -> Comparison:
        name, skipped = self._subject.name, +self._skipped
        reasons = "; ".join(f"{_why(reason)} ({count})" for reason, count in skipped.most_common())
        note = (
            f"{counted(skipped.total(), 'input')} of {name} could not be compared: {reasons}."
            if skipped
            else None
        )
        if lack := self._lack(agreed, skipped):
            return Comparison(0, gap=f"the old and new {name} could not be compared: {lack}")
        return Comparison(len(agreed), gap=doubt, note=note)

    def _lack(self, agreed: list[_Case], skipped: Counter[str]) -> str | None:
        """Why these agreements prove too little."""
        if trouble := self._old.trouble or self._new.trouble:
            return f"it could not be loaded ({trouble})"
        if not agreed and not skipped:
            return self._inputs.shortage
        if not self._inputs.complete:
            return "the search for inputs was cut short"
        sound = [case for case in agreed if not crashed(case.old)]
        weighty = Counter({reason: count for reason, count in skipped.items() if reason not in _WEIGHTLESS})
        if weighty.total() > len(sound):
            return f"on {'most inputs' if sound else 'every input'}, {_why(weighty.most_common()[0][0])}"
        # Early returns on odd inputs say little about a function whose real work was never reached.
        if sound and (not self._inputs.tested or any(case.given in self._inputs.tested for case in sound)):
            return None
        crashes = (case.old["calls"][0]["raises"] for case in agreed if crashed(case.old))
        if crash := next(crashes, None):
            return f"away from its tests it only raises {crash['type']}: {crash['message'][:120]}"
        return f"on the tests' own inputs, {_why(skipped.most_common()[0][0] if skipped else 'unreached')}"
