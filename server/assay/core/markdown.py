"""A report as Markdown. Names and messages from the project stay text, whatever they hold."""

import re
from collections.abc import Sequence
from itertools import takewhile
from textwrap import dedent

from assay.core.report import Report
from assay.core.text import split_lines
from assay.core.wording import counted

_SURVIVORS = 10


def _escaped_in_place(text: str) -> str:
    return re.sub(r"([\\`*_{}\[\]()<>#+!|~&$])", r"\\\1", text)


def escaped(text: str) -> str:
    return _escaped_in_place(" ".join(text.split()))


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _inline(line: str) -> str:
    """Code spans and bold text are kept."""

    def kept(found: re.Match[str]) -> str:
        return found["code"] or (
            f"**{escaped(found['bold'])}**" if found["bold"] else _escaped_in_place(found[0])
        )

    return re.sub(r"(?P<code>(?<!`)`[^`]+`(?!`))|\*\*(?P<bold>[^*`\s][^*`]*)\*\*|.", kept, line.strip())


def inert(markdown: str) -> str:
    """A model's Markdown with its code, lists and paragraphs laid out, and no link, image or HTML left working."""
    blocks: list[str] = []
    lines = iter(split_lines(markdown))
    for line in lines:
        if opening := re.match(r"\s*(`{3,}|~{3,})\s*(\w*)[^`]*$", line):
            code = takewhile(lambda inner, fence=opening[1]: not inner.strip().startswith(fence), lines)
            blocks.append(f"\n{fenced(dedent(''.join(code)), opening[2])}\n")
        elif item := re.match(r"(\s*)([-*+]|\d{1,3}[.)])\s+(.*)", line):
            blocks.append(f"{'   ' if item[1] else ''}{item[2]} {_inline(item[3])}")
        elif heading := re.match(r"#{1,6}\s+(.*)", line):
            blocks.append(f"\n### {_inline(heading[1])}\n")
        else:
            blocks.append(_inline(line))
    return "\n".join(blocks).strip()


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
