"""What must be seen to run for a change to be proven, and whether it was."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

from assay.core.change import Change
from assay.core.results import TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.core.text import split_lines
from assay.execution.suite import Watched
from assay.syntax.declarations import for_type_checkers, is_metadata, lists_what_is_there, stub_lines
from assay.syntax.renamed_functions import as_if_renamed_before, body_of, removed_functions
from assay.syntax.statement_diff import (
    Changed,
    Definition,
    SourceDiff,
    blocks,
    bound_names,
    header_parts,
    imports,
    own_lines,
    source_diffs,
)
from assay.syntax.symbols import FunctionNode, functions, parse
from assay.testing.mentions import modules_reading
from assay.workspace.import_index import module_name, source_of

_LEAVES = ast.Return | ast.Raise | ast.Continue | ast.Break


@dataclass(frozen=True)
class Probe:
    """It is met when a passing test ran any of `lines`, or code at `columns`, or names one of `names`."""

    path: str
    line: int
    """The line to name if it is not met."""
    lines: frozenset[int] = frozenset()
    columns: tuple[int, range] | None = None
    names: frozenset[str] = frozenset()
    at_import: frozenset[int] = frozenset()
    """If any, one of these must have run too."""
    declares: bool = False
    """The import is all there is to see, unless some function reads the name."""
    before: bool = False
    """The lines are those of the old text, as run at the baseline."""
    constants: frozenset[str] = frozenset()
    """Those of `names` that a reader in any module proves."""
    elsewhere: tuple[tuple[str, frozenset[int]], ...] = ()
    """Lines of other files that do as well as `lines`."""
    any_function: bool = False
    """`lines` are all those of the file's functions."""

    @property
    def places(self) -> list[tuple[str, frozenset[int]]]:
        return [(self.path, self.lines), *self.elsewhere]

    def met_by(self, test: TestResult) -> bool:
        if any(not lines.isdisjoint(test.executed.get(path, ())) for path, lines in self.places):
            return True
        line, span = self.columns or (0, range(0))
        return any(at == line and column in span for at, column in test.columns.get(self.path, ()))


def _has_code(node: ast.AST) -> bool:
    """Some statements compile to nothing, so no tracer sees them."""
    bare = isinstance(node, ast.AnnAssign) and node.value is None
    constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return not (bare or constant or isinstance(node, ast.Global | ast.Nonlocal | ast.Pass))


