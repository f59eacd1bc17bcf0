"""A finished run as an entry in the journal."""

import time
from collections.abc import Iterator
from pathlib import Path

from assay.core.diff import edit_key
from assay.core.outcome import Outcome
from assay.core.report import Report
from assay.core.secrets import Redactor, each_text
from assay.core.settings import Settings
from assay.history.journal import Entry, Journal, storable


def _why(outcome: Outcome) -> str:
    report, goal = outcome.report, outcome.goal
    if report.action in ("verify", "check"):
        return "The edit was handed in."
    if report.proposer == "autofix":
        return "Ruff had a safe fix, which is the cheapest way."
    if report.proposer == "search":
        return "Ruff's fixes were not enough, and search found a small edit, so no model's edit was needed."
    asked = [attempt.approach for attempt in report.rounds if attempt.proposer == "agent"]
    if not asked:
        return (
            "No edit was called for." if report.verdict in ("clean", "question") else "No model gave an edit."
        )
    tried_free = report.action == "fix" and (goal.must_pass or goal.must_clear)
    reason = "No edit that needs no model settled it" if tried_free else "Only a model can do this"
    return f"{reason}, so {report.model} was asked: {', then '.join(asked)}."


def _next_steps(report: Report) -> Iterator[str]:
    if report.choices:
        yield f"Answer with one of: {'; '.join(report.choices)}"
    yield from (f"Close this gap in the proof: {gap}" for gap in report.gaps[:3])
    yield from (f"Look at {test}, which fails" for test in report.failing_tests[:3])
    yield from (f"Allow or decline {need} with `assay allow`" for need in report.needs)
    if report.review and report.review.objects:
        yield f"Read the edit with care: {report.review.comment}"
    if report.verdict == "failed" and report.model_calls:
        yield "Say more in a prompt, or try a stronger model"


def write_entry(settings: Settings, root: Path, redactor: Redactor, outcome: Outcome, prompt: str) -> None:
    """Raises InputError if the journal cannot be written."""
    report, goal = outcome.report, outcome.goal
    shared = report.model_dump(include=Entry.model_fields.keys() - {"target"})
    own = {
        "at": time.time(),
        "target": report.target or "",
        "prompt": prompt,
        "problem": "\n".join(str(aim)[:300] for aim in (*goal.must_pass[:5], *goal.must_clear[:5])),
        "why": _why(outcome),
        "attempts": [attempt.model_dump() for attempt in report.rounds],
        "withheld": list(outcome.withheld),
        "next_steps": list(_next_steps(report)),
    }
    fields = each_text(shared | own, lambda text: storable(redactor.redact(text)))
    Journal(settings).add(Entry(**fields, workspace=storable(str(root)), edit=edit_key(report.diff)))
