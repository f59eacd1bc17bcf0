"""Edits outside function bodies, seeded in a real project. Most break something, and some do not."""

import ast
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from assay.core.roles import is_test_file
from assay.core.text import LineIndex


@dataclass(frozen=True)
class Edit:
    kind: str
    path: str
    label: str
    text: str | None
    """The file's new text. None deletes it."""


class _File:
    def __init__(self, root: Path, path: str) -> None:
        self.path, self.text = path, (root / path).read_text()
        self.tree, self._index = ast.parse(self.text), LineIndex(self.text)
        self.classes = [node for node in self.tree.body if isinstance(node, ast.ClassDef)]
        bodies = chain(self.tree.body, *(node.body for node in self.classes))
        self.functions = [node for node in bodies if isinstance(node, ast.FunctionDef)]

    def replaced(self, kind: str, node: ast.expr | ast.stmt, new: str) -> Edit:
        lines = self._index.lines
        before = (
            "".join(lines[: node.lineno - 1]) + lines[node.lineno - 1].encode()[: node.col_offset].decode()
        )
        last = node.end_lineno or node.lineno
        after = lines[last - 1].encode()[node.end_col_offset :].decode() + "".join(lines[last:])
        label = f"{node.lineno}:{node.col_offset} {' '.join(new.split())[:50]}"
        return Edit(kind, self.path, label, before + new + after)

    def other_constants(self, kind: str, within: ast.AST | None) -> Iterator[Edit]:
        constants = [node for node in ast.walk(within or ast.Pass()) if isinstance(node, ast.Constant)]
        for node in constants[:2]:
            match node.value:
                case bool() | None:
                    yield self.replaced(kind, node, repr(not node.value))
                case int() | float():
                    yield self.replaced(kind, node, repr(node.value + 1))
                case str():
                    yield self.replaced(kind, node, repr(f"{node.value}x"))
                case _:
                    pass


def _values(file: _File, kind: str, body: list[ast.stmt]) -> Iterator[Edit]:
    for node in body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            yield from file.other_constants(kind, node.value)


def _overrides(file: _File, methods: dict[str, set[str]]) -> Iterator[Edit]:
    """A subclass gains a method of its base, which does nothing."""
    for node in file.classes:
        inherited = set[str]().union(
            *(methods.get(ast.unparse(base).split(".")[-1], ()) for base in node.bases)
        )
        for name in sorted(inherited - methods[node.name])[:3]:
            last = ast.get_source_segment(file.text, node) or ""
            edit = file.replaced(
                "override", node, f"{last}\n\n    def {name}(self, *a, **k):\n        return None"
            )
            yield Edit(edit.kind, edit.path, f"{node.name}.{name}", edit.text)


def _in_code(file: _File, methods: dict[str, set[str]]) -> Iterator[Edit]:
    yield from _values(file, "constant", file.tree.body)
    yield from _overrides(file, methods)
    for node in file.classes:
        yield from _values(file, "class attribute", node.body)
    for function in file.functions:
        for default in (*function.args.defaults, *function.args.kw_defaults):
            yield from file.other_constants("default", default)
        for decorator in function.decorator_list:
            yield file.replaced("decorator", decorator, "(lambda function: function)")
    for node in file.tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield file.replaced("import", node, "pass")
    yield Edit("deleted file", file.path, "", None)


def _in_tests(file: _File) -> Iterator[Edit]:
    for function in file.functions:
        for decorator in (one for one in function.decorator_list if "fixture" in ast.unparse(one)):
            yield file.replaced("fixture", decorator, "pytest.fixture(scope='session')")
            yield file.replaced("fixture", decorator, "pytest.fixture(autouse=True)")
            yield from file.other_constants("fixture", function.body[-1])


def _new_files(root: Path, package: str, code: list[_File]) -> Iterator[Edit]:
    """A test file that takes a function away as it is imported, a package that hides a module, and a harmless one."""
    for file in code:
        module = file.path.removeprefix(package.removesuffix(Path(package).name))[:-3].replace("/", ".")
        for node in [node for node in file.tree.body if isinstance(node, ast.FunctionDef)][:1]:
            text = f"import {module}\n\n{module}.{node.name} = None\n"
            folder = next(name for name in ("tests", "test") if (root / name).is_dir())
            yield Edit("new file", f"{folder}/test_zz.py", f"{module}.{node.name}", text)
        if not file.path.endswith("__init__.py"):
            yield Edit("new file", f"{file.path[:-3]}/__init__.py", "", "")
            yield Edit("new file", f"{file.path[:-3]}_more.py", "", "LIMIT = 1\n")


def seeded_declarations(root: Path, package: str, seed: int) -> Iterator[Edit]:
    """The kinds take turns, and the edits of each come in a random order."""
    paths = sorted(
        file.relative_to(root).as_posix()
        for folder in (package, "tests", "test")
        for file in (root / folder).rglob("*.py")
    )
    code = [_File(root, path) for path in paths if path.startswith(package) and not is_test_file(path)]
    tests = [_File(root, path) for path in paths if not path.startswith(package)]
    methods = {
        node.name: {member.name for member in node.body if isinstance(member, ast.FunctionDef)}
        for file in code
        for node in file.classes
    }
    by_kind: defaultdict[str, list[Edit]] = defaultdict(list)
    edits = chain(
        *(_in_code(file, methods) for file in code), *map(_in_tests, tests), _new_files(root, package, code)
    )
    for edit in edits:
        by_kind[edit.kind].append(edit)
    for some in by_kind.values():
        random.Random(seed).shuffle(some)
    return (edit for turn in zip_longest(*by_kind.values()) for edit in turn if edit)