class _Prober:
    def __init__(self, path: str, text: str) -> None:
        self._path, self._text, self._lines = path, text, split_lines(text)

    def ran(self, node: ast.AST) -> Probe:
        """The probe for a statement inside a function."""
        if not isinstance(node, ast.stmt):  # Reaching an `except` or a `case` is not entering it.
            return self.block_ran(next(blocks(node))[1], 0)
        lines = frozenset(own_lines(node))
        before = self._lines[node.lineno - 1].encode(errors="replace")[: node.col_offset]
        if not before.strip():
            return Probe(self._path, node.lineno, lines)
        # As in `if done: return x`, where running the line says nothing of the return.
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        columns = node.lineno, range(node.col_offset, end or 1 << 30)
        return Probe(self._path, node.lineno, lines - {node.lineno}, columns)

    def block_ran(self, block: Sequence[ast.AST], index: int) -> Probe:
        """That the block ran up to this place: by the next statement, or else the one before."""
        nearby = [*block[index:], *reversed(block[:index])]
        return self.ran(next((node for node in nearby if _has_code(node)), nearby[0]))

    def entered(self, node: FunctionNode) -> Probe:
        body = next(blocks(node))[1]
        probe = (
            self.block_ran(body, 0)
            if body
            else Probe(self._path, node.lineno, frozenset(range(node.lineno, node.body[0].lineno + 1)))
        )
        return replace(probe, line=node.lineno)

    def called(self, node: ast.Lambda) -> Probe:
        body = node.body
        end = body.end_col_offset if body.end_lineno == body.lineno else None
        return Probe(self._path, body.lineno, columns=(body.lineno, range(body.col_offset, end or 1 << 30)))

    def any_function_ran(self, line: int) -> Probe:
        bodies = (range(f.start, f.end + 1) for f in functions(self._text))
        return Probe(self._path, line, frozenset(chain.from_iterable(bodies)), any_function=True)

    def used(self, names: set[str], line: int) -> Probe:
        """That a test ran code which reads one of the names, or a value that was worked out from it."""
        tree = parse(self._text)
        assert tree
        names = set(names)
        for statement in tree.body:
            if isinstance(statement, ast.Assign | ast.AnnAssign) and _reads(statement, names):
                names |= bound_names(statement)
        nodes = [function.node for function in functions(self._text) if function.node]
        lines = {line for name in names for line in _read_in_bodies(self._text).get(name, ())}
        # Where only type hints read the names, a call of such a function is all there is to see.
        if not lines and names.isdisjoint(_read_outside_signatures(self._text)):
            typed = (node for node in nodes if any(_reads(part, names) for part in _annotations(node)))
            lines = {line for node in typed for line in self.entered(node).lines}
        return Probe(self._path, line, frozenset(lines), names=frozenset(names))

    def at_module_level(self, changed: Changed) -> Iterator[Probe]:
        node = changed.node
        lines = own_lines(node)
        if isinstance(node, FunctionNode):
            yield self.entered(node)
        elif any(isinstance(inner, ast.Lambda) for part in header_parts(node) for inner in ast.walk(part)):
            yield Probe(self._path, lines[0], frozenset(lines))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            probe = self.any_function_ran(lines[0])
            yield replace(probe, names=frozenset(bound_names(node)), at_import=frozenset(lines))
        elif names := bound_names(node):
            owner = changed.scope.name.rpartition(".")[2]
            shapes = owner and (isinstance(node, ast.AnnAssign) or names == {"__slots__"})
            probe = self.used(names | {owner} if shapes else names, lines[0])
            if names == {"__slots__"}:  # Nothing reads it, but the methods set what it allows.
                methods = (
                    f.node for f in functions(self._text) if f.name == changed.scope.qualify("__init__")
                )
                entered = (self.entered(method).lines for method in methods if method)
                probe = replace(probe, lines=probe.lines.union(*entered))
            declares = is_metadata(changed)
            yield replace(probe, at_import=frozenset(lines), constants=probe.names, declares=declares)
        elif _has_code(node):
            yield Probe(self._path, lines[0])


def _names_read(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, int]]:
    """Each with its line."""
    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            yield node.id if isinstance(node, ast.Name) else node.attr, node.lineno


def _reads(node: ast.AST, names: set[str]) -> set[int]:
    return {line for name, line in _names_read(ast.walk(node)) if name in names}


@lru_cache(maxsize=256)
def _read_in_bodies(text: str) -> dict[str, set[int]]:
    """The lines of functions' bodies that read each name."""
    found = defaultdict[str, set[int]](set)
    bodies = (statement for one in functions(text) if one.node for statement in one.node.body)
    for name, line in _names_read(node for statement in bodies for node in ast.walk(statement)):
        found[name].add(line)
    return dict(found)


def _annotations(node: FunctionNode) -> list[ast.expr]:
    parameters = (inner.annotation for inner in ast.walk(node.args) if isinstance(inner, ast.arg))
    return [part for part in (*parameters, node.returns) if part]


@lru_cache(maxsize=256)
def _read_outside_signatures(text: str) -> frozenset[str]:
    nodes = list(ast.walk(parse(text) or ast.Pass()))
    hints = (part for node in nodes if isinstance(node, FunctionNode) for part in _annotations(node))
    in_signatures = {inner for part in hints for inner in ast.walk(part)}
    return frozenset(name for name, _ in _names_read(node for node in nodes if node not in in_signatures))


def _lambdas(nodes: Iterable[ast.AST]) -> list[ast.Lambda]:
    return [inner for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Lambda)]


