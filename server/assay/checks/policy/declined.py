"""An edit that the user has turned down is not offered again."""

from collections.abc import Iterator

from assay.core.change import Change
from assay.core.diff import edit_identity, edit_key, edit_meaning
from assay.core.finding import Finding, reject
from assay.core.goal import Goal
from assay.workspace.import_index import ImportIndex


def findings(change: Change, goal: Goal, index: ImportIndex) -> Iterator[Finding]:
    diff = change.diff() if goal.declined else ""
    if diff and not goal.declined.isdisjoint([edit_identity(edit_key(diff), diff), edit_meaning(diff)]):
        yield reject(
            "declined",
            "The user has rejected this very edit before. Find another, unless `assay journal accept` lifts that.",
        )
