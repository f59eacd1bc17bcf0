"""The index of a source file: each definition and top-level statement, with what it binds and what it mentions.

Selecting tests by names rests on this. A *mention* is a token for one way in which code can refer to a name:

    total            a plain name, which means the file's own `total`
    .total           an attribute, or a string, which may mean any `total`
    cart.total       `total` taken from a module called `cart`, by an import or through one
    @total           a value that comes from an import, and is handed on and not just called
    @.total          any other value that is handed on. Whoever gets it can read its docstring and its hints.
    module cart      an import of a module called `cart`
    *                `globals()` and the like, which reach every name of the file

Nothing is resolved further, which errs towards running a test. Tokens are kept as checksums, so that the store
holds no string of the source. Comments and layout change no digest.
"""

import ast
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from assay.syntax.symbols import FunctionNode, body_without_docstring, first_line, parse

Tokens = frozenset[int]
Kind = Literal["function", "class", "import", "statement"]

BY_REFLECTION, BY_INSPECTION = "(reflection)", "(inspection)"
"""A class that finds members by computed names, and one whose docstrings or hints it or a decorator reads."""

_DOTTED = re.compile(r"[^\W\d][\w.:]*")
_WORD = re.compile(r"[^\W\d]\w*")
_PLAIN_DECORATOR = re.compile(
    r"(\w+\.)*(staticmethod|classmethod|(cached_)?property|[gs]etter|deleter|overload|override|final|abstractmethod"
    r"|(async)?contextmanager|fixture|mark\.\w+|skip(If|Unless)?|expectedFailure)"
)
"""These read neither the docstring nor the hints of a function, and register it nowhere."""
_REFLECTION = frozenset({"getattr", "hasattr", "dir", "vars", "__dict__", "getmembers"})
_READS_SURFACE = frozenset({"__doc__", "__annotations__", "getdoc", "get_type_hints", "signature"})
_TAKES_A_CLASS = frozenset({"isinstance", "issubclass", "cast", "super", "raises", "TypeVar"})
"""These are given a class, and inspect nothing of it."""
_RUNS_TEXT = ("eval", "exec")
_LEAVES = (ast.expr_context, ast.operator, ast.cmpop, ast.boolop, ast.unaryop)


def token(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _digest(parts: Iterable[str]) -> str:
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=6).hexdigest()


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


class _Import(NamedTuple):
    package: str
    """Empty for a relative import."""
    name: str
    """The last part of what it imports."""
    is_module: bool


