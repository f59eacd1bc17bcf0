"""Learning from failures: group them, draft a lesson, and try it on tasks that it was not drawn from."""

import math
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from assay.evals.statistics import Interval, rate, unpaired_rates
from assay.history.bandit import BanditArm, Tally
from assay.history.lessons import LessonTrial

CHANCE = 0.025
"""A useless lesson passes its trial at most this often."""
FEWEST_TASKS = math.ceil(-math.log2(CHANCE))
"""On fewer, even a lesson that wins them all does not pass."""
_LOG_CHANCE = 0.005
"""Stricter, since the journal is looked at again and again."""
_SOURCES = 3

_KINDS = (
    (r"\b(?!Assertion)([A-Z]\w*(?:Error|Exception)|Timeout)\b", "{}"),
    (r"finding: \S+ (\w+)", "{}"),
    (r"(It special-cases|It edits|It changes|It drops|The reply was cut off|The code is unchanged)", "{}"),
    (r"fails: (assert)", "fails: {}"),
)


@dataclass(frozen=True)
class PastFailure:
    task: str
    """An eval's task, or the target of a run in the journal."""
    objection: str


@dataclass(frozen=True)
class Group:
    keyword: str
    """What its objections share, which is also what triggers its lesson."""
    sources: tuple[PastFailure, ...]
    """The few that a lesson is drawn from, each from another task."""
    others: frozenset[str]
    """The other tasks that failed this way."""

    @property
    def name(self) -> str:
        return "learned-" + "-".join(re.findall(r"\w+", self.keyword.lower()))


def _keyword(objection: str) -> str | None:
    first = objection.partition("\n")[0]
    return next((form.format(found[1]) for kind, form in _KINDS if (found := re.search(kind, first))), None)


def grouped(failures: Iterable[PastFailure]) -> list[Group]:
    """Commonest first. A failure on one task alone is no pattern."""
    by_keyword: defaultdict[str, dict[str, PastFailure]] = defaultdict(dict)
    for failure in failures:
        if keyword := _keyword(failure.objection):
            by_keyword[keyword].setdefault(failure.task, failure)
    ordered = sorted(by_keyword.items(), key=lambda item: -len(item[1]))
    return [
        Group(keyword, tuple(tasks.values())[:_SOURCES], frozenset([*tasks][_SOURCES:]))
        for keyword, tasks in ordered
        if len(tasks) > 1
    ]


def held_out(group: Group, tasks: Sequence[str], most: int) -> list[str]:
    """The tasks to try a lesson on. Those that failed the same way come first, since only they trigger it."""
    sources = {failure.task for failure in group.sources}
    return sorted((task for task in tasks if task not in sources), key=lambda t: t not in group.others)[:most]


Outcomes = Mapping[str, Sequence[float]]
"""For each task, whether each trial succeeded."""
Runner = Callable[[Sequence[str], bool], Awaitable[Outcomes]]
"""Runs tasks with or without the lesson."""


async def tried(tasks: Sequence[str], run: Runner) -> LessonTrial:
    """Both sides run afresh: the failures that chose these tasks were partly bad luck, which would not repeat."""
    without, given = await run(tasks, False), await run(tasks, True)
    gains = [
        fmean(given[task]) - fmean(without[task]) for task in tasks if given.get(task) and without.get(task)
    ]
    return LessonTrial(
        tasks=len(gains), helped=sum(gain > 0 for gain in gains), hurt=sum(gain < 0 for gain in gains)
    )


Effect = Literal["helps", "hurts"] | None


def _at_least(wins: int, tosses: int) -> float:
    return sum(math.comb(tosses, n) for n in range(wins, tosses + 1)) / 2**tosses


def effect_in_trial(trial: LessonTrial) -> Effect:
    """By the sign test on the tasks that differ, which is exact however few they are."""
    differing = trial.helped + trial.hurt
    if _at_least(trial.helped, differing) <= CHANCE:
        return "helps"
    return "hurts" if _at_least(trial.hurt, differing) <= CHANCE else None


def _better(one: Tally, other: Tally) -> float:
    """Fisher's exact test: the chance of a lead this large, if the two were alike."""
    successes, runs = one.successes + other.successes, one.runs + other.runs
    ways = (
        math.comb(successes, n) * math.comb(runs - successes, one.runs - n)
        for n in range(one.successes, min(successes, one.runs) + 1)
    )
    return sum(ways) / math.comb(runs, one.runs)


def effect_in_use(arm: BanditArm) -> Effect:
    """Runs that were given the lesson, against runs that it was chosen for and withheld from by chance."""
    if _better(arm.given, arm.withheld) <= _LOG_CHANCE:
        return "helps"
    return "hurts" if _better(arm.withheld, arm.given) <= _LOG_CHANCE else None


def gain_in_use(arm: BanditArm) -> Interval | None:
    """What leaving the lesson out costs in success rate. Its confidence is that of `effect_in_use`."""
    given, withheld = (
        rate({run: [run < tally.successes] for run in range(tally.runs)}, 1 - 2 * _LOG_CHANCE)
        for tally in (arm.given, arm.withheld)
    )
    return unpaired_rates(given, withheld) if given.tasks and withheld.tasks else None


@dataclass(frozen=True)
class Correction:
    status: Literal["active", "retired"] | None
    """What the lesson should become. None if only a new trial can tell."""
    reason: str


def corrections(status: str, trial: LessonTrial | None, arm: BanditArm) -> Iterator[Correction]:
    """Where the evidence is against a lesson's status, or against itself."""
    by_trial, in_use = trial and effect_in_trial(trial), effect_in_use(arm)
    if by_trial and in_use and by_trial != in_use:
        # Evals stand in for the user's work, so the work has the last word.
        wanted = "active" if in_use == "helps" else "retired"
        reason = (
            f"The evals and the bandit disagree: it {by_trial} on eval tasks, but {in_use} in your own runs."
        )
        yield Correction(wanted if wanted != status else None, reason)
    elif (effect := in_use or by_trial) == "hurts" and status == "active":
        yield Correction("retired", f"It hurts {'in your own runs' if in_use else 'on eval tasks'}.")
    elif effect == "helps" and status == "proposed":
        yield Correction("active", "It helped on tasks that it was not drawn from.")
