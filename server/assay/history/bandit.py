"""Choosing among the lessons that match, by Thompson sampling, and keeping some back to see if they matter."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from assay.history.journal import Entry
from assay.history.lessons import Lesson

_MOST_LESSONS = 3
_ROOM = 1200
"""Characters, about 300 tokens."""


@dataclass
class Tally:
    successes: int = 0
    runs: int = 0

    def add(self, succeeded: bool) -> None:
        if succeeded:
            self.successes += 1
        self.runs += 1


@dataclass
class BanditArm:
    given: Tally = field(default_factory=Tally)
    withheld: Tally = field(default_factory=Tally)

    def draw(self, chance: Random) -> float:
        """A plausible gain from the lesson. Its success rate alone would only show how hard its tasks are."""
        given, withheld = (
            chance.betavariate(1 + tally.successes, 1 + tally.runs - tally.successes)
            for tally in (self.given, self.withheld)
        )
        return given - withheld


def arms_of(entries: Iterable[Entry]) -> defaultdict[str, BanditArm]:
    arms: defaultdict[str, BanditArm] = defaultdict(BanditArm)
    for entry in entries:
        for name in entry.lessons:
            arms[name].given.add(entry.succeeded)
        for name in entry.withheld:
            arms[name].withheld.add(entry.succeeded)
    return arms


def why_never_given(lesson: Lesson) -> str | None:
    if not (lesson.triggers or lesson.tools):
        return "It is never given, since it has no keywords, patterns or tools under `match`."
    if len(lesson.text) > _ROOM:
        return f'It is never given, since it is over {_ROOM} characters. Give it a short section "Rule".'
    return None


class LessonDraw:
    """The lessons of one run. More may come to match as its candidates fail, and each is decided once."""

    def __init__(self, arms: Mapping[str, BanditArm], withholding: float, chance: Random) -> None:
        self._arms, self._withholding, self._chance = arms, withholding, chance
        self.given: list[Lesson] = []
        self.withheld: list[Lesson] = []

    def consider(self, matching: Sequence[Lesson]) -> None:
        fresh = [lesson for lesson in matching if lesson not in (*self.given, *self.withheld)]
        draws = {lesson.id: self._arms.get(lesson.id, BanditArm()).draw(self._chance) for lesson in fresh}
        for lesson in sorted(fresh, key=lambda lesson: -draws[lesson.id]):
            # A withheld lesson keeps its place, or the comparison would be with its stand-in.
            chosen = [*self.given, *self.withheld, lesson]
            if len(chosen) <= _MOST_LESSONS and sum(len(one.text) for one in chosen) <= _ROOM:
                (self.withheld if self._chance.random() < self._withholding else self.given).append(lesson)
