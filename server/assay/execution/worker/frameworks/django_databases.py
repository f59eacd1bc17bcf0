"""Migrating Django's test database once, and giving later runs a copy of it while its manifest holds.

A copy of a SQLite database is a file among the compiled code. On PostgreSQL it is a template on the same server.
"""

from __future__ import annotations

import marshal
import os
import tempfile
import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from glob import escape, glob
from importlib import import_module
from typing import Any

from ..clocks import real_date
from . import job, long_set_up, manifest

_MOST_COPIES, _LIFETIME = 4, 3600
_UNIT = "fixture migrating"


def _django(module: str) -> Any:
    return import_module(f"django.{module}")


class _SqliteCopy:
    def __init__(self, connection: Any, stem: str) -> None:
        self._connection, self._file = connection, f"{stem}.sqlite"

    def save(self) -> None:
        with closing(self._connection.Database.connect(self._file)) as copy:
            self._connection.connection.backup(copy)

    def restore(self) -> bool:
        if not os.path.isfile(self._file):
            return False
        self._connection.ensure_connection()
        with closing(self._connection.Database.connect(self._file)) as copy:
            copy.backup(self._connection.connection)
        return True


class _PostgresqlCopy:
    """There is one template for a test database. Its comment says which manifest it belongs to."""

    def __init__(self, connection: Any, stem: str) -> None:
        self._connection, self._token = connection, os.path.basename(stem)
        self._name: str = connection.settings_dict["NAME"]
        self._template = f"{self._name.removesuffix('_assay')[:52]}_assay_copy"

    def _clone(self, cursor: Any, source: str, target: str) -> None:
        self._connection.close()
        getattr(self._connection, "close_pool", list)()
        source, target = map(self._connection.ops.quote_name, (source, target))
        cursor.execute(f"DROP DATABASE IF EXISTS {target}")
        cursor.execute(f"CREATE DATABASE {target} TEMPLATE {source}")

    def save(self) -> None:
        with self._connection._nodb_cursor() as cursor:
            altered = (
                "SELECT 1 FROM pg_db_role_setting, pg_database d WHERE d.oid = setdatabase AND datname = %s"
            )
            cursor.execute(altered, [self._name])
            if not cursor.fetchone():  # What ALTER DATABASE sets is not copied.
                self._clone(cursor, self._name, self._template)
                template = self._connection.ops.quote_name(self._template)
                cursor.execute(f"COMMENT ON DATABASE {template} IS '{self._token}'")

    def restore(self) -> bool:
        with self._connection._nodb_cursor() as cursor:
            comment = "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = %s"
            cursor.execute(comment, [self._template])
            if cursor.fetchone() != (self._token,):
                return False
            try:
                self._clone(cursor, self._template, self._name)
            except _django("db").DatabaseError:  # Someone may be connected to the template.
                self._connection.creation._create_test_db(verbosity=0, autoclobber=True)
                return False
        return True


_COPIES = {"sqlite": _SqliteCopy, "postgresql": _PostgresqlCopy}


def _receivers() -> list[Any]:
    signals = _django("db.models.signals")
    found = (entry[1] for signal in (signals.pre_migrate, signals.post_migrate) for entry in signal.receivers)
    return [one() if isinstance(one, weakref.ref) else one for one in found]


def _circumstances(connection: Any) -> str:
    """What can change without any input of the manifest being another, as by a fixture or an option."""
    settings, apps = _django("conf").settings, _django("apps").apps
    labels, modules = [app.label for app in apps.get_app_configs()], settings.MIGRATION_MODULES
    return repr(
        [
            [settings.SETTINGS_MODULE, connection.settings_dict["NAME"], labels],
            [modules[label] if label in modules else "" for label in labels],  # noqa: SIM401 - It may have no `get`.
            # An app's first migration is in a folder that nothing has listed.
            [
                os.path.exists(os.path.join(app.path, "migrations", "__init__.py"))
                for app in apps.get_app_configs()
            ],
            sorted(model._meta.label for model in apps.get_models()),
            sorted(getattr(receiver, "__qualname__", "") for receiver in _receivers()),
        ]
    )


def _is_recent(file: str) -> bool:
    """A migration may put the date into a row, so a copy serves for an hour, and not past midnight."""
    made, now = os.path.getmtime(file), real_date()
    is_same_day = all(split(made)[:3] == split(now)[:3] for split in (time.gmtime, time.localtime))
    return is_same_day and now - made < _LIFETIME


