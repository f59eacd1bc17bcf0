"""Edits that a diagnostic or an exception all but spells out. They are few, so the verifier judges each."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from assay.core.task import Candidate
from assay.core.text import TextEdit, apply_edits
from assay.proposers.base import Case
from assay.proposers.search import naming
from assay.proposers.search.families import calls, statements
from assay.proposers.search.scope import NamesInScope
from assay.syntax.mutation import called
from assay.syntax.site import Site
from assay.syntax.symbols import FunctionNode, function_at, functions, parse

_MOST_CANDIDATES = 5
_NAME = re.compile(r"""Undefined name `(\w+)`|"(\w+)" is not defined|name '(\w+)' is not defined""")
_ATTRIBUTE = re.compile(
    r"""access attribute "(\w+)"|"(\w+)" is not a known attribute of module|has no attribute '(\w+)'"""
)
_KEYWORD = re.compile(r"""No parameter named "(\w+)"|unexpected keyword argument '(\w+)'""")
_IMPORTED = re.compile(r""""(\w+)" is unknown import symbol|cannot import name '(\w+)'""")
_NO_SELF = re.compile(r'should take a "(?:self|cls)" parameter|should be named `(?:self|cls)`')
_ONE_TOO_MANY = re.compile(r"(\w+)\(\) takes \d+ positional arguments? but \d+ (?:was|were) given")
_NO_RETURN = re.compile(r"must return (a )?value|reportUnusedExpression|B01[58]|RET503")


@dataclass(frozen=True)
class _Cure:
    approach: str
    changes: tuple[TextEdit, ...] = ()
    imports: str | None = None


@dataclass(frozen=True)
class _Clue:
    line: int
    """0 if it names no line of the file."""
    message: str


def _clues(case: Case, path: str) -> Iterator[_Clue]:
    baseline = case.baseline
    for test in case.goal.must_pass[:5]:
        lines = [frame.line for frame in test.frames[-1:] if frame.path == path]
        yield _Clue(lines[0] if lines else 0, test.message)
    ran = {line for test in case.goal.must_pass for line in test.executed.get(path, ())}
    for found in (*case.goal.must_clear, *(d for d in baseline.diagnostics if d.line in ran)):
        if found.path == path:
            yield _Clue(found.line, f"{found.rule} {found.message}")


def _scope_at(path: str, text: str, line: int) -> NamesInScope | None:
    function, tree = function_at(text, line), parse(text)
    if function and function.node:
        return NamesInScope(Site(path, text, function.name, function.node), {}, "", "")
    around = (node for node in (tree.body if tree else ()) if node.lineno <= line <= (node.end_lineno or 0))
    return next((NamesInScope(Site(path, text, "", node), {}, "", "") for node in around), None)


def _word(pattern: re.Pattern[str], message: str) -> str | None:
    found = pattern.search(message)
    return found and next(filter(None, found.groups()))


def _with_self(site: Site) -> _Cure:
    assert isinstance(site.root, FunctionNode)
    at = site.text.index("(", site.span(site.root)[0]) + 1
    name = "cls" if any(ast.unparse(d) == "classmethod" for d in site.root.decorator_list) else "self"
    gap = re.match(r"\s*", site.text[at:])
    rest = "" if site.text[at:].lstrip().startswith(")") else "," + (gap and gap[0] or " ")
    at += len(gap[0]) if gap and rest else 0
    return _Cure("missing self", (TextEdit(at, at, name + rest),))


def _lacks_self(site: Site) -> bool:
    root = site.root
    if not isinstance(root, FunctionNode) or "." not in site.name or "staticmethod" in site.source:
        return False
    return not {"self", "cls"} & {given.arg for given in (*root.args.posonlyargs, *root.args.args)}


def _undefined(case: Case, scope: NamesInScope, name: str) -> Iterator[_Cure]:
    site = scope.site
    uses = [n for n in ast.walk(site.root) if isinstance(n, ast.Name) and n.id == name]

    def renamed(approach: str, new: str) -> _Cure:
        return _Cure(approach, tuple(TextEdit(*site.span(node), new) for node in uses))

    if name in ("self", "cls") and _lacks_self(site):
        yield _with_self(site)
    if "self" in scope.locals and name in naming.members(site.text, site.name.rpartition(".")[0]):
        yield renamed("missing self", f"self.{name}")
    near = naming.nearest(name, naming.visible(scope))
    imports = [
        _Cure("missing import", imports=found) for found in naming.imports_for(case.snapshot, site, name)
    ]
    typos = [renamed("near-miss name", new) for new in near]
    # A name that is only read as a value, and is nearly a local one, is a slip of the finger.
    is_local = bool(near) and near[0] in scope.locals and f"{name}." not in site.source
    yield from (*typos, *imports) if is_local else (*imports, *typos)


def _misspelt(case: Case, scope: NamesInScope, clue: _Clue) -> Iterator[_Cure]:
    site = scope.site
    attribute, keyword, imported = (
        _word(pattern, clue.message) for pattern in (_ATTRIBUTE, _KEYWORD, _IMPORTED)
    )
    places: list[int] = []
    known: set[str] = set()
    for node in ast.walk(site.root):
        if isinstance(node, ast.Attribute) and node.attr == attribute and isinstance(node.ctx, ast.Load):
            places.append(site.span(node)[1] - len(node.attr))
            known |= naming.attributes(case.snapshot, site, node, clue.message)
        elif isinstance(node, ast.Call) and (
            given := [k for k in node.keywords if k.arg and k.arg == keyword]
        ):
            places.append(site.span(given[0])[0])
            known |= naming.parameters(case.snapshot, site, called(node))
        elif isinstance(node, ast.ImportFrom) and (given := [a for a in node.names if a.name == imported]):
            places.append(site.span(given[0])[0])
            known |= naming.exported(case.snapshot, node.module or "")
    old = attribute or keyword or imported or ""
    for new in naming.nearest(old, known) if places else ():
        yield _Cure("near-miss name", tuple(TextEdit(at, at + len(old), new) for at in places))


def _not_awaited(scope: NamesInScope, line: int) -> Iterator[_Cure]:
    """The call is on that line, or its result was kept in a variable before it."""
    site = scope.site
    ours = {f.node.name for f in functions(site.text) if isinstance(f.node, ast.AsyncFunctionDef)}
    found = [node for node in site.expressions if isinstance(node, ast.Call) and node.lineno <= line]
    for node in sorted(found, key=lambda node: (called(node) not in ours, line - node.lineno)):
        if change := calls.awaited(scope, node):
            yield _Cure("missing await", (change,))


def _not_returned(scope: NamesInScope) -> Iterator[_Cure]:
    """Only the evident ones: a last statement whose value is dropped, or the variable that was last set."""
    root = scope.site.root
    if not isinstance(root, FunctionNode):
        return
    last = root.body[-1]
    kept = {node.id for node in getattr(last, "targets", ()) if isinstance(node, ast.Name)}
    for edit in statements.results(scope):
        added = edit.changes[0].new.split()
        dropped = isinstance(edit.node, ast.Expr) and added == ["return"]
        if dropped or (added[0] == "return" and added[-1] in kept):
            yield _Cure("missing return", edit.changes)


def _cures(case: Case, path: str, text: str, clue: _Clue) -> Iterator[_Cure]:
    if method := _word(_ONE_TOO_MANY, clue.message):
        sites = (
            Site(path, text, f.name, f.node) for f in functions(text) if f.node and f.node.name == method
        )
        yield from map(_with_self, filter(_lacks_self, sites))
    if not (scope := _scope_at(path, text, clue.line)):
        return
    if name := _word(_NAME, clue.message):
        yield from _undefined(case, scope, name)
    elif _NO_SELF.search(clue.message) and _lacks_self(scope.site):
        yield _with_self(scope.site)
    elif re.search(r"(?i)coroutine", clue.message):
        yield from _not_awaited(scope, clue.line)
    elif _NO_RETURN.search(clue.message) and not case.goal.must_pass:
        yield from _not_returned(scope)
    else:
        yield from _misspelt(case, scope, clue)


def _candidate(path: str, text: str, cures: Sequence[_Cure]) -> Candidate | None:
    try:
        new = apply_edits(text, {change for cure in cures for change in cure.changes})
    except ValueError:  # Two of them overlap.
        return None
    for statement in dict.fromkeys(cure.imports for cure in cures if cure.imports):
        new = naming.with_import(new, statement)
    approach = "search: " + " and ".join(dict.fromkeys(cure.approach for cure in cures))
    return Candidate({path: new}, "search", approach) if new != text else None


def clued_candidates(case: Case) -> list[Candidate]:
    """First the likeliest cure of every clue together, then each other cure in place of its first choice."""
    found: dict[str, Candidate] = {}
    for path in dict.fromkeys(target.path for target in case.task.targets):
        text = case.snapshot.get(path) or ""
        targets = [target for target in case.task.targets if target.path == path]
        clues = [
            clue
            for clue in _clues(case, path)
            if not clue.line or any(t.kind == "file" or t.start <= clue.line <= t.end for t in targets)
        ]
        options = list(dict.fromkeys(filter(None, (tuple(_cures(case, path, text, clue)) for clue in clues))))
        firsts = [cures[0] for cures in options]
        choices = [
            firsts,
            *([*firsts[:at], other, *firsts[at + 1 :]] for at, c in enumerate(options) for other in c[1:3]),
        ]
        # A finding that is not the aim may be a false alarm, so its cure must not be the only way.
        choices += [[first] for first in firsts if case.goal.must_pass]
        for candidate in filter(None, (_candidate(path, text, cures) for cures in choices)):
            found.setdefault(candidate.texts[path] or "", candidate)
    return list(found.values())[:_MOST_CANDIDATES]
