"""`assay trace`."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.terminal import here
from assay.core.errors import InputError
from assay.core.wording import plain

if TYPE_CHECKING:
    from assay.core.settings import Settings
    from assay.history.traces.tree import SpanTree
    from assay.history.traces.trulens_store import Recorded

_COLOURS = {"": "", "good": "green", "doubtful": "yellow", "bad": "red"}


def _one_line(text: str) -> str:
    return plain(" ".join(text.split())).encode(errors="replace").decode()


def _show_tree(tree: "SpanTree") -> None:
    from rich.console import Console
    from rich.text import Text

    from assay.core.markdown import facts
    from assay.history.traces.rows import duration, row_of
    from assay.history.traces.span import Span
    from assay.history.traces.tree import UNFINISHED

    console = Console(highlight=False, soft_wrap=True)
    fork, end, trunk = ("|- ", "`- ", "|  ") if console.options.ascii_only else ("├─ ", "└─ ", "│  ")

    def show(span: Span, lead: str, indent: str) -> None:
        row, caller = row_of(span), span.text("assay.caller")
        parts = [
            (row.label, "bold"),
            (caller and f"[{caller}]", "magenta" if caller == "model" else "dim"),
            (row.outcome, _COLOURS[row.tone]),
            (duration(span.end - span.start), "dim"),
            (row.detail, ""),
        ]
        words = Text("  ").join(Text(_one_line(text), style) for text, style in parts if text)
        console.print(Text.assemble((lead, "dim"), words))
        for child in span.children:
            last = child is span.children[-1]
            show(child, indent + (end if last else fork), indent + ("   " if last else trunk))

    show(tree.root, "", "")
    report, ending = tree.report, row_of(tree.latest)
    message = _one_line(report.message) if report else f"{UNFINISHED}."
    console.print(Text.assemble("\n", (ending.outcome, f"bold {_COLOURS[ending.tone]}"), ": ", message))
    for name, value in facts(report) if report else [("Trace", tree.trace_id)]:
        console.print(Text.assemble((f"  {name:<14}", "dim"), _one_line(value)))


def _write_page(settings: "Settings", tree: "SpanTree", file: Path | None) -> None:
    from assay.history.traces.page import page_of
    from assay.history.traces.store import page_file

    if not file and not sys.stdout.isatty():
        sys.stdout.buffer.write(page_of(tree))
        return
    file = file or page_file(settings, tree.trace_id)
    try:
        with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as page:
            page.write(page_of(tree))
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Name another file.") from None
    print(file.resolve().as_uri())


def _show_scores(recorded: "Recorded") -> None:
    from assay.history.traces.metrics import PASS_OR_FAIL

    for trace_id, scores in recorded.scores.items():
        print(trace_id)
        for name, score in scores.items():
            mark = f"{score.value:.0%}" if name not in PASS_OR_FAIL else "pass" if score.value else "FAIL"
            print(f"  {name:<23}{mark:<6}{_one_line(score.reason)}")
    if (runs := len(recorded.scores)) > 1:
        print("Pass rates")
        for name, rate in recorded.pass_rates.items():
            print(f"  {name:<23}{f'{rate:.0%}':<6}{round(rate * runs)} of {runs}")
    print(f"Read back from TruLens: {recorded.database}")


def _scores_as_json(recorded: "Recorded") -> dict[str, object]:
    runs = [
        {
            "trace_id": trace_id,
            "scores": {name: score.value for name, score in scores.items()},
            "reasons": {name: score.reason for name, score in scores.items()},
        }
        for trace_id, scores in recorded.scores.items()
    ]
    return {"database": recorded.database, "runs": runs, "pass_rates": recorded.pass_rates}


def _read(ids: list[str]) -> tuple["Settings", list["SpanTree"]]:
    from assay.history.traces.store import latest_trace_id, read_trace
    from assay.history.traces.tree import tree_of

    root, settings = here()
    ids = ids or [latest_trace_id(settings, root)]
    return settings, [tree_of(read_trace(settings, trace_id)) for trace_id in ids]


def trace(
    ids: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ID]...",
            help="A report's trace_id, or its start. By default, this workspace's latest run.",
        ),
    ] = None,
    html: Annotated[
        bool, typer.Option("--html", help="Give one page. To name its file: --html FILE.html.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the spans, or the scores, as JSON.")] = False,
    trulens: Annotated[
        bool, typer.Option("--trulens", help="Record the runs in TruLens, and print their scores.")
    ] = False,
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="The TruLens database, if not the one in ASSAY_HOME.")
    ] = None,
) -> None:
    """Show what a run did: its rounds, model calls, tool calls and checks."""
    # An option cannot have an optional value, but no id looks like a file.
    files = [word for word in ids or [] if html and word.lower().endswith((".html", ".htm"))]
    ids = [word for word in ids or [] if word not in files]
    if html and (as_json or trulens or len(ids) > 1 or len(files) > 1):
        raise InputError("--html goes alone, with one run, as in `assay trace ID --html run.html`.")
    if database and not trulens:
        raise InputError("--database is for TruLens. Add --trulens.")
    settings, trees = _read(ids)
    if trulens:
        from assay.history.traces.trulens_store import record_in_trulens

        recorded = record_in_trulens(settings, trees, database)
        if as_json:
            print(json.dumps(_scores_as_json(recorded)))
        else:
            _show_scores(recorded)
    elif html:
        _write_page(settings, trees[0], Path(files[0]) if files else None)
    elif as_json:
        from assay.history.traces import opentelemetry_spans

        spans = [span for tree in trees for span in opentelemetry_spans.spans_of(tree, content=True)]
        print(json.dumps([opentelemetry_spans.as_json(span) for span in spans]))
    else:
        for tree in trees:
            _show_tree(tree)
