"""What each run did, and what the user did with it. Rows are only ever added. docs/reference.md gives the format."""

import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from assay.core.diff import edit_identity, edit_meaning
from assay.core.errors import InputError
from assay.core.report import Review, Round, Verdict
from assay.core.settings import Settings
from assay.workspace.folders import data_folder

VERSION = 1
Feedback = Literal["accepted", "rejected", "undone"]

_SCHEMA = (
    "CREATE TABLE runs (trace_id TEXT NOT NULL, workspace TEXT NOT NULL, target TEXT NOT NULL, entry TEXT NOT NULL)",
    "CREATE TABLE feedback (trace_id TEXT NOT NULL, at REAL NOT NULL, kind TEXT NOT NULL, rating INTEGER)",
    "CREATE INDEX runs_by_target ON runs (workspace, target)",
    "CREATE INDEX runs_by_trace ON runs (trace_id)",
    "CREATE INDEX feedback_by_trace ON feedback (trace_id)",
    *(
        f"CREATE TRIGGER no_{verb}_{table} BEFORE {verb} ON {table} "
        "BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END"
        for table in ("runs", "feedback")
        for verb in ("update", "delete")
    ),
    f"PRAGMA user_version = {VERSION}",
)
_WAIT_SECONDS = 10
_open: dict[Path, sqlite3.Connection] = {}
"""Closing the last connection syncs the disk, which would cost more than a quick verdict does."""
_turn = threading.Lock()


class Entry(BaseModel):
    trace_id: str
    at: float
    workspace: str
    action: str | None = None
    target: str = ""
    prompt: str = ""
    problem: str = ""
    """The failing tests and diagnostics that were to be cured."""
    why: str = ""
    """Why the approach that ended the run was taken."""
    attempts: list[Round] = []
    verdict: Verdict
    message: str = ""
    diff: str = ""
    edit: str = ""
    """See `edit_key`."""
    model: str | None = None
    tokens: int = 0
    cost: float | None = 0.0
    seconds: float = 0.0
    lessons: list[str] = []
    withheld: list[str] = []
    """Lessons that were chosen too, and then kept back by chance."""
    review: Review | None = None
    next_steps: list[str] = []
    feedback: list[Feedback] = []
    rating: int | None = None

    @property
    def rejected(self) -> bool:
        return self.feedback[-1:] == ["rejected"]

    @property
    def succeeded(self) -> bool:
        """The edit was verified and the user did not turn it down, or the user took it unverified."""
        return self.feedback[-1] == "accepted" if self.feedback else self.verdict == "verified"


def _folded(value: object) -> str:
    return "" if value is None else str(value).casefold()


