"""Guards reject what would pass the checks without doing the job. Each yields objections."""

from collections.abc import Sequence

from assay.checks.policy import evasion, scope, special_cases, tests
from assay.core.snapshot import Snapshot
from assay.core.task import Task
from assay.syntax.statement_diff import SourceDiff


def objections(
    task: Task, changes: Sequence[SourceDiff], snapshot: Snapshot, test_files: Sequence[str]
) -> list[str]:
    """`test_files` hold the tests that the candidate will face."""
    found = list(tests.objections(task, changes))
    for change in changes:
        found += scope.objections(task, change)
        if change.path.endswith(".py"):
            found += evasion.objections(change)
            found += special_cases.objections(task, change, snapshot, test_files)
    return found
