"""A summary in words: tables of plain cells, for the terminal and for the page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from assay.core.wording import counted
from assay.evals.reporting.summary import GOOD_FIT, ArmSummary, Cost, Summary
from assay.evals.statistics import Interval

_NONE = "-"
_SUCCESS = {"humanevalfix": "Correct", "humaneval": "Correct", "swebench": "Resolved"}


@dataclass(frozen=True)
class Table:
    title: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        """Padded, so that it reads in a terminal too."""
        cells = [[cell.replace("|", "\\|") for cell in row] for row in (self.head, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else _NONE


def _number(value: float | None, form: str) -> str:
    return _NONE if value is None else format(value, form)


def _cost(cost: Cost | None) -> str:
    if not cost:
        return _NONE
    dollars = "price unknown" if cost.dollars is None else f"${cost.dollars:.4f}" if cost.dollars else "$0"
    return f"{cost.seconds:.1f} s, {cost.tokens:.0f} tokens, {dollars}"


def difference(interval: Interval | None, scale: float = 1, digits: int = 0) -> str:
    if not interval or not interval.tasks:
        return _NONE
    estimate, low, high = (
        f"{v * scale:+z.{digits}f}" for v in (interval.estimate, interval.low, interval.high)
    )
    return f"{estimate} ({low} to {high})"


def _time_to_verified(arm: ArmSummary) -> str:
    if arm.median_seconds_to_verified is None:
        return _NONE
    return f"{arm.median_seconds_to_verified:.2f} s ({arm.p90_seconds_to_verified:.2f} s)"


def _arms(summary: Summary) -> Table:
    scenarios = summary.track == "behavioural"
    success = "Scenarios passed" if scenarios else _SUCCESS.get(summary.track, "Succeeded")
    measures: dict[str, Callable[[ArmSummary], str]] = {
        "Model": lambda a: a.arm.model or "none",
        "Runs": lambda a: f"{a.runs} ({counted(a.tasks, 'task')}, {counted(a.trials, 'trial')})",
        success: lambda a: share(a.successes, a.runs),
        "Success rate (95% interval)": lambda a: (
            f"{a.success_rate.estimate:.0%} ({a.success_rate.low:.0%} to {a.success_rate.high:.0%})"
        ),
        "Plausible": lambda a: _NONE if a.plausible is None else share(a.plausible, a.runs),
        "Checkers passed" if scenarios else "Tests passed per task": lambda a: (
            share(a.passed, a.total) if scenarios else f"{a.mean_passed:.1f} of {a.mean_total:.1f}"
        ),
        "Errors": lambda a: str(a.errors),
        "Mean rounds": lambda a: _number(a.mean_rounds, ".1f"),
        "Mean cost of a run": lambda a: _cost(a.mean_cost),
        "Cost per success": lambda a: _cost(a.cost_per_success),
        "Verdicts": lambda a: ", ".join(f"{count} {name}" for name, count in a.verdicts.items()) or _NONE,
        "`verified` that succeeded": lambda a: share(a.verified_correct, a.verdicts.get("verified", 0)),
        "`question` rate": lambda a: share(a.verdicts.get("question", 0), a.runs if a.verdicts else 0),
        "Median time to `verified` (p90)": _time_to_verified,
        "Median candidates to `verified`": lambda a: _number(a.median_candidates_to_verified, "g"),
    }
    rows = [[name, *map(measure, summary.arms)] for name, measure in measures.items()]
    shown = [row for row in rows if set(row[1:]) - {_NONE}]
    return Table(f"Results on {summary.track}", ["Measure", *(a.arm.name for a in summary.arms)], shown)


def _comparisons(summary: Summary) -> Table:
    head = [
        "Arm",
        "Baseline",
        "Tasks",
        "Won, lost",
        "Success, points",
        "Finding",
        "Tests, points",
        "Seconds",
        "Tokens",
    ]
    rows = [
        [
            c.arm,
            c.baseline,
            str(c.success.tasks),
            f"{c.better}, {c.worse}",
            difference(c.success, 100),
            c.finding,
            difference(c.share_passed, 100),
            difference(c.seconds, digits=1),
            difference(c.tokens),
        ]
        for c in summary.comparisons
    ]
    return Table("Each arm minus the baseline, with 95% intervals paired by task", head, rows)


def _lessons(summary: Summary) -> Table:
    rows = [
        [
            a.arm.name,
            share(a.lessons.asked, a.runs),
            share(a.lessons.given, a.runs),
            ", ".join(f"{name} ({count})" for name, count in a.lessons.by_lesson.items()) or _NONE,
        ]
        for a in summary.arms
    ]
    # Where lessons are what is compared, that none was given is the finding.
    setups = {(a.arm.settings.get("lessons"), a.arm.settings.get("lessons_folder")) for a in summary.arms}
    shown = len(setups) > 1 or any(a.lessons.given for a in summary.arms)
    head = ["Arm", "Runs that asked the model", "Runs given a lesson", "Lessons (runs)"]
    return Table("Lessons given", head, rows if shown else [])


def _categories(summary: Summary) -> Table:
    names = sorted({name for a in summary.arms for name in a.categories})
    rows = [
        [name, a.arm.name, share(found.successes, found.runs), share(found.passed, found.total)]
        for name in names
        for a in summary.arms
        if (found := a.categories.get(name))
    ]
    scenarios = summary.track == "behavioural"
    counts = ["Scenarios passed", "Checkers passed"] if scenarios else ["Succeeded", "Tests passed"]
    return Table("By category", ["Category", "Arm", *counts], rows if len(names) > 1 or scenarios else [])


def _reviews(summary: Summary) -> Table:
    rows = [
        [a.arm.name, *map(str, (r.both, r.only_first, r.only_second, r.neither)), _number(r.kappa, "z.2f")]
        for a in summary.arms
        if (r := a.review)
    ]
    head = ["Arm", "Fit, correct", "Fit, wrong", "Unfit, correct", "Unfit, wrong", "Cohen's kappa"]
    return Table(f"Model-labelled self-review (fit of {GOOD_FIT} or more) against the grading", head, rows)


def _usage(summary: Summary) -> Table:
    rows = [
        [
            u.action,
            u.model,
            *map(str, (u.runs, u.offered, u.accepted, u.rejected, u.undone)),
            f"{fmean(u.ratings):.1f} from {counted(len(u.ratings), 'rating')}" if u.ratings else "not rated",
        ]
        for u in summary.usage
    ]
    head = ["Action", "Model", "Runs", "Edits offered", "Accepted", "Rejected", "Undone", "Your rating"]
    return Table("Your own runs in this workspace, from the journal", head, rows)


def tables(summary: Summary) -> list[Table]:
    found = (make(summary) for make in (_arms, _comparisons, _lessons, _categories, _reviews, _usage))
    return [table for table in found if table.rows]


def markdown(summary: Summary) -> str:
    parts = [f"{table.title}\n\n{table.markdown()}" for table in tables(summary)]
    if errors := [f"- {error.splitlines()[0][:300]}" for error in summary.errors]:
        more = [f"- and {len(errors) - 5} more"] if len(errors) > 5 else []
        parts.append("\n".join(["Errors, each counted as a failure", "", *errors[:5], *more]))
    return "\n\n".join(parts) or "There are no results yet."
