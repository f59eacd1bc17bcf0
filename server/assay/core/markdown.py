"""A report as Markdown. Names and messages from the project stay text, whatever they hold."""

import re
from collections.abc import Sequence

from assay.core.report import Report
from assay.core.wording import counted

_SURVIVORS = 10


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_{}\[\]()<>#+!|~&$])", r"\\\1", " ".join(text.split()))


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def facts(report: Report) -> list[tuple[str, str]]:
    """The evidence, as rows of a table."""
    tests, before, review = report.tests, report.quality_before, report.review
    quality = f"{before} → {report.quality}" if before not in (None, report.quality) else str(report.quality)
    price = "price unknown" if report.cost is None else f"${report.cost:.4f}" if report.cost else "free"
    chosen = f" ({report.selection})" if report.selection else ""
    work = f"{counted(report.iterations, 'round')}, {counted(report.candidates, 'candidate')}"
    rows = {
        "Tests": tests.ran
        and f"{tests.passed} passed, {tests.failed} failed, of {tests.total} loaded{chosen}",
        "Now pass": ", ".join(report.fixed_tests),
        "Still fail": ", ".join(report.failing_tests),
        "Strength": report.strength and report.strength.summary,
        "Findings gone": "; ".join(report.diagnostics_gone),
        "Quality": report.quality is not None and quality,
        "Self-review": review and f"{review.scores} ({review.label})",
        "Lessons": ", ".join(report.lessons),
        "Proposer": report.proposer,
        "Work": f"{work}, {report.seconds:.1f} s",
        "Model": report.model_calls
        and f"{report.model}: {counted(report.model_calls, 'call')}, {report.tokens} tokens, {price}",
        "Sandbox": report.sandbox,
        "Trace": report.trace_id,
    }
    return [(name, str(value)) for name, value in rows.items() if value]


def survivors(report: Report) -> list[str]:
    """The first few bugs that the tests would miss."""
    found = [*map(str, report.strength.survivors)] if report.strength else []
    if len(found) > _SURVIVORS:
        return [*found[:_SURVIVORS], f"and {len(found) - _SURVIVORS} more"]
    return found


def render(report: Report, diffs: Sequence[str] = ()) -> str:
    """`diffs` are those of its rounds, which only the trace has."""
    title = " ".join(filter(None, [report.action, report.target]))
    rows = "\n".join(f"| {name} | {escaped(value)} |" for name, value in facts(report))
    parts = [f"# {report.verdict}: {escaped(title)}", escaped(report.message), f"| | |\n|---|---|\n{rows}"]
    for heading, items in (
        ("Choices", report.choices),
        ("Not proven", report.gaps),
        ("What the tests miss", survivors(report)),
        ("Notes", report.notes),
    ):
        if items:
            parts += [f"## {heading}", "\n".join(f"- {escaped(item)}" for item in items)]
    for heading, diff in (("Edit", report.diff), ("Best attempt", report.best_attempt)):
        if diff:
            parts += [f"## {heading}", fenced(diff, "diff")]
    for number, tried in enumerate(report.rounds, 1):
        how = ", ".join(filter(None, [tried.proposer, tried.approach]))
        parts.append(
            f"## Candidate {number}: {'passed' if tried.passed else 'rejected'}"
            + (f" ({escaped(how)})" if how else "")
        )
        parts += map(fenced, tried.objections)
        parts += [fenced(diff, "diff") for diff in diffs[number - 1 : number] if diff and not tried.passed]
    return "\n\n".join(parts) + "\n"