def _statements(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in body:
        yield node
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            yield from _statements(getattr(node, block, ()))


def _imported(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> tuple[str, _Import]:
    """The name that one part of an import binds, and what that stands for."""
    if isinstance(node, ast.ImportFrom):
        package = "" if node.level else (node.module or "").partition(".")[0]
        return alias.asname or alias.name, _Import(package, alias.name, False)
    package, last = alias.name.partition(".")[0], alias.name.rpartition(".")[2]
    return alias.asname or package, _Import(package, last if alias.asname else package, True)


def _import_mentions(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> list[str]:
    module = (node.module or "") if isinstance(node, ast.ImportFrom) else ""
    found = [f"module {part}" for part in (*module.split("."), *alias.name.split(".")) if part]
    if isinstance(node, ast.ImportFrom):
        # `from . import name` does not say which package it is in.
        found.append(f"{module.rpartition('.')[2] or '^'}.{alias.name}")
    return found


def _root(node: ast.AST) -> str:
    """The `a` of `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _reaches_own_names(node: ast.AST) -> bool:
    """Text that is run with no namespace of its own does, and so does the module that is looked up by its name."""
    match node:
        case ast.Call(ast.Name(name), [_] | [_, ast.Constant(None), *_]) if name in _RUNS_TEXT:
            return True
        case ast.Subscript(_, ast.Name("__name__" | "__package__")):
            return True
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name), [ast.Name("__name__" | "__package__"), *_]):
            return name in ("get", "import_module", "__import__")
        case _:
            return False


class _Scan:
    """One walk over some code, which gives its digest and its mentions."""

    def __init__(
        self, imports: dict[str, _Import], nodes: Iterable[ast.AST | None], hints: bool = False
    ) -> None:
        self._imports, self._is_hints = imports, hints
        self._parts: list[str] = []
        self.mentions: set[str] = set()
        self.stored: list[str] = []
        self.acts = self.reflects = self.yields = False
        for node in nodes:
            self._visit(node, not hints)

    @property
    def digest(self) -> str:
        return _digest(self._parts)

    @property
    def tokens(self) -> Tokens:
        return frozenset(map(token, self.mentions))

    def _visit(self, node: Any, handed_on: bool = True) -> None:
        kind: type = type(node)  # pyright: ignore[reportUnknownVariableType]
        if kind is list:
            self._parts.append(str(len(node)))
            for item in node:
                self._visit(item, handed_on)
        elif kind is ast.Name:
            self._name(node, handed_on)
        elif kind is ast.Attribute:
            self._attribute(node, handed_on)
        elif kind is ast.Constant:
            self._constant(node.value)
        elif kind is ast.Call:
            self._call(node)
        elif not isinstance(node, ast.AST):
            self._parts.append(str(node))
        else:
            self._parts.append(kind.__name__)
            if not isinstance(node, _LEAVES):
                self._other(node, handed_on)

    def _other(self, node: ast.AST, handed_on: bool) -> None:
        handed_on = handed_on if isinstance(node, ast.Tuple | ast.keyword) else not self._is_hints
        if isinstance(node, ast.Import | ast.ImportFrom):
            self.mentions.update(text for alias in node.names for text in _import_mentions(node, alias))
            self.stored += (_imported(node, alias)[0] for alias in node.names)
        elif isinstance(node, FunctionNode | ast.ClassDef):
            self.stored.append(node.name)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            self.mentions.add(node.target.id)
        elif _reaches_own_names(node):
            self.mentions.add("*")
        elif isinstance(node, ast.Yield | ast.YieldFrom):
            self.yields = True
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
            # Putting a module into a namespace, as for doctests, reads none of its names.
            module = self._imports.get(node.value.id) if isinstance(node.value, ast.Name) else None
            handed_on = not (module and module.is_module)
        # What is subscripted or unpacked is a container, and so neither a module nor a function.
        is_unpacked = isinstance(node, ast.Subscript | ast.Starred) or (
            isinstance(node, ast.keyword) and not node.arg
        )
        for field in node._fields:
            self._visit(getattr(node, field, None), handed_on and not (is_unpacked and field == "value"))

    def _name(self, node: ast.Name, handed_on: bool) -> None:
        self._parts.append(name := node.id)
        if isinstance(node.ctx, ast.Store):
            self.stored.append(name)
            return
        self.mentions.add(name)
        if isinstance(node.ctx, ast.Del):
            self.stored.append(name)
        elif handed_on:
            self.mentions.add(f"@{self._imports[name].name}" if name in self._imports else f"@.{name}")
        if name == "globals" or (handed_on and name in _RUNS_TEXT):
            self.mentions.add("*")

    def _module_name(self, node: ast.AST) -> str | None:
        """The last part of a dotted name that starts with an import."""
        if isinstance(node, ast.Name):
            return self._imports[node.id].name if node.id in self._imports else None
        return node.attr if isinstance(node, ast.Attribute) and _root(node) in self._imports else None

    def _attribute(self, node: ast.Attribute, handed_on: bool) -> None:
        self._parts += ".", node.attr
        self.mentions.add(f".{node.attr}")
        if module := self._module_name(node.value):
            self.mentions.add(f"{module}.{node.attr}")
        if handed_on and isinstance(node.ctx, ast.Load):
            self.mentions.add(f"@{node.attr}" if module else f"@.{node.attr}")
        self.reflects = self.reflects or node.attr in _REFLECTION
        self._visit(node.value, node.attr.startswith("__") and node.attr != "__file__")

    def _constant(self, value: object) -> None:
        self._parts.append(hex(value) if type(value) is int else repr(value))
        if not isinstance(value, str):
            return
        if self._is_hints or "import " in value:  # A forward reference, or a program for a child process.
            words = _WORD.findall(value)
            self.mentions.update(words, (f".{word}" for word in words))
        elif len(value) < 200 and _DOTTED.fullmatch(value):
            parts = value.replace(":", ".").split(".")
            self.mentions.update(f".{part}" for part in parts)
            self.mentions.update(f"{module}.{name}" for module, name in pairwise(parts))
            self.mentions.update((f"module {parts[0]}", f"module {parts[-1]}"))

    def _call(self, node: ast.Call) -> None:
        self._parts += "Call", str(len(node.args))
        if _reaches_own_names(node):
            self.mentions.add("*")
        self.acts = True
        self._visit(node.func, False)
        arguments, second = node.args, node.args[1] if len(node.args) > 1 else None
        if isinstance(second, ast.Constant) and isinstance(second.value, str) and second.value.isidentifier():
            # As in `getattr(module, "name")` and `setattr(module, "name", value)`, which reach that one name.
            if module := self._module_name(arguments[0]):
                self.mentions.add(f"{module}.{second.value}")
                self._visit(arguments[0], False)
                arguments = arguments[1:]
        elif isinstance(node.func, ast.Name) and node.func.id in _REFLECTION:
            self.reflects = True
        callee = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
        self._visit([*arguments, *node.keywords], callee not in _TAKES_A_CLASS)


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
        self._imports = dict(_imported(node, alias) for node in imports for alias in node.names)
        self._counts: Counter[str] = Counter()
        self._reflection: set[str] = set()
        self.index = Index([])
        self._found: list[Definition] = []
        if (docstring := ast.get_docstring(tree, clean=False)) is not None:
            first = tree.body[0]
            self._add(
                Definition("__doc__ =", "statement", "", ("__doc__",), *_span(first), _digest([docstring]))
            )
        self._block(body_without_docstring(tree), "", ())
        self.index = replace(self.index, definitions=self._found)

    def _scan(self, nodes: Iterable[ast.AST | None], hints: bool = False) -> _Scan:
        scan = _Scan(self._imports, nodes, hints)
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
                header=_digest([definition.header, *conditions]) if conditions else definition.header,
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
        surface = _digest([hints.digest, ast.get_docstring(node, clean=False) or ""])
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
                _digest(header),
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
        self._add(header._replace(surface=_digest([ast.get_docstring(node, clean=False) or ""])), conditions)
        self._block(body_without_docstring(node), self._found[place].name, ())
        sort, members = _sort_of(node.decorator_list), self._found[place + 1 :]
        packages = {self._imports[root].package for root in map(_root, node.bases) if root in self._imports}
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
        bound, source = _imported(node, alias)
        module = (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
        header = _digest([module, alias.name, str(getattr(node, "level", 0))])
        name = f"import {bound}" if bound not in ("*", source.package) else f"import {bound} of {module}"
        return Definition(name, "import", owner, (bound,), *_span(node), header)._replace(
            at_import=frozenset(map(token, _import_mentions(node, alias))),
            acts=True,
            sources=(source.package, module),
        )

    def _statement(self, node: ast.stmt, owner: str) -> Definition:
        scan, altered = self._scan([node]), _altered(node)
        roots = [_root(part) for part in altered if not isinstance(part, ast.Name)]
        own = [node.name] if isinstance(node, ast.ClassDef) else scan.stored
        binds = tuple(dict.fromkeys([*own, *(root for root in roots if root and root not in self._imports)]))
        if binds == ("__all__",) and not owner:
            constants = (inner.value for inner in ast.walk(node) if isinstance(inner, ast.Constant))
            names = [value for value in constants if isinstance(value, str)]
            self.index = replace(self.index, exports=[*(self.index.exports or ()), *names])
            scan.mentions -= {f"{prefix}{name}" for name in names for prefix in (".", "module ")}
        if not owner and any(_root(part) != "pytest" and _root(part) not in binds for part in altered):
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
