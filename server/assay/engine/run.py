"""One run: its budget, its tally, and the one stream of events that everything else reads."""

from pathlib import Path

from assay.core.budget import Budget
from assay.core.diff import diff
from assay.core.events import Checked, Event, Judged, Listener, ModelCalled, Noticed, ToolCalled
from assay.core.evidence import Attempt
from assay.core.report import Report, Round
from assay.core.secrets import Redactor
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate
from assay.history.traces import TraceWriter, new_trace_id


def diff_of(snapshot: Snapshot, candidate: Candidate) -> str:
    return "".join(diff(path, snapshot.get(path), text) for path, text in sorted(candidate.texts.items()))


class Run:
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
        self.rounds: list[Round] = []
        self.notes: list[str] = []
        self.candidates = 0
        self.agent_rounds = 0
        """The agent's candidates that were tested, which a repeated one is not."""
        self.tools: list[str] = []
        """Those that the model has called."""
        self.lessons: list[str] = []
        self.withheld: list[str] = []
        self.model: str | None = None
        self.sandbox: str | None = None
        self._listeners = [TraceWriter(settings, self.trace_id, root, redactor), *filter(None, [listener])]

    def resume(self, report: Report) -> None:
        """Go on counting from where an earlier part of the same run stopped."""
        self.rounds, self.candidates, self.model = list(report.rounds), report.candidates, report.model
        self.agent_rounds = report.iterations - (report.proposer in ("autofix", "search"))
        self.notes += report.notes
        self.lessons = list(report.lessons)
        self.budget.resume(report)

    def emit(self, event: Event) -> None:
        if isinstance(event, ModelCalled):
            self.budget.charge(event)
            self.model = event.model
        elif isinstance(event, Checked):
            self.candidates += event.candidates
        elif isinstance(event, ToolCalled):
            self.tools.append(event.tool)
            self.budget.rounds += event.tested
            self.agent_rounds += event.tested
            self.candidates += event.tested
        elif isinstance(event, Noticed):
            self.notes.append(event.message)
        for listener in self._listeners:
            listener(event)

    def record(self, snapshot: Snapshot, attempt: Attempt) -> None:
        candidate, evidence = attempt.candidate, attempt.evidence
        if not candidate.counted:
            self.candidates += 1
            self.budget.rounds += candidate.proposer == "agent"
            self.agent_rounds += candidate.proposer == "agent" and not attempt.repeat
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
        self.emit(Judged(tried, diff_of(snapshot, candidate)))
