"""Putting one edit through refine's comparison."""

from assay.checks.testing import behaviour
from assay.core.change import Change
from assay.core.evidence import Evidence
from assay.core.goal import Goal
from assay.core.task import Request
from assay.engine.request.targets import task_for
from assay.testing.baseline import survey_tests
from assay.testing.reach import reach_of_targets


async def compared(workspace, name, old, new, prompt="Tidy it.", path="shop.py"):
    session = workspace.open(path)
    tester, snapshot = (await session.checks()).tester, session.snapshot
    text = snapshot.text(path)
    assert text.count(old) == 1
    task = task_for(Request("refine", name, prompt=prompt), path, text)
    survey = await survey_tests(tester, snapshot, reach_of_targets(task.targets))
    assert survey.run.having("passed") and not survey.run.having("failed"), survey.run.results
    change, goal = (
        Change.of(snapshot, {path: text.replace(old, new)}),
        Goal(behaviour="must stay", request=prompt, focus=task.targets),
    )
    return Evidence(tuple(await behaviour.run(change, goal, await session.checks())))


def assert_outcome(evidence, outcome, words):
    said = "\n".join(evidence.objections or evidence.gaps)
    assert ("rejected" if evidence.objections else "gap" if evidence.gaps else "proven") == outcome, said
    assert words in said
