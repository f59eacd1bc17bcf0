"""A changed line of a template is proven when passing tests have rendered every branch that touches it.

Only the worker knows which data files are templates, so every changed one is watched. Its `frameworks/branches.py`
says how branches are reported as columns.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from assay.core.change import Change, FileChange
from assay.core.results import TestResult, TestRun
from assay.core.text import hunks, split_lines
from assay.execution.suite import Watched
from assay.workspace.import_index import source_of

_SAYS_NOTHING = re.compile(r"\s*(\{#((?!#\}).)*#\}\s*)*")
_HAS_TAGS = re.compile(r"\{[%{]")


def _meaningful(text: str) -> dict[int, str]:
    lines = enumerate(split_lines(text), 1)
    return {number: line.strip() for number, line in lines if not _SAYS_NOTHING.fullmatch(line)}


def changed_lines(change: Change, file: FileChange) -> tuple[set[int], set[int]]:
    """The lines that were written, and those before which something was only deleted."""
    old, text = source_of(change.base, file.old_path), source_of(change.head, file.path)
    if not _HAS_TAGS.search(old + text):
        return set(), set()
    before, after = _meaningful(old), _meaningful(text)
    numbers = [*after, max(after, default=0) + 1]
    found = list(hunks([*before.values()], [*after.values()]))
    written = {number for _, _, k, m in found for number in numbers[k:m]}
    return written, {numbers[k] for _, _, k, m in found if k == m}


def templates_to_watch(change: Change) -> dict[str, Watched]:
    files = (file for file in change.having("data") if file.status != "deleted")
    lines = {file.path: frozenset[int]().union(*changed_lines(change, file)) for file in files}
    return {path: Watched(some, some) for path, some in lines.items() if some}


def _columns(path: str, tests: Iterable[TestResult]) -> set[tuple[int, int]]:
    return {place for test in tests for place in test.columns.get(path, ())}


def _is_template(path: str, run: TestRun) -> bool:
    footprints = (*run.units.values(), *(test.footprint for test in run.results.values()))
    return bool(_columns(path, run.results.values())) or any(f"template {path}" in one for one in footprints)


def unrendered(change: Change, run: TestRun, witnesses: Sequence[TestResult]) -> Mapping[str, list[int]]:
    """For each changed file that was seen to be a template, its lines that lack proof."""

    def lacking(file: FileChange) -> Iterator[int]:
        written, after_deletions = changed_lines(change, file)
        seen = _columns(file.path, witnesses)
        yield from (line for line in written | after_deletions if (line, 1) not in seen)
        yield from (line for line, column in seen if line in written and (line, column | 1) not in seen)

    files = (file for file in change.having("data") if file.status != "deleted")
    return {file.path: sorted(set(lacking(file))) for file in files if _is_template(file.path, run)}
