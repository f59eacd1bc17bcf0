"""Intervals that stay honest on a few tasks. Trials of one task are not independent, so the task is the unit."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist, fmean, stdev
from typing import TypeVar

K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float
    tasks: int

    @property
    def detectable(self) -> bool:
        """For a difference, whether the interval excludes 0."""
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Agreement:
    """Two yes-or-no judgements of the same things."""

    both: int
    only_first: int
    only_second: int
    neither: int
    kappa: float | None
    """Cohen's. None where chance alone would give full agreement."""


def by_task(values: Iterable[tuple[K, float]]) -> dict[K, list[float]]:
    """Pairs of a task and one trial's value, as the other functions take them."""
    found: dict[K, list[float]] = {}
    for task, value in values:
        found.setdefault(task, []).append(float(value))
    return found


def rate(trials: Mapping[K, Sequence[float]], confidence: float = 0.95) -> Interval:
    """The mean of values from 0 to 1, each task weighing the same, with Wilson's interval on the tasks."""
    means = [fmean(values) for values in trials.values() if values]
    if not means:
        return Interval(0.0, 0.0, 1.0, 0)
    n, share, z = len(means), fmean(means), NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (share + z * z / (2 * n)) / (1 + z * z / n)
    half = z * math.sqrt(share * (1 - share) / n + z * z / (4 * n * n)) / (1 + z * z / n)
    return Interval(share, max(0.0, centre - half), min(1.0, centre + half), n)


def paired_rates(
    arm: Mapping[K, Sequence[float]], baseline: Mapping[K, Sequence[float]], confidence: float = 0.95
) -> Interval:
    """`arm` minus `baseline`, for values from 0 to 1, on the tasks that both ran.

    A plain t interval or a bootstrap shrinks to nothing when few tasks differ. So, as Bonett and Price do for
    paired proportions, the interval is that of the sample with one more task won and one more lost.
    """
    differences = _differences(arm, baseline)
    if not differences:
        return Interval(0.0, -1.0, 1.0, 0)
    low, high = _t_interval([*differences, 1.0, -1.0], confidence)
    return Interval(fmean(differences), max(-1.0, low), min(1.0, high), len(differences))


def unpaired_rates(one: Interval, other: Interval) -> Interval:
    """`one` minus `other`, for rates on different tasks, by Newcombe's joining of their Wilson intervals."""
    gain = one.estimate - other.estimate
    below = math.hypot(one.estimate - one.low, other.high - other.estimate)
    above = math.hypot(one.high - one.estimate, other.estimate - other.low)
    return Interval(gain, gain - below, gain + above, one.tasks + other.tasks)


def paired_means(
    arm: Mapping[K, Sequence[float]], baseline: Mapping[K, Sequence[float]], confidence: float = 0.95
) -> Interval | None:
    """`arm` minus `baseline`, for values with no bound, such as seconds. None on fewer than two tasks."""
    differences = _differences(arm, baseline)
    if len(differences) < 2:
        return None
    return Interval(fmean(differences), *_t_interval(differences, confidence), len(differences))


def agreement(pairs: Iterable[tuple[bool, bool]]) -> Agreement:
    found = list(pairs)
    both, first, second, neither = (found.count((a, b)) for a in (True, False) for b in (True, False))
    by_chance = (both + first) * (first + neither) + (both + second) * (second + neither)
    kappa = 2 * (both * neither - first * second) / by_chance if by_chance else None
    return Agreement(both, first, second, neither, kappa)


def _differences(arm: Mapping[K, Sequence[float]], baseline: Mapping[K, Sequence[float]]) -> list[float]:
    return [
        fmean(ours) - fmean(theirs) for task, ours in arm.items() if ours and (theirs := baseline.get(task))
    ]


def _t_interval(sample: Sequence[float], confidence: float) -> tuple[float, float]:
    half = t_quantile(confidence, len(sample) - 1) * stdev(sample) / math.sqrt(len(sample))
    return fmean(sample) - half, fmean(sample) + half


@cache
def t_quantile(confidence: float, freedom: int) -> float:
    """The t for which Student's distribution has this share between -t and t."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        low, high = (angle, high) if _t_share(angle, freedom) < confidence else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _t_share(angle: float, freedom: int) -> float:
    """For whole degrees of freedom it is a finite series in the angle atan(t / sqrt(freedom))."""
    odd = freedom % 2
    term, series = math.cos(angle) ** odd, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * series) * 2 / math.pi if odd else math.sin(angle) * series
