"""Which names each piece of a file mentions, and which it gives to others."""

import ast
import re
from collections.abc import Iterator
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


def mentions(snapshot: Snapshot, test: TestId, names: frozenset[str]) -> bool:
    """Whether a test's own source uses one of the names."""
    units = units_of(source_of(snapshot, test.path), snapshot.is_test(test.path))
    return any(unit.name == test.name and unit.mentions & names for unit in units)


def names_used(text: str, module: str) -> set[str]:
    """What a file could be taking from a module: not a name that it defines itself, or imports from another."""
    tree = parse(text)
    if tree is None:
        return set(words_in(text))
    nodes = list(ast.walk(tree))
    own = {node.name for node in nodes if isinstance(node, FunctionNode | ast.ClassDef)}
    used = set(_mentions(tree))
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and module not in (parts := (node.module or "").split(".")):
            own.update(alias.name for alias in node.names if node.module and alias.name != module)
            used.update(parts)
        elif isinstance(node, ast.ImportFrom | ast.Import):
            used.update(words_in(ast.unparse(node)))
    return used - own - _own_variables(tree, nodes)


def _own_variables(tree: ast.Module, nodes: list[ast.AST]) -> set[str]:
    """Those that the top level sets, and that could not have come from another module first."""
    taken = {node.name for node in nodes if isinstance(node, ast.alias)}
    taken |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    named = {value for value in constants if isinstance(value, str)}
    # A type variable gives its own name, as in `T = TypeVar("T")`.
    calls = (node for node in nodes if isinstance(node, ast.Call) and "TypeVar" in ast.unparse(node.func))
    taken |= named - {"*"} - {getattr(argument, "value", "") for call in calls for argument in call.args[:1]}
    targets = (target for node in tree.body if isinstance(node, ast.Assign) for target in node.targets)
    return set() if "*" in taken else {name.id for name in targets if isinstance(name, ast.Name)} - taken


def _from_other_libraries(nodes: list[ast.AST], own_modules: set[str]) -> set[str]:
    """The names that a file imports from outside the workspace, and the attributes that it reads of them."""
    names: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            for alias in node.names:
                if (getattr(node, "module", None) or alias.name).partition(".")[0] not in own_modules:
                    names.add((alias.asname or alias.name).partition(".")[0])
    attributes = (node for node in nodes if isinstance(node, ast.Attribute))
    return names | {node.attr for node in attributes if ast.unparse(node).partition(".")[0] in names}


def modules_reading(
    snapshot: Snapshot, home: str, constants: frozenset[str]
) -> Iterator[tuple[str, set[str]]]:
    """The other files that use constants of `home`, each with its own names for them.

    A file that may mean something else of the same name is passed over.
    """
    paths = (
        [path for path in snapshot.python_files() if not snapshot.disk.is_ignored(path)] if constants else []
    )
    texts = {path: source_of(snapshot, path) for path in paths if path != home}
    trees = {p: parse(text) for p, text in texts.items() if any(name in text for name in constants)}
    files = {path: list(ast.walk(tree)) for path, tree in trees.items() if tree}
    bound = {
        path: {
            node.id if isinstance(node, ast.Name) else node.attr
            for node in nodes
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store)
        }
        | {node.name for node in nodes if isinstance(node, FunctionNode | ast.ClassDef)}
        | {node.arg for node in nodes if isinstance(node, ast.arg)}
        for path, nodes in files.items()
    }
    namesakes, module = constants.intersection(chain(*bound.values())), module_name(home)
    own_modules = {part for path in paths for part in path.removesuffix(".py").split("/")}
    for path, nodes in files.items():
        used = names_used(texts[path], module)
        names = set(constants) - bound[path] - _from_other_libraries(nodes, own_modules)
        names -= namesakes - used if module in used else namesakes
        aliases = (node for node in nodes if isinstance(node, ast.alias) and node.name in names)
        yield path, names | {alias.asname for alias in aliases if alias.asname}
