"""What the tests say of each changed line. Marks hold for one text, and are never given for another."""

import ast
import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from lsprotocol import types

from assay.core.results import TestResult, TestRun
from assay.core.roles import is_test_file
from assay.core.text import hunks, split_lines
from assay.lsp.client.capabilities import ClientFeatures
from assay.lsp.client.editor import Editor
from assay.lsp.sessions import OpenedDocument
from assay.lsp.text.documents import Document
from assay.syntax.symbols import FunctionNode, parse
from assay.workspace.git import committed_text

_NO_CODE = (ast.Global, ast.Nonlocal, ast.Try, ast.TryStar)


@dataclass(frozen=True)
class Mark:
    state: Literal["passed", "failed", "none"]
    tests: tuple[TestResult, ...] = ()
    """The tests that ran the line, the failing ones first."""


def _statements(tree: ast.Module) -> Iterator[range]:
    """The lines of each statement that runs inside a function, without the blocks below it."""
    inside = {
        node
        for function in ast.walk(tree)
        if isinstance(function, FunctionNode)
        for part in function.body
        for node in ast.walk(part)
        if isinstance(node, ast.stmt)
    }
    for node in inside:
        value: object = getattr(node, "value", None)
        bare = isinstance(node, ast.AnnAssign) and value is None
        if (
            bare
            or isinstance(node, _NO_CODE)
            or (isinstance(node, ast.Expr) and isinstance(value, ast.Constant))
        ):
            continue
        blocks = (
            part.lineno - 1 for part in ast.walk(node) if isinstance(part, ast.stmt) and part is not node
        )
        yield range(node.lineno, max(node.lineno, min(blocks, default=node.end_lineno or 0)) + 1)


def mark_lines(path: str, old: str, new: str, run: TestRun) -> dict[int, Mark]:
    """For the lines of `new` that `old` lacks. A line is marked `none` only if every test had its turn."""
    before, after = ([line.rstrip() for line in split_lines(text)] for text in (old, new))
    changed = {line + 1 for *_, start, end in hunks(before, after) for line in range(start, end)}
    tests = [*run.having("failed"), *run.having("passed")]
    unheard = run.fault or run.missed or run.having("blocked") or any(test.id.is_file for test in tests)
    marks: dict[int, Mark] = {}
    tree = parse(new) if changed else None
    for lines in _statements(tree) if tree else ():
        if not (
            shown := [line for line in changed.intersection(lines) if after[line - 1].lstrip()[:1] not in "#"]
        ):
            continue
        ran = tuple(test for test in tests if not test.executed.get(path, frozenset()).isdisjoint(lines))
        if ran:
            marks |= dict.fromkeys(shown, Mark("failed" if ran[0].status == "failed" else "passed", ran))
        elif not unheard and run.imported.get(path, frozenset()).isdisjoint(lines):
            marks |= dict.fromkeys(shown, Mark("none"))
    return marks


def without_lines_of(unsure: Sequence[TestResult], run: TestRun, path: str) -> TestRun:
    """What a doubtful failure ran gets no mark, unless a sure one ran it too."""
    doubted = {line for test in unsure for line in test.executed.get(path, ())}
    results = {
        name: test if test.status == "failed" else replace(test, executed={path: lines - doubted})
        for name, test in run.results.items()
        if test not in unsure and (lines := test.executed.get(path))
    }
    return replace(run, results=results)


@dataclass(frozen=True)
class Marked:
    root: Path
    text: str
    first_text: str
    """What lines are compared with where there is no repository."""
    lines: dict[int, Mark]


class Marks:
    def __init__(self, editor: Editor, client: ClientFeatures) -> None:
        self._editor, self._client = editor, client
        self._marked: dict[Document, Marked] = {}

    async def record(self, opened: OpenedDocument, run: TestRun) -> None:
        root, path, document = opened.workspace.root, opened.workspace.path, opened.document
        first = self._marked[document].first_text if document in self._marked else opened.text

        def mark() -> dict[int, Mark]:
            committed = committed_text(root, path)
            return mark_lines(path, first if committed is None else committed, opened.text, run)

        lines = {} if is_test_file(path) else await asyncio.to_thread(mark)
        self._marked[document] = Marked(root, opened.text, first, lines)
        if self.current(document):
            self._send(document, lines)

    def current(self, document: Document) -> Marked | None:
        marked = self._marked.get(document)
        return marked if marked and marked.text == document.text else None

    def forget(self, document: Document) -> None:
        if self._marked.pop(document, None):
            self._send(document, {})

    def _send(self, document: Document, lines: dict[int, Mark]) -> None:
        if self._client.draws_marks:
            marks = [{"line": line - 1, "state": mark.state} for line, mark in sorted(lines.items())]
            self._editor.notify(
                "assay/marks", {"uri": document.uri, "version": document.version, "marks": marks}
            )
        if self._client.refreshes_hints:
            self._editor.post(types.WORKSPACE_INLAY_HINT_REFRESH)
