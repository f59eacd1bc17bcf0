"""Tests that are yet to be added to a file, with the fixtures, constants and imports that they need."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from assay.syntax.layout import in_style_of, indent_of, indent_unit, parse_start, plain_lines, reindent
from assay.syntax.names import bound_by
from assay.syntax.path_setup import with_imports_after_setup
from assay.syntax.symbols import FunctionNode, first_line, parse_strictly

Written = tuple[ast.stmt, list[str]]
"""A statement, and its lines from the left margin."""

_CASES = {"unittest.TestCase": "import unittest", "TestCase": "from django.test import TestCase"}


@dataclass(frozen=True)
class TestFile:
    """The file that the tests will join."""

    __test__ = False

    text: str = ""
    subject: str = ""
    """The qualified name of the function that they test."""
    base: str = ""
    """`unittest.TestCase` or Django's `TestCase`, if the project's tests must be methods of one."""

    @property
    def classes(self) -> dict[str, ast.ClassDef]:
        body = parse_start(plain_lines(self.text)).body
        return {node.name: node for node in body if isinstance(node, ast.ClassDef) and _is_test(node)}

    def class_for(self, uses_its_class: bool) -> str:
        """The one that is named after the subject or mentions it. Otherwise a new one, unless the test needs one."""
        parts, classes = self.subject.split("."), self.classes
        title = "".join(word[:1].upper() + word[1:] for word in parts[0].split("_"))
        named = (name for name in classes if title.lower() in name.lower())
        using = (name for name, node in classes.items() if re.search(rf"\b{parts[0]}\b", ast.unparse(node)))
        return next(iter([*named, *using, *(reversed(classes) if uses_its_class else ())]), f"Test{title}")


@dataclass(frozen=True)
class WrittenTests:
    tests: Mapping[str, Written]
    """A name such as `TestCart.test_total` is of a method, which is to join that class."""
    support: list[Written]
    imports: list[ast.stmt]
    members: Mapping[str, Written] = field(default_factory=dict[str, Written])
    """Other new members of those classes, named in the same way."""
    base: str = ""

    def annotated(self) -> "WrittenTests":
        """With `-> None` on each test that has no return type."""
        return replace(self, tests={name: _annotated(test) for name, test in self.tests.items()})

    def _needed_by(self, chosen: list[Written], among: Collection[Written]) -> list[Written]:
        """A fixture is named by a parameter or in a string, so any word counts."""
        needed = [part for part in among if "autouse=True" in ast.unparse(part[0])]
        while True:
            words = {word for node, _ in (*chosen, *needed) for word in re.findall(r"\w+", ast.unparse(node))}
            found = [part for part in among if part in needed or words.intersection(bound_by(part[0]))]
            if len(found) == len(needed):
                return found
            needed = found

    def added_to(self, text: str, names: Collection[str]) -> str:
        by_class: dict[str, list[Written]] = {}
        for name in (name for name in self.tests if name in names):
            by_class.setdefault(name.rpartition(".")[0], []).append(self.tests[name])
        loose, lines = by_class.pop("", []), plain_lines(text.rstrip()) if text.strip() else []
        unit, joined = indent_unit(lines), list[Written]()
        for owner, methods in by_class.items():
            members = [member for name, member in self.members.items() if name.rpartition(".")[0] == owner]
            methods = [*self._needed_by(methods, members), *methods]
            if node := TestFile("\n".join(lines)).classes.get(owner):
                row, indent = node.end_lineno or 0, indent_of(lines[first_line(node.body[0]) - 1])
                lines[row:row] = [line for _, one in methods for line in ["", *reindent(one, indent, unit)]]
                joined += methods
            else:
                loose.append(_new_class(owner, self.base, methods))
        loose = [*self._needed_by([*loose, *joined], self.support), *loose]
        # What follows `unittest.main()` would not yet be defined when that runs.
        end = next(
            (n for n, line in enumerate(lines) if re.match(r"if __name__ == .__main__.:", line)), len(lines)
        )
        lines, ending = plain_lines("\n".join(lines[:end]).rstrip()), lines[end:]
        for source in filter(None, (*(reindent(source, "", unit) for _, source in loose), ending)):
            lines = [*lines, "", "", *source] if any(lines) else source
        code = [node for node, _ in (*loose, *joined)]
        return in_style_of(text, with_imports_after_setup(lines, code, self.imports))


def _read(lines: list[str]) -> Written:
    return parse_strictly("\n".join(lines)).body[0], lines


def _new_class(name: str, base: str, methods: Iterable[Written]) -> Written:
    body = [line for _, lines in methods for line in ["", *reindent(lines, "    ", "    ")]]
    return _read([f"class {name}({base}):" if base else f"class {name}:", *body[1:]])


def _annotated(written: Written) -> Written:
    lines = [re.sub(r"^(\s*(?:async )?def test\w*\(.*\)):$", r"\1 -> None:", line) for line in written[1]]
    return _read(lines)


def _is_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        return node.name.lower().startswith("test") or any(map(_is_test, node.body))
    is_named = isinstance(node, FunctionNode) and node.name.lower().startswith("test")
    return is_named and not any("fixture" in ast.unparse(one) for one in getattr(node, "decorator_list", ()))


def _asserts(node: ast.stmt) -> bool:
    names = (inner.attr for inner in ast.walk(node) if isinstance(inner, ast.Attribute))
    return any(isinstance(inner, ast.Assert) for inner in ast.walk(node)) or any(
        name.startswith(("assert", "raises", "warns")) for name in names
    )


def _as_placed(node: ast.stmt, lines: list[str], file: TestFile) -> Iterator[tuple[str, Written]]:
    """A statement of the reply as one or more additions to the file, each with its name there."""

    def written(part: ast.stmt) -> Written:
        return part, reindent(lines[first_line(part) - 1 : part.end_lineno], "")

    own = written(node)[1]
    if isinstance(node, ast.ClassDef) and node.name in file.classes:
        yield from ((f"{node.name}.{name}", written(part)) for part in node.body for name in bound_by(part))
    elif isinstance(node, ast.ClassDef) and _is_test(node) and file.base and not node.bases:
        yield node.name, _read([re.sub(r"^(class \w+)(\(\))?:", rf"\1({file.base}):", line) for line in own])
    elif isinstance(node, FunctionNode) and [given.arg for given in node.args.args[:1]] == ["self"]:
        uses_its_class = bool(re.search(r"\bself\.(?!assert|subTest|fail)", ast.unparse(node)))
        yield f"{file.class_for(uses_its_class)}.{node.name}", written(node)
    elif isinstance(node, FunctionNode) and _is_test(node) and file.base and not node.args.args:
        method = [re.sub(rf"^((async )?def {node.name})\(\s*\)", r"\1(self)", line) for line in own]
        yield f"{file.class_for(False)}.{node.name}", _read(method)
    elif isinstance(node, FunctionNode | ast.ClassDef | ast.Assign | ast.AnnAssign):
        yield from ((name, (node, own)) for name in bound_by(node))


def read_tests(
    sources: Iterable[tuple[ast.Module, list[str]]],
    taken: Collection[str],
    importing: str,
    file: TestFile | None = None,
) -> WrittenTests:
    """`taken` are names that must not be defined again. `importing` has the last word on where a name comes from."""
    file = file or TestFile()
    taken = {
        *taken,
        *(f"{c}.{n}" for c, node in file.classes.items() for part in node.body for n in bound_by(part)),
    }
    tests, members, support = dict[str, Written](), dict[str, Written](), list[Written]()
    imports: list[ast.stmt] = []
    for tree, lines in sources:
        imports += (node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom))
        for name, written in (part for node in tree.body for part in _as_placed(node, lines, file)):
            if name in taken:
                continue
            if _is_test(written[0]):
                tests |= {name: written} if _asserts(written[0]) else {}
            elif "." in name:
                members[name] = written
            elif written not in support:
                support.append(written)
    known = ast.parse(f"import pytest, unittest\n{_CASES.get(file.base, '')}\n{importing}").body
    return WrittenTests(tests, support, [*imports, *known], members, file.base)