def _uncalled(change: SourceDiff, new: _Prober) -> Iterator[Probe]:
    """Making a function does not run it."""
    written = _lambdas(part for changed in change.written for part in header_parts(changed.node))
    tree = parse(change.old) if written else None
    known = Counter(map(ast.dump, _lambdas([tree] if tree else [])))
    now = Counter(map(ast.dump, _lambdas(filter(None, [parse(change.new)])))) if written else known
    yield from (new.called(node) for node in written if now[ast.dump(node)] > known[ast.dump(node)])
    nested = (changed.node for changed in change.written if changed.scope.in_function)
    yield from (new.entered(node) for node in nested if isinstance(node, FunctionNode))


def _rebound(change: SourceDiff, new: _Prober, modules: Collection[str]) -> Iterator[Probe]:
    """A name that now stands for something else, and a module that may have been imported for its effects."""
    lines = [c.node.lineno for c in change.everything if isinstance(c.node, ast.Import | ast.ImportFrom)]
    if not lines or not change.comparable:
        return
    before, after = imports(change.old), imports(change.new)
    for name in {name for name, _ in before - after}:
        if name in dict(after):
            yield new.used({name}, lines[0])
        elif name.rpartition(".")[2] in modules and not re.search(rf"\b{re.escape(name)}\.", change.old):
            yield Probe(change.path, lines[0])


def _may_be_cut_off(removed: Changed) -> bool:
    """Whether its block can have run without getting this far, with nothing after it to tell."""
    if any(map(_has_code, removed.block[removed.index :])):
        return False
    last = next(filter(_has_code, reversed(removed.block)), None)
    return not isinstance(last, _LEAVES) and any(
        isinstance(node, _LEAVES) for node in ast.walk(last or ast.Pass())
    )


def _is_plain_definition(changed: Changed) -> bool:
    """Only code that names it can miss it. A decorator, an operator or a base class may call the others."""
    node = changed.node
    if isinstance(node, Definition):
        special = changed.scope.name and not re.fullmatch(r"_[^_].*", node.name)
        return not (special or node.decorator_list or node.name.startswith("__"))
    simple = isinstance(node, ast.Assign | ast.AnnAssign) and not changed.scope.name
    targets = [*getattr(node, "targets", []), *filter(None, [getattr(node, "target", None)])]
    return simple and all(isinstance(target, ast.Name) for target in targets)


def names_bound_in(text: str) -> set[str]:
    """By the top-level statements of a module."""
    return {name for node in getattr(parse(text), "body", ()) for name in bound_names(node)}


def deleted_names(change: SourceDiff) -> dict[str, int]:
    """The definitions that are gone, each with its old line."""
    gone = (
        c
        for c in change.removed
        if not c.scope.in_function and not isinstance(c.node, ast.Import | ast.ImportFrom)
    )
    kept = names_bound_in(change.new)
    return {name: own_lines(c.node)[0] for c in gone for name in bound_names(c.node) - kept}


def _readers(head: Snapshot, probe: Probe) -> Iterator[tuple[str, frozenset[int]]]:
    for path, names in modules_reading(head, probe.path, probe.constants):
        if lines := _Prober(path, source_of(head, path)).used(names, 0).lines:
            yield path, lines


@lru_cache(maxsize=4)
def probes_for(change: Change) -> list[Probe]:
    """Tests, documents and comments need no proof. The list is shared: do not change it."""
    sources = source_diffs(change, "code")
    modules = {module_name(path) for path in change.base.python_files()}
    moved = {body_of(node) for source in sources for node in removed_functions(source)}
    arrived = {body_of(changed.node) for source in sources for changed in source.written} - {""}
    found = [probe for source in sources for probe in probes(source, modules, moved & arrived)]
    return [replace(probe, elsewhere=tuple(_readers(change.head, probe))) for probe in found]


