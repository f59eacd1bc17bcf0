"""What each stored event becomes in a run's tree. docs/dev/protocol.md lists the attributes."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, cast

from assay.core.report import Report

Kind = Literal["run", "baseline", "round", "verification", "model", "tool", "check"]
Value = str | bool | int | float
Attributes = dict[str, Value]

_TEST_COUNTS = re.compile(r"(\d+) passed, (\d+) failed")
_TOOL_NAME = re.compile(r"[\w.-]{1,64}")
_REPEAT = "It repeats an earlier candidate."


def _encodable(text: str) -> str:
    """JSON can hold half of a surrogate pair, which neither protobuf nor a terminal takes."""
    return text.encode(errors="replace").decode()


@dataclass(frozen=True)
class TraceLine:
    """A line of a trace, from any release: a field that is missing, or of another type, reads as empty."""

    line: int
    fields: Mapping[str, Any]

    @property
    def at(self) -> float:
        return self.number("at")

    @property
    def began(self) -> float:
        """An event is written when its work ends."""
        return max(0.0, self.at - self.number("seconds"))

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        return _encodable(value) if isinstance(value, str) else ""

    def texts(self, name: str) -> list[str]:
        value = self.fields.get(name)
        items = cast("list[object]", value) if isinstance(value, list) else []
        return [_encodable(item) for item in items if isinstance(item, str)]

    def optional(self, name: str) -> float | None:
        value = self.fields.get(name)
        return value if isinstance(value, int | float) and math.isfinite(value) and value >= 0 else None

    def number(self, name: str) -> float:
        return self.optional(name) or 0

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.fields.get(name, default))

    def inner(self, name: str) -> "TraceLine":
        value = self.fields.get(name)
        return TraceLine(self.line, cast("dict[str, Any]", value) if isinstance(value, dict) else {})


@dataclass(frozen=True)
class Moment:
    """A stage, or a notice. Its text is content."""

    name: str
    at: float
    text: str


@dataclass
class Span:
    """A span, before it has anything to do with OpenTelemetry."""

    kind: Kind
    name: str
    line: int
    """Where it begins in the trace, which gives it its order and its id."""
    start: float = 0.0
    end: float = 0.0
    facts: Attributes = field(default_factory=Attributes)
    """Counts, and names that are not the project's."""
    content: Attributes = field(default_factory=Attributes)
    """All that may quote the user or their project. It is exported only if they ask."""
    error: str = ""
    """In Assay's own words, so that it is no content."""
    children: list["Span"] = field(default_factory=list["Span"])
    moments: list[Moment] = field(default_factory=list[Moment])

    def walk(self, kind: Kind | None = None) -> Iterator["Span"]:
        if kind in (None, self.kind):
            yield self
        for child in self.children:
            yield from child.walk(kind)

    def text(self, name: str) -> str:
        return str(self.facts.get(name, self.content.get(name, "")))

    def count(self, name: str) -> int:
        return int(self.facts.get(name, 0))


def _present(values: Mapping[str, Value | None]) -> Attributes:
    return {
        name: _encodable(value) if isinstance(value, str) else value
        for name, value in values.items()
        if value is not None and value != ""
    }


def _parts(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "content": text}]


def said(messages: str) -> str:
    """The text in an attribute that has the GenAI conventions' form for messages or instructions."""
    items: list[dict[str, Any]] = json.loads(messages or "[]")
    return "\n".join(part["content"] for item in items for part in item.get("parts", [item]))


def run_span(started: TraceLine) -> Span:
    action = started.text("action")
    facts = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "assay",
        "assay.action": action,
    }
    content = {"assay.target": started.text("target"), "assay.prompt": started.text("prompt")}
    name = f"assay {action}".strip()
    return Span("run", name, started.line, started.at, started.at, _present(facts), _present(content))


def add_report(run: Span, report: Report) -> None:
    run.facts |= _present(
        {
            "assay.verdict": report.verdict,
            "assay.edited": bool(report.diff),
            "assay.proposer": report.proposer,
            "assay.iterations": report.iterations,
            "assay.candidates": report.candidates,
            "assay.quality": report.quality,
            "assay.tests.passed": report.tests.passed,
            "assay.tests.failed": report.tests.failed,
            "assay.tests.unfinished": report.unfinished,
            "assay.tests.unloaded": report.unloaded,
            "assay.tokens": report.tokens,
            "assay.cost": report.cost,
        }
    )
    run.content |= _present(
        {"assay.target": report.target, "assay.message": report.message, "assay.diff": report.diff}
    )
    run.error = "the run failed" if report.verdict == "failed" else ""


def add_judgement(span: Span, judged: TraceLine, earlier_diffs: set[str]) -> None:
    tried, diff = judged.inner("round"), judged.text("diff")
    objections = tried.texts("objections")
    span.facts |= _present(
        {
            "assay.proposer": tried.text("proposer"),
            "assay.round.passed": tried.flag("passed"),
            "assay.round.repeat": _REPEAT in objections or (bool(diff) and diff in earlier_diffs),
            "assay.quality": tried.optional("quality"),
        }
    )
    span.content |= _present(
        {
            "assay.round.approach": tried.text("approach"),
            "assay.round.objections": "\n".join(objections),
            "assay.diff": diff,
        }
    )
    span.end = max(span.end, judged.at)


def check_span(record: TraceLine) -> Span:
    check, summary = record.text("check"), record.text("summary")
    facts: Attributes = {"assay.caller": "engine", "assay.check": check}
    if check == "tests" and (counts := _TEST_COUNTS.match(summary)):
        facts |= {"assay.tests.passed": int(counts[1]), "assay.tests.failed": int(counts[2])}
    content = _present({"assay.summary": summary})
    return Span("check", f"check {check}", record.line, record.began, record.at, facts, content)


def model_span(record: TraceLine) -> Span:
    provider, _, model = record.text("model").partition(":")
    facts = {
        "assay.caller": "engine",
        "assay.purpose": record.text("purpose") or "edit",
        "assay.cost": record.optional("cost"),
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model or provider,
        "gen_ai.usage.input_tokens": int(record.number("input_tokens")),
        "gen_ai.usage.output_tokens": int(record.number("output_tokens")),
    }
    messages = {
        "gen_ai.system_instructions": _parts(record.text("instructions")),
        "gen_ai.input.messages": [{"role": "user", "parts": _parts(record.text("prompt"))}],
        "gen_ai.output.messages": [{"role": "assistant", "parts": _parts(record.text("reply"))}],
    }
    content: Attributes = {name: json.dumps(value, ensure_ascii=False) for name, value in messages.items()}
    name = f"chat {model or provider}"
    return Span("model", name, record.line, record.began, record.at, _present(facts), content)


def tool_span(record: TraceLine) -> Span:
    # A model can put anything where a name belongs, code included.
    tool = record.text("tool") if _TOOL_NAME.fullmatch(record.text("tool")) else "unknown"
    ok = record.flag("ok", True)
    facts: Attributes = {
        "assay.caller": "model",
        "assay.tool.ok": ok,
        "assay.tool.tested": record.flag("tested"),
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool,
        "gen_ai.tool.type": "function",
    }
    content = _present(
        {
            "gen_ai.tool.call.arguments": record.text("arguments"),
            "gen_ai.tool.call.result": record.text("result"),
        }
    )
    error = "" if ok else "the call was refused"
    return Span("tool", f"execute_tool {tool}", record.line, record.began, record.at, facts, content, error)


def is_edit(span: Span) -> bool:
    return span.text("gen_ai.tool.name") == "edit_file" and bool(span.facts.get("assay.tool.ok"))
