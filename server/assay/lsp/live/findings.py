"""A check's report for an editor: each finding with its file, its cure, and the line where its code is now."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assay.core.report import Report
from assay.lsp.sessions import Opened
from assay.lsp.text.documents import Documents, saved_text
from assay.lsp.text.positions import line_map


def _cure(title: str, command: str, place: dict[str, Any], **more: object) -> dict[str, Any]:
    start = {"line": (place["line"] or 1) - 1, "character": 0}
    argument = {"uri": place["uri"], "range": {"start": start, "end": start}, **more}
    return {"title": title, "command": command, "arguments": [argument]}


def _cure_of(finding: dict[str, Any], root_uri: str) -> dict[str, Any] | None:
    code, data = finding["code"], finding["data"]
    if code == "test-failed" and finding["uri"]:
        # With no file, the engine looks for the fault, which is seldom in the test.
        argument = {"uri": root_uri, "tests": [data["test"]]}
        return {"title": "Fix", "command": "assay.fix", "arguments": [argument]}
    if code in ("new-diagnostic", "syntax") and (finding["path"] or "").endswith(".py"):
        return _cure("Fix", "assay.fix", finding, rule=data.get("rule"))
    if code == "not-run" and finding["level"] == "gap":
        return _cure("Add the missing tests", "assay.strengthen", finding)
    return None


def _places(report: dict[str, Any]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The findings, and the seeded bugs that no test noticed."""
    return report["findings"], report["strength"]["survivors"] if report["strength"] else []


@dataclass(frozen=True)
class LocatedReport:
    report: Report
    root: Path
    texts: Mapping[str, str | None]
    """The files that it points to, as they were checked."""
    is_final: bool = False
    """There are no more details to be had."""

    @classmethod
    def of(cls, report: Report, opened: Opened, is_final: bool = False) -> "LocatedReport":
        root, buffers = opened.workspace.root, opened.where.buffers
        findings, survivors = _places(report.model_dump(mode="json"))
        paths: set[str] = {place["path"] for place in (*findings, *survivors) if place["path"]}
        texts = {path: buffers.get(root / path, saved_text(root / path)) for path in paths}
        return cls(
            report, root, {p: text if isinstance(text, str) else None for p, text in texts.items()}, is_final
        )

    def describe(self, documents: Documents) -> dict[str, Any]:
        report = self.report.model_dump(mode="json") | {"applied": False}
        findings, survivors = _places(report)
        for place in (*findings, *survivors):
            path, line = place["path"], place["line"]
            place["uri"] = path and documents.uri_of(self.root / path)
            if path and line and (then := self.texts[path]) and (now := documents.text_of(self.root / path)):
                place["line"] = line_map(then, now)(line)[0]
                place["message"] = place["message"].replace(f"{path}:{line}: ", f"{path}:{place['line']}: ")
        for finding in findings:
            finding["cure"] = _cure_of(finding, documents.uri_of(self.root))
        for survivor in survivors:
            survivor["cure"] = _cure("Add the missing tests", "assay.strengthen", survivor)
        return report
