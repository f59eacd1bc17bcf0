"""Writing the tests that are missing: for each mutant that survives, a test that passes now and catches it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace

from assay.core.errors import ModelError
from assay.core.events import Noticed, Stage
from assay.core.finding import note
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Target, Task
from assay.engine.new_tests.drafter import Drafter
from assay.engine.result import Result
from assay.engine.run import Run
from assay.testing.strength import Assessment

_ROUNDS = 3
"""New tests give new inputs, which may tell apart a mutant that seemed the same as the code."""
_MOST_FUNCTIONS = 12
_RECORDED = "The new tests record what the code does today. Confirm that each result is what you intend."


@dataclass(frozen=True)
class MissingTests:
    tests: Candidate
    """It has no texts if no test could be written."""
    before: Assessment
    after: Assessment


async def write_missing_tests(
    run: Run, snapshot: Snapshot, assess: Callable[[Mapping[str, str]], Awaitable[Assessment]]
) -> MissingTests:
    """`assess` runs the mutants on the snapshot with the given test files laid over it."""
    texts: dict[str, str] = {}
    by_model = False
    before = after = await assess(texts)
    for number in range(_ROUNDS):
        more, from_model = await _one_round(run, snapshot.with_texts(texts), after, may_ask=number == 0)
        if not more:
            break
        texts, by_model = texts | more, by_model or from_model
        after = await assess(texts)
    return MissingTests(Candidate(texts, "agent" if by_model else "recording", "new tests"), before, after)


async def _one_round(
    run: Run, snapshot: Snapshot, found: Assessment, may_ask: bool
) -> tuple[dict[str, str], bool]:
    """Record tests for each function, and ask a model for what those miss. Also says whether a model wrote any."""
    texts: dict[str, str] = {}
    by_model = False
    survivors = [judged for judged in found.judged if judged.matters and judged.mutant.site.name]
    for site in list(dict.fromkeys(survivor.mutant.site for survivor in survivors))[:_MOST_FUNCTIONS]:
        assert found.mutation
        run.emit(Stage("implement", f"writing tests for {site.name}"))
        left = [survivor for survivor in survivors if survivor.mutant.site is site]
        task = Task("generate", (Target("function", site.path, site.first, site.last, site.name),))
        drafter = Drafter(run, snapshot.with_texts(texts), task, site, found.mutation.tests)
        kept = await drafter.from_recording(found.mutation, left)
        if kept.objections and not kept.texts:
            run.emit(
                Noticed(f"No recorded test of {site.name} was kept: {kept.objections[0].splitlines()[0]}")
            )
        texts |= kept.texts
        left = [survivor for survivor in left if survivor.mutant not in kept.caught]
        if not (left and may_ask and run.models) or run.budget.exhausted():
            continue
        missed = replace(found, judged=left).summarise(run.checks.tester).survivors[:5]
        task = replace(task, prompt="\n".join(["The present tests miss these:", *map(str, missed)]))
        drafter = Drafter(run, snapshot.with_texts(texts), task, site, found.mutation.tests)
        try:
            kept = await drafter.from_model([survivor.mutant for survivor in left], fewest=True)
        except ModelError as error:
            run.emit(Noticed(f"The model wrote no tests. {error}"))
            may_ask = False
        else:
            texts |= kept.texts
            by_model = by_model or bool(kept.texts)
    return texts, by_model


def marked_as_recorded(result: Result) -> Result:
    return replace(result, evidence=result.evidence.plus([note("recorded", _RECORDED)]))
