"""A trace's flat events as a tree: the run, its baseline and rounds, and the calls in each."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from assay.core.report import Report
from assay.history import trace_nodes as nodes
from assay.history.trace_nodes import Kind, Moment, Node, Record

UNFINISHED = "it has no report: it is still going, or it was killed"
_ASIDES = ("explanation", "review", "lesson")


@dataclass(frozen=True)
class Tree:
    trace_id: str
    root: Node
    """An edit that was carried over adds a `run` below it, since the root may already have been exported."""
    report: Report | None
    """The latest, and None if the run has not finished."""
    lines: int
    """The length of the trace, which grows whenever the tree changes."""

    @property
    def latest(self) -> Node:
        return [*self.root.walk("run")][-1]


class _Part:
    """From one `Started` to its `Finished`."""

    def __init__(self, started: Record) -> None:
        self.node = nodes.run_node(started)
        self.node.error = UNFINISHED
        self.report: Report | None = None
        self._open: list[Node] = []
        """The calls since the last group was closed."""
        self._stage = ""
        self._just_judged: Node | None = None
        self._diffs: set[str] = set()

    def take(self, record: Record) -> None:
        match record.text("event"):
            case "Stage":
                self._stage = record.text("name")
                self.node.moments.append(Moment(self._stage, record.at, record.text("detail")))
            case "Noticed":
                self.node.moments.append(Moment("notice", record.at, record.text("message")))
            case "Checked":
                self._checked(record)
            case "ModelCalled":
                self._model_called(nodes.model_node(record))
            case "ToolCalled":
                self._tool_called(nodes.tool_node(record))
            case "Judged":
                self._judged(record)
            case "Finished":
                with suppress(ValidationError):
                    self.report = Report.model_validate(record.fields.get("report"))
                    nodes.add_report(self.node, self.report)
            case _:
                return
        self.node.end = max(self.node.end, record.at)

    def _group(self, kind: Kind, line: int, at: float) -> Node:
        calls, self._open = self._open, []
        group = Node(kind, kind, calls[0].line if calls else line, at, at, children=calls)
        self.node.children.append(group)
        return group

    def close(self) -> None:
        """End the open calls, which led to no judgement."""
        self._just_judged = None
        if not self._open:
            return
        first, purposes = self._open[0], {call.text("assay.purpose") for call in self._open}
        checked = any(call.text("assay.check") not in ("", "search") for call in self._open)
        tried = any(nodes.is_edit(call) or call.facts.get("assay.tool.tested") for call in self._open)
        if tried or (checked and "edit" in purposes):
            self._group("round", first.line, first.start)
        elif checked:
            group = self._group("verification", first.line, first.start)
            group.name = "new tests" if "tests" in purposes else group.name
        else:
            self.node.children += self._open
            self._open = []

    def _checked(self, record: Record) -> None:
        check, before = nodes.check_node(record), self.node.children
        # The first traces of this format did not say which checks were the baseline.
        if not record.flag("baseline", self._stage == "analyse"):
            self._just_judged = None
            self._open.append(check)
            return
        self.close()
        if not before or before[-1].kind != "baseline":
            again = any(self.node.walk("baseline"))
            # Starting the workers, and looking for failing tests, is part of the first.
            group = self._group("baseline", check.line, check.start if before else self.node.start)
            group.name = "baseline again" if again else "baseline"
        before[-1].children.append(check)

    def _model_called(self, call: Node) -> None:
        aside = call.text("assay.purpose") in _ASIDES
        # Checks alone were another proposer's, as when search found nothing.
        if self._open and (aside or all(earlier.kind == "check" for earlier in self._open)):
            self.close()
        # A review comes between a judgement and the answer to the `verify_edit` that asked for it.
        self._just_judged = self._just_judged if aside else None
        (self.node.children if aside else self._open).append(call)

    def _tool_called(self, call: Node) -> None:
        judged, self._just_judged = self._just_judged, None
        if judged and call.text("gen_ai.tool.name") == "verify_edit":
            # Its checks and its verdict were written first, while it was running.
            while judged.children and judged.children[-1].kind == "check":
                call.children.insert(0, judged.children.pop())
            judged.children.append(call)
            return
        if nodes.is_edit(call) and any(earlier.facts.get("assay.tool.tested") for earlier in self._open):
            # A new edit after a tested one starts a round, from the reply that asked for it.
            asked = [self._open.pop()] if self._open[-1].kind == "model" else []
            self.close()
            self._open = asked
        self._open.append(call)

    def _judged(self, record: Record) -> None:
        self._just_judged = self._group("round", record.line, record.at)
        nodes.add_judgement(self._just_judged, record, self._diffs)
        self._diffs.add(record.text("diff"))


def _stretch(node: Node) -> None:
    """Make each node last as long as its children do."""
    for child in node.children:
        _stretch(child)
        node.start, node.end = min(node.start, child.start), max(node.end, child.end)


def _number(root: Node) -> None:
    """As progress does: only the agent's rounds, and one that was cut short is the agent's."""
    rounds = (
        node
        for node in root.walk("round")
        if node.text("assay.proposer") == "agent" or "assay.round.passed" not in node.facts
    )
    for number, node in enumerate(rounds, 1):
        node.facts["assay.round.number"] = number


def tree_of(records: Sequence[Mapping[str, Any]]) -> Tree:
    """`records` is a header and its events, as `read_trace` gives them."""
    header, *events = (Record(line, fields) for line, fields in enumerate(records))
    parts: list[_Part] = []
    for record in events:
        if record.text("event") == "Started":
            parts.append(_Part(record))
        elif parts:
            parts[-1].take(record)
        elif record.text("event") == "Finished":
            parts.append(_Part(header if header.at else record))
            parts[-1].take(record)
    first, *later = parts = parts or [_Part(header)]
    for part in parts:
        part.close()
        _stretch(part.node)
    for part in later:
        part.node.name = "carried over"
        first.node.children.append(part.node)
    if workspace := header.text("workspace"):
        first.node.content["assay.workspace"] = workspace
    _number(first.node)
    return Tree(header.text("trace_id"), first.node, parts[-1].report, len(records))
