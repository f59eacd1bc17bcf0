"""One run: its budget, its tally, and the one stream of events that everything else reads."""

from assay.checks.context import CheckContext
from assay.core.budget import Budget
from assay.core.change import Change
from assay.core.events import (
    Checked,
    Event,
    Judged,
    Listener,
    ModelCalled,
    Noticed,
    Stage,
    Started,
    ToolCalled,
)
from assay.core.evidence import Evidence
from assay.core.redaction import redacted
from assay.core.report import Report, Round
from assay.core.task import Candidate
from assay.engine.session import Session
from assay.history.recall import Recall
from assay.history.traces.store import TraceWriter, new_trace_id
from assay.proposers.base import Models
from assay.workspace.project import Project


class Run:
    """Make one with `lifecycle.start_run`, which also sees to it that the run is traced to its end."""

    def __init__(
        self,
        session: Session,
        started: Started,
        listener: Listener | None,
        trace_id: str | None,
        models: Models | None,
    ) -> None:
        self.session, self.started, self.models = session, started, models
        self.settings, self.root, self.snapshot = session.settings, session.root, session.snapshot
        self.redactor = session.redactor
        self.trace_id = trace_id or new_trace_id()
        self.budget = Budget(self.settings)
        self.recall = Recall(self.settings, self.root, self.emit)
        self.rounds: list[Round] = []
        self.notes = list(session.notices)
        self.candidates = 0
        self.iterations = 0
        """The number of a model's candidates that were tested. A repeated candidate is not tested again."""
        self.model: str | None = None
        self.sandbox: str | None = None
        self.finished = False
        self._checks: dict[Project, CheckContext] = {}
        self._listeners: list[Listener] = [
            TraceWriter(self.settings, self.trace_id, self.root, self.redactor)
        ]
        if listener:
            self._listeners.append(lambda event: listener(redacted(event, self.redactor)))

    @property
    def checks(self) -> CheckContext:
        """The test runner and checkers of the session's own project."""
        return self._checks[self.session.project]

    async def checks_for(self, project: Project) -> CheckContext:
        if project not in self._checks:
            self._checks[project] = await self.session.checks(emit=self.emit, project=project)
        return self._checks[project]

    @property
    def has_tools(self) -> bool:
        """Whether any of its models can read, search and run the project for itself."""
        if not self.models:
            return False
        return any(
            model and model.uses_tools(self.settings) for model in (self.models.first, self.models.stronger)
        )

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

    def record(
        self, change: Change, evidence: Evidence, candidate: Candidate | None = None, repeat: bool = False
    ) -> None:
        """Count a judged change as a round of the report. A change that was handed in has no candidate."""
        by_model = candidate is not None and candidate.by_model
        self.candidates += 1
        if by_model:
            self.budget.rounds += 1
        if by_model and not repeat:
            self.iterations += 1
        objections = list(evidence.objections[:5])
        if repeat:
            objections.insert(0, "It repeats an earlier candidate.")
        judged = Round(
            proposer=candidate.proposer if candidate else None,
            approach=candidate.approach if candidate else "",
            passed=evidence.passed,
            objections=objections,
            quality=evidence.quality and evidence.quality.score,
            seconds=round(self.budget.seconds, 3),
            tokens=self.budget.tokens,
        )
        self.rounds.append(judged)
        self.emit(Judged(judged, change.diff()))
        if by_model and evidence.objections:
            self.emit(Stage("diagnose", evidence.objections[0].splitlines()[0]))
