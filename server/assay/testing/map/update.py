"""Making the map of a snapshot, out of an earlier map and the runs that its selection led to."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from assay.core.results import Cell, TestId, TestResult, TestRun
from assay.core.snapshot import digest_of
from assay.syntax.definitions import Index
from assay.testing.map.inputs import Inputs, has_value
from assay.testing.map.lines import WatchedCode
from assay.testing.map.records import (
    SESSION,
    Batch,
    FileRecords,
    Footprint,
    Record,
    TestMap,
    code,
    status_of,
    surface,
)
from assay.testing.map.selection import Selection
from assay.testing.map.shared_state import Write, writes_of

_NOISE = 0.01
"""Seconds, in a test's time."""
_MOST_WATCHED = 40
"""Functions for which one test's lines are kept."""


class Resolver:
    """The worker knows code by its line. The map knows it by its name, which outlasts edits to other lines."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._indexes: dict[str, Index | None] = {}
        self._entries: dict[str, tuple[str, ...]] = {"": ()}
        self._footprints: dict[Footprint, Footprint] = {}

    def prepare(self, paths: Iterable[str]) -> None:
        missing = set(paths).difference(self._indexes)
        self._indexes.update({**dict.fromkeys(missing), **self._inputs.indexes(missing)})

    def index(self, path: str) -> Index | None:
        if path not in self._indexes:
            self.prepare([path])
        return self._indexes[path]

    def _resolve(self, entry: str) -> tuple[str, ...]:
        kind, _, rest = entry.partition(" ")
        if kind == "ran" and not self.index(rest):
            return (f"outside {self._inputs.root / rest}",) if (self._inputs.root / rest).exists() else ()
        if kind not in ("call", "surface"):
            return (entry,)
        line, _, path = rest.partition(" ")
        index = self.index(path)
        # Code that cannot be found in the file's text depends on the file as a whole.
        if not (found := index.at(int(line)) if index else ()):
            return (f"read {path}",)
        if kind == "surface":  # That of a nested function is part of the body around it.
            return tuple(surface(path, one.name) for one in found if one.first == int(line))
        return tuple(code(path, one.name) for one in found)

    def footprint(self, entries: Footprint) -> Footprint:
        if entries not in self._footprints:
            for entry in entries.difference(self._entries):
                self._entries[entry] = self._resolve(entry)
            self._footprints[entries] = frozenset(name for entry in entries for name in self._entries[entry])
        return self._footprints[entries]

    def cell(self, cell: Cell) -> Cell:
        return cell._replace(owners=tuple(sorted(self.footprint(frozenset(cell.owners)))))


@dataclass(frozen=True)
class Runs:
    """The runs on one snapshot that stand for its suite. There are several if they ran side by side."""

    runs: Sequence[TestRun]
    order: Sequence[TestId]
    """Of the whole suite."""
    collected: Collection[str] | None
    """The files that were loaded. None means all."""
    watched: WatchedCode
    owed: Collection[TestId] = ()
    """Tests whose stored results no longer hold, whether or not they got to run."""
    changed_state: Sequence[Write] = field(default_factory=list[Write])
    """What the runs left otherwise than the map has it."""
    is_whole: bool = False
    """No test was passed over on the way."""
    spoilt: Collection[TestId] = ()
    """Tests that failed in these runs, and passed apart from the others."""


def imported_files(run: TestRun) -> set[str]:
    footprints = (*run.units.values(), *{test.footprint for test in run.results.values()})
    return {entry[4:] for footprint in footprints for entry in footprint if entry.startswith("ran ")}


def _judges_of(runs: Sequence[TestRun]) -> tuple[str, ...]:
    """No test's record holds a failure at the session's end, so such a session must be run again to be judged."""
    has_failed = any(run.session and run.session.failure for run in runs)
    return runs[0].judges or (("whatever failed at its end last time",) if has_failed else ())


class _Update:
    def __init__(self, selection: Selection, inputs: Inputs, resolver: Resolver, done: Runs) -> None:
        self._selection, self._inputs, self._resolver, self._done = selection, inputs, resolver, done
        self._old = selection.test_map
        self._is_fresh = (
            done.is_whole and done.collected is None and not any(r.unfinished or r.stopped for r in done.runs)
        )
        """Every unit ran, so nothing of the old map needs to be kept."""
        self._units: defaultdict[str, dict[str, Footprint]] = defaultdict(dict)
        self._importers: dict[str, str] = {}
        self._results = {test.id: test for run in done.runs for test in run.results.values()}
        self._signatures = {test: one for run in done.runs for test, one in run.loaded.signatures.items()}
        self._seconds = {path: one for run in done.runs for path, one in run.loaded.seconds.items()}
        self._ran = set[str]().union(*map(imported_files, done.runs))
        resolver.prepare(self._ran)
        for run in done.runs:
            for unit, entries in run.units.items():
                self._add_unit(unit, resolver.footprint(entries))
        self._batches = dict(self._new_batches())

    def _add_unit(self, unit: str, footprint: Footprint) -> None:
        kind, _, rest = unit.partition(" ")
        places = [(SESSION, unit)]
        if kind == "statement":
            line, _, path = rest.partition(" ")
            index = self._resolver.index(path)
            found = index.at(int(line)) if index else []
            places = [(path, f"statement {one.owner or one.name}") for one in found] or [(SESSION, "session")]
        elif kind == "collection":
            places = [(rest, kind)]
        if kind in ("collection", "session"):
            for entry in (entry for entry in footprint if entry.startswith("ran ")):
                if kind == "session" or entry[4:] not in self._importers:
                    self._importers[entry[4:]] = rest
        if kind != "fixture":
            footprint = frozenset(entry for entry in footprint if not entry.startswith("ran "))
        for path, name in places if footprint else ():
            self._units[path][name] = self._units[path].get(name, frozenset[str]()) | footprint

    def _new_batches(self) -> Iterator[tuple[TestId, Batch]]:
        """Part of a suite leaves other state than the whole, so of such a run only real differences are kept."""
        done = self._done
        writes = done.changed_state
        if done.is_whole:
            writes = [write for run in done.runs for write in writes_of(run, self._resolver.cell)]
        cells: defaultdict[tuple[TestId, ...], dict[str, Cell]] = defaultdict(dict)
        for write in writes:
            cells[tuple(write.tests)][write.name] = write.cell
        for tests, some in cells.items():
            successors: dict[str | None, Batch] = {}
            for test in tests:
                old = None if done.is_whole or test not in self._old.tests else self._old.tests[test].batch
                if (before := old and old.name) not in successors:
                    name = digest_of(f"{tests[0]} {before} {sorted(some)}")[:10]
                    successors[before] = Batch(name, {**(old.cells if old else {}), **some})
                yield test, successors[before]

    def _record(self, test: TestResult) -> Record:
        old, watched = self._old.tests.get(test.id), self._done.watched
        footprint = self._resolver.footprint(test.footprint)
        if old and (learnt := {entry for entry in old.footprint if entry.startswith("learnt ")}):
            footprint |= learnt  # No run can see what the audit has learnt.
        shared = self._units[SESSION]
        reached = footprint.union(*(shared[entry] for entry in footprint & shared.keys()))
        lines = watched.of_result(test, reached)
        if old and old.lines and test.id not in self._selection.affected and not self._selection.whole_suite:
            lines = dict([*old.lines.items(), *lines.items()][-_MOST_WATCHED:])
        status = status_of(test)
        # In part of a suite, a test may fail or skip itself for lack of something that went unseen.
        is_sure = self._done.is_whole or status == "passed" or not old or old.status == status
        seconds = test.seconds
        if old and old.footprint and not self._done.is_whole:  # It may have paid for set-up that tests share.
            seconds = min(seconds, 2 * old.seconds + _NOISE)
        return Record(
            *(status, round(seconds, 4), self._signatures.get(test.id, ""), test.line, footprint),
            batch=self._batches.get(test.id, old.batch if old and not self._done.is_whole else None),
            lines=lines,
            stale=not (is_sure and (footprint or test.id.is_file or status == "skipped")),
            spoilt=status == "failed" and (test.id in self._done.spoilt or test.id in self._old.spoilt),
        )

    def _tests(self, ids: Iterable[TestId]) -> dict[TestId, Record]:
        found: dict[TestId, Record] = {}
        for test in ids:
            old = self._old.tests.get(test)
            if old and old.spoilt and not self._done.is_whole:
                found[test] = old
            elif test in self._results:
                found[test] = self._record(self._results[test])
            elif old is None:
                found[test] = Record(
                    "passed", 0.0, self._signatures.get(test, ""), 1, frozenset(), stale=True
                )
            else:
                found[test] = (
                    old._replace(stale=True) if test in self._done.owed or self._done.is_whole else old
                )
        return found

    def _is_collected(self, path: str) -> bool:
        return self._done.collected is None or path in self._done.collected

    def _file(self, path: str, ids: Sequence[TestId]) -> FileRecords:
        old = self._old.by_file.get(path) or FileRecords()
        units = dict(self._units.get(path, {}))
        if not self._is_fresh:
            # A unit may use less in one run than in another, as when something else has filled a cache first.
            index, rerun = (
                self._resolver.index(path) if path in self._ran else None,
                self._selection.impact.statements,
            )
            for unit, footprint in old.units.items():
                name = unit.removeprefix("statement ")
                if not (
                    index and unit != name and (name not in index.by_name or name in rerun.get(path, ()))
                ):
                    units[unit] = units.get(unit, frozenset[str]()) | footprint
        importer = self._importers.get(path)
        if (
            self._done.collected is not None
            and old.importer is not None
            and self._inputs.snapshot.has(old.importer or path)
        ):
            importer = old.importer
        seconds = self._seconds.get(path, None if self._is_collected(path) else old.seconds)
        if seconds is not None and old.seconds is not None:
            seconds = (
                old.seconds if old.seconds < seconds * 2 else seconds
            )  # The first time includes compiling.
        imported = old.imported
        if path in self._ran and path in self._done.watched.import_keys:
            lines = {line for run in self._done.runs for line in run.imported.get(path, ())}
            imported = self._done.watched.import_keys[path], tuple(sorted(lines))
        new = FileRecords(self._tests(ids), units, importer, seconds and round(seconds, 4), imported)
        is_same = all(getattr(new, name) == getattr(old, name) for name in FileRecords.__dataclass_fields__)
        return old if is_same else new

    def _by_file(self) -> dict[str, FileRecords]:
        ids: defaultdict[str, list[TestId]] = defaultdict(list)
        problems = [test for test in self._results if test.is_file]
        problems += (test for test in self._old.tests if test.is_file and not self._is_collected(test))
        for test in (*self._done.order, *problems):
            ids[test.path].append(test)
        touched = {
            SESSION,
            *self._ran,
            *self._units,
            *self._seconds,
            *(t.path for t in (*self._results, *self._done.owed)),
        }
        kept = dict[str, FileRecords]() if self._is_fresh else self._old.by_file
        files = self._inputs.snapshot.digests
        return {
            path: self._file(path, ids[path])
            if path in touched or path not in kept or self._is_collected(path)
            else kept[path]
            for path in {*touched, *kept, *ids}
            if path == SESSION or path in files or ids.get(path)
        }

    def test_map(self) -> TestMap:
        done, old, inputs, by_file = self._done, self._old, self._inputs, self._by_file()
        self._resolver.prepare(path for path in by_file if path.endswith(".py"))
        changed = [records for path, records in by_file.items() if records is not old.by_file.get(path)]
        entries = set[str]().union(*(records.entered for records in changed))
        is_fresh = self._is_fresh and len(changed) == len(by_file)
        valued = {*filter(has_value, entries), *(() if is_fresh else old.values)}
        handed = {entry.removeprefix("handed ") for entry in entries if entry.startswith("handed ")}
        in_one_process = self._is_fresh and len(done.runs) == 1
        to_collect = self._selection.to_collect
        if self._selection.collects_everything:
            to_collect |= {path for path in inputs.snapshot.python_files() if inputs.snapshot.is_test(path)}
        first = done.runs[0] if done.runs else None
        sources_differ = any(path.endswith(".py") for path in self._selection.differences.paths)
        return TestMap(
            inputs.setup,
            inputs.snapshot.digests,
            {entry: inputs.value(entry) for entry in valued},
            by_file,
            tuple(done.order),
            handed=frozenset(handed).union(() if is_fresh else old.handed),
            unloaded=frozenset(path for path in to_collect if not self._is_collected(path)),
            judges=_judges_of(done.runs) if first else old.judges,
            absent=first.absent if first else old.absent,
            excluded=tuple(
                sorted(
                    {
                        *(t for run in done.runs for t in run.excluded),
                        *(t for t in old.excluded if not self._is_collected(t.path)),
                    }
                )
            ),
            parallel=first.loaded.parallel if first else old.parallel,
            sees_native=first.loaded.sees_native if first else old.sees_native,
            session_passed=bool(in_one_process and first and first.session and not first.session.failure)
            if first
            else old.session_passed and not sources_differ,
            audited=None if in_one_process else old.audited or old.files or {"": ""},
        )


def updated(selection: Selection, inputs: Inputs, resolver: Resolver, done: Runs) -> TestMap:
    return _Update(selection, inputs, resolver, done).test_map()
