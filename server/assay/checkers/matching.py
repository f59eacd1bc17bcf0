"""Which findings a change adds and which it removes. One that only moved is neither."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache

from assay.core.change import Change
from assay.core.diagnostic import Diagnostic
from assay.core.snapshot import Snapshot
from assay.core.text import split_lines
from assay.syntax.symbols import functions
from assay.workspace.import_index import module_name, source_of

Identity = Callable[[Diagnostic, Snapshot], Hashable]
_MEASURE = re.compile(r"(?<=\()\d+(?= ?[>/]|\))|(?<=line )\d+")
"""A line's length, a function's complexity, or another line's number."""


@dataclass(frozen=True)
class FindingsDiff:
    before: tuple[Diagnostic, ...] = ()
    after: tuple[Diagnostic, ...] = ()
    new: tuple[Diagnostic, ...] = ()
    gone: tuple[Diagnostic, ...] = ()


def _identities(change: Change) -> list[Identity]:
    """Ways to tell that two findings are the same, surest first."""
    renamed = {file.old_path: file.path for file in change.files}

    def path(found: Diagnostic, side: Snapshot) -> str:
        return renamed.get(found.path, found.path) if side is change.base else found.path

    @cache
    def lines(side: Snapshot, path: str) -> list[str]:
        return split_lines(source_of(side, path))

    def code(found: Diagnostic, side: Snapshot) -> str:
        return "".join(lines(side, found.path)[found.line - 1 : found.line]).strip()

    @cache
    def names(side: Snapshot) -> set[str]:
        return {
            f.name for path in change.paths if path.endswith(".py") for f in functions(source_of(side, path))
        }

    def says(found: Diagnostic) -> tuple[str, str]:
        own = (found.symbol.rpartition(".")[2], module_name(found.path))
        message = re.sub(rf"\b({'|'.join(map(re.escape, filter(None, own)))})\b", "", found.message)
        return found.rule, _MEASURE.sub("", message)

    def in_new_function(found: Diagnostic, side: Snapshot) -> Hashable:
        """A function that was renamed, or split off from another, may word the same line differently."""
        is_new = found.symbol and (side is change.base or found.symbol not in names(change.base))
        return (path(found, side), says(found)) if is_new and found.path in change.paths else object()

    return [
        lambda found, side: (path(found, side), says(found), found.symbol, code(found, side)),
        lambda found, side: (path(found, side), says(found), found.symbol),
        lambda found, side: (says(found), code(found, side)),
        in_new_function,
    ]


def compare(before: Sequence[Diagnostic], after: Sequence[Diagnostic], change: Change) -> FindingsDiff:
    gone, new = list(before), list(after)
    for identity in _identities(change):
        if not (gone and new):
            break
        waiting: defaultdict[Hashable, list[Diagnostic]] = defaultdict(list)
        for found in gone:
            waiting[identity(found, change.base)].append(found)
        unmatched, new = new, list[Diagnostic]()
        for found in unmatched:
            same = waiting[identity(found, change.head)]
            same.pop(0) if same else new.append(found)
        gone = [found for same in waiting.values() for found in same]
    return FindingsDiff(tuple(before), tuple(after), tuple(new), tuple(gone))
