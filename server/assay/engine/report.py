"""From the engine's result to what front ends are given: the report, and the edit if there is one."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from assay.core.change import Change
from assay.core.diagnostic import Diagnostic
from assay.core.evidence import Diagnosed, Evidence, Figures
from assay.core.finding import Finding
from assay.core.outcome import FileEdit, Outcome
from assay.core.redaction import redacted_report
from assay.core.report import Report, ReportedFinding, TestCounts
from assay.core.results import TestResult, TestRun
from assay.core.verdict import pick_verdict
from assay.core.wording import counted, listed
from assay.engine.result import Result
from assay.engine.run import Run
from assay.workspace.allowances import unanswered


def _gone(evidence: Evidence) -> list[str]:
    """The diagnostics that the change cleared. Two projects' checkers may both have seen one go."""
    removed = (diagnostic for diagnosed in evidence.data(Diagnosed) for diagnostic in diagnosed.removed)
    return [str(diagnostic) for diagnostic in dict.fromkeys(removed)]


def _achievement(evidence: Evidence) -> str:
    tested = evidence.tested
    passed, failed = tested.run.ran("passed"), tested.run.telling_failures
    parts = [f"{counted(len(passed), 'test')} passed" if passed else "No test ran"]
    if tested.cured:
        parts[0] += f", {len(tested.cured)} of them newly"
    if tested.run.reused:
        parts.append(f"{counted(tested.run.reused, 'result')} reused")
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
    return " ".join(filter(None, [gaps, _achievement(evidence) if result.passed else "", result.message]))


def _counts(tests: TestRun, failing: Sequence[TestResult]) -> TestCounts:
    """A failure that is not among the `failing` is left out of the total too."""
    passed, failed = len(tests.ran("passed")), len(failing)
    total = len({*tests.collected, *tests.results}) - len(tests.having("failed")) + failed
    return TestCounts(
        total=total,
        ran=passed + failed,
        passed=passed,
        failed=failed,
        reused=tests.reused,
        stopped=tests.stopped,
    )


def _reported(finding: Finding) -> ReportedFinding:
    place, data = finding.location, cast(Any, finding.data)
    if isinstance(data, TestResult):
        data = {"test": data.id}
    elif isinstance(data, Diagnostic):
        data = {"checker": data.source, "rule": data.rule}
    return ReportedFinding(
        check=finding.check,
        code=finding.code,
        level=finding.level,
        message=finding.message,
        path=place and place.path,
        line=place and place.line,
        data=cast("dict[str, Any]", data) if isinstance(data, dict) else {},
    )


def _of_the_edit(run: Run, result: Result) -> dict[str, Any]:
    """The fields that only an edit which passed has."""
    if not result.passed:
        return {"quality": result.baseline.quality and result.baseline.quality.score}
    evidence, quality, edit = result.evidence, result.evidence.quality, result.edit
    # A model's candidates were counted as they were tested. An edit that needed no model counts as one more.
    without_model = edit and edit.proposer and not edit.by_model
    return {
        "proposer": edit and edit.proposer,
        "iterations": run.iterations + 1 if without_model else run.iterations,
        "quality": quality and quality.score,
        "quality_before": quality.before if quality and result.baseline.quality else None,
        "unfinished": len(evidence.tested.run.unfinished),
        "unloaded": evidence.tested.run.unloaded,
        "fixed_tests": list(evidence.tested.cured),
        "diagnostics_gone": _gone(evidence),
        "review": result.review,
        **{name: value for figures in evidence.data(Figures) for name, value in figures.values.items()},
    }


def _notes(run: Run, result: Result) -> list[str]:
    # A note that a test could not be collected is out of date once the edit has made that test pass.
    cured = result.goal.must_pass if result.passed else ()
    notes = [note for note in result.baseline.notes if not any(test.id in note for test in cured)]
    if result.passed and result.review and result.review.objects:
        notes.append(f"The model's own review doubts this edit (model-labelled): {result.review.comment}")
    return list(dict.fromkeys([*run.notes, *notes, *result.evidence.notes]))


def _report(run: Run, result: Result, change: Change) -> Report:
    evidence, passed, task, baseline = result.evidence, result.passed, result.task, result.baseline
    tests = evidence.tested.run if evidence.tested.run.results or passed else baseline.tests
    needs = [need for test in tests.having("blocked") for need in test.needs if need in test.message]
    # A test of another project is known only by the finding that it gave.
    blamed = (finding.data for finding in evidence.findings if finding.code == "test-failed")
    failed_here = tests.telling_failures if passed else tests.having("failed")
    failing = [*failed_here, *(test for test in blamed if isinstance(test, TestResult))]
    return Report(
        verdict=pick_verdict(
            evidence, changed=bool(change.files or change.opaque), asks=bool(result.question)
        ),
        message=_message(result),
        diff=change.diff() if passed else "",
        best_attempt="" if passed else change.diff(),
        iterations=run.iterations,
        candidates=run.candidates,
        model_calls=run.budget.model_calls,
        tokens=run.budget.tokens,
        seconds=round(run.budget.seconds, 3),
        tests=_counts(tests, failed_here),
        trace_id=run.trace_id,
        action=task.action if task else run.started.action,
        target=str(task.target) if task and task.targets else run.started.target or None,
        choices=list(result.question.offers) if result.question else [],
        gaps=list(evidence.gaps) if evidence.passed else [],
        failing_tests=list(dict.fromkeys(test.id for test in failing if test.status == "failed")),
        quality_before=baseline.quality and baseline.quality.score,
        strength=result.strength or evidence.strength,
        lessons=run.recall.given,
        selection=evidence.tested.selection,
        whole_suite=evidence.tested.whole_suite,
        rounds=run.rounds,
        model=run.model,
        cost=run.budget.cost,
        sandbox=run.sandbox,
        needs=unanswered(run.root, needs) if needs else [],
        notes=_notes(run, result),
        findings=[_reported(finding) for finding in evidence.findings if finding.message],
    ).model_copy(update=_of_the_edit(run, result))


def outcome_of(run: Run, result: Result) -> Outcome:
    snapshot = run.snapshot
    change = result.handed_in or Change.of(snapshot, result.candidate.texts if result.candidate else {})
    texts: Mapping[str, str | None] = result.edit.texts if result.edit else {}
    edits = tuple(
        FileEdit(run.root / path, snapshot.get(path), texts[path]) for path in texts if path in change.paths
    )
    return Outcome(
        redacted_report(_report(run, result, change), run.redactor),
        edits,
        result.task,
        result.goal,
        result.question,
        withheld=tuple(run.recall.withheld),
        inputs=snapshot.inputs() if edits else {},
    )
