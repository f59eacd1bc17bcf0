"""One run: its budget, its tally, and the one stream of events that everything else reads."""

from pathlib import Path

from assay.checks.context import CheckContext
from assay.core.budget import Budget
from assay.core.change import Change
from assay.core.events import Checked, Event, Judged, Listener, ModelCalled, Noticed, Stage, ToolCalled
from assay.core.evidence import Attempt
from assay.core.report import Report, Round
from assay.core.secrets import Redactor
from assay.core.settings import Settings
from assay.history.recall import Recall
from assay.history.traces import TraceWriter, new_trace_id
from assay.proposers.base import Models


class Run:
    checks: CheckContext
    """Set once the workspace's tools have started, since that too is traced."""

    def __init__(
        self,
        settings: Settings,
        root: Path,
        redactor: Redactor,
        listener: Listener | None,
        trace_id: str | None,
    ) -> None:
        self.settings, self.root, self.redactor = settings, root, redactor
        self.trace_id = trace_id or new_trace_id()
        self.budget = Budget(settings)
        self.recall = Recall(settings, root, self.emit)
        self.models: Models | None = None
        self.rounds: list[Round] = []
        self.notes: list[str] = []
        self.candidates = 0
        self.iterations = 0
        """A model's candidates that were tested, which a repeated one is not."""
        self.model: str | None = None
        self.sandbox: str | None = None
        self._listeners = [TraceWriter(settings, self.trace_id, root, redactor), *filter(None, [listener])]

    def resume(self, report: Report) -> None:
        """Go on counting from where an earlier part of the same run stopped."""
        self.rounds, self.candidates, self.model = list(report.rounds), report.candidates, report.model
        self.iterations, self.recall.given = report.iterations, list(report.lessons)
        of_checks = {finding.message for finding in report.findings}
        self.notes += [note for note in report.notes if note not in of_checks]
        self.budget.resume(report)

    def emit(self, event: Event) -> None:
        if isinstance(event, ModelCalled):
            self.budget.charge(event)
            self.model = event.model
        elif isinstance(event, Checked):
            self.candidates += event.candidates
        elif isinstance(event, ToolCalled):
            self.recall.tools.append(event.tool)
        elif isinstance(event, Noticed):
            self.notes.append(event.message)
        for listener in self._listeners:
            listener(event)

    def record(self, change: Change, attempt: Attempt) -> None:
        candidate, evidence = attempt.candidate, attempt.evidence
        self.candidates += 1
        self.budget.rounds += candidate.by_model
        self.iterations += candidate.by_model and not attempt.repeat
        repeat = ["It repeats an earlier candidate."] if attempt.repeat else []
        tried = Round(
            proposer=candidate.proposer,
            approach=candidate.approach,
            passed=evidence.passed,
            objections=[*repeat, *evidence.objections[:5]],
            quality=evidence.quality and evidence.quality.score,
            seconds=round(self.budget.seconds, 3),
            tokens=self.budget.tokens,
        )
        self.rounds.append(tried)
        self.emit(Judged(tried, change.diff()))
        if candidate.by_model and evidence.objections:
            self.emit(Stage("diagnose", evidence.objections[0].splitlines()[0]))
