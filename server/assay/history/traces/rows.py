"""A span in words, for the terminal and the page alike."""

from dataclasses import dataclass
from typing import Literal

from assay.core.wording import counted
from assay.history.traces.span import Span, said

Tone = Literal["", "good", "doubtful", "bad"]
_TONES: dict[str, Tone] = {
    "verified": "good",
    "clean": "good",
    "unproven": "doubtful",
    "question": "doubtful",
}
_LONGEST = 100
_SECTIONS = {
    "Request": "assay.prompt",
    "Message": "assay.message",
    "Instructions": "gen_ai.system_instructions",
    "Prompt": "gen_ai.input.messages",
    "Reply": "gen_ai.output.messages",
    "Arguments": "gen_ai.tool.call.arguments",
    "Result": "gen_ai.tool.call.result",
    "Summary": "assay.summary",
    "Objections": "assay.round.objections",
    "Diff": "assay.diff",
}


@dataclass(frozen=True)
class SpanRow:
    label: str
    outcome: str = ""
    tone: Tone = ""
    detail: str = ""
    """One short line."""


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST else f"{line[: _LONGEST - 1]}…"


def _run(span: Span) -> SpanRow:
    verdict = span.text("assay.verdict")
    last = f"last seen at {span.moments[-1].name}: {span.moments[-1].text}" if span.moments else ""
    detail = span.text("assay.target") if verdict else last
    return SpanRow(span.name, verdict or "unfinished", _TONES.get(verdict, "bad"), _short(detail))


def _round(span: Span) -> SpanRow:
    number = span.count("assay.round.number")
    label = f"round {number}" if number else span.text("assay.proposer") or "given edit"
    match span.facts.get("assay.round.passed"):
        case None:
            return SpanRow(label, "not judged", "doubtful")
        case True:
            quality = span.text("assay.quality") and f"quality {span.text('assay.quality')}"
            detail = ", ".join(filter(None, [span.text("assay.round.approach"), quality]))
            return SpanRow(label, "passed", "good", _short(detail))
        case _:
            return SpanRow(label, "rejected", "bad", _short(span.text("assay.round.objections")))


def _model(span: Span) -> SpanRow:
    read, written = span.count("gen_ai.usage.input_tokens"), span.count("gen_ai.usage.output_tokens")
    cost, purpose = float(span.facts.get("assay.cost", 0)), span.text("assay.purpose")
    parts = [
        "" if purpose == "edit" else f"for the {purpose}",
        f"{counted(read, 'token')} in",
        f"{written} out",
    ]
    detail = ", ".join(filter(None, [*parts, f"${cost:.4f}" if cost else ""]))
    return SpanRow(f"ask {span.text('gen_ai.request.model')}", detail=detail)


def row_of(span: Span) -> SpanRow:
    match span.kind:
        case "run":
            return _run(span)
        case "round":
            return _round(span)
        case "model":
            return _model(span)
        case "tool":
            tool, arguments = span.text("gen_ai.tool.name"), span.text("gen_ai.tool.call.arguments")
            if span.error:
                return SpanRow(
                    tool, "refused", "bad", _short(span.text("gen_ai.tool.call.result") or arguments)
                )
            return SpanRow(tool, detail="" if arguments == "{}" else _short(arguments))
        case "check":
            return SpanRow(span.text("assay.check"), detail=_short(span.text("assay.summary")))
        case _:
            return SpanRow(span.name)


def sections_of(span: Span) -> list[tuple[str, str]]:
    """Its content in full, under headings."""
    texts = ((heading, span.text(name)) for heading, name in _SECTIONS.items())
    found = ((heading, said(text) if span.kind == "model" else text) for heading, text in texts)
    return [(heading, text) for heading, text in found if text]
