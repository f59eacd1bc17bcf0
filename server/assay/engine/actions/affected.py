"""`assay affected`: the tests that a check would run, found by collecting them and running none."""

import asyncio
import posixpath
from collections import Counter
from collections.abc import Sequence

from assay.checks.testing.probes import probes_for
from assay.checks.testing.regression import wish_for
from assay.core.affected import AffectedTest, AffectedTests
from assay.core.change import Change
from assay.core.goal import Goal
from assay.core.results import TestId
from assay.core.secrets import has_placeholder
from assay.core.task import CheckRequest
from assay.engine.session import Session
from assay.engine.verification.projects import projects_of
from assay.testing.affected import AffectedRun
from assay.testing.tester import Tester
from assay.workspace.uncommitted import uncommitted_change


def _label(test: str, folder: str) -> str:
    """As unittest and Django name a test."""
    path, *names = test.split("::")
    module = posixpath.relpath(path, folder or ".").removesuffix(".py").replace("/", ".")
    return ".".join([module, *names]).partition("[")[0]


def _selector(test: TestId) -> str:
    """The runner knows neither a masked id nor a numbered one, so what holds such a test is named."""
    if not has_placeholder(test):
        return test.partition("[#")[0]
    return test.path if has_placeholder(test.name) else test.partition("[")[0]


def runner_arguments(
    tests: Sequence[TestId], collected: Sequence[TestId], folder: str, dotted: bool
) -> list[str]:
    """A file stands for its tests if all of them are wanted. `folder` is where the runner starts."""
    wanted, there = (Counter(test.path for test in some) for some in (tests, collected))
    whole = {path for path in wanted if wanted[path] >= there[path]}
    names = (test.path if test.path in whole else _selector(test) for test in tests)
    if dotted:
        return list(dict.fromkeys(_label(name, folder) for name in names))
    parts = (name.partition("::") for name in names)
    return list(
        dict.fromkeys(posixpath.relpath(path, folder or ".") + mark + rest for path, mark, rest in parts)
    )


async def _in_project(tester: Tester, change: Change, here: str) -> AffectedTests:
    steps = await asyncio.to_thread(tester.state.steps, change.head)
    as_written = [str(step) for step in steps.as_written if step.role == "test"]
    if steps.warm.stands_in:  # A check would select nothing: its verdict comes from those steps.
        return AffectedTests(steps=as_written)
    wish = await wish_for(change, Goal(), tester, await asyncio.to_thread(probes_for, change))
    affected = await asyncio.to_thread(
        AffectedRun, tester, change.head, await tester.select(change.head), wish
    )
    reasons, suite = await affected.foresee()
    dotted = steps.warm.runner != "pytest"
    folder = posixpath.normpath(tester.state.project.prefix + steps.warm.folder) if dotted else here
    return AffectedTests(
        tests=[AffectedTest(id=tester.redactor.redact(test), reason=why) for test, why in reasons.items()],
        arguments=[*map(tester.redactor.redact, runner_arguments(list(reasons), suite, folder, dotted))],
        reused=len(set(suite) - reasons.keys()),
        whole_suite=affected.scope.whole_suite,
        steps=as_written,
    )


async def affected_tests(session: Session, request: CheckRequest, here: str) -> AffectedTests:
    """`here` is the folder, from the workspace's root, that the paths in the arguments count from."""
    change = await asyncio.to_thread(uncommitted_change, session.root, session.snapshot, request)
    found = AffectedTests()
    for project in projects_of(session.project, change, Goal()) if change.files else ():
        found = found.plus(await _in_project((await session.checks(project=project)).tester, change, here))
    return found
