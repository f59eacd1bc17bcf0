"""Tests that use the change and that its project's command does not run.

Another project of the workspace judges the change by itself, with its own interpreter and its own map. This check runs
what is left: a folder of tests that has no project file, and a project whose own run never loads the changed code, as
when it has a released copy installed. A superproject's tests are a gap.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath
from posixpath import dirname
from typing import NamedTuple

from assay.checks.context import CheckContext
from assay.checks.testing.regression_rules import objection_to
from assay.core.change import Change
from assay.core.errors import InputError
from assay.core.evidence import Evidence
from assay.core.finding import Finding, fact, gap, note
from assay.core.goal import Goal
from assay.core.results import WHOLE_SUITE, TestId, TestRun
from assay.core.snapshot import Snapshot
from assay.core.wording import counted, listed
from assay.execution.suite import Suite
from assay.testing.tester import Tester
from assay.workspace.files import Files
from assay.workspace.import_index import ImportIndex
from assay.workspace.project import TEST_FOLDERS, Project, find_superproject, is_project, is_test_module


class _Judge(NamedTuple):
    """A project that has verified the change."""

    prefix: str
    has_seen_it: bool


async def judged_by(change: Change, context: CheckContext) -> Finding:
    """To be added to a project's evidence once its own checks have passed."""
    loaded = (await context.tester.select(change.head)).test_map.by_file
    changed = {dirname(path) for path in change.paths if path.endswith(".py")}
    has_seen_it = any(path.endswith(".py") and dirname(path) in changed for path in loaded)
    return fact(_Judge(context.state.project.prefix, has_seen_it))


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


def _by_owner(change: Change, context: CheckContext, evidence: Evidence) -> dict[str, set[str]]:
    """The test files that use the change and have not been run with it, by the prefix of their project."""
    project, found = context.state.project, defaultdict[str, set[str]](set)
    run, judges = evidence.tested.run, dict(evidence.data(_Judge)) | {project.prefix: True}
    loaded = {test.path for test in (*run.collected, *run.results, *run.excluded)}
    others: dict[str, str] = {}
    for path in (path for path in change.head.python_files() if is_test_module(path.rpartition("/")[2])):
        if path in loaded and all(judges.values()):
            continue
        if (owner := _owner(project, path)) is not None and not judges.get(owner, path in loaded):
            others[path] = owner
    for snapshot in (change.base, change.head) if others else ():
        for path in others.keys() & _tests_using(context.state.index, snapshot, change.paths):
            found[others[path]].add(path)
    return found


def users_in_other_projects(change: Change, context: CheckContext, evidence: Evidence) -> list[str]:
    found, root = _by_owner(change, context, evidence), context.state.project.root
    return [path for prefix in sorted(found) if is_project(root / prefix) for path in sorted(found[prefix])]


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
    return [*compare(base, head, users, chance), note("other-project", ran)]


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
    deadline, judges = time.monotonic() + tester.limits.total, dict(context.found.data(_Judge))
    for prefix, users in sorted((await asyncio.to_thread(_by_owner, change, context, context.found)).items()):
        # The project's own command may take them in, and then they have been seen to already.
        own = await tester.results(change.base, Suite(frozenset(users)), frozenset())
        if not (users := users - {test.path for test in (*own.collected, *own.results, *own.excluded)}):
            continue
        if time.monotonic() < deadline:
            found = await _run_project(change, tester, prefix, users)
            # What does not run here has been judged in the project's own environment.
            findings += (finding for finding in found if finding.level != "gap" or prefix not in judges)
        else:
            findings.append(gap("budget", f"the test budget ran out before {listed(sorted(users))}"))
    return findings
