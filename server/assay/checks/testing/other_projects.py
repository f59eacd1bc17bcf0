"""Tests that use the change and that its project's command does not run.

Those of another package in the workspace are run with that package's configuration. A superproject's are a gap.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePosixPath

from assay.checks.context import CheckContext
from assay.checks.testing.regression_rules import objection_to
from assay.core.change import Change
from assay.core.errors import InputError
from assay.core.finding import Finding, gap, note
from assay.core.goal import Goal
from assay.core.results import WHOLE_SUITE, TestId, TestRun
from assay.core.snapshot import Snapshot
from assay.core.wording import counted, listed
from assay.execution.suite import Suite
from assay.testing.tester import Tester
from assay.workspace.files import Files
from assay.workspace.import_index import ImportIndex
from assay.workspace.project import TEST_FOLDERS, Project, find_superproject, is_project, is_test_module


def _owner(project: Project, path: str) -> str | None:
    """The prefix of the project whose test that is. None for a project that is itself test data."""
    folders = list(PurePosixPath(path).parents[:-1])
    for folder in folders:
        place = project.root / folder
        # A folder with tests of its own is a package apart, even with no project file.
        apart = any(f.parent == folder and f.name in TEST_FOLDERS for f in folders)
        if is_project(place) or (place / ".git").exists() or (apart and not (place / "__init__.py").exists()):
            is_data = not set(TEST_FOLDERS).isdisjoint(folder.parts)
            return None if is_data else f"{folder}/"
    return ""


def _tests_using(index: ImportIndex, snapshot: Snapshot, paths: list[str]) -> list[str]:
    return sorted(
        path for path in index.dependents(snapshot, paths) if is_test_module(path.rpartition("/")[2])
    )


def _by_owner(change: Change, context: CheckContext) -> dict[str, set[str]]:
    project, found = context.state.project, defaultdict[str, set[str]](set)
    tests = (path for path in change.head.python_files() if is_test_module(path.rpartition("/")[2]))
    loaded = {test.path for test in context.found.tested.run.collected}
    owners = {path: _owner(project, path) for path in tests if path not in loaded}
    if others := {path: owner for path, owner in owners.items() if owner not in (None, project.prefix)}:
        for snapshot in (change.base, change.head):
            for path in others.keys() & _tests_using(context.state.index, snapshot, change.paths):
                found[others[path] or ""].add(path)
    return found


def compare(base: TestRun, head: TestRun, users: set[str], chance: set[TestId]) -> Iterator[Finding]:
    """`users` are the files that use the change, and `chance` the tests that fail only at times."""
    unknown: list[str] = [*head.unfinished]
    for test in head.results.values():
        before = base.results.get(test.id)
        loaded = (
            test.id.is_file and not before and any(test.id in (t.path, WHOLE_SUITE) for t in base.collected)
        )
        worked = loaded or (before and before.status == "passed")
        if test.status != "passed" and worked and test.id not in chance:
            yield objection_to(test)
        elif test.status in ("failed", "blocked") and (test.path in users or test.id == WHOLE_SUITE):
            unknown.append(test.id)
    if head.session and head.session.failure and not (base.session and base.session.failure):
        unknown.append("its session")
    if unknown:
        what = f"{listed(sorted(users))} uses this code, and belongs to another project"
        yield gap("other-project", f"{what}, where {listed(unknown)} did not pass. Run that project's tests")


async def _run_project(change: Change, tester: Tester, prefix: str, users: set[str]) -> list[Finding]:
    suite = Suite(project=prefix)
    head = await tester.run_whole(change.head, suite)
    suspects = [test for test in head.results.values() if test.status != "passed"]
    needs_base = suspects or (head.session and head.session.failure)
    base = await tester.run_whole(change.base, suite) if needs_base else TestRun()
    passed = {test.id for test in base.having("passed")}
    chance = await tester.find_flaky(change.head, suite, [test for test in suspects if test.id in passed])
    ran = f"Also ran {counted(len(head.results), 'test')} of the project in {prefix or 'the root'}."
    findings = [*compare(base, head, users, chance), note("other-project", ran)]
    if not is_project(tester.state.project.root / prefix):
        return findings
    # `assay check` goes on to such a project, in its own environment, which settles a gap there.
    data = {"lines": [{"path": path, "line": 1} for path in sorted(users)]}
    return [replace(f, code="elsewhere", data=data) if f.level != "reject" else f for f in findings]


@lru_cache(maxsize=4)
def _index_of(_root: Path) -> ImportIndex:
    return ImportIndex()


def _in_superproject(change: Change, root: Path) -> list[Finding]:
    if (outer := find_superproject(root)) is None:
        return []
    prefix = f"{root.relative_to(outer).as_posix()}/"
    try:
        snapshot = Snapshot(Files(Project(outer, outer)), {prefix + path: "" for path in change.paths})
        users = _tests_using(_index_of(outer), snapshot, [prefix + path for path in change.paths])
    except InputError:
        users = ["a test"]
    if users := [path for path in users if not path.startswith(prefix)]:
        what = f"{listed(users)} of the superproject {outer.name} may use this code"
        return [gap("superproject", f"{what}, and was not run. Run the superproject's tests")]
    return []


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    tester, findings = (
        context.tester,
        await asyncio.to_thread(_in_superproject, change, context.state.project.root),
    )
    deadline = time.monotonic() + tester.limits.total
    for prefix, users in sorted((await asyncio.to_thread(_by_owner, change, context)).items()):
        # The project's own command may take them in, and then they have been seen to already.
        own = await tester.results(change.base, Suite(frozenset(users)), frozenset())
        if not (users := users - {test.path for test in (*own.collected, *own.results, *own.excluded)}):
            continue
        if time.monotonic() < deadline:
            findings += await _run_project(change, tester, prefix, users)
        else:
            findings.append(gap("budget", f"the test budget ran out before {listed(sorted(users))}"))
    return findings
