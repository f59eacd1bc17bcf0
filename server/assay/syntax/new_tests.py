"""Tests that are yet to be added to a file, with the fixtures, constants and imports that they need."""

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from assay.syntax.imports import with_imports
from assay.syntax.layout import in_style_of, indent_unit, plain_lines, reindent
from assay.syntax.names import bound_by
from assay.syntax.symbols import FunctionNode, first_line

Written = tuple[ast.stmt, list[str]]


@dataclass(frozen=True)
class WrittenTests:
    tests: Mapping[str, Written]
    support: list[Written]
    imports: list[ast.stmt]

    def _needed_by(self, chosen: list[Written]) -> list[Written]:
        """A fixture is named by a parameter or in a string, so any word counts."""
        needed = [part for part in self.support if "autouse=True" in ast.unparse(part[0])]
        while True:
            words = {word for node, _ in (*chosen, *needed) for word in re.findall(r"\w+", ast.unparse(node))}
            found = [part for part in self.support if part in needed or words.intersection(bound_by(part[0]))]
            if len(found) == len(needed):
                return found
            needed = found

    def added_to(self, text: str, names: Collection[str]) -> str:
        chosen = [test for name, test in self.tests.items() if name in names]
        chosen = [*self._needed_by(chosen), *chosen]
        lines = plain_lines(text.rstrip()) if text.strip() else []
        # What follows `unittest.main()` would not yet be defined when that runs.
        end = next(
            (n for n, line in enumerate(lines) if re.match(r"if __name__ == .__main__.:", line)), len(lines)
        )
        lines, ending, unit = plain_lines("\n".join(lines[:end]).rstrip()), lines[end:], indent_unit(lines)
        for source in filter(None, (*(reindent(source, "", unit) for _, source in chosen), ending)):
            lines = [*lines, "", "", *source] if any(lines) else source
        return in_style_of(text, with_imports(lines, [node for node, _ in chosen], self.imports))


def _is_test(node: ast.stmt) -> bool:
    return isinstance(node, FunctionNode | ast.ClassDef) and node.name.lower().startswith("test")


def _asserts(node: ast.stmt) -> bool:
    names = (inner.attr for inner in ast.walk(node) if isinstance(inner, ast.Attribute))
    return any(isinstance(inner, ast.Assert) for inner in ast.walk(node)) or any(
        name.startswith(("assert", "raises", "warns")) for name in names
    )


def read_tests(
    sources: Iterable[tuple[ast.Module, list[str]]], taken: Collection[str], importing: str
) -> WrittenTests:
    """`taken` are names that must not be defined again. `importing` has the last word on where a name comes from."""
    tests: dict[str, Written] = {}
    support: list[Written] = []
    imports: list[ast.stmt] = []
    for tree, lines in sources:
        for node in tree.body:
            names, written = {*bound_by(node)}, (node, lines[first_line(node) - 1 : node.end_lineno])
            if isinstance(node, ast.Import | ast.ImportFrom):
                imports.append(node)
            elif not names.isdisjoint(taken):
                continue
            elif _is_test(node) and "fixture" not in "".join(written[1][: node.lineno - first_line(node)]):
                tests |= dict.fromkeys(names if _asserts(node) else (), written)
            elif isinstance(node, FunctionNode | ast.ClassDef | ast.Assign | ast.AnnAssign):
                support.append(written)
    return WrittenTests(tests, support, [*imports, *ast.parse(f"import pytest, unittest\n{importing}").body])
