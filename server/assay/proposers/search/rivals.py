"""Choosing among edits that all pass the tests, or asking which is meant.

Each edit has a cost, which says how unlikely it is to be the fix. The cheapest wins, unless an edit of nearly the same
cost gives another answer on some call. Then the user is shown that call, with each answer as a choice.
"""

from collections.abc import Mapping, Sequence

from assay.core.question import Choice, Question
from assay.core.secrets import each_text
from assay.proposers.search.doubts import Decision
from assay.proposers.search.patch import Patch, describe_patch
from assay.proposers.search.screening import Screener
from assay.proposers.search.subject import SearchSubject
from assay.testing.differential.comparer import Comparer
from assay.testing.differential.differences import Tolerances, crashed, describe_outcome
from assay.testing.differential.formatting import short, size
from assay.testing.differential.inputs import TYPICAL
from assay.testing.differential.versions import Seen

EQUALLY_GOOD = 0.55
"""Costs that differ by less than this are no reason to prefer one behaviour to another."""
_SAME_SLIP = 0.75
"""The wider margin for two edits of one kind at one place, such as `+` and `*` for a `-`."""
_CRASHES, _NEVER_ENDS = 0.6, 1.0
_MOST_CHOICES = 4
_SECONDS = 3.0

Behaviours = Sequence[str | None]
"""What an edit does on each call: empty where it crashes, and None where it was not seen to end."""


def _margin(one: Patch, other: Patch) -> float:
    mine, theirs = ([(edit.family, edit.node) for _, edit in patch.parts] for patch in (one, other))
    return _SAME_SLIP if mine == theirs else EQUALLY_GOOD


def _describe(tolerances: Tolerances, row: Sequence[Seen]) -> list[str | None]:
    """What each patch did on one call. Two patches get the same words exactly if they did the same."""
    # A made-up input may be one that the function is not for, so a crash on it is no behaviour to ask about.
    said: list[str | None] = [None if "skipped" in seen else "" for seen in row]
    sound = [index for index, seen in enumerate(row) if "skipped" not in seen and not crashed(seen)]
    first_alike = {
        n: next(m for m in sound if not tolerances.difference(row[m], row[n]) or m == n) for n in sound
    }
    outcomes = {n: short(describe_outcome(row[n]["calls"][0])) for n in first_alike.values()}
    for index, first in first_alike.items():
        said[index] = outcomes[first]
        # Two patches may return the same and differ in a side effect, which then has to be named.
        twins = [n for n in outcomes if n != first and outcomes[n] == outcomes[first]]
        if twins and (difference := tolerances.difference(row[twins[0]], row[first])):
            said[index] = f"{outcomes[first]} and {difference[1]}"
    return said


async def compare_rivals(
    screener: Screener, subject: SearchSubject, patches: Sequence[Patch]
) -> tuple[list[str], dict[Patch, Behaviours]]:
    """Calls like those of the tests, the simplest first, and what each patch does on each."""
    found: list[tuple[tuple[int, float], str, list[str | None]]] = []
    for site in subject.to_call(patches):
        comparer = Comparer.for_patches(screener.runner, site)
        inputs = await comparer.gather(screener.quick_tests(), TYPICAL, patches[0].changes)
        changes = [patch.changes for patch in patches]
        for row in await comparer.run_patches(changes, [*inputs.tested, *inputs.made_up], _SECONDS):
            if first := next((seen for seen in row.seen if "given" in seen), None):
                found.append(
                    (size(first), comparer.format_call(first), _describe(comparer.tolerances, row.seen))
                )
    found.sort(key=lambda item: item[:2])
    found = each_text(found, screener.runner.tester.redactor.redact_output)
    return [call for _, call, _ in found], {p: [said[n] for *_, said in found] for n, p in enumerate(patches)}


class Rivals:
    def __init__(
        self, costs: Mapping[Patch, float], calls: Sequence[str], behaviours: Mapping[Patch, Behaviours]
    ) -> None:
        self._calls, self._answers = calls, {patch: behaviours.get(patch, ()) for patch in costs}
        answered = {
            index for answers in self._answers.values() for index, answer in enumerate(answers) if answer
        }
        self._costs = dict(costs)
        for patch, found in behaviours.items():
            failures = [found[index] for index in answered if not self._answers[patch][index]]
            if failures:  # The patch gave no answer on a call that some rival could answer.
                self._costs[patch] += _NEVER_ENDS if None in failures else _CRASHES

    def _statements(self, patch: Patch) -> list[str | None]:
        return [
            answer and f"{call} {answer}"
            for call, answer in zip(self._calls, self._answers[patch], strict=False)
        ]

    def _differences(self, one: Patch, other: Patch) -> list[int]:
        pairs = zip(self._answers[one], self._answers[other], strict=False)
        return [index for index, (mine, theirs) in enumerate(pairs) if mine and theirs and mine != theirs]

    def decide(self, answers: Sequence[str]) -> Decision:
        ranked = sorted(self._costs, key=lambda patch: self._costs[patch])
        if chosen := [patch for patch in ranked if not {*answers}.isdisjoint(self._statements(patch))]:
            return Decision(chosen[0], chosen=True)
        best = ranked[0]
        close = [patch for patch in ranked if self._costs[patch] < self._costs[best] + _margin(best, patch)]
        rivals = [patch for patch in close if self._differences(best, patch)]
        if not rivals:
            return Decision(best)

        def told_apart(index: int) -> int:
            return len({self._answers[patch][index] for patch in (best, *rivals)} - {None})

        # The calls are shortest first, so this is the simplest of those that separate the most.
        index = max(self._differences(best, rivals[0]), key=told_apart)
        sides: dict[str, Patch] = {}
        for patch in (best, *rivals):
            if (statement := self._statements(patch)[index]) and len(sides) < _MOST_CHOICES:
                sides.setdefault(statement, patch)
        text = f"More than one small edit passes the tests, and they disagree on {self._calls[index]}. Which is meant?"
        options = [f"  {describe_patch(patch)}: {statement}" for statement, patch in sides.items()]
        hint = [
            "Each of these edits passes the tests, but they disagree. Choose by what the code is for:",
            *options,
        ]
        return Decision(best, Question(text, tuple(map(Choice, sides))), "\n".join(hint))
