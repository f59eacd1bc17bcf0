"""Sending every connection of SQLAlchemy to an empty database, wherever the project's settings point it.

An Alembic environment connects to the development database, which must never be migrated or even read.
"""

from __future__ import annotations

import asyncio
import os
import tempfile
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any

_MARK = "assay scratch"


class NoScratchDatabase(Exception):
    pass


def _name_key(dialect: Any) -> str:
    return "dbname" if dialect.driver.startswith("psycopg") else "database"


def _on_the_server(dialect: Any, arguments: list[Any], options: dict[str, Any], *statements: str) -> None:
    connection = dialect.connect(*arguments, **{**options, _name_key(dialect): "postgres"})
    try:
        dialect.set_isolation_level(connection, "AUTOCOMMIT")
        for statement in statements:
            connection.cursor().execute(statement)
    finally:
        connection.close()


class _Redirection:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._names: dict[str, str] = {}
        """The scratch database for each one that was asked for."""
        self._drops: list[tuple[Any, Callable[[], None]]] = []

    def connect(self, dialect: Any, record: Any, arguments: list[Any], options: dict[str, Any]) -> None:
        if dialect.name == "sqlite":
            self._to_a_file(arguments)
        elif dialect.name == "postgresql":
            self._to_another_database(dialect, arguments, options)
        else:
            raise NoScratchDatabase(f"Assay makes one only for SQLite and PostgreSQL, and not {dialect.name}")
        record.info[_MARK] = True

    def _to_a_file(self, arguments: list[Any]) -> None:
        if arguments[0] not in self._names.values():  # An engine may keep its altered arguments.
            file = os.path.join(self._folder, f"{len(self._names)}.sqlite")
            arguments[0] = self._names.setdefault(str(arguments[0]), file)

    def _to_another_database(self, dialect: Any, arguments: list[Any], options: dict[str, Any]) -> None:
        names = [options.pop(key) for key in ("dbname", "database") if key in options]
        asked = str(names[0]) if names else ""
        if asked not in (*self._names, *self._names.values()):
            name = f"assay_scratch_{len(self._names)}"
            run = partial(_on_the_server, dialect, list(arguments), dict(options))
            run(f"DROP DATABASE IF EXISTS {name}", f"CREATE DATABASE {name}")
            self._names[asked] = name
            self._drops.append((dialect, partial(run, f"DROP DATABASE {name} WITH (FORCE)")))
        options[_name_key(dialect)] = self._names.get(asked, asked)

    def check_out(self, _connection: Any, record: Any, _proxy: Any) -> None:
        """The pool answers this error by connecting anew, and gives up on an engine with a `creator` of its own."""
        if not record.info.get(_MARK):
            raise import_module("sqlalchemy.exc").DisconnectionError("it is not to a scratch database")

    def drop(self) -> None:
        for dialect, drop in self._drops:
            with suppress(Exception):  # The next trial drops what is left.
                if dialect.is_async:
                    asyncio.run(import_module("sqlalchemy.util").greenlet_spawn(drop))
                else:
                    drop()


@contextmanager
def scratch_databases() -> Generator[None]:
    """For a throwaway process: connections stay redirected afterwards."""
    sqlalchemy: Any = import_module("sqlalchemy")
    with tempfile.TemporaryDirectory() as folder:
        redirection = _Redirection(folder)
        sqlalchemy.event.listen(sqlalchemy.engine.Engine, "do_connect", redirection.connect)
        sqlalchemy.event.listen(sqlalchemy.pool.Pool, "checkout", redirection.check_out)
        try:
            yield
        finally:
            redirection.drop()
