"""Running the checks on the snapshot, and deciding from them what a candidate has to cure."""

import asyncio
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from assay.checkers import quality
from assay.checkers.base import Checker
from assay.checkers.catalogue import TOOLS
from assay.checks.context import CheckContext
from assay.core.diagnostic import SYNTAX_ERROR, Diagnostic, difference
from assay.core.errors import BlockedError, CheckError, InputError
from assay.core.events import Stage
from assay.core.evidence import Baseline
from assay.core.goal import Goal
from assay.core.question import set_aside
from assay.core.results import WHOLE_SUITE, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.core.task import Request, Target, Task, is_about_tests
from assay.core.wording import counted, listed
from assay.engine.goals import Problem
from assay.engine.guessing import narrow_by_tests
from assay.engine.targeting import target_of
from assay.syntax.symbols import function_at, functions, is_stub, parse_strictly
from assay.testing.baseline import Survey, survey_tests
from assay.testing.fault_localization import Earlier
from assay.testing.mentions import mentions
from assay.testing.selection import reach_of_targets
from assay.testing.tester import Tester
from assay.workspace.import_index import module_name

_NOT_INSTALLED = (
    "reportMissingImports",
    "import-not-found",
    "unresolved-import",
    "missing-import",
    "import-error",
)


def _count(found: Sequence[Diagnostic]) -> str:
    return counted(len(found), "finding")


async def examine(checks: CheckContext, snapshot: Snapshot, task: Task) -> tuple[Baseline, Survey]:
    """Every check on the targets, with nothing yet singled out to cure."""
    paths = sorted({target.path for target in task.targets if target.path.endswith((".py", ".pyi"))})
    tester, checkers, excused = checks.tester, checks.checkers, set_aside(task.answers)
    surveying = survey_tests(tester, snapshot, reach_of_targets(task.targets))
    testing = asyncio.ensure_future(tester.timed("tests", surveying, lambda found: found.run.summary, True))
    notes: list[str] = []
    gaps: list[str] = []

    async def diagnose(checker: Checker) -> list[Diagnostic]:
        work = checkers.examine(checker, snapshot, paths)
        try:
            # What a spare checker finds is only there to be pointed at, so it is no step of the run.
            return await (work if checker.spare else tester.timed(checker.name, work, _count, True))
        except CheckError as error:
            said = tester.redactor.redact(str(error))
            gaps.append(said.removesuffix(".")) if checker.chosen else notes.append(said)
            return []

    jobs = [
        asyncio.ensure_future(diagnose(checker))
        for checker in checkers.of(snapshot, paths)
        if checker.kind != "format" and not checker.choice.command
    ]
    try:
        survey, found = await asyncio.gather(testing, asyncio.gather(*jobs))
    finally:
        for job in (testing, *jobs):
            job.cancel()
        await asyncio.gather(testing, *jobs, return_exceptions=True)
    survey, diagnostics = survey.without(excused), tuple(diagnostic for part in found for diagnostic in part)
    if (
        task.action == "fix"
        and not task.suspects
        and survey.pending
        and not failing_for(snapshot, task, survey)
    ):
        tester.emit(Stage("analyse", "no near test fails, so running those further away"))
        survey = (await survey_tests(tester, snapshot, reach_of_targets(task.targets), "complete")).without(
            excused
        )
    notes += (
        [f"Flaky, so neither blamed nor counted as proof: {listed(sorted(survey.flaky))}."]
        if survey.flaky
        else []
    )
    notes += [f"Could not run {test}" for test in survey.run.having("blocked")[:5]]
    notes += [f"Could not collect {test}" for test in survey.run.having("failed") if test.id.is_file][:5]
    notes += survey.run.notes
    if survey.run.unloaded:
        notes.append(f"Only the nearest tests were tried, and not {survey.run.missed}.")
    stuck = (test for test in survey.run.having("blocked") if test.executed or test.id in survey.named)
    baseline = Baseline(diagnostics, survey.run, notes=tuple(notes), gaps=(*unseen(stuck, survey.run), *gaps))
    target = task.target
    if target.kind == "function" and target.name and task.action != "generate":
        score = await quality.scorer(target.path, snapshot.text(target.path), diagnostics)
        baseline = replace(baseline, quality=score({target.name}))
    return baseline, survey


def unseen(blocked: Iterable[TestResult], run: TestRun) -> tuple[str, ...]:
    gaps = [f"{test.id} could not run: {test.message}" for test in blocked][:5]
    if run.session and run.session.failure:
        gaps.append(f"the test session ends in failure: {run.session.failure}")
    return tuple(gaps)


def _covers(target: Target, path: str, line: int) -> bool:
    return target.path == path and (target.kind == "file" or target.start <= line <= target.end)


