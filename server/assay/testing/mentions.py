"""Which names each piece of a file mentions, and which it gives to others."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from assay.core.results import TestId
from assay.core.snapshot import Snapshot
from assay.core.text import words_in
from assay.syntax.statement_diff import bound_names
from assay.syntax.symbols import FunctionNode, parse
from assay.workspace.import_index import module_name, source_of

_BY_STRING = frozenset(
    {"getattr", "globals", "vars", "__dict__", "import_module", "methodcaller", "attrgetter"}
)


@dataclass(frozen=True)
class Unit:
    """A piece of a file: if it mentions an affected name, the names that it gives are affected too."""

    mentions: frozenset[str]
    gives: frozenset[str]
    name: str = ""


def _mentions(*nodes: ast.AST, local: bool = False) -> frozenset[str]:
    """With `local`, for a function outside the tests, its own variables and plain data are left out."""
    names: set[str] = set()
    attributes: set[str] = set()
    variables: set[str] = set()
    strings: set[str] = set()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                variables.add(name)
            case ast.Name(name):
                names.add(name)
            case ast.Attribute(attr=name) | ast.alias(name):
                attributes.add(name)
            case ast.Global(declared):
                attributes.update(declared)
            case ast.Constant(str(text)) if " " not in text:
                strings.update(words_in(text))
            case _:
                pass
    if local and _BY_STRING.isdisjoint(names | attributes):
        return frozenset(names - variables | attributes)
    return frozenset(names | variables | attributes | strings)


def _function_unit(node: FunctionNode, owner: str, in_tests: bool, derived: bool) -> Unit:
    decorators = [ast.unparse(decorator) for decorator in node.decorator_list]
    is_test = node.name.startswith("test")
    gives = {node.name}
    # Operators call special methods, and base classes call hooks such as setUp, without naming them.
    if (
        owner
        and not is_test
        and (in_tests or derived or node.name.startswith(("__", "_repr", "_missing", "visit_", "do_")))
    ):
        gives = (
            {owner.rpartition(".")[2]}
            if node.name.startswith("__")
            else {node.name, owner.rpartition(".")[2]}
        )
    gives.update(name for decorator in decorators for name in re.findall(r"fixture.*name='(\w+)'", decorator))
    used = _mentions(node, local=not in_tests and not is_test)
    return Unit(used, frozenset(gives), f"{owner}.{node.name}".lstrip("."))


def _units_in(body: list[ast.stmt], owner: str, in_tests: bool, derived: bool = False) -> Iterator[Unit]:
    own = frozenset(filter(None, [owner.rpartition(".")[2]]))
    for node in body:
        if isinstance(node, FunctionNode):
            yield _function_unit(node, owner, in_tests, derived)
        elif isinstance(node, ast.ClassDef):
            name = f"{owner}.{node.name}".lstrip(".")
            yield Unit(_mentions(*node.bases, *node.decorator_list, *node.keywords), own | {node.name})
            yield from _units_in(node.body, name, in_tests, bool(node.bases))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (Unit(frozenset([a.name]), frozenset([a.asname])) for a in node.names if a.asname)
        elif isinstance(node, ast.If | ast.Try):
            if not (isinstance(node, ast.If) and "__name__" in _mentions(node.test)):
                parts = [node, *getattr(node, "handlers", [])]
                inner = [s for p in parts for f in ("body", "orelse", "finalbody") for s in getattr(p, f, [])]
                yield from _units_in(inner, owner, in_tests, derived)
        elif "__all__" not in (mentions := _mentions(node)):
            yield Unit(mentions, own | bound_names(node))


@lru_cache(maxsize=2048)
def units_of(text: str, in_tests: bool) -> tuple[Unit, ...]:
    tree = parse(text)
    if tree is None:
        return (Unit(frozenset(words_in(text)), frozenset()),)
    return tuple(_units_in(tree.body, "", in_tests))


@lru_cache(maxsize=256)
def _mentions_by_function(snapshot: Snapshot, path: str) -> Mapping[str, set[str]]:
    found = defaultdict[str, set[str]](set)
    for unit in units_of(source_of(snapshot, path), snapshot.is_test(path)):
        found[unit.name] |= unit.mentions
    return dict(found)


def mentions(snapshot: Snapshot, test: TestId, names: frozenset[str]) -> bool:
    """Whether a test's own source uses one of the names."""
    return not names.isdisjoint(_mentions_by_function(snapshot, test.path).get(test.name, ()))


