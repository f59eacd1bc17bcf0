"""Which functions to compare, and what their text says about the inputs to try."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from assay.core.roles import is_test_file
from assay.core.snapshot import Snapshot
from assay.core.task import Target
from assay.syntax.site import Site
from assay.syntax.statement_diff import SourceDiff, bound_names
from assay.syntax.symbols import Function, FunctionNode, body_without_docstring, functions, parse

_CONSTRUCTORS = ("__init__", "__post_init__")
_LONGEST_WORD = 40
_FOLLOWED = 2
"""How many names away from the function a constant may be."""


@dataclass(frozen=True)
class ComparedFunction:
    """A function that both versions have. `old` and `new` tell a worker where it is and how to call it."""

    name: str
    path: str
    lines: range
    """In the old text."""
    old: dict[str, Any]
    new: dict[str, Any]
    sites: tuple[Site, Site]
    """The old text and the new."""
    needed: frozenset[str]
    """The parameters that have no default."""
    constants: list[object]
    returns_floats: bool
    keys: frozenset[str]
    """The keys that the old code takes every record to have."""
    cleans_up: bool
    """Whether the old code sees to what it leaves behind after an error."""
    required: bool = True
    """Whether it leaves a gap if it cannot be compared."""
    obstacle: str | None = None
    """Why it cannot be compared, where its text shows that."""

    @property
    def can_be_watched(self) -> bool:
        """In a test, the function is watched inside its decorators, and only until it returns."""
        yields = any(
            isinstance(node, ast.Yield | ast.YieldFrom) for site in self.sites for node in site.nodes
        )
        return not (yields or self.old["decorated"] or self.obstacle)


def subjects_of(
    snapshot: Snapshot, edited: Snapshot, focus: Sequence[Target], changes: Sequence[SourceDiff]
) -> Iterator[ComparedFunction]:
    changed = [(c.path, name) for c in changes if c.path.endswith(".py") for name in sorted(c.functions)]
    target = [(first.path, first.name) for first in focus[:1] if first.name]
    for path, name in dict.fromkeys([*target, *changed]):
        before, after = snapshot.get(path) or "", edited.get(path) or ""
        siblings = {other for where, other in changed if where == path}
        for old, new in zip(_definitions(before, name), _definitions(after, name), strict=False):
            if is_test_file(path) or not old.node or not new.node:
                continue
            # A private function may change its terms along with its callers, which are compared.
            private = name.rpartition(".")[2].startswith("_") and not name.endswith("__")
            if private and len(siblings) > 1 and len(_parameters(old.node)) != len(_parameters(new.node)):
                continue
            required = (path, name) in changed or not changed
            obstacle = _new_layout(before, after, name, siblings)
            subject = describe_subject(Site(path, before, name, old.node), Site(path, after, name, new.node))
            yield replace(subject, required=required, obstacle=obstacle)


def describe_subject(old: Site, new: Site) -> ComparedFunction:
    was, now = old.root, new.root
    assert isinstance(was, FunctionNode) and isinstance(now, FunctionNode)
    # A decorator that stays is left out: it may want a request, or a command line.
    unit = {
        "path": old.path,
        "name": old.name,
        "source": "",
        "parameters": _parameters(was),
        "binding": _binding(old.name, was),
        "decorated": _decorators(was) != _decorators(now),
    }
    ours, theirs = list(_constants(old.text, was)), list(_constants(new.text, now))
    return ComparedFunction(
        old.name,
        old.path,
        range(old.first, old.last + 1),
        {**unit, "line": old.first},
        {**unit, "line": new.first},
        (old, new),
        _needed(was),
        # The constants that only one version has are the likeliest to matter.
        sorted(dict.fromkeys([*ours, *theirs]), key=lambda value: value in ours and value in theirs),
        returns_floats=bool(was.returns and "float" in ast.unparse(was.returns)),
        keys=_assumed_keys(was),
        cleans_up=_cleans_up(was),
    )


def _definitions(text: str, name: str) -> list[Function]:
    """The last one, or for a property, each of its getter, setter and deleter."""
    found = [function for function in functions(text) if function.name == name]
    is_property = found and found[0].node and "property" in _decorators(found[0].node)
    return found if is_property else found[-1:]


def _decorators(node: FunctionNode) -> list[str]:
    return [ast.unparse(decorator) for decorator in node.decorator_list]


def _binding(name: str, node: FunctionNode) -> str:
    """What its first parameter takes."""
    decorators = _decorators(node)
    if "." not in name or "staticmethod" in decorators or node.name == "__new__":
        return "none"
    if "classmethod" in decorators or node.name in ("__init_subclass__", "__class_getitem__"):
        return "class"
    return "property" if any(decorator.endswith("property") for decorator in decorators) else "instance"


def _parameters(node: FunctionNode) -> list[tuple[str, str]]:
    given = node.args
    groups = {
        "positional": [*given.posonlyargs, *given.args],
        "*": [given.vararg],
        "keyword": given.kwonlyargs,
        "**": [given.kwarg],
    }
    return [(parameter.arg, kind) for kind, group in groups.items() for parameter in group if parameter]


def _needed(node: FunctionNode) -> frozenset[str]:
    given = node.args
    positional = [*given.posonlyargs, *given.args]
    named = [name for name, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if not default]
    return frozenset(p.arg for p in (*positional[: len(positional) - len(given.defaults)], *named))


def _assumed_keys(node: FunctionNode) -> frozenset[str]:
    """Keys that it only ever reads as `x["key"]`, and not on a condition that some other key sets."""
    parts = list(_deciding(node))
    words = {part: str(part.value) for part in parts if isinstance(part, ast.Constant)}
    read = {part.slice for part in parts if isinstance(part, ast.Subscript)}
    if any(isinstance(part, ast.Try | ast.With) for part in parts):
        return frozenset()
    conditions = [
        test
        for part in parts
        for test in (getattr(part, "test", None), getattr(part, "subject", None), *getattr(part, "ifs", ()))
        if test
    ]
    conditions += [part for part in parts if isinstance(part, ast.BoolOp)]
    tested = {
        part.value
        for condition in conditions
        for part in ast.walk(condition)
        if isinstance(part, ast.Constant) and isinstance(part.value, str)
    }
    otherwise = {word for part, word in words.items() if part not in read}
    return frozenset(word for word in {*words.values()} - otherwise if tested <= {word})


def _cleans_up(node: FunctionNode) -> bool:
    return any(
        getattr(part, "finalbody", None) or (isinstance(part, ast.Raise) and not part.exc)
        for part in ast.walk(node)
    )


def _constants(text: str, node: FunctionNode) -> Iterator[object]:
    tree = parse(text)
    outer = [*tree.body] if tree else []
    outer += [inner for owner in outer if isinstance(owner, ast.ClassDef) for inner in owner.body]
    named = {name: s for s in outer if not isinstance(s, ast.ClassDef) for name in bound_names(s)}
    level: list[ast.stmt] = [node]
    for _ in range(_FOLLOWED + 1):
        parts = [part for statement in level for part in _deciding(statement)]
        yield from (value for part in parts for value in _values(part))
        used = (getattr(part, "id", None) or getattr(part, "attr", "") for part in parts)
        level = [named.pop(name) for name in used if name in named]


def _deciding(node: ast.AST) -> Iterator[ast.AST]:
    """Its parts, without docstrings and the wording of errors."""
    yield node
    if isinstance(node, FunctionNode):
        children: list[ast.AST] = [node.args, *body_without_docstring(node)]
    else:
        children = [] if isinstance(node, ast.Raise) else list(ast.iter_child_nodes(node))
    for child in children:
        yield from _deciding(child)


def _values(node: ast.AST) -> Iterator[object]:
    match node:
        case ast.Constant(value=bool()):
            pass
        case ast.Constant(value=int() | float() as number) if abs(number) < 1e18:
            yield number
        case ast.Constant(value=str() as word) if 0 < len(word) <= _LONGEST_WORD:
            yield word
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            yield -number
        case ast.BinOp(ast.Constant(value=int() as left), ast.Mult(), ast.Constant(value=int() as right)):
            yield left * right
        case ast.BinOp(ast.Constant(value=int() as left), ast.Pow(), ast.Constant(value=int() as right)):
            yield from [left**right] if right < 64 and left <= 1024 else []
        case _:
            pass


def _new_layout(before: str, after: str, name: str, changed: set[str]) -> str | None:
    """The tests' objects were built by the old constructor, and the new methods may not understand them."""
    owner = name.rpartition(".")[0]
    methods = {other for other in changed if owner and other.rpartition(".")[0] == owner}
    constructors = {f"{owner}.{constructor}" for constructor in _CONSTRUCTORS}

    def private_fields(text: str) -> set[str]:
        nodes = (f.node for f in functions(text) if f.name in constructors and f.node)
        return {
            ast.unparse(target) + ast.unparse(getattr(statement, "value", None) or target)
            for node in nodes
            for statement in ast.walk(node)
            for target in (*getattr(statement, "targets", ()), getattr(statement, "target", None))
            if isinstance(target, ast.Attribute) and target.attr.startswith("_")
        }

    if methods - constructors and private_fields(before) != private_fields(after):
        return f"the edit changes the private fields of {owner}, so old objects do not fit the new methods"
    return None
