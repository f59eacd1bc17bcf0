"""What a name that does not exist may have meant: a name that does, or one that needs importing."""

import ast
import builtins
import collections
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from importlib import import_module
from pathlib import PurePosixPath

from assay.core.roles import is_test_file
from assay.core.snapshot import Snapshot
from assay.proposers.search.scope import NamesInScope
from assay.syntax.imports import with_imports
from assay.syntax.layout import in_style_of, plain_lines
from assay.syntax.names import bound_by, imported_name
from assay.syntax.site import Site
from assay.syntax.symbols import functions, parse, parse_strictly
from assay.workspace.import_index import module_name, source_of

_NEAR = 0.7
_MOST_FILES = 1500
_STANDARD = (
    *("math", "collections", "itertools", "functools", "pathlib", "dataclasses", "collections.abc", "typing"),
    *("datetime", "decimal", "fractions", "enum", "heapq", "bisect", "statistics", "contextlib", "copy"),
    *("string", "textwrap", "operator", "os", "os.path", "re", "json", "sys", "time", "random", "io", "abc"),
)
"""Modules that do nothing when imported, so Assay's own interpreter can be asked what they hold."""


def nearest(word: str, names: Iterable[str]) -> list[str]:
    def likeness(name: str) -> float:
        if sorted(name.lower().replace("_", "")) == sorted(word.lower().replace("_", "")):
            return 0.95  # Letters in the wrong order or case.
        matcher = SequenceMatcher(None, word, name)
        return matcher.ratio() if matcher.real_quick_ratio() >= _NEAR else 0.0

    ranked = sorted((-likeness(name), name) for name in set(names) - {word})
    return [name for score, name in ranked[:2] if -score >= _NEAR]


def _defined(text: str) -> set[str]:
    return set(bound_by(parse(text) or ast.Pass()))


def visible(scope: NamesInScope) -> set[str]:
    return {*scope.locals, *scope.functions, *_defined(scope.site.text), *dir(builtins)}


def members(text: str, owner: str) -> set[str]:
    """A class's members, and all that any class of its file sets on `self`, since that may be its base."""
    classes = (n for n in ast.walk(parse(text) or ast.Pass()) if isinstance(n, ast.ClassDef))
    found = {
        name for n in classes if n.name == owner.rpartition(".")[2] for s in n.body for name in bound_by(s)
    }
    return found | set(re.findall(r"\bself\.(\w+)\s*(?::[^=\n]+)?=(?!=)", text))


def _sources(snapshot: Snapshot, word: str) -> Iterator[tuple[str, str]]:
    for path in snapshot.python_files()[:_MOST_FILES]:
        if word in (text := source_of(snapshot, path)):
            yield path, text


def exported(snapshot: Snapshot, module: str) -> set[str]:
    if module in _STANDARD:
        return {name for name in dir(import_module(module)) if not name.startswith("_")}
    paths = [path for path in snapshot.python_files() if module_name(path) == module.rpartition(".")[2]]
    return {name for path in paths[:5] for name in _defined(source_of(snapshot, path))}


def attributes(snapshot: Snapshot, site: Site, node: ast.Attribute, message: str) -> set[str]:
    """The attributes of the object that an AttributeError's message is about."""
    found = exported(snapshot, ast.unparse(node.value))
    if named := re.search(r"""class "(?:type\[)?(\w+)|'(\w+)' object|type object '(\w+)'""", message):
        owner = next(filter(None, named.groups()))
        owner = "str" if owner in ("Literal", "LiteralString") else owner
        if kind := getattr(builtins, owner, None) or getattr(collections, owner, None):
            return set(dir(kind))
        for _, text in _sources(snapshot, f"class {owner}"):
            found |= members(text, owner)
    return found or set(re.findall(r"\.(\w+)", site.text))


def parameters(snapshot: Snapshot, site: Site, name: str) -> set[str]:
    texts = [
        site.text,
        *(text for kind in ("def", "class") for _, text in _sources(snapshot, f"{kind} {name}")),
    ]
    nodes = [f.node for text in texts for f in functions(text) if f.node and f".{name}." in f".{f.name}."]
    found = {given.arg for node in nodes for given in (*node.args.args, *node.args.kwonlyargs)}
    return found or {"key", "reverse", "default", "start", "encoding", "sep", "end", "maxsplit", "strict"}


def _dotted(snapshot: Snapshot, path: str) -> str:
    files, file = set(snapshot.python_files()), PurePosixPath(path)
    parts = [] if file.stem == "__init__" else [file.stem]
    while f"{(file := file.parent)}/__init__.py" in files:
        parts.insert(0, file.name)
    return ".".join(parts)


def _as_elsewhere(tree: ast.Module, name: str, beside: bool) -> Iterator[str]:
    """How another file imports the name. A relative import means the same only in the same folder."""
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom) and (beside or not getattr(node, "level", 0)):
            for alias in (alias for alias in node.names if imported_name(alias) == name):
                alone = (
                    ast.Import([alias])
                    if isinstance(node, ast.Import)
                    else ast.ImportFrom(node.module, [alias], node.level)
                )
                yield ast.unparse(alone)


def imports_for(snapshot: Snapshot, site: Site, name: str) -> list[str]:
    """Import statements that would bind the name, likeliest first."""
    votes = Counter[str]()
    own, folder = _dotted(snapshot, site.path), PurePosixPath(site.path).parent
    for path, text in _sources(snapshot, name):
        if path != site.path and (tree := parse(text)):
            votes.update(_as_elsewhere(tree, name, PurePosixPath(path).parent == folder))
            bodies = (
                node
                for node in tree.body
                if not isinstance(node, ast.Import | ast.ImportFrom | ast.If | ast.For)
            )
            if not is_test_file(path) and any(name in bound_by(node) for node in bodies):
                votes[f"from {_dotted(snapshot, path)} import {name}"] += 1
    found = [statement for statement, _ in votes.most_common() if not statement.startswith(f"from {own} ")]
    asked = set(re.findall(rf"\b{name}\.(\w+)", site.source))
    if (
        asked
        and name in sys.stdlib_module_names
        and (name not in _STANDARD or asked <= exported(snapshot, name))
    ):
        found.append(f"import {name}")
    beside = (folder / f"{name}.py").as_posix()
    if asked and beside in snapshot.python_files():
        package = _dotted(snapshot, beside).rpartition(".")[0]
        found.append(f"from {package} import {name}" if package else f"import {name}")
    for module in _STANDARD:
        public = getattr(import_module(module), "__all__", None) or exported(snapshot, module)
        found += [f"from {module} import {name}"] if name in public else []
    return list(dict.fromkeys(found))[:2]


def with_import(text: str, statement: str) -> str:
    offered = parse_strictly(statement).body
    use = parse_strictly(next(bound_by(offered[0]))).body
    return in_style_of(text, with_imports(plain_lines(text), use, offered))
