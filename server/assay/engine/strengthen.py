"""Writing the tests that are missing: for each survivor, one that passes now and catches it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from assay.checks.testing.mutation import assess_change
from assay.core.change import Change
from assay.core.errors import InputError, ModelError
from assay.core.events import Noticed, Stage
from assay.core.evidence import Baseline
from assay.core.finding import note
from assay.core.goal import Goal
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, CheckRequest, Target, Task
from assay.core.wording import counted, listed
from assay.engine.goals import Problem, goal_for
from assay.engine.new_tests import ask_and_keep
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.solving import judge
from assay.engine.strength import test_again
from assay.engine.test_drafts import Drafter
from assay.engine.uncommitted import uncommitted_change
from assay.syntax.mutants import in_turn, seed, sites_in
from assay.syntax.site import Site
from assay.syntax.statement_diff import source_diffs
from assay.testing.strength import Assessment, assess, tester_for

_ROUNDS = 3
"""New tests give new inputs, which may tell apart a mutant that seemed the same as the code."""
_MOST_MUTANTS, _MOST_FUNCTIONS = 300, 12
_PATIENCE = 6
"""Times the usual budget, since here the user is waiting for nothing else."""
_RECORDED = "The new tests record what the code does today. Confirm that each result is what you intend."


def _functions(snapshot: Snapshot, path: str) -> list[Site]:
    return [site for site in sites_in(path, snapshot.get(path) or "") if site.name]


def _uncommitted(run: Run, snapshot: Snapshot) -> list[Site]:
    try:
        diffs = source_diffs(uncommitted_change(run.root, snapshot, CheckRequest()), "code")
    except InputError:  # There is no repository, or no commit.
        return []
    return [site for diff in diffs for site in _functions(snapshot, diff.path) if site.name in diff.functions]


def sites_for(run: Run, snapshot: Snapshot, target: Target | None) -> list[Site]:
    """With no target, the functions that have changed since the last commit, or else all of the project's."""
    if target and snapshot.is_test(target.path):
        raise InputError(f"{target.path} holds tests. Name the code that they are for.")
    if target:
        sites = [
            s for s in _functions(snapshot, target.path) if target.kind != "function" or s.name == target.name
        ]
    else:
        prefix = run.checks.state.project.prefix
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


async def _write(
    run: Run, snapshot: Snapshot, found: Assessment, asking: bool
) -> tuple[dict[str, str], bool]:
    """One round of tests. Also says whether any of them is a model's."""
    texts: dict[str, str] = {}
    by_model = False
    survivors = [one for one in found.judged if one.matters and one.mutant.site.name]
    for site in list(dict.fromkeys(one.mutant.site for one in survivors))[:_MOST_FUNCTIONS]:
        assert found.mutation
        run.emit(Stage("implement", f"writing tests for {site.name}"))
        left = [one for one in survivors if one.mutant.site is site]
        task = Task("generate", (Target("function", site.path, site.first, site.last, site.name),))
        drafter = Drafter(run, snapshot.with_texts(texts), task, site, found.mutation.tests)
        if (written := await drafter.record(found.mutation, left)).tests:
            kept = await drafter.keep(written, [one.mutant for one in left], fewest=True)
            texts |= kept.texts
            left = [one for one in left if one.mutant not in kept.caught]
        if left and asking and run.models and not run.budget.exhausted():
            missed = replace(found, judged=left).summarise(run.checks.tester).survivors[:5]
            task = replace(task, prompt="\n".join(["The present tests miss these:", *map(str, missed)]))
            drafter = Drafter(run, snapshot.with_texts(texts), task, site, found.mutation.tests)
            try:
                kept = await ask_and_keep(drafter, [one.mutant for one in left], [], fewest=True)
                texts, by_model = {**texts, **kept.texts}, by_model or bool(kept.texts)
            except ModelError as error:
                run.emit(Noticed(f"The model wrote no tests. {error}"))
                asking = False
    return texts, by_model


