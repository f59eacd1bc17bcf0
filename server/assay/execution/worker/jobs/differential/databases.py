"""The rows that a call adds, changes and deletes, and the conditions under which it asks for rows.

Every table is read when the call first uses a connection, and again when it ends. So statements may differ, as one
bulk insert does from many, where their net effect is the same. It reads SQLite, and PostgreSQL through psycopg.
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from contextlib import closing, suppress
from typing import Any

from .serialize import TooLarge, steady

_MOST_ROWS = 5000
_IDLE = 0
"""The transaction status of PostgreSQL's client library."""
_CLAUSE = re.compile(
    r"(?i)\b(WHERE|HAVING|ON|ORDER BY|GROUP BY|LIMIT|SELECT|FROM|RETURNING"
    r"|(?:(?:INNER|LEFT|RIGHT|FULL|CROSS|OUTER) )*JOIN)\b"
)
_QUERY = re.compile(r"(?i)\W*(SELECT|UPDATE|DELETE|WITH)\b")
Tables = dict[str, list[dict[str, Any]]]


def _read(cursor: Any, listing: str) -> Tables:
    cursor.execute(listing)
    tables: Tables = {}
    for (name,) in cursor.fetchall():
        cursor.execute(f"SELECT * FROM {name} LIMIT {_MOST_ROWS}")
        columns, rows = [column[0] for column in cursor.description], cursor.fetchall()
        if len(rows) == _MOST_ROWS:
            raise TooLarge
        plain = ([cell.tobytes() if isinstance(cell, memoryview) else cell for cell in row] for row in rows)
        tables[name.replace('"', "").removeprefix("public.")] = [dict(zip(columns, row)) for row in plain]
    return tables


class _Sqlite:
    _TABLES = (
        """SELECT '"' || name || '"' FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"""
    )

    def __init__(self, connection: Any, statements: list[str]) -> None:
        self._module: Any = sys.modules["sqlite3"]
        self._connection = connection
        self._file = self._cursor(connection).execute("PRAGMA database_list").fetchone()[2]
        self.before, self.was_uncommitted = self._tables(connection), connection.in_transaction
        connection.set_trace_callback(statements.append)

    def _cursor(self, connection: Any) -> Any:
        return self._module.Cursor(connection)  # Not a subclass, and without the connection's row factory.

    def _tables(self, connection: Any) -> Tables:
        return _read(self._cursor(connection), self._TABLES)

    def after(self) -> tuple[Tables, bool]:
        """Its tables, and whether a transaction is open."""
        try:
            self._connection.set_trace_callback(None)
        except self._module.ProgrammingError:  # The call has closed it.
            with closing(self._module.connect(self._file)) as again:
                return self._tables(again), False
        return self._tables(self._connection), self._connection.in_transaction

    def close(self) -> None:
        with suppress(self._module.ProgrammingError):
            self._connection.set_trace_callback(None)


class _Postgresql:
    _TABLES = """
        SELECT name FROM (SELECT quote_ident(schemaname) || '.' || quote_ident(tablename) AS name FROM pg_tables
        WHERE schemaname !~ '^pg_|^information_schema$' OFFSET 0) AS own WHERE has_table_privilege(name, 'SELECT')
    """

    def __init__(self, connection: Any, driver: str) -> None:
        self._connection, self._driver = connection, driver
        self.before, self.was_uncommitted = self.after()

    def _cursor(self) -> Any:
        if self._driver == "psycopg":
            return self._connection.cursor(row_factory=sys.modules["psycopg.rows"].tuple_row)
        return self._connection.cursor(cursor_factory=sys.modules["psycopg2.extensions"].cursor)

    def after(self) -> tuple[Tables, bool]:
        connection = self._connection
        was_idle = connection.info.transaction_status == _IDLE
        with self._cursor() as cursor:
            tables = _read(cursor, self._TABLES)
        if was_idle and not connection.autocommit:
            connection.rollback()  # Reading began a transaction.
        # Only a transaction that has written has an id.
        with self._cursor() as cursor:
            if not was_idle:
                cursor.execute("SELECT txid_current_if_assigned()")
            return tables, not was_idle and cursor.fetchone()[0] is not None

    def close(self) -> None:
        pass