def _concerns(snapshot: Snapshot, test: TestResult, target: Target, survey: Survey) -> bool:
    """Whether a failure could be the target's doing."""
    ran = test.executed.get(target.path, frozenset[int]())
    if any(_covers(target, target.path, line) for line in ran) and target.kind != "new":
        return True
    if target.kind != "new" and any(_covers(target, frame.path, frame.line) for frame in test.frames):
        return True
    name = (target.name or "").rpartition(".")[2]
    if not test.id.is_file:
        # No trace shows a table being read, so in a module of nothing else, imports are all there is to go by.
        imported = target.path in survey.run.imported and test.path in survey.selection.relevant
        if target.kind == "file" and imported and not functions(snapshot.text(target.path)):
            return True
        # A call with the wrong arguments, or to a missing name, runs no line.
        wrong_call = re.match(r"TypeError|AttributeError|NameError|ImportError", test.message)
        named = name and re.search(rf"\b{name}\b", test.message)
        in_file = target.kind != "function" and f"{module_name(target.path)}'" in test.message
        return bool(wrong_call and (named or in_file))
    from_file = re.search(
        rf"cannot import name '{name or '.*'}' from '[\w.]*{re.escape(module_name(target.path))}'",
        test.message,
    )
    no_file = f"{module_name(target.path)}'" in test.message and snapshot.saved(target.path) is None
    body = range(target.start + 2, target.end + 1) if target.kind == "function" else range(0)
    asserted = test.message.startswith(("assert", "AssertionError"))
    at_import = asserted and not survey.run.imported.get(target.path, frozenset[int]()).isdisjoint(body)
    return bool(from_file or no_file or at_import)


def failing_for(snapshot: Snapshot, task: Task, survey: Survey) -> list[TestResult]:
    failed = [test for test in survey.run.having("failed") if test.id not in survey.flaky]
    if is_about_tests(task.targets):
        return [t for t in failed if any(_covers(target, t.path, t.line) for target in task.targets)]
    found = [
        test for test in failed if any(_concerns(snapshot, test, target, survey) for target in task.targets)
    ]
    # Examples that the project never ran may be out of date, so its tests come first.
    tests = [test for test in found if not test.doctest]
    return found if task.action == "generate" else tests or found


def _inside(diagnostic: Diagnostic, target: Target, slack: int = 0) -> bool:
    return (
        diagnostic.path == target.path
        and diagnostic.line <= target.end + slack
        and target.start <= diagnostic.end_line
    )


def _syntax_errors(baseline: Baseline) -> list[Diagnostic]:
    return [diagnostic for diagnostic in baseline.diagnostics if diagnostic.rule == SYNTAX_ERROR]


def _around(snapshot: Snapshot, diagnostic: Diagnostic) -> Target:
    function = function_at(snapshot.text(diagnostic.path), diagnostic.line)
    return (
        target_of(diagnostic.path, function)
        if function
        else Target("file", diagnostic.path, diagnostic.line, diagnostic.end_line)
    )


def _findings(request: Request, task: Task, baseline: Baseline) -> list[Diagnostic]:
    """The diagnostics under the cursor, or else those of the whole target."""
    found = [d for d in baseline.diagnostics if any(_inside(d, target) for target in task.targets)]
    first, last = request.lines or (0, 0)
    pointed = [d for d in found if d.line <= last and first <= d.end_line and request.rule in (None, d.rule)]
    return pointed or [d for d in found if not d.advisory and d.rule not in _NOT_INSTALLED]


def _is_type_error(diagnostic: Diagnostic) -> bool:
    """What a strict pyright finds unused is style, and ruff can often fix it."""
    return TOOLS[diagnostic.source].kind == "types" and not (
        diagnostic.advisory or diagnostic.rule.startswith("reportUnused")
    )


def _findings_problem(
    snapshot: Snapshot, task: Task, baseline: Baseline, found: Sequence[Diagnostic], stuck: bool
) -> Problem:
    """Type errors, then all that ruff can fix, then the rest. The first and last go a function at a time.

    Once the work is `stuck` on something, ruff's fixes go first, or it might end without them.
    """
    fixable = [diagnostic for diagnostic in found if diagnostic.fixable]
    errors = [diagnostic for diagnostic in found if _is_type_error(diagnostic)]
    worst = errors or found
    group = [diagnostic for diagnostic in worst if diagnostic.symbol == worst[0].symbol]
    if fixable and (stuck or not errors):
        group = fixable
    targets = tuple(dict.fromkeys(_around(snapshot, diagnostic) for diagnostic in group))
    return Problem(replace(task, targets=targets), baseline, faults=tuple(group))


def fix_problem(
    snapshot: Snapshot,
    request: Request,
    task: Task,
    baseline: Baseline,
    survey: Survey,
    skip: Collection[object],
    earlier: Earlier,
) -> Problem | None:
    """The next thing to fix. `skip` holds the ids of tests and the keys of diagnostics that were given up on."""
    if errors := _syntax_errors(baseline):
        if errors[0].key in skip:
            return None
        targets = dict.fromkeys(
            [_around(snapshot, errors[0]), *(t for t in task.targets if t.kind == "file")]
        )
        return Problem(replace(task, targets=tuple(targets)), baseline, faults=tuple(errors))
    failing = [] if request.rule else failing_for(snapshot, task, survey)
    if failing := [test for test in failing if test.id not in skip]:
        if task.target.kind == "file" and not is_about_tests(task.targets):
            task, failing = narrow_by_tests(snapshot, task, failing, survey.run.having("passed"), earlier)
        return Problem(task, baseline, tuple(failing))
    if task.prompt and not request.rule:
        return Problem(task, baseline)
    found = [diagnostic for diagnostic in _findings(request, task, baseline) if diagnostic.key not in skip]
    return _findings_problem(snapshot, task, baseline, found, bool(skip)) if found else None