async def _rounds(
    run: Run, snapshot: Snapshot, measure: Callable[[Mapping[str, str]], Awaitable[Assessment]]
) -> tuple[Candidate, Assessment, Assessment]:
    """The new tests, and how the code is pinned without and with them."""
    texts: dict[str, str] = {}
    by_model = False
    before = after = await measure(texts)
    for number in range(_ROUNDS):
        more, asked = await _write(run, snapshot.with_texts(texts), after, asking=not number)
        if not more:
            break
        texts, by_model = texts | more, by_model or asked
        after = await measure(texts)
    return Candidate(texts, "agent" if by_model else "recording", "new tests"), before, after


async def _judged(
    run: Run, snapshot: Snapshot, task: Task, goal: Goal, tests: Candidate, edit: Candidate | None = None
) -> Result:
    targets = (
        *(task.targets if edit else ()),
        *(Target("new", path, 0, 0) for path in sorted(tests.texts, reverse=True)),
    )
    both = replace(edit, texts={**edit.texts, **tests.texts}) if edit else tests
    result = await judge(
        run, snapshot, replace(task, targets=targets), Baseline(), replace(goal, focus=targets), both
    )
    assert result.attempt
    run.record(Change.of(snapshot, both.texts), result.attempt)
    evidence = result.attempt.evidence.plus([note("recorded", _RECORDED)] if result.winner else [])
    return replace(result, attempt=replace(result.attempt, evidence=evidence))


async def strengthen(run: Run, snapshot: Snapshot, target: Target | None) -> Result:
    sites, tester = await asyncio.to_thread(sites_for, run, snapshot, target), run.checks.tester
    groups = (group for site in sites for group in seed(site))
    mutants, all_of_them = await asyncio.to_thread(in_turn, groups, _MOST_MUTANTS)

    async def measure(texts: Mapping[str, str]) -> Assessment:
        run.emit(Stage("test", "seeding bugs, to see whether the tests notice"))
        seconds = _PATIENCE * run.settings.strength_budget
        return await assess(
            await tester_for(tester, snapshot.with_texts(texts), sites, seconds), mutants, all_of_them
        )

    tests, before, after = await _rounds(run, snapshot, measure)
    task, strength = Task("generate", tuple(filter(None, [target]))), after.summarise(tester)
    if not tests.texts:
        places = listed([f"{survivor.path}:{survivor.line}" for survivor in strength.survivors])
        gaps = [f"no test could be written for {places}"] * bool(strength.survivors)
        gaps += ["not every seeded bug could be tried"] * bool(strength.cut_short or strength.untested)
        advice = "Write one by hand, or choose a model." if strength.survivors and not run.models else ""
        message = advice if gaps else "No test is missing."
        return Result(
            task, Baseline(gaps=tuple(gaps)), message=message, nothing_to_do=True, strength=strength
        )
    adding = Task("generate", tuple(Target("new", path, 0, 0) for path in tests.texts))
    result = await _judged(run, snapshot, task, goal_for(run, Problem(adding)), tests)
    if not result.winner:
        return replace(result, strength=before.summarise(tester))
    gained = strength.caught + strength.timeouts - sum(bool(one.fate.test) for one in before.judged)
    return replace(
        result, message=f"The new tests catch {counted(gained, 'more seeded bug')}.", strength=strength
    )


async def strengthen_edit(run: Run, snapshot: Snapshot, task: Task, goal: Goal, edit: Candidate) -> Result:
    """The same edit, with tests for its survivors."""

    async def measure(texts: Mapping[str, str]) -> Assessment:
        change = Change.of(snapshot, {**edit.texts, **texts})
        return await assess_change(
            change, goal, replace(run.checks, found=await test_again(change, goal, run.checks))
        )

    tests, _, _ = await _rounds(run, snapshot.with_texts(edit.texts), measure)
    if tests.texts and (result := await _judged(run, snapshot, task, goal, tests, edit)).winner:
        return replace(result, task=replace(task, targets=result.goal.focus))
    run.emit(Noticed("No test could be written for what the present ones miss."))
    return await judge(run, snapshot, task, Baseline(), goal, edit)