def probes(change: SourceDiff, modules: Collection[str], moved: Collection[str] = ()) -> list[Probe]:
    """`modules` are the names of the workspace's own. A function with a `moved` body needs only a call."""
    change, renamed = as_if_renamed_before(change)
    new, old = _Prober(change.path, change.new), _Prober(change.path, change.old)
    found = [*map(new.entered, renamed), *_uncalled(change, new), *_rebound(change, new, modules)]
    unchanged = {c.scope.inside(c.node).name for c in change.written if moved and body_of(c.node) in moved}
    unrun, stubs, old_stubs = for_type_checkers(change), stub_lines(change.new), stub_lines(change.old)
    for changed in change.written:
        if changed.scope.in_function and changed.scope.name in unchanged:
            continue
        if (line := own_lines(changed.node)[0]) in unrun:
            continue
        emptied = changed.scope.in_function and any(c.block is changed.block for c in change.replaced)
        if (line in stubs and not emptied) or lists_what_is_there(changed, change):
            lines = frozenset(stubs.get(line) or own_lines(changed.node))
            found.append(Probe(change.path, line, at_import=lines, declares=True))
        elif not changed.scope.in_function:
            found += new.at_module_level(changed)
        else:
            found.append(
                new.block_ran(changed.block, changed.index)
                if not _has_code(changed.node)
                else new.ran(changed.node)
            )
    for changed in change.removed:
        if (line := own_lines(changed.node)[0]) in old_stubs:
            continue
        if isinstance(changed.node, ast.Import | ast.ImportFrom) and not changed.scope.in_function:
            found += [new.any_function_ran(line)] if functions(change.new) else []
        elif not changed.scope.in_function:
            explained = _is_plain_definition(changed) or body_of(changed.node) in moved
            found += [] if explained else [Probe(change.path, line)]  # Nothing shows that no one needed it.
        elif changed.block and isinstance(changed.node, ast.stmt) and not _may_be_cut_off(changed):
            found.append(new.block_ran(changed.block, changed.index))
        else:
            found.append(replace(old.ran(changed.node), before=True))
    return list(_without_implied(found))


def _without_implied(found: Sequence[Probe]) -> Iterator[Probe]:
    """If one function has to run anyway, an import need not have every line of the file's others watched."""
    by_lines_alone = [
        probe.lines
        for probe in found
        if probe.lines and not (probe.names or probe.before or probe.any_function)
    ]
    for probe in found:
        if not (probe.any_function and any(lines <= probe.lines for lines in by_lines_alone)):
            yield probe
        elif probe.at_import:
            yield Probe(probe.path, probe.line, at_import=probe.at_import, declares=True)


def to_watch(wanted: Iterable[Probe], before: bool = False) -> dict[str, Watched]:
    """On the head, or with `before`, on the base."""
    lines, crowded = defaultdict[str, set[int]](set), defaultdict[str, set[int]](set)
    for probe in (probe for probe in wanted if probe.before == before):
        crowded[probe.path].update(probe.columns[:1] if probe.columns else ())
        for path, numbers in (*probe.places, (probe.path, probe.at_import | crowded[probe.path])):
            lines[path] |= numbers
    return {path: Watched(frozenset(lines[path]), frozenset(crowded[path])) for path in lines}


def watched_functions(
    snapshot: Snapshot, wanted: Iterable[Probe], before: bool = False
) -> frozenset[tuple[str, str]]:
    """Each as (path, name). Only a test that calls one of them can run a line that is wanted."""
    return frozenset(
        (path, function.name)
        for path, watched in to_watch(wanted, before).items()
        for function in functions(source_of(snapshot, path))
        if any(function.start <= line <= function.end for line in watched.lines or ())
    )


def unmet(
    wanted: Iterable[Probe],
    witnesses: Sequence[TestResult],
    run: TestRun,
    baseline: TestRun,
    mentions: Callable[[TestResult, frozenset[str]], bool],
) -> list[Probe]:
    """`witnesses` are the passing tests that count as proof."""
    earlier = [baseline.results[test.id] for test in witnesses if test.id in baseline.results]

    def met(probe: Probe) -> bool:
        if probe.at_import and not probe.at_import & run.imported.get(probe.path, frozenset[int]()):
            return False
        if probe.declares and (witnesses or run.reused) and not (probe.lines or probe.elsewhere):
            return True
        if any(map(probe.met_by, earlier if probe.before else witnesses)):
            return True
        return bool(probe.names) and any(mentions(test, probe.names) for test in witnesses)

    return [probe for probe in wanted if not met(probe)]
