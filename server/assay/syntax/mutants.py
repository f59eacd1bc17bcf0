"""The bugs to seed in a change: a few in each changed statement, and each part of the change taken back."""

import ast
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, zip_longest
from typing import Literal

from assay.core.text import TextEdit, apply_edits, hunks, split_lines
from assay.syntax import precedence
from assay.syntax.essence import essence, is_incidental, is_sentence
from assay.syntax.mutation import called, is_condition, number, slips
from assay.syntax.names import bound_by
from assay.syntax.site import Site
from assay.syntax.statement_diff import SourceDiff, imports, own_lines
from assay.syntax.symbols import FunctionNode, functions, parse

_A_STATEMENT, _OUTSIDE_FUNCTIONS = 5, 2
_SHOWN = 60
_LONG_STATEMENT = 10
"""Lines. A change to one entry of a table is no reason to seed bugs in the others."""
_PAIRS = ("min", "max"), ("any", "all"), ("lower", "upper"), ("startswith", "endswith"), ("floor", "ceil")
_OPPOSITES = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}
_TOKEN = re.compile(r"\w+|\s+|[<>=!]=|//|\*\*|.", re.DOTALL)
_EXEMPT = re.compile(r"#\s*pragma: no (cover|mutate)")


@dataclass(frozen=True, eq=False)
class Mutant:
    site: Site
    edit: TextEdit
    line: int
    lines: frozenset[int]
    """A test that runs none of these cannot notice it. Empty if any test may."""
    kind: Literal["seeded", "hunk", "whole"] = "seeded"
    """A bug that was put in, a part of the change taken back, or all of it."""
    also: tuple["Mutant", ...] = ()
    """For the whole change, what it does to other functions."""
    files: tuple[tuple[str, str], ...] = ()
    """For the whole change, where it is to more than functions: each file's old text."""

    @property
    def patch(self) -> dict[Site, list[TextEdit]]:
        return {part.site: [part.edit] for part in (self, *self.also)}

    @property
    def in_functions(self) -> bool:
        """Whether it changes nothing that runs at import, as a constant or a decorator does."""
        return not self.files and all(
            site.name and _decorators(site.source) == _decorators(site.edited(edits))
            for site, edits in self.patch.items()
        )

    @cached_property
    def key(self) -> Hashable:
        """Equal for mutants of one snapshot that give the same code."""
        return self.files or tuple((s.path, s.first, s.edited(edits)) for s, edits in self.patch.items())

    @property
    def sides(self) -> tuple[str, str]:
        """What stands there, and what would, each in a few words."""
        texts = (
            " ".join(text.split())
            for text in (self.site.text[self.edit.start : self.edit.end], self.edit.new)
        )
        shortened = (f"{text[:_SHOWN]}..." if len(text) > _SHOWN else text for text in texts)
        old, new = (f"`{text}`" if text else "nothing" for text in shortened)
        return old, new

    @property
    def texts(self) -> dict[str, str]:
        parts = (self, *self.also)
        return dict(self.files) or {
            part.site.path: apply_edits(
                part.site.text, [p.edit for p in parts if p.site.path == part.site.path]
            )
            for part in parts
        }


def _decorators(source: str) -> str:
    return re.split(r"(?m)^\s*(?:async\s+)?def\b", source, maxsplit=1)[0]


def sites_in(path: str, text: str) -> list[Site]:
    """Each function and method, and each other simple statement of the module and its classes."""
    found = [Site(path, text, f.name, f.node) for f in functions(text) if f.node]
    pending = list(tree.body) if (tree := parse(text)) else []
    for node in pending:
        if isinstance(node, ast.ClassDef):
            pending += node.body
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr):
            found.append(Site(path, text, "", node))
    return sorted((s for s in found if s.name or s.indent(s.root) is not None), key=lambda site: site.first)


def _bolder(site: Site, node: ast.AST) -> Iterator[TextEdit]:
    """Bugs that are no slips, but show whether a part is needed at all."""
    parent = site.parents.get(node)
    if isinstance(node, ast.expr) and parent and is_condition(site, node):
        if isinstance(parent, ast.BoolOp):
            yield site.without(parent.values, parent.values.index(node))
        elif not isinstance(node, ast.Constant):
            yield site.put(node, "False")
            if not isinstance(parent, ast.While):  # `while True` would only time out.
                yield site.put(node, "True")
    match node:
        case ast.Call(function) if called(node) in _OPPOSITES:
            end = site.span(function)[1]
            yield TextEdit(end - len(called(node)), end, _OPPOSITES[called(node)])
        case ast.Call(_, arguments, [*_, last] as keywords) if arguments or len(keywords) > 1:
            items = sorted([*arguments, *keywords], key=site.span)
            yield site.without(list[ast.AST](items), items.index(last))
        case ast.Constant(str() as text) if node.lineno == node.end_lineno and not isinstance(
            parent, ast.Expr
        ):
            yield site.put(node, repr(f"{text}X") if is_sentence(node) or not text else '""')
        case _:
            pass