@lru_cache(maxsize=512)
def names_used(text: str, module: str) -> frozenset[str]:
    """What a file could be taking from a module: not a name that it defines itself, or imports from another."""
    tree = parse(text)
    if tree is None:
        return frozenset(words_in(text))
    nodes = list(ast.walk(tree))
    own = {node.name for node in nodes if isinstance(node, FunctionNode | ast.ClassDef)}
    used = set(_mentions(tree))
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and module not in (parts := (node.module or "").split(".")):
            own.update(alias.name for alias in node.names if node.module and alias.name != module)
            used.update(parts)
        elif isinstance(node, ast.ImportFrom | ast.Import):
            used.update(words_in(ast.unparse(node)))
    return frozenset(used - own - _own_variables(tree, nodes))


def _own_variables(tree: ast.Module, nodes: list[ast.AST]) -> set[str]:
    """Those that are only ever set, or that the top level sets and that could not have come from elsewhere first."""
    taken = {node.name for node in nodes if isinstance(node, ast.alias)}
    taken |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    named = {value for value in constants if isinstance(value, str)}
    # A type variable gives its own name, as in `T = TypeVar("T")`.
    calls = (node for node in nodes if isinstance(node, ast.Call) and "TypeVar" in ast.unparse(node.func))
    taken |= named - {"*"} - {getattr(argument, "value", "") for call in calls for argument in call.args[:1]}
    targets = (target for node in tree.body if isinstance(node, ast.Assign) for target in node.targets)
    own = set[str]() if "*" in taken else {name.id for name in targets if isinstance(name, ast.Name)}
    return (own | _never_read(nodes)) - taken


def _never_read(nodes: list[ast.AST]) -> set[str]:
    assigned = {target for node in nodes if isinstance(node, ast.Assign) for target in node.targets}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    return {name.id for name in names} - {name.id for name in names if name not in assigned}


@dataclass(frozen=True)
class _Bindings:
    bound: frozenset[str]
    """The names and attributes that the file sets or defines, anywhere in it."""
    renamed: tuple[tuple[str, str], ...]
    """Each `import name as other`."""
    by_package: Mapping[str, frozenset[str]]
    """The names that the file imports from each package, and the attributes that it reads of them."""


@lru_cache(maxsize=2048)
def _bindings(text: str) -> _Bindings | None:
    if (tree := parse(text)) is None:
        return None
    bound, renamed = set[str](), list[tuple[str, str]]()
    imported, attributes = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.Attribute(_, name, ast.Store()) | ast.arg(name):
                bound.add(name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                bound.add(name)
            case ast.Attribute(owner, name):
                while isinstance(owner, ast.Attribute):
                    owner = owner.value
                if isinstance(owner, ast.Name):
                    attributes[owner.id].add(name)
            case ast.alias(name, str(other)):
                renamed.append((name, other))
            case ast.Import(aliases) | ast.ImportFrom(_, aliases, 0):
                for alias in aliases:
                    package = (getattr(node, "module", None) or alias.name).partition(".")[0]
                    imported[package].add((alias.asname or alias.name).partition(".")[0])
            case _:
                pass
    by_package = {
        package: frozenset(names).union(*(attributes[name] for name in names))
        for package, names in imported.items()
    }
    return _Bindings(frozenset(bound), tuple(renamed), by_package)


@lru_cache(maxsize=2)
def _sources(snapshot: Snapshot) -> Mapping[str, str]:
    paths = (path for path in snapshot.python_files() if not snapshot.disk.is_ignored(path))
    return {path: source_of(snapshot, path) for path in paths}


def modules_reading(
    snapshot: Snapshot, home: str, constants: frozenset[str]
) -> Iterator[tuple[str, set[str]]]:
    """The other files that use constants of `home`, each with its own names for them.

    A file that may mean something else of the same name is passed over.
    """
    if not constants:
        return
    texts, word = _sources(snapshot), re.compile(rf"\b(?:{'|'.join(map(re.escape, constants))})\b")
    near = (path for path, text in texts.items() if path != home and any(name in text for name in constants))
    files = {path: found for path in near if word.search(texts[path]) and (found := _bindings(texts[path]))}
    namesakes = constants.intersection(chain(*(found.bound for found in files.values())))
    own_modules = {part for path in texts for part in path.removesuffix(".py").split("/")}
    module = module_name(home)
    for path, found in files.items():
        foreign = (names for package, names in found.by_package.items() if package not in own_modules)
        names = set(constants).difference(found.bound, *foreign)
        if not names.isdisjoint(namesakes):
            used = names_used(texts[path], module)
            names -= namesakes - used if module in used else namesakes
        if names:
            yield path, names | {other for name, other in found.renamed if name in names}
