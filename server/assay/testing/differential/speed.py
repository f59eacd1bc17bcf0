"""A request for speed is measured."""

import math
import re
from collections.abc import Mapping, Sequence

from assay.core.evidence import Figures
from assay.core.finding import Finding, fact, gap, reject
from assay.core.task import Target
from assay.testing.differential.versions import Input, Version

_SPEED = re.compile(
    r"(?i)\b(faster|fast(?! ?api)|quicker|speed|speed-?up|speedier|slow|slowly|performan(ce|t)|optimi[sz]e"
    r"|efficien(t|tly|cy)|quadratic|exponential time|linear time|time complexity)\b|\bO\(.+\)"
)
_SOMETHING_ELSE = re.compile(
    r"(?i)\b(fail(s|ing)?[ -]fast|optimi[sz]e (it |this )?for (?!speed|time|perf|large|big)\w+"
    r"|(memory|space)[ -]efficien\w+|optimi[sz]e (the |its )?(imports|memory|readability)"
    r"|(not|n't|never|without|no need|even if|regardless)\b[^.,;]*)"
    r"|`[^`]*`|\b(rename|call|name)\b[^.,;]*?(?=\band\b|[.,;]|$)"
)
_FASTER = 1.15
"""Two timings of the same code often differ by less than this."""
_CLEAR = 2.0
_ROUNDS = 3
_SECONDS = 2.0


def asks_for_speed(prompt: str) -> bool:
    return bool(_SPEED.search(_SOMETHING_ELSE.sub(" ", prompt)))


async def workloads(old: Version, typical: Sequence[Input]) -> list[Input]:
    """The inputs to time: like the typical ones, and large enough to show how the time grows."""
    events = await old.ask("timing", inputs=typical, grow=True, seconds=_SECONDS) if typical else []
    return [{"seconds": _SECONDS, **given} for event in events for given in event.get("inputs", ())]


async def measure(old: Version, new: Version, inputs: Sequence[Input]) -> float | None:
    """The old time divided by the new. The sides take turns, so that a busy moment falls on both."""
    best = [[math.inf] * len(inputs), [math.inf] * len(inputs)]
    speedup = None
    for _ in range(_ROUNDS if inputs else 0):
        for times, version in zip(best, (old, new), strict=True):
            for event in await version.ask("timing", inputs=inputs, grow=False, seconds=_SECONDS):
                times[:] = (
                    min(known, now or math.inf) for known, now in zip(times, event["times"], strict=True)
                )
        pairs = [pair for pair in zip(*best, strict=True) if max(pair) < math.inf]
        speedup = sum(was for was, _ in pairs) / sum(now for _, now in pairs) if pairs else None
        if not speedup or not 1 / _CLEAR < speedup < _CLEAR:
            break
    return speedup


def judge_speed(speedups: Mapping[str, float], focus: Sequence[Target]) -> Finding:
    """With several functions, one must gain, and the target speaks for them unless it was left as it was."""
    if not speedups:
        return gap("not-timed", "its speed could not be measured: no input ran to its end")
    target = focus[0].name if focus else None
    name = max(speedups, key=lambda name: speedups[name])
    if target and target in speedups and not 1 / _FASTER < speedups[target] < _FASTER:
        name = target
    speedup = float(f"{speedups[name]:.3g}")
    if speedup >= _FASTER:
        return fact(Figures({"speedup": speedup}, f"it is {speedup:.1f} times as fast"))
    objection = (
        f"It is not measurably faster: {name} takes {1 / speedup:.2f} times as long as before. "
        "Look for a better algorithm or data structure."
    )
    return reject("no-faster", objection)
