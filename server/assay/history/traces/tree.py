"""A trace's flat events as a tree: the run, its baseline and rounds, and the calls in each.

An event is written when its work ends, and does not say which round it belongs to. So calls are collected as they
come, and a later event closes them into a group. The events

    Checked(tests, baseline)  ModelCalled  Checked(ruff)  Checked(tests)  Judged  Finished

give a run with two children: a baseline of one check, and a round of one model call and two checks.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from assay.core.report import Report
from assay.history.traces.span import (
    Kind,
    Moment,
    Span,
    TraceLine,
    add_judgement,
    add_report,
    check_span,
    is_edit,
    model_span,
    run_span,
    tool_span,
)

UNFINISHED = "it has no report: it is still going, or it was killed"
_ASIDES = ("explanation", "review", "lesson")


@dataclass(frozen=True)
class SpanTree:
    trace_id: str
    root: Span
    """An edit that was carried over adds a `run` below it, since the root may already have been exported."""
    report: Report | None
    """The latest, and None if the run has not finished."""
    lines: int
    """The length of the trace, which grows whenever the tree changes."""

    @property
    def latest(self) -> Span:
        return [*self.root.walk("run")][-1]


class _SpanGrouper:
    """Builds the span of one run, from its `Started` to its `Finished`."""

    def __init__(self, started: TraceLine) -> None:
        self.span = run_span(started)
        self.span.error = UNFINISHED
        self.report: Report | None = None
        self._open: list[Span] = []
        """The calls since the last group was closed."""
        self._stage = ""
        self._just_judged: Span | None = None
        self._diffs: set[str] = set()

    def take(self, record: TraceLine) -> None:
        match record.text("event"):
            case "Stage":
                self._stage = record.text("name")
                self.span.moments.append(Moment(self._stage, record.at, record.text("detail")))
            case "Noticed":
                self.span.moments.append(Moment("notice", record.at, record.text("message")))
            case "Checked":
                self._checked(record)
            case "ModelCalled":
                self._model_called(model_span(record))
            case "ToolCalled":
                self._tool_called(tool_span(record))
            case "Judged":
                self._judged(record)
            case "Finished":
                with suppress(ValidationError):
                    self.report = Report.model_validate(record.fields.get("report"))
                    add_report(self.span, self.report)
            case _:
                return
        self.span.end = max(self.span.end, record.at)

    def _group(self, kind: Kind, line: int, at: float) -> Span:
        calls, self._open = self._open, []
        group = Span(kind, kind, calls[0].line if calls else line, at, at, children=calls)
        self.span.children.append(group)
        return group

    def close(self) -> None:
        """Close the open calls, which led to no judgement: as a round if an edit was tried, else as plain checks."""
        self._just_judged = None
        if not self._open:
            return
        first, purposes = self._open[0], {call.text("assay.purpose") for call in self._open}
        checked = any(call.text("assay.check") not in ("", "search") for call in self._open)
        tried = any(is_edit(call) or call.facts.get("assay.tool.tested") for call in self._open)
        if tried or (checked and "edit" in purposes):
            self._group("round", first.line, first.start)
        elif checked:
            group = self._group("verification", first.line, first.start)
            group.name = "new tests" if "tests" in purposes else group.name
        else:
            self.span.children += self._open
            self._open = []

    def _checked(self, record: TraceLine) -> None:
        check, before = check_span(record), self.span.children
        # The first traces of this format did not say which checks were the baseline.
        if not record.flag("baseline", self._stage == "analyse"):
            self._just_judged = None
            self._open.append(check)
            return
        self.close()
        if not before or before[-1].kind != "baseline":
            again = any(self.span.walk("baseline"))
            # Starting the workers, and looking for failing tests, counts as part of the first baseline.
            group = self._group("baseline", check.line, check.start if before else self.span.start)
            group.name = "baseline again" if again else "baseline"
        before[-1].children.append(check)

    def _model_called(self, call: Span) -> None:
        aside = call.text("assay.purpose") in _ASIDES
        # Checks with no model call before them were another proposer's, as when search found nothing.
        if self._open and (aside or all(earlier.kind == "check" for earlier in self._open)):
            self.close()
        # A review comes between a judgement and the answer to the `verify_edit` that asked for it.
        self._just_judged = self._just_judged if aside else None
        (self.span.children if aside else self._open).append(call)

    def _tool_called(self, call: Span) -> None:
        judged, self._just_judged = self._just_judged, None
        if judged and call.text("gen_ai.tool.name") == "verify_edit":
            # Its checks and its verdict were written first, while it was running.
            while judged.children and judged.children[-1].kind == "check":
                call.children.insert(0, judged.children.pop())
            judged.children.append(call)
            return
        if is_edit(call) and any(earlier.facts.get("assay.tool.tested") for earlier in self._open):
            # A new edit after a tested one starts a round, from the reply that asked for it.
            asked = [self._open.pop()] if self._open[-1].kind == "model" else []
            self.close()
            self._open = asked
        self._open.append(call)

    def _judged(self, record: TraceLine) -> None:
        self._just_judged = self._group("round", record.line, record.at)
        add_judgement(self._just_judged, record, self._diffs)
        self._diffs.add(record.text("diff"))


def _stretch(span: Span) -> None:
    """Make each span last as long as its children do."""
    for child in span.children:
        _stretch(child)
        span.start, span.end = min(span.start, child.start), max(span.end, child.end)


def _number(root: Span) -> None:
    """Number the rounds as the progress bar does: only the agent's. A round that was never judged is the agent's."""
    rounds = (
        span
        for span in root.walk("round")
        if span.text("assay.proposer") == "agent" or "assay.round.passed" not in span.facts
    )
    for number, span in enumerate(rounds, 1):
        span.facts["assay.round.number"] = number


def tree_of(records: Sequence[Mapping[str, Any]]) -> SpanTree:
    """`records` is a header and its events, as `read_trace` gives them."""
    header, *events = (TraceLine(line, fields) for line, fields in enumerate(records))
    parts: list[_SpanGrouper] = []
    for record in events:
        if record.text("event") == "Started":
            parts.append(_SpanGrouper(record))
        elif parts:
            parts[-1].take(record)
        elif record.text("event") == "Finished":
            parts.append(_SpanGrouper(header if header.at else record))
            parts[-1].take(record)
    first, *later = parts = parts or [_SpanGrouper(header)]
    for part in parts:
        part.close()
        _stretch(part.span)
    for part in later:
        part.span.name = "carried over"
        first.span.children.append(part.span)
    if workspace := header.text("workspace"):
        first.span.content["assay.workspace"] = workspace
    _number(first.span)
    return SpanTree(header.text("trace_id"), first.span, parts[-1].report, len(records))
