"""Seeing what the top-level statements that a change affects do as they are imported."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from assay.core.results import TestRun
from assay.core.snapshot import Snapshot
from assay.execution.suite import Plan, Suite
from assay.syntax.definitions import Kind
from assay.testing.affected.scope import RunScope
from assay.testing.map.records import Footprint
from assay.testing.map.shared_state import Write, differing
from assay.testing.map.update import imported_files
from assay.testing.tester import Tester


async def collect(tester: Tester, snapshot: Snapshot, suite: Suite) -> TestRun:
    return await tester.run(snapshot, suite, lambda _: Plan([]))


def _units_of(spans: Collection[tuple[str, int, int]]) -> set[str]:
    return {f"statement {line} {path}" for path, first, last in spans for line in range(first, last + 1)}


def _used_within(scope: RunScope, spans: Collection[tuple[str, int, int]], run: TestRun) -> frozenset[str]:
    """What the top-level statements in these spans used."""
    used = (run.units.get(unit, ()) for unit in _units_of(spans))
    return scope.resolver.footprint(frozenset[str]().union(*used))


def _importer(scope: RunScope, path: str) -> str | None:
    records = scope.test_map.by_file.get(path)
    return records.importer if records else None


def _ended_before(
    scope: RunScope, spans: Collection[tuple[str, int, int]], run: TestRun
) -> set[tuple[str, str]]:
    """The statements that the session ran before any of the spans, and that so cannot have read what those changed.

    A run's units are in the order in which each first used something, or began to be watched.
    """
    watched = _units_of(spans)
    start = next((number for number, unit in enumerate(run.units) if unit in watched), 0)
    found = set[tuple[str, str]]()
    for unit, used in list(run.units.items())[:start]:
        # One that imports something may still have been running.
        if not unit.startswith("statement ") or any(entry.startswith("ran ") for entry in used):
            continue
        _, line, path = unit.split(" ", 2)
        if _importer(scope, path) == "" and (index := scope.resolver.index(path)):
            ended = (one for one in index.at(int(line)) if one.kind == "statement" and not one.owner)
            found.update((path, f"statement {one.name}") for one in ended)
    return found


def _is_a_binding(scope: RunScope, write: Write) -> bool:
    """Whether the cell is the name that an affected `import`, `def` or `class` binds, and so is marked already."""
    match [owner.split(" ", 2) for owner in write.cell.owners]:
        case [["global", name, path]]:
            binders = [
                one for one in scope.selection.impact.statements.get(path, {}).values() if name in one.binds
            ]
            return bool(binders) and all(one.kind in ("import", "function", "class") for one in binders)
        case _:
            return False


def _holds(scope: RunScope, write: Write, kind: Kind) -> bool:
    """Whether the value has a class or a function that may differ within, which its digest does not show."""
    redefined = scope.selection.impact.redefined
    return any(redefined.get(held) == kind for held in write.cell.holds)


async def follow_imports(scope: RunScope, tester: Tester) -> None:
    """Watch the affected top-level statements on both sides, and add whatever could read what they do otherwise."""
    selection, base = scope.selection, scope.before
    if scope.whole_suite or not selection.impact.statements:
        return
    now = selection.effects_in(selection.indexes)
    earlier = tester.inputs(base).indexes(selection.impact.statements) if base else None
    before = selection.effects_in(
        earlier or {**selection.indexes, **selection.differences.old}, as_removed=True
    )
    if before and not base:
        scope.run_everything("a top-level statement that has effects is affected")
    if scope.whole_suite or not (now or before):
        return
    scope.suite, scope.effects_on_base = replace(scope.suite, effects=now), before
    jobs = [collect(tester, scope.snapshot, scope.suite)]
    jobs += [collect(tester.beside(), base, scope.base_suite)] if base and before else []
    runs = await asyncio.gather(*jobs)
    sides = [run.loaded.left for run in runs]
    writes = [[Write(name, scope.resolver.cell(cell), ()) for name, cell in side.items()] for side in sides]
    names = differing(writes[0], writes[1] if before else ())
    telling = [
        w for side in writes for w in side if not (scope.state.is_scratch(w) or _is_a_binding(scope, w))
    ]
    changed = [write for write in telling if write.name in names or _holds(scope, write, "class")]
    holders = [write for write in telling if write not in changed and _holds(scope, write, "function")]
    # It is not known when the base wrote a cell, and so which statements came before that.
    on_base = {write.name for side in writes[1:] for write in side}
    is_timed = on_base.isdisjoint(write.name for write in changed)
    earlier_statements = _ended_before(scope, now, runs[0]) if is_timed else ()
    registrars = _used_within(scope, now, runs[0])
    await asyncio.to_thread(scope.widen, changed, holders, registrars, earlier_statements)


def missed_imports(scope: RunScope, runs: Sequence[TestRun]) -> bool:
    """Whether a changed module was not imported, as when the file that used to import it no longer does."""
    wanted = {path for path in scope.selection.impact.statements if scope.snapshot.has(path)}
    wanted = {
        path for path in wanted if path in scope.test_map.by_file and scope.test_map.by_file[path].importer
    }
    return scope.suite.files is not None and bool(wanted.difference(*map(imported_files, runs)))


def _reads(footprint: Footprint, variable: str) -> bool:
    prefixes = (entry.partition(" ")[2] for entry in footprint if entry.startswith("variables"))
    return f"variable {variable}" in footprint or variable.startswith(tuple(prefixes))


def _saw_otherwise(before: Footprint, now: Footprint) -> list[str]:
    """The variables that a statement read both times, and that other code had set only one of those times."""
    names = (entry.removeprefix("overridden ") for entry in before ^ now if entry.startswith("overridden "))
    return sorted(name for name in names if _reads(before, name) and _reads(now, name))


def reordered_read(scope: RunScope, runs: Sequence[TestRun]) -> str:
    """Why every test must run, if a statement reads a variable and now runs on the other side of whatever sets it.

    A new import in conftest.py may load the configuration before `os.environ` is prepared for it.
    """
    used: defaultdict[tuple[str, str], Footprint] = defaultdict(frozenset)
    for run in runs:
        for unit, entries in run.units.items():
            if unit.startswith("statement ") and any(entry.startswith("variable") for entry in entries):
                _, line, path = unit.split(" ", 2)
                index = scope.resolver.index(path)
                for one in index.at(int(line)) if index and path in scope.test_map.by_file else ():
                    used[path, one.owner or one.name] |= entries
    for (path, name), entries in used.items():
        before = scope.test_map.by_file[path].units.get(f"statement {name}", frozenset())
        if names := _saw_otherwise(before, entries):
            return f"{path} may see another value of {names[0]} as it is imported"
    return ""
