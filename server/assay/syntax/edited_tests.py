"""What a change does to tests: which it adds, and which expectations it edits."""

import ast
import doctest
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from assay.core.change import Change, FileChange
from assay.core.results import TestId, TestResult
from assay.core.text import hunks, split_lines, words_in
from assay.syntax.statement_diff import (
    Changed,
    Definition,
    SourceDiff,
    bound_names,
    imports,
    own_lines,
    source_diffs,
)
from assay.syntax.symbols import FunctionNode, body_without_docstring, function_named, functions, parse

_STEERING_NAMES = ("pytest", "setup", "setUp", "collect_")
_MISSING_NAME = re.compile(
    r"ImportError|ModuleNotFoundError|AttributeError|NameError|unexpected keyword argument|is not installed"
)
_TOKEN = re.compile(r"\w+|\S")


@dataclass(frozen=True)
class EditedTest:
    """Some lines of a test, before and after."""

    path: str
    line: int
    old: str
    new: str


def examples(text: str) -> dict[str, list[tuple[str, str, object]]]:
    """The doctest examples of each definition in a file, by its bare name. "" is the module."""
    tree = parse(text) if ">>>" in text else None
    found: dict[str, list[tuple[str, str, object]]] = {}
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, Definition | ast.Module) and ">>>" in (
            docstring := ast.get_docstring(node) or ""
        ):
            try:
                parsed = [
                    (e.source, e.want, e.options) for e in doctest.DocTestParser().get_examples(docstring)
                ]
            except ValueError:
                parsed = [(docstring, "", None)]
            found.setdefault(getattr(node, "name", ""), []).extend(parsed)
    return found


def touches_examples(change: SourceDiff) -> bool:
    """A cheap test that spares parsing every docstring of a large file."""

    def blocks(text: str) -> list[str]:
        return re.findall(
            r">>>.*(?:\r?\n[ \t]*\S.*)*?(?=\"\"\"|'''|\r?\n[ \t]*(?:\r?\n|\"\"\"|''')|\Z)", text
        )

    return blocks(change.old) != blocks(change.new)


def edited_tests(change: SourceDiff) -> set[str]:
    """The bare names of tests and doctests that the edit wrote or altered."""
    names = {
        name.rpartition(".")[2] for name in change.functions if name.rpartition(".")[2].startswith("test")
    }
    if change.comparable and touches_examples(change):
        before = examples(change.old)
        names |= {
            name or PurePosixPath(change.path).stem
            for name, found in examples(change.new).items()
            if found != before.get(name)
        }
    return names


def only_adds_tests(change: SourceDiff) -> bool:
    def is_fresh(name: str) -> bool:
        return name != "*" and not re.search(rf"\b{re.escape(name)}\b", change.old)

    def is_import(changed: Changed) -> bool:
        return isinstance(changed.node, ast.Import | ast.ImportFrom) and not changed.node.col_offset

    def is_addition(node: ast.AST) -> bool:
        names = bound_names(node)
        fresh = all(map(is_fresh, names))
        steers = any(name.startswith(_STEERING_NAMES) for name in names)
        autouse = isinstance(node, Definition) and "autouse" in "".join(map(ast.unparse, node.decorator_list))
        return bool(names) and fresh and not steers and not autouse

    added = {c.scope.inside(c.node).name for c in change.written if isinstance(c.node, Definition) and c.new}
    tops = [
        changed for changed in change.written if changed.scope.name not in added and not is_import(changed)
    ]
    fine = all(not c.scope.in_function and is_addition(c.node) for c in tops)
    before, after = imports(change.old), imports(change.new)
    gained = (name for name, _ in after - before)
    imports_more = before <= after and all(
        is_fresh(name) and (name == "pytest" or not name.startswith(_STEERING_NAMES)) for name in gained
    )
    return (
        change.comparable
        and fine
        and imports_more
        and all(map(is_import, (*change.removed, *change.replaced)))
    )


