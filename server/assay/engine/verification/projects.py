"""Verifying a change in each project that it bears on. Most workspaces have one project, and a monorepo has several.

Each project has its own interpreter, test command and checkers. A change is judged by the projects that own its
files, and then by any other project whose tests turn out to use them. Say that a change edits `core/money.py`, and
that only a test in `app/` runs the new line. The project `core` reports the line as not run. But a test of
`app` imports the file, so `app` is verified too, its test runs the line, and the merged evidence has no gap.
"""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, cast

from assay.checks.testing.other_projects import judged_by, users_in_other_projects
from assay.checks.verify import STAGES, verify
from assay.core.change import Change
from assay.core.evidence import Evidence, Tested
from assay.core.finding import Finding, Location, fact
from assay.core.goal import Goal
from assay.core.snapshot import Snapshot
from assay.core.wording import listed
from assay.engine.run import Run
from assay.workspace.project import Project, find_project


async def verify_change(run: Run, change: Change, goal: Goal, thorough: bool = False) -> Evidence:
    """With `thorough`, the checks go on past the first objection, to give a model fuller feedback."""
    in_each = [stage for stage in STAGES if not stage.after_all_projects]
    after_all = [stage for stage in STAGES if stage.after_all_projects]
    projects, parts = projects_of(run.session.project, change, goal), list[Evidence]()
    for project in projects:  # The list grows as projects turn out to use the change.
        checks = await run.checks_for(project)
        checks = replace(checks, thorough=thorough or not checks.tester.reuses)
        evidence = await verify(change, _break_nothing(goal) if parts else goal, checks, in_each)
        if not evidence.passed:
            return evidence
        parts.append(evidence.plus([await judged_by(change, checks)]))
        tests = await asyncio.to_thread(users_in_other_projects, change, checks, evidence)
        projects += [
            user for user in _owners(run.session.project, change.head, tests) if user not in projects
        ]
    checks = replace(await run.checks_for(projects[0]), thorough=thorough, found=_merge(parts))
    return await verify(change, goal, checks, after_all)


def projects_of(start: Project, change: Change, goal: Goal) -> list[Project]:
    """The projects that own the changed files. `start` leads if the goal was set from its baseline."""
    paths = [file.path for file in change.files if file.role != "doc"] or change.paths
    owners = _owners(start, change.head, paths)
    return list(dict.fromkeys([start, *owners])) if goal.focus or not owners else owners


def _break_nothing(goal: Goal) -> Goal:
    """The goal for every project but the first, which has already checked the edit's scope and what it cures."""
    return Goal(excused=goal.excused, renames=goal.renames, new_tests_count=goal.new_tests_count)


def _owners(start: Project, snapshot: Snapshot, paths: Iterable[str]) -> list[Project]:
    one_per_folder = {path.rpartition("/")[0]: path for path in paths}
    return list(dict.fromkeys(_owner(start, snapshot, path) for path in one_per_folder.values()))


def _owner(start: Project, snapshot: Snapshot, path: str) -> Project:
    """The nearest project above the path that has tests, or else `start`.

    That passes over an example with a project file and no tests, and a project that some test uses as data.
    """

    def has_tests(project: Project) -> bool:
        files = (file for file in snapshot.python_files() if file.startswith(project.prefix))
        return any(map(snapshot.is_test, files))

    root = start.root
    folder = (root / path).parent
    while folder.is_relative_to(root) and (project := find_project(folder, root)).root == root:
        if not project.prefix:
            return project if project == start or has_tests(project) else start
        if has_tests(project) and not snapshot.is_test(project.prefix):
            return project
        folder = project.folder.parent
    return start


def _places(evidence: Evidence, code: str) -> list[dict[str, Any]]:
    """Each path and line that the findings with this code name."""
    found = (cast(Any, finding.data) for finding in evidence.findings if finding.code == code)
    return [place for data in found for place in data["lines"]]


def _merge(parts: Sequence[Evidence]) -> Evidence:
    """The evidence of several projects as one."""
    if len(parts) == 1:
        return parts[0]
    kept = [f for part in parts for f in part.findings if f.code != "not-run"]
    # A finding with no message only carries data, and so repeats no other.
    distinct = {finding.message or id(finding): finding for finding in [*kept, *_not_run_by_any(parts)]}
    return Evidence((fact(_all_tests([part.tested for part in parts])), *distinct.values()))


def _not_run_by_any(parts: Sequence[Evidence]) -> list[Finding]:
    """A line is proven if the tests of any project ran it."""
    first, *others = (_places(part, "not-run") for part in parts)
    unrun = [place for place in first if all(place in other for other in others)]
    if not unrun:
        return []
    finding = next(finding for finding in parts[0].findings if finding.code == "not-run")
    message = "no passing test ran " + listed(["{path}:{line}".format(**place) for place in unrun])
    return [replace(finding, message=message, location=Location(**unrun[0]), data={"lines": unrun})]


def _all_tests(parts: Sequence[Tested]) -> Tested:
    run = replace(
        parts[0].run,
        results={name: test for part in parts for name, test in part.run.results.items()},
        collected=tuple(test for part in parts for test in part.run.collected),
        reused=sum(part.run.reused for part in parts),
        unfinished=tuple(test for part in parts for test in part.run.unfinished),
    )
    return replace(
        parts[0],
        run=run,
        cured=tuple(dict.fromkeys(test for part in parts for test in part.cured)),
        flaky=frozenset(test for part in parts for test in part.flaky),
        own=frozenset(test for part in parts for test in part.own),
    )
