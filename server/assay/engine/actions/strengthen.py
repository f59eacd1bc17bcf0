"""`assay strengthen`: tests for the bugs that the present tests would miss."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from assay.core.errors import InputError
from assay.core.events import Listener, Stage, Started
from assay.core.evidence import Baseline
from assay.core.outcome import Outcome
from assay.core.report import Strength
from assay.core.snapshot import Snapshot
from assay.core.task import CheckRequest, Request, Target, Task
from assay.core.wording import counted, listed
from assay.engine.lifecycle import finish_run, start_run
from assay.engine.new_tests.offer import verify_tests
from assay.engine.new_tests.survivors import marked_as_recorded, write_missing_tests
from assay.engine.request.parsing import task_on_existing_code
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.session import Session
from assay.syntax.mutants import in_turn, seed, sites_in
from assay.syntax.site import Site
from assay.syntax.statement_diff import source_diffs
from assay.testing.strength import Assessment, assess, tester_for
from assay.workspace.uncommitted import uncommitted_change

_MOST_MUTANTS = 300
_PATIENCE = 6
"""Times the usual budget, since here the user is waiting for nothing else."""


async def strengthen(
    session: Session, request: Request, listener: Listener | None = None, trace_id: str | None = None
) -> Outcome:
    """The tests are at best `unproven`."""
    if session.path and not session.path.endswith(".py"):
        raise InputError(f"{session.path} is not a Python file. Name one that ends in .py.")
    target = task_on_existing_code(session, request).target if session.path else None
    started = Started("generate", str(target or ""), "")
    async with start_run(session, started, listener, trace_id, session.models()) as run:
        return await finish_run(run, await _write_and_verify(run, target))


async def _write_and_verify(run: Run, target: Target | None) -> Result:
    sites, tester = await asyncio.to_thread(_sites_for, run, target), run.checks.tester
    groups = (group for site in sites for group in seed(site))
    mutants, all_of_them = await asyncio.to_thread(in_turn, groups, _MOST_MUTANTS)

    async def assess_with(tests: Mapping[str, str]) -> Assessment:
        run.emit(Stage("test", "seeding bugs, to see whether the tests notice"))
        seconds = _PATIENCE * run.settings.strength_budget
        mutation = await tester_for(tester, run.snapshot.with_texts(tests), sites, seconds)
        return await assess(mutation, mutants, all_of_them)

    written = await write_missing_tests(run, run.snapshot, assess_with)
    strength = written.after.summarise(tester)
    if not written.tests.texts:
        return _without_tests(run, target, strength)
    result = await verify_tests(run, written.tests)
    if not result.passed:
        return replace(result, strength=written.before.summarise(tester))
    caught_before = [judged for judged in written.before.judged if judged.fate.test]
    gained = strength.caught + strength.timeouts - len(caught_before)
    message = f"The new tests catch {counted(gained, 'more seeded bug')}."
    return replace(marked_as_recorded(result), message=message, strength=strength)


def _without_tests(run: Run, target: Target | None, strength: Strength) -> Result:
    gaps: list[str] = []
    if strength.survivors:
        places = [f"{survivor.path}:{survivor.line}" for survivor in strength.survivors]
        gaps.append(f"no test could be written for {listed(places)}")
    if strength.cut_short or strength.untested:
        gaps.append("not every seeded bug could be tried")
    advice = "Write one by hand, or choose a model." if strength.survivors and not run.models else ""
    task = Task("generate", (target,) if target else ())
    result = Result.nothing_to_do(advice if gaps else "No test is missing.", task, Baseline(gaps=tuple(gaps)))
    return replace(result, strength=strength)


def _functions(snapshot: Snapshot, path: str) -> list[Site]:
    return [site for site in sites_in(path, snapshot.get(path) or "") if site.name]


def _uncommitted(run: Run, snapshot: Snapshot) -> list[Site]:
    try:
        diffs = source_diffs(uncommitted_change(run.root, snapshot, CheckRequest()), "code")
    except InputError:  # There is no repository, or no commit.
        return []
    return [site for diff in diffs for site in _functions(snapshot, diff.path) if site.name in diff.functions]


def _sites_for(run: Run, target: Target | None) -> list[Site]:
    """With no target, the functions that have changed since the last commit, or else all of the project's."""
    snapshot = run.snapshot
    if target and snapshot.is_test(target.path):
        raise InputError(f"{target.path} holds tests. Name the code that they are for.")
    if target:
        sites = [
            s for s in _functions(snapshot, target.path) if target.kind != "function" or s.name == target.name
        ]
    else:
        prefix = run.session.project.prefix
        code = [p for p in snapshot.python_files() if p.startswith(prefix) and snapshot.role(p) == "code"]
        everything = (
            site for path in code if not snapshot.disk.is_ignored(path) for site in _functions(snapshot, path)
        )
        sites = _uncommitted(run, snapshot) or list(everything)
    if not sites:
        raise InputError(
            "There is no function here that parses. Name one, as in `assay strengthen app.py::total`."
        )
    return sites