def _removal(site: Site, node: ast.AST) -> Iterator[TextEdit]:
    match node:
        case (
            ast.Return(ast.expr() as value)
            | ast.Assign([ast.Name()], value)
            | ast.AnnAssign(ast.Name(), _, ast.expr() as value)
        ):
            yield site.put(value, "None", precedence.ATOM)
        case ast.For(_, items) | ast.AsyncFor(_, items):
            yield site.put(items, "()")
        case ast.ExceptHandler(ast.expr() as kind):
            yield site.put(kind, "()")
        case ast.stmt() if not hasattr(node, "body") and not isinstance(
            node, ast.Match | ast.Global | ast.Nonlocal
        ):
            yield TextEdit(*site.span(node), "pass")
        case _:
            pass


def _lines_of(site: Site, node: ast.AST) -> frozenset[int]:
    if not site.name:
        return frozenset()
    if isinstance(node, FunctionNode | ast.ExceptHandler) or not hasattr(node, "lineno"):
        owner = node if isinstance(node, FunctionNode) else site.parents[node]
        return frozenset(
            range(getattr(owner, "lineno", site.first), getattr(owner, "end_lineno", site.last) + 1)
        )
    return frozenset(own_lines(node))


def _distinct(mutants: Iterable[Mutant], known: set[str | None]) -> Iterator[Mutant]:
    """Without those that do not parse, or that differ from the code, or from each other, in nothing that matters."""
    for mutant in mutants:
        if (reduced := essence(mutant.site.edited([mutant.edit]))) not in known:
            known.add(reduced)
            yield mutant


def seed(
    site: Site, statements: Collection[ast.AST] | None = None, changed: Collection[int] | None = None
) -> Iterator[Iterator[Mutant]]:
    """For each of these statements, or else for each of the site's, its mutants. The most telling come first.

    A long statement gets them only on its `changed` lines.
    """
    parts: dict[ast.AST, list[ast.AST]] = {}
    for node in site.nodes:
        owner = next(n for n in (node, *site.ancestors(node)) if isinstance(n, ast.stmt | ast.ExceptHandler))
        parts.setdefault(owner, []).append(node)
    known, rows = {None, essence(site.source)}, split_lines(site.text)

    def mutants(owner: ast.AST) -> Iterator[Mutant]:
        """The kinds take turns, so that a statement's few mutants are not all of one kind."""
        nodes, lines = parts[owner], _lines_of(site, owner)
        operators = [e for node in nodes if number(node) is None for e in slips(site, node)]
        numbers = [e for node in nodes if isinstance(node, ast.Constant) for e in slips(site, node)]
        others = [*(e for node in nodes for e in _bolder(site, node)), *_removal(site, owner)]
        edits = (edit for row in zip_longest(operators, numbers, others) for edit in row if edit)
        found = (
            Mutant(site, edit, site.text.count("\n", site.start, edit.start) + site.first, lines)
            for edit in edits
        )
        if changed is not None and len(own_lines(owner)) > _LONG_STATEMENT:
            found = (mutant for mutant in found if mutant.line in changed)
        most = _A_STATEMENT if site.name else _OUTSIDE_FUNCTIONS
        return (mutant for _, mutant in zip(range(most), _distinct(found, known), strict=False))

    for owner in parts:
        around = [n for n in (owner, *site.ancestors(owner)) if isinstance(n, ast.stmt | ast.ExceptHandler)]
        exempt = any(is_incidental(n) or _EXEMPT.search(rows[n.lineno - 1]) for n in around)
        if not exempt and (statements is None or owner in statements):
            yield mutants(owner)


