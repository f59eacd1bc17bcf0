"""A check's report for GitHub Actions: annotations on the changed lines, and a summary of the job."""

from collections.abc import Iterator
from typing import Any

from assay.core.markdown import render
from assay.core.report import Report

_COMMANDS = {"reject": "error", "gap": "warning"}


def _escaped(text: str, more: str = "") -> str:
    return "".join(f"%{ord(letter):02X}" if letter in f"%\r\n{more}" else letter for letter in text)


def _annotation(command: str, message: str, path: str | None, line: int | None) -> str:
    place = f",file={_escaped(path, ':,')},line={line}" if path else ""
    return f"::{command} title=Assay{place}::{_escaped(message)}"


def annotations(report: dict[str, Any]) -> Iterator[str]:
    for finding in report["findings"]:
        if finding["code"] == "not-run":
            for place in finding["data"]["lines"]:
                yield _annotation("warning", "No passing test ran this line.", place["path"], place["line"])
        elif command := _COMMANDS.get(finding["level"]):
            yield _annotation(command, finding["message"], finding["path"], finding["line"])
    for survivor in report["strength"]["survivors"] if report.get("strength") else ():
        yield _annotation("notice", f"Strength: {survivor['message']}.", survivor["path"], survivor["line"])


def summary(report: dict[str, Any]) -> str:
    """Without the diff, which the pull request shows."""
    return render(Report.model_validate(report | {"diff": "", "best_attempt": "", "target": None}))
