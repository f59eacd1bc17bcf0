"""The one place where a verdict is picked."""

from assay.core.evidence import Evidence
from assay.core.report import Report, Verdict


def pick_verdict(evidence: Evidence, *, changed: bool, asks: bool = False) -> Verdict:
    """`changed`: there is a change to speak of. `asks`: only the user can say which behaviour is meant."""
    if asks:
        return "question"
    if not evidence.passed:
        return "failed"
    if evidence.gaps:
        return "unproven"
    return "verified" if changed else "clean"


def abort(report: Report | str, message: str) -> Report:
    """The report of a run that was stopped, or whose edit went stale. It is given its report, or its trace id."""
    verdict = pick_verdict(Evidence.refusal(message), changed=False)
    if isinstance(report, str):
        return Report(verdict=verdict, message=message, trace_id=report)
    withdrawn = {"diff": "", "best_attempt": report.diff, "proposer": None}
    return report.model_copy(update={"verdict": verdict, "message": message, **withdrawn})