def edited_examples(change: SourceDiff) -> Iterator[tuple[str, EditedTest]]:
    """The docstring examples that now want something else, each with the name of its owner."""
    after = examples(change.new) if change.comparable and touches_examples(change) else {}
    for owner, now in after.items():
        for source, want, options in (before := examples(change.old).get(owner, [])):
            others = [example for example in now if example[0] == source and example not in before]
            if others and (source, want, options) not in now:
                line = change.new[: max(change.new.find(source.partition("\n")[0]), 0)].count("\n") + 1
                edit = EditedTest(change.path, line, f">>> {source}{want}", f">>> {source}{others[0][1]}")
                yield f"the docstring of {owner or change.path}", edit


def reaches_out(change: SourceDiff) -> bool:
    """Whether what a test file gains could outlast its own tests: it runs on import, or patches what is imported."""
    imported = {name.partition(".")[0] for name, _ in imports(change.new)}
    for changed in change.written:
        if not (changed.scope.in_function or bound_names(changed.node) or isinstance(changed.node, ast.If)):
            return True
        text = "" if isinstance(changed.node, Definition) else ast.unparse(changed.node)
        patched = re.match(
            r"(?:setattr\(|del )?(\w+)[.,\[][^=(]*(?:=|$|\.(?:update|append|clear|pop|add)\()", text
        )
        if patched and patched[1] in imported:
            return True
    return False


def _defined(text: str) -> set[str]:
    """Whatever a module names: its definitions, their parameters and attributes, and its variables."""
    nodes = list(ast.walk(parse(text) or ast.Pass()))
    stored = (node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store))
    return {
        *(node.name for node in nodes if isinstance(node, Definition)),
        *(node.arg for node in nodes if isinstance(node, ast.arg)),
        *(str(getattr(node, "id", None) or getattr(node, "attr", "")) for node in stored),
    }


