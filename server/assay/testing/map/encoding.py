"""Maps, records and indexes as JSON values. In one file's records, each entry and each equal set is written once."""

import sys
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

from assay.core.results import Cell, Cells, TestId
from assay.syntax.definitions import Definition, Index
from assay.testing.map.records import Batch, FileRecords, Footprint, Lines, Record, TestMap

T = TypeVar("T", bound=Hashable)


def _number(table: dict[T, int], value: T) -> int:
    return table.setdefault(value, len(table))


def write_index(index: Index) -> object:
    def plain(value: Any) -> object:
        return sorted(value) if isinstance(value, frozenset) else value  # pyright: ignore[reportUnknownArgumentType, reportUnknownVariableType]

    return [[[*map(plain, definition)] for definition in index.definitions], index.exports, index.has_effects]


def read_index(stored: Any) -> Index:
    def read(fields: list[Any]) -> Definition:
        one = Definition(*fields)
        sets = {name: frozenset(getattr(one, name)) for name in ("at_import", "in_hints", "in_body")}
        return one._replace(binds=tuple(one.binds), sources=tuple(one.sources), **sets)

    definitions, exports, has_effects = stored
    return Index([*map(read, definitions)], exports, has_effects)


def cells_writer(put: Callable[[object], str]) -> Callable[[Batch], str]:
    """For one map. A batch may span hundreds of files, so its cells are stored by themselves, and once."""
    keys: dict[str, str] = {}

    def put_cells(batch: Batch) -> str:
        if batch.name not in keys:
            keys[batch.name] = put(batch.cells)
        return keys[batch.name]

    return put_cells


def read_cell(stored: Any) -> Cell:
    title, owners, digest, kind, holds = stored
    return Cell(title, tuple(owners), digest, kind, tuple(holds))


def read_cells(stored: Any) -> Cells:
    return {key: read_cell(cell) for key, cell in stored.items()}


def write_records(records: FileRecords, put_cells: Callable[[Batch], str]) -> object:
    sets, batches = dict[Footprint, int](), dict[str, object]()
    tests: dict[str, object] = {}
    for test, record in records.tests.items():
        if record.batch:
            batches[record.batch.name] = put_cells(record.batch)
        footprint, batch = _number(sets, record.footprint), record.batch and record.batch.name
        tests[test] = record._replace(footprint=footprint, batch=batch)
    units = {unit: _number(sets, footprint) for unit, footprint in sorted(records.units.items())}
    entries = {entry: number for number, entry in enumerate(sorted(frozenset[str]().union(*sets)))}
    return {
        "entries": list(entries),
        "sets": [sorted(map(entries.__getitem__, footprint)) for footprint in sets],
        "batches": batches,
        "tests": tests,
        "units": units,
        "file": [records.importer, records.seconds, records.imported],
    }


def read_records(stored: Any, get_cells: Callable[[str], Cells]) -> FileRecords:
    entries = [*map(sys.intern, stored["entries"])]
    sets = [frozenset[str](map(entries.__getitem__, numbers)) for numbers in stored["sets"]]
    batches = {name: Batch(name, get_cells(key)) for name, key in stored["batches"].items()}

    def read(fields: list[Any]) -> Record:
        status, seconds, signature, line, footprint, batch, lines, *flags = fields
        ran = {
            key: Lines(tuple(numbers), tuple((row, column) for row, column in columns))
            for key, (numbers, columns) in lines.items()
        }
        return Record(status, seconds, signature, line, sets[footprint], batches.get(batch), ran, *flags)

    importer, seconds, imported = stored["file"]
    units: dict[str, int] = stored["units"]
    return FileRecords(
        {TestId(test): read(fields) for test, fields in stored["tests"].items()},
        {unit: sets[number] for unit, number in units.items()},
        importer,
        seconds,
        imported and (imported[0], tuple(imported[1])),
    )


def write_map(
    test_map: TestMap, put: Callable[[object], str], put_records: Callable[[FileRecords], str]
) -> dict[str, Any]:
    """`put` stores a part that many maps have in common, and gives its key."""
    flags = ("setup", "judges", "absent", "excluded", "parallel", "sees_native", "session_passed", "foreign")
    return {
        **{name: getattr(test_map, name) for name in flags},
        "files": put(dict(sorted(test_map.files.items()))),
        "values": put(dict(sorted(test_map.values.items()))),
        "order": put(list(test_map.order)),
        "audited": test_map.audited and put(dict(sorted(test_map.audited.items()))),
        "by_file": {path: put_records(records) for path, records in sorted(test_map.by_file.items())},
        "handed": sorted(test_map.handed),
        "unloaded": sorted(test_map.unloaded),
    }


def read_map(stored: Any, get: Callable[[str], Any], get_records: Callable[[str], FileRecords]) -> TestMap:
    parts = {
        "files": get(stored["files"]),
        "values": get(stored["values"]),
        "order": tuple(map(TestId, get(stored["order"]))),
        "audited": stored["audited"] and get(stored["audited"]),
        "by_file": {path: get_records(key) for path, key in stored["by_file"].items()},
        "handed": frozenset(stored["handed"]),
        "unloaded": frozenset(stored["unloaded"]),
        "judges": tuple(stored["judges"]),
        "absent": tuple(stored["absent"]),
        "excluded": tuple(map(TestId, stored["excluded"])),
    }
    return TestMap(**(stored | parts))


def blobs_of(stored: Any, get: Callable[[str], Any]) -> Iterator[str]:
    """The keys of all that a map needs."""
    yield from (stored[part] for part in ("files", "values", "order", "audited") if stored[part])
    files = get(stored["files"])
    for path, key in stored["by_file"].items():
        yield from (key, f"index {files.get(path)}", *get(key)["batches"].values())
