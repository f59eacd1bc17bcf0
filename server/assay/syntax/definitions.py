"""The index of a source file: each definition and top-level statement, with what it binds and what it mentions.

Selecting tests by names rests on this. Comments and layout change no digest.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from assay.syntax.mentions import (
    MentionScan,
    Tokens,
    import_mentions,
    imported_by,
    root_name,
    short_digest,
    token,
)
from assay.syntax.symbols import FunctionNode, body_without_docstring, first_line, parse

Kind = Literal["function", "class", "import", "statement"]

BY_REFLECTION, BY_INSPECTION = "(reflection)", "(inspection)"
"""A class that finds members by computed names, and one whose docstrings or hints it or a decorator reads."""

_PLAIN_DECORATOR = re.compile(
    r"(\w+\.)*(staticmethod|classmethod|(cached_)?property|[gs]etter|deleter|overload|override|final|abstractmethod"
    r"|(async)?contextmanager|fixture|mark\.\w+|skip(If|Unless)?|expectedFailure)"
)
"""These read neither the docstring nor the hints of a function, and register it nowhere."""
_READS_SURFACE = frozenset({"__doc__", "__annotations__", "getdoc", "get_type_hints", "signature"})


class Definition(NamedTuple):
    name: str
    """Unique in its file, as in `Cart.total`, `Cart.rate =` or `import json`."""
    kind: Kind
    owner: str
    """The name of the class that it is a member of, if any."""
    binds: tuple[str, ...]
    first: int
    last: int
    header: str
    """The digest of what runs at import."""
    surface: str = ""
    """Of its docstring and type hints, which only code that inspects it can see."""
    body: str = ""
    """Of what runs when it is called."""
    at_import: Tokens = frozenset()
    in_hints: Tokens = frozenset()
    in_body: Tokens = frozenset()
    acts: bool = False
    """Running it may change more than the names that it binds."""
    decorator: Literal["", "plain", "fixture", "other"] = ""
    sources: tuple[str, ...] = ()
    """Of an import, its package and module. Of a class, the packages of its bases, and the two marks above."""


@dataclass(frozen=True, eq=False)
class Index:
    definitions: Sequence[Definition]
    exports: Sequence[str] | None = None
    """The strings in `__all__`, if the file has one."""
    has_effects: bool = False
    """A top-level statement does nothing but act on something else, as `os.environ[name] = value` does."""

    @cached_property
    def by_name(self) -> dict[str, Definition]:
        return {definition.name: definition for definition in self.definitions}

    @cached_property
    def mentions(self) -> Tokens:
        return frozenset[int]().union(
            *(part for d in self.definitions for part in (d.at_import, d.in_hints, d.in_body))
        )

    @cached_property
    def names(self) -> frozenset[str]:
        """Those that the module binds."""
        return frozenset(name for d in self.definitions if not d.owner for name in d.binds)

    @cached_property
    def stars(self) -> list[str]:
        """The modules of which it imports every name, each by as much of its dotted name as the import gives."""
        return [definition.sources[1] for definition in self.definitions if definition.binds == ("*",)]

    @cached_property
    def makes_objects(self) -> bool:
        """Whether it calls something as it is imported, apart from making classes and decorating functions."""
        return any(definition.kind == "statement" and definition.acts for definition in self.definitions)

    def at(self, line: int) -> list[Definition]:
        """The innermost definitions on a line. One import of several names is several of them."""
        found = [definition for definition in self.definitions if definition.first <= line <= definition.last]
        return [definition for definition in found if definition.owner] or found


def _statements(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in body:
        yield node
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            yield from _statements(getattr(node, block, ()))


def _callee(decorator: ast.expr) -> ast.expr:
    return decorator.func if isinstance(decorator, ast.Call) else decorator


def _sort_of(decorators: Sequence[ast.expr]) -> Literal["", "plain", "fixture", "other"]:
    names = [ast.unparse(_callee(decorator)) for decorator in decorators]
    if any(name.endswith("fixture") for name in names):
        return "fixture"
    return "other" if not all(map(_PLAIN_DECORATOR.fullmatch, names)) else "plain" if names else ""


def _arguments_of(decorators: Sequence[ast.expr]) -> list[ast.AST]:
    return [part for one in decorators if isinstance(one, ast.Call) for part in (*one.args, *one.keywords)]


def _altered(node: ast.stmt) -> list[ast.expr]:
    """What a statement acts on without binding it: `a` in `a[0] = 1`, `a.b += 1` and `a.append(1)`."""
    targets: list[ast.expr] = [*getattr(node, "targets", ()), *filter(None, [getattr(node, "target", None)])]
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return [node.value.func]
    return [target for target in targets if isinstance(target, ast.Attribute | ast.Subscript)]


class _Indexer:
    def __init__(self, tree: ast.Module) -> None:
        imports = (node for node in _statements(tree.body) if isinstance(node, ast.Import | ast.ImportFrom))
        self._imports = dict(imported_by(node, alias) for node in imports for alias in node.names)
        self._counts: Counter[str] = Counter()
        self._reflection: set[str] = set()
        self.index = Index([])
        self._found: list[Definition] = []
        if (docstring := ast.get_docstring(tree, clean=False)) is not None:
            first = tree.body[0]
            self._add(
                Definition(
                    "__doc__ =", "statement", "", ("__doc__",), *_span(first), short_digest([docstring])
                )
            )
        self._block(body_without_docstring(tree), "", ())
        self.index = replace(self.index, definitions=self._found)

    def _scan(self, nodes: Iterable[ast.AST | None], hints: bool = False) -> MentionScan:
        scan = MentionScan(self._imports, nodes, hints)
        if scan.reflects:
            self._reflection.add(BY_REFLECTION)
        if not _READS_SURFACE.isdisjoint(text.lstrip(".") for text in scan.mentions):
            self._reflection.add(BY_INSPECTION)
        return scan

    def _add(self, definition: Definition, conditions: Sequence[str] = ()) -> None:
        """What lies under an `if` or a `try` depends on its condition, which is known by a made-up name."""
        name = f"{definition.owner}.{definition.name}" if definition.owner else definition.name
        self._counts[name] += 1
        self._found.append(
            definition._replace(
                name=name if self._counts[name] == 1 else f"{name} #{self._counts[name]}",
                header=short_digest([definition.header, *conditions]) if conditions else definition.header,
                at_import=definition.at_import.union(token(one.partition(":")[0]) for one in conditions),
            )
        )

    def _block(self, body: Iterable[ast.stmt], owner: str, conditions: tuple[str, ...]) -> None:
        for node in body:
            if isinstance(node, FunctionNode):
                self._add(self._function(node, owner), conditions)
            elif isinstance(node, ast.ClassDef) and not owner:
                self._class(node, conditions)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    self._add(self._import(node, alias, owner), conditions)
            elif isinstance(node, ast.If):
                self._conditional(node, [node.test], [node.body, node.orelse], owner, conditions)
            elif isinstance(node, ast.Try):
                blocks = [
                    node.body,
                    *(handler.body for handler in node.handlers),
                    node.orelse,
                    node.finalbody,
                ]
                self._conditional(
                    node, [handler.type for handler in node.handlers], blocks, owner, conditions
                )
            elif not isinstance(node, ast.Pass):
                self._add(self._statement(node, owner), conditions)

    def _conditional(
        self,
        node: ast.If | ast.Try,
        tests: Sequence[ast.expr | None],
        blocks: Sequence[list[ast.stmt]],
        owner: str,
        conditions: tuple[str, ...],
    ) -> None:
        # Whether a `try` gets to its handlers turns on everything that it tries.
        scan = self._scan([*tests, *(node.body if isinstance(node, ast.Try) else ())])
        name, last = f"condition {scan.digest}", max(node.lineno, first_line(node.body[0]) - 1)
        binds = (name, *(scan.stored if isinstance(node, ast.If) else ()))
        definition = Definition(name, "statement", owner, binds, node.lineno, last, scan.digest)
        self._add(definition._replace(at_import=scan.tokens, acts=scan.acts), conditions)
        for number, block in enumerate(blocks):
            self._block(block, owner, (*conditions, f"{name}:{number}"))

    def _function(self, node: FunctionNode, owner: str) -> Definition:
        arguments, sort = node.args, _sort_of(node.decorator_list)
        groups = [
            arguments.posonlyargs,
            arguments.args,
            [arguments.vararg],
            arguments.kwonlyargs,
            [arguments.kwarg],
        ]
        given = self._scan([*arguments.defaults, *arguments.kw_defaults, *_arguments_of(node.decorator_list)])
        decorators = self._scan(map(_callee, node.decorator_list), hints=True)
        annotations = [argument.annotation for group in groups for argument in group if argument]
        hints = self._scan([*annotations, node.returns, *getattr(node, "type_params", ())], hints=True)
        body = self._scan(body_without_docstring(node))
        names = repr([[argument.arg for argument in group if argument] for group in groups])
        surface = short_digest([hints.digest, ast.get_docstring(node, clean=False) or ""])
        header = [type(node).__name__, names, given.digest, decorators.digest, str(body.yields)]
        at_import = given.tokens | decorators.tokens
        if sort == "other":
            header, at_import = [*header, surface], at_import | hints.tokens
        return Definition(
            *(
                node.name,
                "function",
                owner,
                (node.name,),
                *_span(node),
                short_digest(header),
                surface,
                body.digest,
            ),
            *(at_import, hints.tokens, body.tokens, sort == "other" or given.acts, sort),
        )

    def _class(self, node: ast.ClassDef, conditions: tuple[str, ...]) -> None:
        place, self._reflection = len(self._found), set()
        parts = [*node.bases, *node.keywords, *node.decorator_list, *getattr(node, "type_params", ())]
        scan = self._scan(parts, hints=True)
        header = Definition(node.name, "class", "", (node.name,), *_span(node), scan.digest)
        self._add(
            header._replace(surface=short_digest([ast.get_docstring(node, clean=False) or ""])), conditions
        )
        self._block(body_without_docstring(node), self._found[place].name, ())
        sort, members = _sort_of(node.decorator_list), self._found[place + 1 :]
        packages = {
            self._imports[root].package for root in map(root_name, node.bases) if root in self._imports
        }
        packages |= self._reflection | ({BY_INSPECTION} if sort == "other" or node.keywords else set[str]())
        self._found[place] = self._found[place]._replace(
            at_import=self._found[place].at_import | scan.tokens,
            acts=bool(node.bases or node.keywords)
            or sort == "other"
            or any(member.acts for member in members),
            decorator=sort,
            sources=tuple(sorted(packages - {"", "typing", "abc"})),
        )

    def _import(self, node: ast.Import | ast.ImportFrom, alias: ast.alias, owner: str) -> Definition:
        bound, source = imported_by(node, alias)
        module = (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
        header = short_digest([module, alias.name, str(getattr(node, "level", 0))])
        name = f"import {bound}" if bound not in ("*", source.package) else f"import {bound} of {module}"
        return Definition(name, "import", owner, (bound,), *_span(node), header)._replace(
            at_import=frozenset(map(token, import_mentions(node, alias))),
            acts=True,
            sources=(source.package, module),
        )

    def _statement(self, node: ast.stmt, owner: str) -> Definition:
        scan, altered = self._scan([node]), _altered(node)
        roots = [root_name(part) for part in altered if not isinstance(part, ast.Name)]
        own = [node.name] if isinstance(node, ast.ClassDef) else scan.stored
        binds = tuple(dict.fromkeys([*own, *(root for root in roots if root and root not in self._imports)]))
        if binds == ("__all__",) and not owner:
            constants = (inner.value for inner in ast.walk(node) if isinstance(inner, ast.Constant))
            names = [value for value in constants if isinstance(value, str)]
            self.index = replace(self.index, exports=[*(self.index.exports or ()), *names])
            scan.mentions -= {f"{prefix}{name}" for name in names for prefix in (".", "module ", "named ")}
        if not owner and any(
            root_name(part) != "pytest" and root_name(part) not in binds for part in altered
        ):
            self.index = replace(self.index, has_effects=True)
        is_simple = binds and not altered and isinstance(node, ast.Assign | ast.AnnAssign | ast.ClassDef)
        name = f"{binds[0]} =" if is_simple else f"statement {scan.digest}"
        acts = scan.acts or bool(altered) or not isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr)
        return Definition(name, "statement", owner, binds, *_span(node), scan.digest)._replace(
            at_import=scan.tokens, acts=acts
        )


def _span(node: ast.stmt) -> tuple[int, int]:
    return first_line(node), node.end_lineno or node.lineno


def index_of(text: str) -> Index | None:
    """None if the text does not parse."""
    try:
        return _Indexer(tree).index if (tree := parse(text)) else None
    except RecursionError:
        return None