def generate_problem(snapshot: Snapshot, task: Task, baseline: Baseline, survey: Survey) -> Problem | None:
    errors = [
        error for error in _syntax_errors(baseline) if any(_inside(error, t, slack=3) for t in task.targets)
    ]
    failing = failing_for(snapshot, task, survey)
    if task.target.kind == "new" and not task.target.name:
        # Tests may be waiting for other names too, which this prompt is not about.
        missing = {test.id: re.findall(r"(?:name|attribute) '(\w+)'", test.message) for test in failing}
        asked = [test for test in failing if any(name in task.prompt for name in missing[test.id])]
        if asked:
            task = replace(task, targets=(replace(task.target, name=missing[asked[0].id][0]),))
        failing = asked
    text = snapshot.get(task.target.path) or ""
    stubs = [f for f in functions(text) if f.name == task.target.name and (is_stub(f) or errors)]
    if not (stubs or failing or task.prompt):
        if task.target.kind == "new":
            raise InputError(
                f"There is no function {task.target.name} in {task.target.path}. To create it, give a prompt."
            )
        return None
    return Problem(task, baseline, tuple(failing), tuple(errors))


async def refine_problem(snapshot: Snapshot, task: Task, baseline: Baseline) -> Problem | None:
    target = task.target
    if errors := _syntax_errors(baseline):
        raise InputError(f"{errors[0]}. Only code that compiles can be refined, so fix that first.")
    text = snapshot.text(target.path)
    try:
        parse_strictly(text)  # Ruff takes some code that Python does not, such as 300 nested brackets.
    except SyntaxError as error:
        place = f"{target.path}:{error.lineno or 1}: {error.msg}"
        raise InputError(f"{place}. Only code that compiles can be refined, so fix that first.") from None
    if target.kind == "file":
        score = await quality.scorer(target.path, text, baseline.diagnostics)
        named = [f for f in functions(text) if re.search(rf"\b{f.name.rpartition('.')[2]}\b", task.prompt)]
        ranked = sorted(named or functions(text), key=lambda function: score({function.name}).score)
        if not ranked:
            raise InputError(f"{target.path} has no function to refine.")
        chosen = named or ranked if task.prompt else ranked[:1]
        task = replace(task, targets=tuple(target_of(target.path, function) for function in chosen))
        baseline = replace(baseline, quality=score({chosen[0].name}))
    perfect = baseline.quality and not baseline.quality.findings
    return None if perfect and not task.prompt else Problem(task, baseline)


def direct_tests(snapshot: Snapshot, goal: Goal) -> tuple[TestResult, ...]:
    """The failing tests that name a target, as opposed to reaching it through other code."""
    names = frozenset(target.name.rpartition(".")[2] for target in goal.focus if target.name)
    return tuple(test for test in goal.must_pass if mentions(snapshot, test.id, names))


def refuse_broken_environment(task: Task, baseline: Baseline, survey: Survey) -> None:
    """With tests that cannot run, finding nothing wrong does not mean that nothing is."""
    relevant = (*survey.named, *survey.selection.relevant, WHOLE_SUITE)
    unloaded = [test for test in survey.run.having("failed") if test.id.is_file]
    stuck = [test for test in (*survey.run.having("blocked"), *unloaded) if test.id in relevant]
    if stuck and not any(test.executed for test in survey.run.having("passed")):
        raise BlockedError(stuck[0])
    missing = (d for d in baseline.diagnostics if d.rule in _NOT_INSTALLED and not d.advisory)
    if found := next((d for d in missing if any(_inside(d, target) for target in task.targets)), None):
        raise InputError(f"{found}. Install it in the project's interpreter, or set ASSAY_PYTHON.")


async def what_is_left(
    tester: Tester, snapshot: Snapshot, goal: Goal, baseline: Baseline, survey: Survey
) -> Goal:
    """The goal on a later snapshot, in which the user may have cured a part of it."""
    known = dict(survey.run.results)
    if unknown := frozenset(test.id for test in goal.must_pass if test.id not in known):
        suite = replace(survey.selection.suite, files=frozenset(test.path for test in unknown))
        known |= (await tester.results(snapshot, suite, unknown)).results
    others = difference(baseline.diagnostics, goal.must_clear)
    return replace(
        goal,
        must_pass=tuple(
            known[t.id] for t in goal.must_pass if t.id in known and known[t.id].status == "failed"
        ),
        must_clear=tuple(difference(baseline.diagnostics, others)),
        quality_above=baseline.quality.score
        if baseline.quality and goal.quality_above is not None
        else goal.quality_above,
    )
