"""A run as one HTML page, which has no script and loads nothing."""

from datetime import UTC, datetime

from assay.core.diff import patch_lines
from assay.core.markdown import facts
from assay.history.pages import render_page
from assay.history.traces.rows import duration, row_of, sections_of
from assay.history.traces.span import Span
from assay.history.traces.tree import UNFINISHED, SpanTree


def _diff_lines(diff: str) -> list[tuple[str, str]]:
    kinds = {"+": "added", "-": "removed", "@": "hunk"}
    return [
        ("hunk" if line.startswith(("+++ ", "--- ")) else kinds.get(line[0], ""), line)
        for line in patch_lines(diff)
    ]


def page_of(tree: SpanTree) -> bytes:
    root, report = tree.root, tree.report
    whole = max(tree.latest.end - root.start, 1e-6)

    def bar(span: Span) -> str:
        left, width = (span.start - root.start) / whole, (span.end - span.start) / whole
        return f"margin-left: {left:.2%}; width: {width:.2%}"

    page = render_page(
        "assay.history.traces",
        tree=tree,
        ending=row_of(tree.latest),
        message=report.message if report else f"{UNFINISHED.capitalize()}.",
        facts=[
            *(facts(report) if report else [("Trace", tree.trace_id)]),
            ("Started", f"{datetime.fromtimestamp(root.start, UTC):%Y-%m-%d %H:%M:%S} UTC"),
            *(("Note", note) for note in (report.notes if report else [])),
        ],
        bar=bar,
        diff_lines=_diff_lines,
        duration=duration,
        row_of=row_of,
        sections_of=sections_of,
    )
    return page.encode(errors="replace")
