"""A node in words, for the terminal and the page alike."""

from dataclasses import dataclass
from typing import Literal

from assay.core.wording import counted
from assay.history.trace_nodes import Node, said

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
class Row:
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


def _run(node: Node) -> Row:
    verdict = node.text("assay.verdict")
    last = f"last seen at {node.moments[-1].name}: {node.moments[-1].text}" if node.moments else ""
    detail = node.text("assay.target") if verdict else last
    return Row(node.name, verdict or "unfinished", _TONES.get(verdict, "bad"), _short(detail))


def _round(node: Node) -> Row:
    number = node.count("assay.round.number")
    label = f"round {number}" if number else node.text("assay.proposer") or "given edit"
    match node.facts.get("assay.round.passed"):
        case None:
            return Row(label, "not judged", "doubtful")
        case True:
            quality = node.text("assay.quality") and f"quality {node.text('assay.quality')}"
            detail = ", ".join(filter(None, [node.text("assay.round.approach"), quality]))
            return Row(label, "passed", "good", _short(detail))
        case _:
            return Row(label, "rejected", "bad", _short(node.text("assay.round.objections")))


def _model(node: Node) -> Row:
    read, written = node.count("gen_ai.usage.input_tokens"), node.count("gen_ai.usage.output_tokens")
    cost, purpose = float(node.facts.get("assay.cost", 0)), node.text("assay.purpose")
    parts = [
        "" if purpose == "edit" else f"for the {purpose}",
        f"{counted(read, 'token')} in",
        f"{written} out",
    ]
    detail = ", ".join(filter(None, [*parts, f"${cost:.4f}" if cost else ""]))
    return Row(f"ask {node.text('gen_ai.request.model')}", detail=detail)


def row_of(node: Node) -> Row:
    match node.kind:
        case "run":
            return _run(node)
        case "round":
            return _round(node)
        case "model":
            return _model(node)
        case "tool":
            tool, arguments = node.text("gen_ai.tool.name"), node.text("gen_ai.tool.call.arguments")
            if node.error:
                return Row(tool, "refused", "bad", _short(node.text("gen_ai.tool.call.result") or arguments))
            return Row(tool, detail="" if arguments == "{}" else _short(arguments))
        case "check":
            return Row(node.text("assay.check"), detail=_short(node.text("assay.summary")))
        case _:
            return Row(node.name)


def sections_of(node: Node) -> list[tuple[str, str]]:
    """Its content in full, under headings."""
    texts = ((heading, node.text(name)) for heading, name in _SECTIONS.items())
    found = ((heading, said(text) if node.kind == "model" else text) for heading, text in texts)
    return [(heading, text) for heading, text in found if text]
