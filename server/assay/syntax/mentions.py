"""The names that some code refers to. A *mention* is a token for one way in which code can refer to a name:

    total            a plain name, which means the file's own `total`
    .total           an attribute, or a string, which may mean any `total`
    cart.total       `total` taken from a module called `cart`, by an import or through one
    @total           a value that comes from an import, and is handed on and not just called
    @.total          any other value that is handed on. Whoever gets it can read its docstring and its hints.
    module cart      an import of a module called `cart`
    named shop.cart  a string that could be the full name of a module
    *                `globals()` and the like, which reach every name of the file

Nothing is resolved further, which errs towards running a test. Tokens are kept as checksums, so that the store
holds no string of the source.
"""

import ast
import re
import zlib
from collections.abc import Iterable
from hashlib import blake2b
from itertools import pairwise
from typing import Any, NamedTuple

from assay.syntax.symbols import FunctionNode

Tokens = frozenset[int]

_DOTTED = re.compile(r"[^\W\d][\w.:]*")
_WORD = re.compile(r"[^\W\d]\w*")
_REFLECTION = frozenset({"getattr", "hasattr", "dir", "vars", "__dict__", "getmembers"})
_TAKES_A_CLASS = frozenset({"isinstance", "issubclass", "cast", "super", "raises", "TypeVar"})
"""These are given a class, and inspect nothing of it."""
_RUNS_TEXT = ("eval", "exec")
_LEAVES = (ast.expr_context, ast.operator, ast.cmpop, ast.boolop, ast.unaryop)


def token(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def short_digest(parts: Iterable[str]) -> str:
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=6).hexdigest()


class ImportedName(NamedTuple):
    package: str
    """Empty for a relative import."""
    name: str
    """The last part of what it imports."""
    is_module: bool


def imported_by(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> tuple[str, ImportedName]:
    """The name that one part of an import binds, and what that stands for."""
    if isinstance(node, ast.ImportFrom):
        package = "" if node.level else (node.module or "").partition(".")[0]
        return alias.asname or alias.name, ImportedName(package, alias.name, False)
    package, last = alias.name.partition(".")[0], alias.name.rpartition(".")[2]
    return alias.asname or package, ImportedName(package, last if alias.asname else package, True)


def import_mentions(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> list[str]:
    module = (node.module or "") if isinstance(node, ast.ImportFrom) else ""
    found = [f"module {part}" for part in (*module.split("."), *alias.name.split(".")) if part]
    if isinstance(node, ast.ImportFrom):
        # `from . import name` does not say which package it is in.
        found.append(f"{module.rpartition('.')[2] or '^'}.{alias.name}")
    return found


def root_name(node: ast.AST) -> str:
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


class MentionScan:
    """One walk over some code, which gives its digest and its mentions."""

    def __init__(
        self, imports: dict[str, ImportedName], nodes: Iterable[ast.AST | None], hints: bool = False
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
        return short_digest(self._parts)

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
            self.mentions.update(text for alias in node.names for text in import_mentions(node, alias))
            self.stored += (imported_by(node, alias)[0] for alias in node.names)
        elif isinstance(node, FunctionNode | ast.ClassDef):
            self.stored.append(node.name)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            self.mentions.add(node.target.id)
        elif isinstance(node, ast.AnnAssign):
            self.mentions |= self._forward_references(node)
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

    def _forward_references(self, node: ast.AnnAssign) -> set[str]:
        is_alias = ast.unparse(node.annotation).endswith("TypeAlias")
        return MentionScan(self._imports, [node.value if is_alias else node.annotation], hints=True).mentions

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
        return node.attr if isinstance(node, ast.Attribute) and root_name(node) in self._imports else None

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
            self.mentions.update((f"module {parts[0]}", f"module {parts[-1]}", f"named {value}"))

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
