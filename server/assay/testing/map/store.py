"""The one store of test results, an SQLite file that every workspace, worktree and process of a user shares.

It is laid out like git. A *blob* is kept under the digest of its content: the records of one file, the index of one
version of a file, or the list of a snapshot's files. A *map* names the blobs that hold on one snapshot, so a check that
ran ten tests adds a few small blobs and one row. Nothing in it is ever updated, so writers cannot undo each other's
work, and paths are relative, so a map serves any clone with the same interpreter and packages.

It is only a cache. If it is damaged it is made anew, and if it cannot be written the tests simply run again.
"""

import json
import sqlite3
import threading
import time
import zlib
from collections import OrderedDict
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from assay.core.snapshot import digest_of
from assay.syntax.definitions import Index
from assay.testing.map import encoding
from assay.testing.map.records import FileRecords, TestMap

FORMAT = 3
_KEPT, _SLACK = 16, 8
"""Maps of one workspace. It is pruned only once it has some more, since pruning reads every map."""
_LIFETIME = 30 * 86_400
_IN_MEMORY = 20_000
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS blobs (key TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS maps (
    key TEXT PRIMARY KEY, setup TEXT, workspace TEXT, snapshot TEXT, files TEXT, complete INT, made REAL, used REAL
);
CREATE TABLE IF NOT EXISTS misses (workspace TEXT, test TEXT, made REAL, reported INT DEFAULT 0);
CREATE TABLE IF NOT EXISTS answers (workspace TEXT PRIMARY KEY, consent INT);
"""

T = TypeVar("T")


class _Row(NamedTuple):
    key: str
    files: str
    complete: bool
    used: float
    """When it was last asked for on its own snapshot, or 0."""


def _pack(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


class Store:
    def __init__(self, folder: Path, workspace: str) -> None:
        """`workspace` only says whose maps are tried first, and pruned together."""
        self._file, self._workspace = folder / f"results-{FORMAT}.sqlite", digest_of(workspace)
        self._decoded: OrderedDict[str, Any] = OrderedDict()
        self._keys: WeakKeyDictionary[FileRecords, str] = WeakKeyDictionary()
        self._unwritten: set[str] = set()
        self._lock = threading.RLock()

    @contextmanager
    def _open(self) -> Generator[sqlite3.Connection]:
        """One transaction."""
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._file.touch(0o600)
        try:
            with self._lock, closing(sqlite3.connect(self._file, timeout=30)) as database:
                database.execute("PRAGMA synchronous = OFF")
                if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'answers'").fetchone():
                    database.executescript(_SCHEMA)
                with database:
                    yield database
        except sqlite3.DatabaseError as error:
            if not isinstance(error, sqlite3.OperationalError):  # It is damaged, and not just busy or full.
                self._file.unlink(missing_ok=True)
            raise

    def _attempt(self, work: Callable[[sqlite3.Connection], T], otherwise: T) -> T:
        with (
            suppress(OSError, sqlite3.Error, zlib.error, ValueError, LookupError, TypeError),
            self._open() as database,
        ):
            return work(database)
        return otherwise

    def _remember(self, key: str, value: T) -> T:
        with self._lock:
            self._decoded[key] = value
            self._decoded.move_to_end(key)
            while len(self._decoded) > _IN_MEMORY:
                self._decoded.popitem(last=False)
        return value

    def _read(
        self, database: sqlite3.Connection, key: str, decode: Callable[[Any], T] = lambda data: data
    ) -> T:
        """Raises LookupError if there is no such blob."""
        if key in self._decoded:
            return self._decoded[key]
        rows = database.execute("SELECT data FROM blobs WHERE key = ?", [key]).fetchall()
        return self._remember(key, decode(json.loads(zlib.decompress(rows[0][0]))))

    def indexes(self, digests: Iterable[str]) -> dict[str, Index]:
        """Those that it has, by the digest of their file."""
        keys = {digest: f"index {digest}" for digest in digests}

        def read(database: sqlite3.Connection) -> None:
            for key in keys.values():
                with suppress(LookupError):
                    self._read(database, key, encoding.read_index)

        with self._lock:
            if not self._decoded.keys() >= set(keys.values()):
                self._attempt(read, None)
            return {digest: self._decoded[key] for digest, key in keys.items() if key in self._decoded}

    def keep_index(self, digest: str, index: Index, is_private: bool = False) -> None:
        """It is written with the first map that needs it, unless its file is private: it holds words of the strings."""
        if is_private:
            self._unwritten.add(f"index {digest}")
        self._remember(f"index {digest}", index)

    def nearest(self, setup: str, files: Mapping[str, str], snapshot: str) -> list[TestMap]:
        """The maps whose files differ least from these: the newest, the newest finished one, and the last used.

        After a rejected edit to a file, the newest is that edit's, and the last used is the base's.
        """

        def find(database: sqlite3.Connection) -> list[TestMap]:
            query = "SELECT key, files, complete, used FROM maps WHERE setup = ? AND {} ORDER BY made DESC LIMIT ?"
            conditions = [("snapshot = ?", snapshot), ("workspace = ?", self._workspace)]
            rows = [
                _Row(*row)
                for condition, value in (*conditions, ("workspace != ?", self._workspace))
                for row in database.execute(query.format(condition), [setup, value, _KEPT + _SLACK])
            ]
            versions = {row.files for row in rows}
            distances = {key: len(files.items() ^ self._read(database, key).items()) for key in versions}
            # A map that has under half of these files in common is another project's.
            rows = [row for row in rows if distances[row.files] <= len(files) + 8]
            rows.sort(key=lambda row: distances[row.files])
            if not rows:
                return []
            best = [rows[0], *[row for row in rows if row.complete][:1]]
            if distance := distances[rows[0].files]:
                as_near = (row for row in rows if distances[row.files] == distance)
                best.append(max(as_near, key=lambda row: row.used))
            else:
                with suppress(sqlite3.OperationalError):  # The store may be read-only.
                    database.execute("UPDATE maps SET used = ? WHERE key = ?", [time.time(), rows[0].key])
            return [self._map(database, row.key) for row in dict.fromkeys(best)]

        return self._attempt(find, [])

    def _map(self, database: sqlite3.Connection, key: str) -> TestMap:
        get_cells = partial(self._read, database, decode=encoding.read_cells)

        def records(key: str) -> FileRecords:
            found = self._read(database, key, partial(encoding.read_records, get_cells=get_cells))
            self._keys[found] = key
            return found

        stored = self._read(database, key)
        if isinstance(stored, TestMap):
            return stored
        return self._remember(key, encoding.read_map(stored, lambda key: self._read(database, key), records))

    def save(self, test_map: TestMap, snapshot: str) -> None:
        def write(database: sqlite3.Connection) -> None:
            database.execute("BEGIN IMMEDIATE")  # Nothing may be pruned between finding a blob and naming it.

            def has(key: str) -> bool:
                return database.execute("SELECT 1 FROM blobs WHERE key = ?", [key]).fetchone() is not None

            def put(value: object, key: str = "") -> str:
                data = _pack(value)
                if not has(key := key or digest_of(data)[:20]):
                    database.execute("INSERT INTO blobs VALUES (?, ?)", [key, zlib.compress(data, 3)])
                return key

            put_cells = encoding.cells_writer(put)

            def put_records(records: FileRecords) -> str:
                if records not in self._keys or not has(self._keys[records]):
                    self._keys[records] = key = put(encoding.write_records(records, put_cells))
                    self._remember(key, records)
                return self._keys[records]

            for key in (
                f"index {test_map.files[path]}" for path in test_map.by_file if path in test_map.files
            ):
                if key in self._decoded and key not in self._unwritten and not has(key):
                    put(encoding.write_index(self._decoded[key]), key)
            stored = encoding.write_map(test_map, put, put_records)
            self._remember(key := put(stored), test_map)
            self._remember(stored["files"], test_map.files)
            row = [
                key,
                test_map.setup,
                self._workspace,
                snapshot,
                stored["files"],
                test_map.is_complete,
                time.time(),
            ]
            database.execute("INSERT OR REPLACE INTO maps VALUES (?, ?, ?, ?, ?, ?, ?, 0)", row)
            self._prune(database)

        self._attempt(write, None)

    def _prune(self, database: sqlite3.Connection) -> None:
        own = database.execute(
            "SELECT key FROM maps WHERE workspace = ? ORDER BY max(made, used) DESC", [self._workspace]
        )
        keys = own.fetchall()
        removed = database.execute(
            "DELETE FROM maps WHERE max(made, used) < ?", [time.time() - _LIFETIME]
        ).rowcount
        if len(keys) > _KEPT + _SLACK:
            removed += database.executemany("DELETE FROM maps WHERE key = ?", keys[_KEPT:]).rowcount
        if not removed:
            return

        @cache
        def load(key: str) -> Any:
            return json.loads(
                zlib.decompress(database.execute("SELECT data FROM blobs WHERE key = ?", [key]).fetchone()[0])
            )

        live: set[str] = set()
        for (key,) in database.execute("SELECT key FROM maps").fetchall():
            live.update([key], encoding.blobs_of(load(key), load))
        dead = [row for row in database.execute("SELECT key FROM blobs").fetchall() if row[0] not in live]
        database.executemany("DELETE FROM blobs WHERE key = ?", dead)

    def _change(self, statement: str, *values: object) -> None:
        self._attempt(lambda database: database.execute(statement, [self._workspace, *values]), None)

    def _ask(self, query: str) -> list[Any]:
        return self._attempt(
            lambda database: [row[0] for row in database.execute(query, [self._workspace])], []
        )

    def add_miss(self, test: str) -> None:
        """The audit has found a test whose stored result was wrong."""
        self._change("INSERT INTO misses (workspace, test, made) VALUES (?, ?, ?)", test, time.time())

    def count_misses(self) -> int:
        return len(self._ask("SELECT test FROM misses WHERE workspace = ?"))

    def take_unreported_misses(self) -> list[str]:
        if tests := self._ask("SELECT test FROM misses WHERE workspace = ? AND NOT reported"):
            self._change("UPDATE misses SET reported = 1 WHERE workspace = ?")
        return tests

    def consent(self) -> bool | None:
        """The user's answer, if building the map was going to take long enough to ask."""
        return next(map(bool, self._ask("SELECT consent FROM answers WHERE workspace = ?")), None)

    def keep_consent(self, consent: bool) -> None:
        self._change("INSERT OR REPLACE INTO answers VALUES (?, ?)", consent)
