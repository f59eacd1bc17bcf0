"""A finished run as an entry in the journal."""

import time
from collections.abc import Iterator

from assay.core.report import Report
from assay.core.secrets import each_text
from assay.engine.outcome import Outcome
from assay.engine.run import Run
from assay.history.journal import Entry, Journal, edit_key, storable


def _why(outcome: Outcome) -> str:
    report, baseline = outcome.report, outcome.result.baseline
    if report.action == "verify":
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
    tried_free = report.action == "fix" and (baseline.failing or baseline.faults)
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


def write_entry(run: Run, outcome: Outcome, prompt: str) -> None:
    """Raises InputError if the journal cannot be written."""
    report, baseline = outcome.report, outcome.result.baseline
    shared = report.model_dump(include=Entry.model_fields.keys() - {"target"})
    own = {
        "at": time.time(),
        "target": report.target or "",
        "prompt": prompt,
        "problem": "\n".join(str(aim)[:300] for aim in (*baseline.failing[:5], *baseline.faults[:5])),
        "why": _why(outcome),
        "attempts": [attempt.model_dump() for attempt in report.rounds],
        "withheld": run.withheld,
        "next_steps": list(_next_steps(report)),
    }
    fields = each_text(shared | own, lambda text: storable(run.redactor.redact(text)))
    Journal(run.settings).add(Entry(**fields, workspace=storable(str(run.root)), edit=edit_key(report.diff)))
