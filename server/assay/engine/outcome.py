"""From what a run found to its verdict, its report and its edit."""

from dataclasses import dataclass, field
from pathlib import Path

from assay.core.evidence import Attempt, Baseline, Evidence, TestRun
from assay.core.report import Report, TestCounts, Verdict
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Question, Task
from assay.core.wording import counted, listed
from assay.engine.run import Run, diff_of
from assay.workspace.allowances import unanswered


@dataclass(frozen=True)
class Change:
    file: Path
    old: str | None
    """None for a new file."""
    new: str


@dataclass(frozen=True)
class Result:
    """How the work ended. With no attempt that passed, `message` says why."""

    task: Task | None
    baseline: Baseline = field(default_factory=Baseline)
    attempt: Attempt | None = None
    """The one that passed, or else the one that came closest."""
    message: str = ""
    clean: bool = False
    question: Question | None = None
    """Asked with no edit to offer."""
    attempts: tuple[Attempt, ...] = ()
    """All that were tried, where none passed."""

    @property
    def passed(self) -> bool:
        return bool(self.attempt and self.attempt.evidence.passed)


@dataclass(frozen=True)
class Outcome:
    report: Report
    changes: tuple[Change, ...] = ()
    """Empty unless a candidate passed."""
    result: Result = Result(None)
    withheld: tuple[str, ...] = ()
    """The lessons that were kept from the model."""
    snapshot: Snapshot | None = None
    """The one that the verdict holds for, which is a later one if a file was saved during the run."""

    @property
    def task(self) -> Task | None:
        return self.result.task


def _verdict(result: Result) -> Verdict:
    if not result.attempt or not result.passed:
        return "question" if result.question else "clean" if result.clean else "failed"
    if result.attempt.candidate.question:
        return "question"
    return "verified" if result.attempt.evidence.proven else "unproven"


def _achievement(evidence: Evidence) -> str:
    passed, failed = evidence.tests.having("passed"), evidence.tests.having("failed")
    parts = [f"{counted(len(passed), 'test')} passed" if passed else "No test ran"]
    if evidence.cured:
        parts[0] += f", {len(evidence.cured)} of them newly"
    if evidence.removed:
        parts.append(f"{counted(len(evidence.removed), 'finding')} gone")
    if evidence.inputs_agreed:
        parts.append(f"the old and new code agree on {counted(evidence.inputs_agreed, 'input')}")
    if evidence.speedup:
        parts.append(f"it is {evidence.speedup:.1f} times as fast")
    if failed:
        parts.append(f"still failing, as before: {listed([test.id for test in failed])}")
    return "; ".join(parts) + "."


def _message(result: Result, verdict: Verdict) -> str:
    attempt = result.attempt
    if result.question and not result.passed:
        return result.question.text
    if not attempt or verdict in ("failed", "clean"):
        return result.message
    if attempt.candidate.question:
        return attempt.candidate.question.text
    gaps = f"Not proven: {'; '.join(attempt.evidence.gaps[:3])}." if attempt.evidence.gaps else ""
    return " ".join(filter(None, [gaps, _achievement(attempt.evidence), result.message]))


def _counts(tests: TestRun) -> TestCounts:
    passed, failed = len(tests.having("passed")), len(tests.having("failed"))
    total = len({*tests.collected, *tests.results})
    return TestCounts(total=total, ran=passed + failed, passed=passed, failed=failed)


def conclude(run: Run, snapshot: Snapshot, result: Result) -> Outcome:
    verdict, attempt, task, baseline = _verdict(result), result.attempt, result.task, result.baseline
    evidence = attempt.evidence if attempt else Evidence()
    tests = evidence.tests if evidence.tests.results or result.passed else baseline.tests
    won = attempt.candidate if attempt and result.passed else None
    question = won.question if won else result.question
    quality = evidence.quality if won else baseline.quality
    # The baseline's notes on tests that could not be collected are out of date once they have been.
    notes = [note for note in baseline.notes if not any(t.id in note for t in baseline.failing if won)]
    needs = [need for test in tests.having("blocked") for need in test.needs if need in test.message]
    review = attempt.review if attempt and won else None
    if review and review.objects:
        notes.append(f"The model's own review doubts this edit (model-labelled): {review.comment}")
    report = Report(
        verdict=verdict,
        message=run.redactor.redact(_message(result, verdict)),
        diff=diff_of(snapshot, won) if won else "",
        proposer=won and won.proposer,
        iterations=run.agent_rounds + bool(won and won.proposer in ("autofix", "search")),
        candidates=run.candidates,
        model_calls=run.budget.model_calls,
        tokens=run.budget.tokens,
        seconds=round(run.budget.seconds, 3),
        quality=quality and quality.score,
        tests=_counts(tests),
        trace_id=run.trace_id,
        action=task and task.action,
        target=str(task.target) if task else None,
        choices=list(question.choices) if question else [],
        best_attempt=diff_of(snapshot, attempt.candidate) if attempt and not won else "",
        gaps=list(evidence.gaps) if won else [],
        unfinished=len(tests.unfinished) if won else 0,
        unloaded=tests.unloaded if won else 0,
        fixed_tests=list(evidence.cured) if won else [],
        failing_tests=[test.id for test in tests.having("failed")],
        diagnostics_gone=[str(diagnostic) for diagnostic in evidence.removed] if won else [],
        quality_before=baseline.quality and baseline.quality.score,
        inputs_agreed=evidence.inputs_agreed if won else None,
        speedup=evidence.speedup if won else None,
        review=review,
        lessons=run.lessons,
        selection=evidence.selection,
        rounds=run.rounds,
        model=run.model,
        cost=run.budget.cost,
        sandbox=run.sandbox,
        needs=unanswered(run.root, needs) if needs else [],
        notes=list(dict.fromkeys([*run.notes, *notes, *evidence.notes])),
    )
    changes = (
        Change(run.root / path, snapshot.get(path), text) for path, text in (won or Candidate()).texts.items()
    )
    return Outcome(report, tuple(c for c in changes if c.old != c.new), result, tuple(run.withheld), snapshot)