def _connect(file: Path) -> sqlite3.Connection:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch(0o600)
    connection = sqlite3.connect(file, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        # SQLite's own lower() knows only ASCII.
        connection.create_function("folded", 1, _folded, deterministic=True)
        connection.execute("BEGIN IMMEDIATE")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        for statement in _SCHEMA if version == 0 else ():
            connection.execute(statement)
        connection.execute("COMMIT")
        if version > VERSION:
            raise InputError(f"{file} is from a later release of Assay. Upgrade Assay to use it.")
        _use_log(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def _use_log(connection: sqlite3.Connection) -> None:
    try:
        connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError:  # This one does not wait for a lock. The other writer will switch it.
        return
    connection.execute("PRAGMA synchronous = NORMAL")


class Journal:
    """Every method raises InputError if the file cannot be used. With `journal` off, nothing is written."""

    def __init__(self, settings: Settings) -> None:
        self._file, self._on = data_folder(settings) / "journal.sqlite", settings.journal

    @contextmanager
    def _connection(self) -> Generator[sqlite3.Connection]:
        with _turn:
            try:
                if self._file not in _open or not self._file.exists():
                    while _open:
                        _open.popitem()[1].close()
                    _open[self._file] = _connect(self._file)
                yield _open[self._file]
            except (sqlite3.Error, OSError) as error:
                raise InputError(
                    f"Cannot use the journal {self._file}: {error}. If it is damaged, move it away."
                ) from None

    def add(self, entry: Entry) -> None:
        """A later entry for the same run, as for an edit that was verified again, stands for the earlier."""
        if self._on:
            stored = entry.model_dump_json(exclude={"feedback", "rating"})
            with self._connection() as connection:
                row = entry.trace_id, entry.workspace, entry.target, stored
                connection.execute("INSERT INTO runs VALUES (?, ?, ?, ?)", row)

    def note(self, trace_id: str, kind: Feedback) -> None:
        """Never fails, since by now the user has the edit."""
        try:
            self.mark(trace_id, kind)
        except InputError:
            return

    def mark(self, trace_id: str, kind: Feedback | Literal["rated"], rating: int | None = None) -> None:
        if self._on:
            with self._connection() as connection:
                row = trace_id, time.time(), kind, rating
                connection.execute("INSERT INTO feedback VALUES (?, ?, ?, ?)", row)

    def entry(self, trace_id: str) -> Entry:
        """The start of an id is enough."""
        found = (
            self._select("substr(trace_id, 1, ?) = ?", [len(trace_id), storable(trace_id)], 2)
            if trace_id
            else []
        )
        if len(found) != 1:
            how = "Several runs start with" if found else "The journal has no run"
            raise InputError(f"{how} {trace_id!r}. `assay journal` lists the runs.")
        return found[0]

    def entries(
        self,
        workspace: Path | None = None,
        target: str | None = None,
        words: Sequence[str] = (),
        limit: int = -1,
    ) -> list[Entry]:
        """Newest first. Each of `words` must be in one of an entry's values, whatever its case."""
        holds = "EXISTS (SELECT 1 FROM json_tree(entry) WHERE instr(folded(atom), folded(?)))"
        tests = [("workspace = ?", workspace), ("target = ?", target), *((holds, word) for word in words)]
        given = [(test, storable(str(value))) for test, value in tests if value is not None]
        return self._select(" AND ".join(test for test, _ in given) or "1", [v for _, v in given], limit)

    def rejected_edits(self, workspace: Path) -> frozenset[str]:
        """Each both as `edit_identity` and as `edit_meaning` give it."""
        marked = "trace_id IN (SELECT trace_id FROM feedback WHERE kind = 'rejected') AND workspace = ?"
        entries = [entry for entry in self._select(marked, [storable(str(workspace))], -1) if entry.rejected]
        exact = {edit_identity(entry.edit, entry.diff) for entry in entries}
        return frozenset(exact.union(filter(None, (edit_meaning(entry.diff) for entry in entries))))

    def with_lessons(self, limit: int = -1) -> list[Entry]:
        """The runs in which a lesson was given or withheld."""
        used = "json_array_length(entry, '$.lessons') + json_array_length(entry, '$.withheld') > 0"
        return self._select(used, [], limit)

    def _select(self, condition: str, values: list[Any], limit: int) -> list[Entry]:
        if not self._file.exists():
            return []
        latest = "rowid = (SELECT max(rowid) FROM runs AS same WHERE same.trace_id = runs.trace_id)"
        chosen = f"FROM runs WHERE {condition} AND {latest} ORDER BY rowid DESC LIMIT ?"
        with self._connection() as connection, connection:
            # In one transaction, or a run added in between would push one out of the second query.
            connection.execute("BEGIN")
            rows = connection.execute(f"SELECT entry {chosen}", [*values, limit]).fetchall()
            said = connection.execute(
                "SELECT trace_id, kind, rating FROM feedback "
                f"WHERE trace_id IN (SELECT trace_id {chosen}) ORDER BY rowid",
                [*values, limit],
            ).fetchall()
        try:
            entries = {entry.trace_id: entry for entry in (Entry.model_validate_json(row) for (row,) in rows)}
        except ValidationError:
            raise InputError(
                f"Cannot use the journal {self._file}: an entry cannot be read. If it is damaged, move it away."
            ) from None
        marks: defaultdict[str, list[tuple[Any, Any]]] = defaultdict(list)
        for trace_id, kind, rating in said:
            marks[trace_id].append((kind, rating))
        for trace_id, entry in entries.items():
            entry.feedback = [kind for kind, _ in marks[trace_id] if kind != "rated"]
            entry.rating = next(
                (rating for kind, rating in reversed(marks[trace_id]) if kind == "rated"), None
            )
        return list(entries.values())


def storable(text: str) -> str:
    """Without the lone surrogates that a file name or a buffer may hold."""
    return text.encode(errors="replace").decode()
