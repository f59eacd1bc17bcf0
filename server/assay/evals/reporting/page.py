"""An eval as one HTML page, which has no script and loads nothing. The plots are laid out here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from assay.evals.reporting.summary import Summary
from assay.evals.reporting.tables import difference, tables
from assay.evals.results import EvalResult
from assay.evals.statistics import Interval
from assay.history.pages import render_page

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777")
"""Okabe and Ito's, which stay apart for colour-blind readers."""


@dataclass(frozen=True)
class Whisker:
    """Places run from 0 to 1 along the axis."""

    label: str
    colour: str
    low: float
    middle: float
    high: float
    text: str


@dataclass(frozen=True)
class Curves:
    unit: str
    ticks: list[tuple[float, str]]
    lines: list[tuple[str, list[tuple[float, float]]]]
    """A colour, and the corners of its steps, from 0 to 1 on both axes."""


def _whisker(label: str, colour: str, interval: Interval, least: float, text: str) -> Whisker:
    low, middle, high = ((v - least) / (1 - least) for v in (interval.low, interval.estimate, interval.high))
    return Whisker(label, colour, low, middle, high, text)


def _curves(by_arm: dict[str, list[EvalResult]], colours: dict[str, str], unit: str) -> Curves | None:
    """For each arm, the share of its runs that had succeeded for at most so many seconds, or tokens."""
    spent = {
        arm: sorted(result.reported(unit, 0) for result in results if result.success and result.report)
        for arm, results in by_arm.items()
        if any(result.report for result in results)
    }
    if not (most := max((value for values in spent.values() for value in values), default=0)):
        return None
    scale = 10 ** math.floor(math.log10(most / 4))
    step = next(n * scale for n in (1, 2, 5, 10) if n * scale * 4 > most)
    lines: list[tuple[str, list[tuple[float, float]]]] = []
    for arm, values in spent.items():
        runs = len(by_arm[arm])
        steps = [(value / step / 4, (n + rise) / runs) for n, value in enumerate(values) for rise in (0, 1)]
        lines.append((colours[arm], [(0, 0), *steps, (1, len(values) / runs)]))
    return Curves(unit, [(n / 4, f"{n * step:g}") for n in range(5)], lines)


def _cell(result: EvalResult) -> tuple[str, str, str]:
    """A run's cell in the grid: its CSS class, its sign, and its tooltip."""
    if result.error:
        kind, sign = "error", "!"
    elif result.success:
        kind, sign = "success", "✓"
    elif result.plausible:
        kind, sign = "plausible", "~"
    else:
        kind, sign = "failure", "✗"
    said = [result.reported("verdict"), result.error or result.reported("message"), *result.failures[:1]]
    trace = result.reported("trace_id")
    return kind, sign, "\n".join(filter(None, [f"Trial {result.trial}", *said, trace and f"Trace {trace}"]))


def page_of(summary: Summary, results: Sequence[EvalResult]) -> str:
    colours = {a.arm.name: _COLOURS[n % len(_COLOURS)] for n, a in enumerate(summary.arms)}
    by_arm = {name: [result for result in results if result.arm == name] for name in colours}
    grid: dict[str, dict[str, list[tuple[str, str, str]]]] = {result.task: {} for result in results}
    for result in sorted(results, key=lambda result: result.trial):
        grid[result.task].setdefault(result.arm, []).append(_cell(result))
    return render_page(
        "assay.evals.reporting",
        summary=summary,
        colours=colours,
        tables=tables(summary),
        rates=[
            _whisker(a.arm.name, colours[a.arm.name], a.success_rate, 0, f"{a.successes} of {a.runs}")
            for a in summary.arms
        ],
        differences=[
            _whisker(c.arm, colours[c.arm], c.success, -1, f"{difference(c.success, 100)}: {c.finding}")
            for c in summary.comparisons
            if c.success.tasks
        ],
        curves=[found for unit in ("seconds", "tokens") if (found := _curves(by_arm, colours, unit))],
        grid=grid,
    )