def _token_edits(old: str, new: str, start: int) -> Iterator[TextEdit]:
    """One line may hold both a fix and a slip, so each of its few changes is taken back by itself."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    starts, changed = [*accumulate(map(len, after), initial=start)], list(hunks(before, after))
    for i, j, k, m in changed if len(changed) <= 3 else ():
        yield TextEdit(starts[k], starts[m], "".join(before[i:j]))


def _taken_back(site: Site, old_source: str, defined: set[str]) -> Iterator[Mutant]:
    """`defined` are the names that were in the module, and are no more. Code that needs one proves nothing."""
    before, after = split_lines(old_source), split_lines(site.source)
    starts = [*accumulate(map(len, after), initial=site.start)]
    everywhere, changed = _lines_of(site, site.root), list(hunks(before, after))
    if len(changed) > 1:  # Its parts may not work without each other.
        changed.append((changed[0][0], changed[-1][1], changed[0][2], changed[-1][3]))
    for i, j, k, m in changed:
        pairs = zip(range(i, j), range(k, m), strict=True) if j - i == m - k else ()
        edits = [(n, edit) for old, n in pairs for edit in _token_edits(before[old], after[n], starts[n])]
        for row, edit in (*edits, (k, TextEdit(starts[k], starts[m], "".join(before[i:j])))):
            if defined.isdisjoint(re.findall(r"(?<![.\w])\w+", edit.new)):
                yield Mutant(site, edit, min(site.first + row, site.last), everywhere, "hunk")


def _changed_sites(diff: SourceDiff) -> Iterator[tuple[Site, Site | None]]:
    """Each with its old version."""
    touched = {n for *_, k, m in hunks(split_lines(diff.old), split_lines(diff.new)) for n in range(k, m + 2)}
    old = sites_in(diff.path, diff.old)
    for site in sites_in(diff.path, diff.new):
        if not touched.isdisjoint(range(site.first, site.last + 1)):
            yield site, counterpart(site, old)


def _gone(diff: SourceDiff) -> set[str]:
    old, new = ({*bound_by(parse(text) or ast.Pass())} for text in (diff.old, diff.new))
    return old - new


def mutants_of(diff: SourceDiff, undo: bool = True) -> list[Iterator[Mutant]]:
    """In groups, of which each should get its turn before any gets a second."""
    written, groups = {_place(changed.node) for changed in diff.written}, list[Iterator[Mutant]]()
    changed = {n + 1 for *_, k, m in hunks(split_lines(diff.old), split_lines(diff.new)) for n in range(k, m)}
    for site, was in _changed_sites(diff):
        if was and undo:
            groups.append(_distinct(_taken_back(site, was.source, _gone(diff)), {None, essence(site.source)}))
        groups += seed(site, {node for node in site.nodes if _place(node) in written}, changed)
    return groups


def _place(node: ast.AST) -> tuple[object, ...]:
    return type(node), getattr(node, "lineno", None), getattr(node, "col_offset", None)


def undo_all(diffs: Sequence[SourceDiff]) -> Mutant | None:
    """One mutant that takes the whole change back, to learn whether any test tells the new code from the old.

    None if the change only adds code, or alters nothing that a test should notice. Changed functions can be swapped
    back where they are. If anything outside functions changed too, the mutant has the old text of each whole file.
    """
    parts: list[Mutant] = []
    beyond: list[Mutant] = []
    for diff in diffs:
        lines = [k + 1 for _, _, k, _ in hunks(split_lines(diff.old), split_lines(diff.new))]
        for site, was in _changed_sites(diff):
            # No wording is seeded with bugs, but whoever changes it has changed what the code does.
            if was and essence(was.source, worded=True) != essence(site.source, worded=True):
                line = next((n for n in lines if site.first <= n <= site.last), site.first)
                edit = TextEdit(site.start, site.end, was.source)
                parts.append(Mutant(site, edit, line, _lines_of(site, site.root), "whole"))
        # A method or a class variable changes what its class does, merely by being there or not.
        outer = [c for c in diff.everything if not c.scope.in_function and not is_incidental(c.node)]
        classes = {*bound_by(parse(diff.old) or ast.Pass())}
        added = [c for c in outer if c.new and c.scope.name.partition(".")[0] in classes]
        edited = [c for c in outer if not c.new and not isinstance(c.node, FunctionNode)]
        rebound = imports(diff.old) - imports(diff.new)
        if (added or edited or rebound or any(c in diff.removed for c in outer)) and lines:
            site = Site(diff.path, diff.new, "", ast.Pass(lineno=1, end_lineno=1))
            beyond.append(Mutant(site, TextEdit(0, 0, ""), lines[0], frozenset(), "whole"))
    if beyond:
        return replace([*parts, *beyond][0], files=tuple((diff.path, diff.old) for diff in diffs if diff.old))
    return replace(parts[0], also=tuple(parts[1:])) if parts else None


def counterpart(site: Site, others: Sequence[Site]) -> Site | None:
    """The same function or assignment in another version of its file."""

    def label(one: Site) -> tuple[object, ...]:
        named = getattr(one.root, "targets", None) or getattr(one.root, "decorator_list", None)
        return (
            one.name,
            one.source[0].isspace(),
            *map(ast.dump, named or filter(None, [getattr(one.root, "target", None)])),
        )

    alike = [other for other in others if other.name == site.name]
    if not site.name or len(alike) > 1:
        alike = [
            other for other in alike if label(other) == label(site) and not isinstance(other.root, ast.Expr)
        ]
    return alike[0] if len(alike) == 1 else None


def in_turn(groups: Iterable[Iterator[Mutant]], most: int) -> tuple[list[Mutant], bool]:
    """Up to so many, the first of each group first. Also says whether that is all of them."""
    found: dict[Hashable, Mutant] = {}
    for mutant in (mutant for row in zip_longest(*groups) for mutant in row if mutant):
        if len(found) == most:
            return list(found.values()), False
        found.setdefault(mutant.key, mutant)
    return list(found.values()), True