def _driver_of(receiver: object) -> str | None:
    """For a cursor or a connection of a driver that can be read."""
    for kind in type(receiver).__mro__:
        package = kind.__module__.partition(".")[0]
        if package in ("sqlite3", "psycopg", "psycopg2") and kind.__name__.lower() in (
            "cursor",
            "connection",
        ):
            return package
    return None


def _rows_not_in(rows: list[dict[str, Any]], others: list[dict[str, Any]]) -> list[dict[str, Any]]:
    left = Counter(map(repr, others))
    found: list[dict[str, Any]] = []
    for row in rows:
        left[text := repr(row)] -= 1
        if left[text] < 0:
            found.append(row)
    return sorted(found, key=repr)


def _changes(before: list[dict[str, Any]], after: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """A row that keeps its first column, which is nearly always its key, is shown as changed."""
    gone, come = _rows_not_in(before, after), _rows_not_in(after, before)
    changed: list[dict[str, Any]] = []
    for row in list(come):
        key = next(iter(row))
        if old := next((old for old in gone if old.get(key) == row[key]), None):
            changed.append({name: cell for name, cell in row.items() if name == key or old.get(name) != cell})
            gone.remove(old)
            come.remove(row)
    return {verb: rows for verb, rows in {"adds": come, "changes": changed, "deletes": gone}.items() if rows}


class DatabaseLog:
    def __init__(self) -> None:
        self._databases: dict[object, _Sqlite | _Postgresql] = {}
        self._statements: list[str] = []

    def before_statement(self, receiver: Any, arguments: dict[str, Any]) -> None:
        """`receiver` has a method such as `execute`, which is being called. Raises if its rows cannot be read."""
        if not (driver := _driver_of(receiver)):
            if hasattr(receiver.__class__, "fetchall") or hasattr(receiver.__class__, "fetchrow"):
                raise NotImplementedError(type(receiver).__name__)
            return
        connection = receiver.connection if hasattr(receiver, "fetchall") else receiver
        if connection not in self._databases:
            self._databases[connection] = (
                _Sqlite(connection, self._statements)
                if driver == "sqlite3"
                else _Postgresql(connection, driver)
            )
        if driver == "psycopg" and "params" in arguments and connection is not receiver:
            cursor = sys.modules["psycopg"].ClientCursor(connection)
            self._statements.append(cursor.mogrify(arguments["query"], arguments["params"]))

    def after_statement(self, receiver: Any) -> None:
        if _driver_of(receiver) == "psycopg2" and (query := getattr(receiver, "query", None)):
            self._statements.append(query.decode(errors="replace"))

    def changed_rows(self) -> dict[str, dict[str, Any]]:
        """By table, and then by what was done to them."""
        found: dict[str, dict[str, Any]] = {}
        for database in self._databases.values():
            after, uncommitted = database.after()
            for table in sorted(database.before.keys() | after.keys()):
                if changes := _changes(database.before.get(table, []), after.get(table, [])):
                    # Inside a test's own transaction nothing is ever committed.
                    is_left_open = uncommitted and not database.was_uncommitted
                    found[f"{table}, uncommitted" if is_left_open else table] = changes
        return found

    def conditions(self) -> dict[str, list[str]]:
        """The parts of the queries that decide which rows come, and in what order. Joins are kept apart."""
        found: dict[str, set[str]] = {"where": set(), "joins": set()}
        for statement in filter(_QUERY.match, self._statements):
            parts = _CLAUSE.split(" ".join(statement.replace('"', "").split()))
            for keyword, text in zip(map(str.upper, parts[1::2]), parts[2::2]):
                if keyword in ("WHERE", "HAVING", "ON"):
                    conditions = {part.strip("() ;") for part in re.split(r"(?i) AND ", steady(text))}
                    found["joins" if keyword == "ON" else "where"].update(conditions)
                elif keyword in ("ORDER BY", "GROUP BY"):
                    found["where"].add(f"{keyword} {text.strip('() ;')}")
        return {kind: sorted(conditions) for kind, conditions in found.items()}

    def close(self) -> None:
        for database in self._databases.values():
            database.close()
