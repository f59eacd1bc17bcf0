"""Undoing one recent change."""

import ast
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate

from assay.core.text import hunks, split_lines
from assay.proposers.search.edit import SmallEdit, edit
from assay.syntax.site import Site

_LONGEST_HUNK = 30


def _plain(text: str) -> list[str]:
    """Git may hold other line endings than the work tree does."""
    return [line.rstrip("\r\n") for line in split_lines(text)]


def changed_lines(earlier: str, text: str) -> set[int]:
    """The lines of `text` that are new, or stand beside a deletion."""
    found = hunks(_plain(earlier), _plain(text))
    return {line for _, _, k, m in found for line in (range(k + 1, m + 1) if m > k else (k, k + 1))}


def _parts(
    old: list[str], new: list[str], i: int, j: int, k: int, m: int
) -> Iterator[tuple[int, int, int, int]]:
    """The hunk, unless that would throw new lines away, and each old line in place of the new one most like it."""
    if j - i >= m - k:
        yield i, j, k, m
    for line in range(i, j) if m > k and 1 < max(j - i, m - k) <= _LONGEST_HUNK else ():
        twin = max(range(k, m), key=lambda n: SequenceMatcher(None, old[line], new[n]).ratio())
        yield line, line + 1, twin, twin + 1


def _is_writing(lines: list[str], restored: list[str]) -> bool:
    """Comments and signatures are the user's intent, and no slip."""
    kept = "\n".join(restored)
    return any(found not in kept for line in lines for found in re.findall(r"#.*|\bdef \w+\(.*", line))


def undone(site: Site, earlier: str) -> Iterator[SmallEdit]:
    old, new = _plain(earlier), _plain(site.text)
    starts = [0, *accumulate(map(len, split_lines(site.text)))]
    statements = [node for node in site.nodes if isinstance(node, ast.stmt)]
    for hunk in hunks(old, new):
        for first, last, start, end in _parts(old, new, *hunk):
            if _is_writing(new[start:end], old[first:last]):
                continue
            if site.first - 1 <= start and end <= site.last and (start >= site.first or end > start):
                size = max(last - first, end - start)
                # The more it throws away, the likelier it is that the user meant the change.
                cost = 0.6 + 0.7 * (size - 1)
                line = start + 1 if end > start else start  # For a deletion, the line above it.
                node = next((s for s in reversed(statements) if s.lineno <= line), site.root)
                yield edit(
                    "undo", min(cost, 5.0), node, site.lines(starts[start], starts[end], old[first:last])
                )
