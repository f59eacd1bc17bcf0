"""One run that stands for the whole suite, out of the lanes that ran and the results that were reused."""

from collections.abc import Sequence
from dataclasses import replace

from assay.core.results import SessionEnd, TestId, TestResult, TestRun
from assay.testing.affected.scope import RunScope


def merged(scope: RunScope, runs: Sequence[TestRun], order: Sequence[TestId], is_settled: bool) -> TestRun:
    """Stored results are reused only if the run `is_settled`."""
    test_map = scope.test_map
    session = SessionEnd(True) if test_map.judges else None
    first = runs[0] if runs else TestRun(judges=test_map.judges, absent=test_map.absent, session=session)
    results: dict[TestId, TestResult] = {}
    for test in (test for run in runs for test in run.results.values()):
        if test.id not in results or test.status != "passed":  # Two lanes may have run it.
            results[test.id] = test
    if len(runs) > 1:
        results = {test: results[test] for test in (*order, *results) if test in results}
    unfinished = tuple(test for run in runs for test in run.unfinished if test not in results)
    passed_over = {*results, *unfinished, *scope.wish.excused}
    reused = [test for test in order if test not in passed_over] if is_settled else []
    stored = (scope.stored(test) for test in reused if test in scope.wish.witnesses)
    imported = {path: set(lines) for path in scope.watched.watch if (lines := scope.stored_imports(path))}
    for run in runs:
        for path, lines in run.imported.items():
            imported.setdefault(path, set()).update(lines)
    units = {f"{unit} {path}": footprint for path, unit, footprint in test_map.units()} if reused else {}
    units |= {f"{unit} {lane}": used for lane, run in enumerate(runs) for unit, used in run.units.items()}
    is_loaded = scope.suite.files is None and runs
    excluded = {
        *(test for run in runs for test in run.excluded),
        *(() if is_loaded else test_map.excluded),
    }
    return replace(
        first,
        results={**results, **{test.id: test for test in stored if test}},
        unfinished=unfinished,
        collected=(
            *order,
            *(test for run in runs for test in run.collected if test in run.loaded.guests),
        ),
        imported={path: frozenset(lines) for path, lines in imported.items()},
        fault=next(filter(None, (run.fault for run in runs)), None),
        session=next((run.session for run in runs if run.session and run.session.failure), first.session),
        excluded=tuple(sorted(excluded)),
        units=units,
        reused=len(reused),
        stopped=any(run.stopped for run in runs),
    )
