"""Each project of a workspace has its own tests and tools, and judges the changes that bear on it."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, cast

from assay.checks.context import CheckContext
from assay.checks.verify import verify
from assay.core.change import Change
from assay.core.evidence import Evidence, Tested
from assay.core.finding import Finding, Location, fact
from assay.core.goal import Goal
from assay.core.snapshot import Snapshot
from assay.core.wording import listed
from assay.workspace.project import Project, find_project, find_superproject

_LASTING_GAPS = frozenset(
    {"not-run", "not-read", "still-used", "expectation-edited", "test-deleted", "dependency"}
)
"""Those that trying again would not close."""


def _owner(root: Project, snapshot: Snapshot, path: str) -> Project:
    """The nearest project that has tests. An example, or a project that tests use as data, has none of its own."""
    tests, folder = (
        [file for file in snapshot.python_files() if snapshot.is_test(file)],
        (root.root / path).parent,
    )
    while folder.is_relative_to(root.root) and (project := find_project(folder, root.root)).root == root.root:
        has_tests = any(test.startswith(project.prefix) for test in tests)
        if not project.prefix or (has_tests and not snapshot.is_test(project.prefix)):
            return project if has_tests else root
        folder = project.folder.parent
    return root


def _owners(root: Project, snapshot: Snapshot, paths: Iterable[str]) -> list[Project]:
    one_a_folder = {path.rpartition("/")[0]: path for path in paths}
    return list(dict.fromkeys(_owner(root, snapshot, path) for path in one_a_folder.values()))


def _places(evidence: Evidence, code: str) -> list[dict[str, Any]]:
    found = (cast(Any, finding.data) for finding in evidence.findings if finding.code == code)
    return [place for data in found for place in data["lines"]]


def _merge(parts: Sequence[Evidence]) -> Evidence:
    """A line is proven if the tests of any project ran it."""
    findings: list[Finding] = [
        f for part in parts for f in part.findings if f.code not in ("not-run", "elsewhere")
    ]
    unrun = [
        place for place in _places(parts[0], "not-run") if all(place in _places(p, "not-run") for p in parts)
    ]
    if unrun:
        first = next(finding for finding in parts[0].findings if finding.code == "not-run")
        message = "no passing test ran " + listed(["{path}:{line}".format(**place) for place in unrun])
        findings.append(replace(first, message=message, location=Location(**unrun[0]), data={"lines": unrun}))
    tested = [part.tested for part in parts]
    run = replace(
        tested[0].run,
        results={name: test for one in tested for name, test in one.run.results.items()},
        collected=tuple(test for one in tested for test in one.run.collected),
        unfinished=tuple(test for one in tested for test in one.run.unfinished),
    )
    whole = Tested(run, tested[0].selection, cured=tuple(test for one in tested for test in one.cured))
    return Evidence((fact(whole), *{f.message or id(f): f for f in findings}.values()))


async def _verify_once(change: Change, goal: Goal, context: CheckContext) -> Evidence:
    """A rejection is never kept, so that asking again is a real second try."""

    def lasts(evidence: Evidence) -> bool:
        if find_superproject(context.state.project.root):  # Its files are no part of the key.
            return False
        return all(finding.level == "note" or finding.code in _LASTING_GAPS for finding in evidence.findings)

    key = (
        "evidence",
        change.base.digest,
        change.opaque,
        repr(goal),
        repr(context.settings),
        context.tester.limits,
    )
    return await context.state.cache.get(change.head, key, lambda: verify(change, goal, context), lasts)


async def verify_in_projects(
    change: Change, goal: Goal, start: Project, open_checks: Callable[[Project], Awaitable[CheckContext]]
) -> Evidence:
    paths = [file.path for file in change.files if file.role != "doc"] or change.paths
    projects, parts = _owners(start, change.head, paths) or [start], list[Evidence]()
    for project in projects:
        parts.append(await _verify_once(change, goal, await open_checks(project)))
        if not parts[-1].passed:
            return parts[-1]
        users = _owners(start, change.head, (place["path"] for place in _places(parts[-1], "elsewhere")))
        projects += [user for user in users if user not in projects]
    return _merge(parts) if len(parts) > 1 else parts[0]