class _Copies:
    def __init__(self, recorder: Any, connection: Any) -> None:
        self._recorder, self._connection = recorder, connection
        self._prefix = os.path.join(recorder.compiler.folder, "database-")
        self._circumstances = _circumstances(connection)

    def _stems(self) -> list[str]:
        """The newest first."""
        files = sorted(glob(f"{escape(self._prefix)}*.manifest"), key=os.path.getmtime, reverse=True)
        return [file.removesuffix(".manifest") for file in files]

    def _must_run(self) -> dict[str, set[int] | None]:
        """Lines that are watched, or that a job may have swapped."""
        watched: dict[str, Any] = self._recorder.sink.watched if self._recorder.watches_migrating else {}
        lines = {path: one.lines and set(one.lines) for path, one in watched.items()}
        swapped: dict[str, set[int] | None] = {}
        for unit in job.get("units", ()):
            swapped[unit["path"]] = {unit["line"], *(swapped.get(unit["path"]) or ())}
        return swapped if job else lines

    def _restore(self) -> set[str] | None:
        """Returns the footprint that migrating would have had."""
        for stem in self._stems():
            with open(f"{stem}.manifest", "rb") as file:
                circumstances, described = marshal.loads(file.read())
            if circumstances != self._circumstances or not _is_recent(f"{stem}.manifest"):
                continue
            if (used := manifest.footprint_now(self._recorder, described)) is not None:
                if manifest.runs_any_of(used, self._recorder.paths.root, self._must_run()):
                    return None
                return used if _COPIES[self._connection.vendor](self._connection, stem).restore() else None
        return None

    def _save(self, used: set[str]) -> None:
        stem = self._prefix + os.urandom(8).hex()
        _COPIES[self._connection.vendor](self._connection, stem).save()
        owners = (*_django("apps").apps.get_models(), *_receivers())
        modules = [
            _django("conf").settings.SETTINGS_MODULE,
            *(getattr(one, "__module__", "") for one in owners),
        ]
        described = manifest.describe(self._recorder, used, manifest.files_of(self._recorder, modules))
        with open(f"{stem}.read", "w", encoding="utf-8") as listing:  # For `kept_code.py`.
            read = (entry.partition(" ") for entry in used)
            listing.writelines(f"{path}\n" for kind, _, path in read if kind in ("read", "loaded"))
        with open(f"{stem}.staged", "wb") as file:
            file.write(marshal.dumps((self._circumstances, described)))
        os.replace(f"{stem}.staged", f"{stem}.manifest")
        for old in self._stems()[_MOST_COPIES:]:
            for name in sorted(glob(f"{escape(old)}.*")):  # The manifest goes first.
                os.remove(name)

    def _left_files(self, earlier: set[str]) -> bool:
        """A copy of the database would lack them."""
        database = os.path.abspath(self._connection.settings_dict["NAME"])
        places = self._recorder.paths.root, tempfile.gettempdir(), os.path.expanduser("~")
        folders = tuple(place + os.sep for place in places)
        written: list[str] = [
            file for file in self._recorder.inputs.written - earlier if os.path.exists(file)
        ]
        return any(file.startswith(folders) and not file.startswith(database) for file in written)

    def migrate(self, really: Callable[[], object]) -> None:
        recorder, used = self._recorder, None
        # Another worker may be removing an old copy, and a full disk may have cut one short.
        with recorder.paused(), suppress(OSError, EOFError, ValueError, self._connection.Database.Error):
            used = self._restore()
        if used is None and not recorder.inputs.active:
            really()
        elif used is None:
            written = set(recorder.inputs.written)
            try:
                with recorder.unit(_UNIT):
                    really()
            finally:
                recorder.add(*(used := recorder.take_unit(_UNIT)))
            if not self._left_files(written) and used.isdisjoint(("anything", "program")):
                with recorder.paused(), suppress(OSError, _django("db").Error):
                    self._save(used)
        else:
            recorder.add(*used)


def _needs_real_migrations() -> bool:
    """They are what is being tried, or a constant that they use may have been swapped."""
    return job.get("job") == "examine" or not all(unit["name"] for unit in job.get("units", ()))


def _can_copy(connection: Any, recorder: Any) -> bool:
    """Migrating one of several databases may write to another."""
    connections = _django("db").connections.all()
    is_alone = sum(not one.settings_dict["TEST"].get("MIRROR") for one in connections) == 1
    is_ours = connection.vendor == "sqlite" or str(connection.settings_dict["NAME"]).endswith("_assay")
    return is_alone and is_ours and connection.vendor in _COPIES and recorder.knows_units


def observe(module: Any, recorder: Any) -> None:
    create = module.BaseDatabaseCreation.create_test_db

    def create_test_db(creation: Any, *arguments: Any, **options: Any) -> Any:
        management = _django("core.management")
        call = management.call_command

        def call_command(name: Any, *words: Any, **flags: Any) -> Any:
            management.call_command = call
            if name != "migrate" or _needs_real_migrations() or not _can_copy(creation.connection, recorder):
                return call(name, *words, **flags)
            return _Copies(recorder, creation.connection).migrate(lambda: call(name, *words, **flags))

        management.call_command = call_command
        try:
            with ExitStack() as stack:
                for allowance in long_set_up:
                    stack.enter_context(allowance())
                return create(creation, *arguments, **options)
        finally:
            management.call_command = call

    module.BaseDatabaseCreation.create_test_db = create_test_db
