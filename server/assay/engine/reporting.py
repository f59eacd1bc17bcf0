"""From how a run ended to its report and its edit."""

from typing import Any, cast

from assay.core.change import Change
from assay.core.diagnostic import Diagnostic
from assay.core.evidence import Diagnosed, Evidence, Figures
from assay.core.finding import Finding
from assay.core.outcome import FileEdit, Outcome
from assay.core.report import Report, ReportedFinding, TestCounts
from assay.core.results import TestResult, TestRun
from assay.core.secrets import each_text
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate
from assay.core.verdict import pick_verdict
from assay.core.wording import counted, listed
from assay.engine.result import Result
from assay.engine.run import Run
from assay.workspace.allowances import unanswered


def _gone(evidence: Evidence) -> list[str]:
    return [str(diagnostic) for diagnosed in evidence.data(Diagnosed) for diagnostic in diagnosed.removed]


def _achievement(evidence: Evidence) -> str:
    tested = evidence.tested
    passed, failed = tested.run.having("passed"), tested.run.having("failed")
    parts = [f"{counted(len(passed), 'test')} passed" if passed else "No test ran"]
    if tested.cured:
        parts[0] += f", {len(tested.cured)} of them newly"
    if gone := _gone(evidence):
        parts.append(f"{counted(len(gone), 'finding')} gone")
    parts += filter(None, (figures.summary for figures in evidence.data(Figures)))
    if failed:
        parts.append(f"still failing, as before: {listed([test.id for test in failed])}")
    return "; ".join(parts) + "."


def _message(result: Result) -> str:
    evidence = result.evidence
    if result.question:
        return result.question.text
    gaps = f"Not proven: {'; '.join(evidence.gaps[:3])}." if evidence.gaps and evidence.passed else ""
    return " ".join(filter(None, [gaps, _achievement(evidence) if result.winner else "", result.message]))


def _counts(tests: TestRun) -> TestCounts:
    passed, failed = len(tests.having("passed")), len(tests.having("failed"))
    total = len({*tests.collected, *tests.results})
    return TestCounts(total=total, ran=passed + failed, passed=passed, failed=failed)


def _reported(run: Run, finding: Finding) -> ReportedFinding:
    place, data = finding.location, cast(Any, finding.data)
    if isinstance(data, TestResult):
        data = {"test": data.id}
    elif isinstance(data, Diagnostic):
        data = {"checker": data.source, "rule": data.rule}
    return ReportedFinding(
        check=finding.check,
        code=finding.code,
        level=finding.level,
        message=run.redactor.redact(finding.message),
        path=place and place.path,
        line=place and place.line,
        data=each_text(data, run.redactor.redact) if isinstance(data, dict) else {},
    )


def _of_the_edit(run: Run, result: Result) -> dict[str, Any]:
    """The fields that only an edit which passed has."""
    if not (won := result.winner):
        return {"quality": result.baseline.quality and result.baseline.quality.score}
    evidence, quality = won.evidence, won.evidence.quality
    return {
        "proposer": won.candidate.proposer,
        "iterations": run.iterations + bool(won.candidate.proposer and not won.candidate.by_model),
        "quality": quality and quality.score,
        "quality_before": quality.before if quality and result.baseline.quality else None,
        "unfinished": len(evidence.tested.run.unfinished),
        "unloaded": evidence.tested.run.unloaded,
        "fixed_tests": list(evidence.tested.cured),
        "diagnostics_gone": _gone(evidence),
        "review": won.review,
        **{name: value for figures in evidence.data(Figures) for name, value in figures.values.items()},
    }


def conclude(run: Run, snapshot: Snapshot, result: Result) -> Outcome:
    evidence, won, task, baseline = result.evidence, result.winner, result.task, result.baseline
    change = result.change or Change.of(snapshot, result.attempt.candidate.texts if result.attempt else {})
    tests = evidence.tested.run if evidence.tested.run.results or won else baseline.tests
    # The baseline's notes on tests that could not be collected are out of date once they have been.
    notes = [note for note in baseline.notes if not any(t.id in note for t in result.goal.must_pass if won)]
    if won and won.review and won.review.objects:
        notes.append(f"The model's own review doubts this edit (model-labelled): {won.review.comment}")
    needs = [need for test in tests.having("blocked") for need in test.needs if need in test.message]
    # A test of another project is known only by the finding that it gave.
    blamed = (finding.data for finding in evidence.findings if finding.code == "test-failed")
    failing = [*tests.results.values(), *(test for test in blamed if isinstance(test, TestResult))]
    report = Report(
        verdict=pick_verdict(
            evidence, changed=bool(change.files or change.opaque), asks=bool(result.question)
        ),
        message=run.redactor.redact(_message(result)),
        diff=change.diff() if won else "",
        best_attempt="" if won else change.diff(),
        iterations=run.iterations,
        candidates=run.candidates,
        model_calls=run.budget.model_calls,
        tokens=run.budget.tokens,
        seconds=round(run.budget.seconds, 3),
        tests=_counts(tests),
        trace_id=run.trace_id,
        action=task and task.action,
        target=str(task.target) if task and task.targets else None,
        choices=list(result.question.offers) if result.question else [],
        gaps=list(evidence.gaps) if evidence.passed else [],
        failing_tests=list(dict.fromkeys(test.id for test in failing if test.status == "failed")),
        quality_before=baseline.quality and baseline.quality.score,
        strength=result.strength or evidence.strength,
        lessons=run.recall.given,
        selection=evidence.tested.selection,
        rounds=run.rounds,
        model=run.model,
        cost=run.budget.cost,
        sandbox=run.sandbox,
        needs=unanswered(run.root, needs) if needs else [],
        notes=list(dict.fromkeys([*run.notes, *notes, *evidence.notes])),
        findings=[_reported(run, finding) for finding in evidence.findings if finding.message],
    ).model_copy(update=_of_the_edit(run, result))
    texts = (won.candidate if won else Candidate()).texts
    edits = tuple(
        FileEdit(run.root / path, snapshot.get(path), texts[path]) for path in texts if path in change.paths
    )
    inputs = snapshot.inputs() if edits else {}
    return Outcome(report, edits, task, result.goal, result.question, tuple(run.recall.withheld), inputs)