class Expectations:
    """The tests of a change's base, beside what became of them.

    `files` are the changed tests and whatever they rest on, and `modules` are all the files that hold tests.
    """

    def __init__(self, change: Change, files: Sequence[FileChange], modules: Collection[str]) -> None:
        self._change, self._files, self._modules = change, files, modules
        self._sources = {source.path: source for source in source_diffs(change, "test")}
        self._moved = {file.old_path: file.path for file in change.files}
        self._gone, self._fresh = set[str](), set[str]()
        for source in source_diffs(change, "code"):
            old, new = _defined(source.old), _defined(source.new)
            self._gone |= old - new
            self._fresh |= new - old
        for file in change.having("code"):
            self._gone.update(words_in(file.old_path) if file.status != "added" else ())
            self._fresh.update(words_in(file.path) if file.status != "deleted" else ())

    def _is_same(self, old: ast.AST, new: ast.AST) -> bool:
        """But for names that the code renamed, and the modules that they are reached through."""

        def tokens(node: ast.AST) -> list[str]:
            return _TOKEN.findall(ast.unparse(node))

        before, after = tokens(old), tokens(new)
        return all(
            {*before[i:j]} <= {*self._gone, "."} and {*after[k:m]} <= {*self._fresh, "."}
            for i, j, k, m in hunks(before, after)
        )

    def _node(self, text: str | None, name: str) -> FunctionNode | None:
        function = function_named(text or "", name)
        return function and function.node

    def _same_test(self, old: FunctionNode, new: FunctionNode) -> bool:
        def essence(node: FunctionNode) -> ast.AST:
            body = [s for s in body_without_docstring(node) if not isinstance(s, ast.Import | ast.ImportFrom)]
            parameters = [ast.Name(parameter.arg) for parameter in node.args.args]
            return ast.Module([*map(ast.Expr, [*node.decorator_list, *parameters]), *body], [])

        return self._is_same(essence(old), essence(new))

    def successor(self, test: TestId) -> tuple[str, str] | None:
        """The file and the name of the head's test that stands for this one, even if it was renamed or moved."""
        path = self._moved.get(test.path, test.path)
        old = self._node(self._change.base.get(test.path) if test.path.endswith(".py") else None, test.name)
        if not old or self._node(self._change.head.get(path), test.name):
            return (path, test.name) if self._change.head.has(path) else None
        for source in self._sources.values():
            for function in functions(source.new):
                new = function.node and not function_named(source.old, function.name) and function.node
                if new and new.name.startswith("test") and self._same_test(old, new):
                    return source.path, function.name
        return None

    def is_inherited(self, test: TestId) -> bool:
        """Whether a test of the head is one of the base's, but for names that the code renamed."""
        source = self._sources.get(test.path)
        if not source or not (new := self._node(source.new, test.name)):
            return False
        same_name = self._node(source.old, test.name)
        gone = [f.node for f in functions(source.old) if f.node and not function_named(source.new, f.name)]
        return any(self._same_test(old, new) for old in ([same_name] if same_name else gone))

    def old_source(self, test: TestId) -> str:
        return self._source(self._change.base.get(test.path) or "", test.name)[1]

    def _source(self, text: str, name: str) -> tuple[int, str]:
        function = function_named(text, name)
        return (
            (function.start, "".join(split_lines(text)[function.start - 1 : function.end]))
            if function
            else (1, "")
        )

    def edit_of(self, test: TestResult) -> EditedTest | None:
        """In the test itself, or else in the fixtures, helpers and data that it may rest on."""
        path, name = self.successor(test.id) or test.id.function
        if path in self._sources:
            texts = self._change.base.get(test.path) or "", self._sources[path].new
            old, new = self._node(texts[0], test.id.name), self._node(texts[1], name)
            if old and new and not self._same_test(old, new):
                start, source = self._source(texts[1], name)
                return _first_edit(path, start, self.old_source(test.id), source)
        for file in sorted(self._files, key=lambda file: file.path != path):
            if (file.path == path or file.path not in self._modules) and (
                edit := self._support_edit(file.path)
            ):
                return edit
        return None

    def any_edit_of(self, test: TestResult) -> EditedTest | None:
        """In the test's own text, even if it only puts one name in place of another."""
        path, name = self.successor(test.id) or test.id.function
        if path not in self._sources or not self._node(self._sources[path].new, name):
            return None
        start, source = self._source(self._sources[path].new, name)
        return _first_edit(path, start, self.old_source(test.id), source)

    def _support_edit(self, path: str) -> EditedTest | None:
        if not (source := self._sources.get(path)):
            sides = (side.read(path) or b"" for side in (self._change.base, self._change.head))
            return _first_edit(path, 1, *(data.decode(errors="replace") for data in sides))

        def support(changes: list[Changed]) -> list[ast.AST]:
            named = ((c.node, c.scope.inside(c.node).name.rpartition(".")[2]) for c in changes)
            return [
                n
                for n, name in named
                if not (name.startswith("test") or isinstance(n, ast.Import | ast.ImportFrom))
            ]

        old, new = support([*source.replaced, *source.removed]), support(source.written)
        if len(old) == len(new) and all(map(self._is_same, old, new)):
            return None
        if path in self._modules and only_adds_tests(source):
            return None
        shown = (
            "\n".join(ast.unparse(node).partition("\n")[0] for node in nodes[:10]) for nodes in (old, new)
        )
        return EditedTest(path, own_lines(new[0])[0] if new else 1, *shown)

    def follows_a_rename(self, test: TestResult) -> bool:
        """For a test whose expectations stand: it failed for a name that the code no longer has."""
        named = self._gone.intersection(words_in(test.message))
        return bool(_MISSING_NAME.search(test.message) and named)


def _first_edit(path: str, start: int, old: str, new: str) -> EditedTest | None:
    before, after = split_lines(old), split_lines(new)
    if not (changed := list(hunks(before, after))):
        return None
    was, now = (
        "".join(line for hunk in changed for line in lines[hunk[at] : hunk[at + 1]])
        for lines, at in ((before, 0), (after, 2))
    )
    return EditedTest(path, start + changed[0][2], was[:2000], now[:2000])
