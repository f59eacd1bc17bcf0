"""Preparing Django as `manage.py test` does, so that tests get test databases and never the real ones."""

from __future__ import annotations

import os
import runpy
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def _django(module: str) -> Any:
    return import_module(f"django.{module}")


def _manage_py() -> str | None:
    places = [".", *sorted(name for name in os.listdir() if not name.startswith("."))]
    files = (os.path.abspath(os.path.join(place, "manage.py")) for place in places)
    return next(filter(os.path.isfile, files), None)


def is_wanted(command: dict[str, Any]) -> bool:
    """Whether Django's runner is named, or this is a Django project that has not set pytest up to prepare it."""
    if command["django"]:
        return True
    if not (find_spec("django") and _manage_py()):
        return False
    if not find_spec("pytest"):
        return True
    if find_spec("pytest_django") and "DJANGO_SETTINGS_MODULE" in os.environ:
        return False
    for name in ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg", "conftest.py"):
        if os.path.isfile(name):
            with open(name, errors="replace") as file:
                text = file.read()
            marks = ("DJANGO_SETTINGS_MODULE", "--ds", "settings.configure(", "django.setup(")
            if any(mark in text for mark in marks) and ("pytest" in text or "test" in name):
                return False
    return True


def name_test_databases() -> None:
    """Django destroys a test database that it finds, and the user may be using or keeping theirs."""
    if "django.conf" not in sys.modules or not _django("conf").settings.configured:
        return
    for connection in _django("db").connections.all():
        test = connection.settings_dict["TEST"]
        if connection.vendor in ("postgresql", "mysql") and not test.get("MIRROR"):
            test["NAME"] = f"{connection.creation._get_test_db_name()[:56]}_assay"


def _choose_settings(manage: str, options: list[str]) -> None:
    """manage.py may choose them in any way, so it is run as far as the command."""
    management = _django("core.management")
    execute = management.execute_from_command_line
    management.execute_from_command_line = lambda *_: None  # pyright: ignore[reportUnknownLambdaType]
    sys.argv = [manage, "test", *options]
    sys.path.insert(0, os.path.dirname(manage))
    try:
        runpy.run_path(manage, run_name="__main__")
    finally:
        management.execute_from_command_line = execute


class Django:
    def __init__(self, command: dict[str, Any]) -> None:
        script, *options = command["django"] or [_manage_py() or ""]
        if not command["django"]:
            os.chdir(os.path.dirname(script))
        if script != "django":
            _choose_settings(os.path.abspath(script), options)
        for option in options:
            os.environ["DJANGO_SETTINGS_MODULE"] = option.partition("=")[2]
        import_module("django").setup()
        name_test_databases()
        runner = _django("test.utils").get_runner(_django("conf").settings)
        self._runner = runner(verbosity=0, interactive=False)
        self._runner.setup_test_environment()
        # Its runner stops at a system check that fails, which counts only if the project names that runner.
        with suppress(*(() if command["django"] else (Exception,))):
            _django("core.management").call_command("check", verbosity=0, databases=[])
        self._databases: Any = None
        self._failure: Exception | None = None
        self._database_options: dict[str, Any] = {}

    def expect(self, cases: list[Any]) -> None:
        """As Django's runner does, serialize the databases only if some test asks for that."""
        asks = any(getattr(case, "serialized_rollback", False) for case in cases)
        if not asks and import_module("django").VERSION >= (4,):
            self._database_options = {"serialized_aliases": set()}

    def rank(self, case: Any) -> int:
        """Tests that flush the database come after those that only roll back."""
        test = _django("test")
        return 0 if isinstance(case, test.TestCase) else 1 if isinstance(case, test.SimpleTestCase) else 2

    def prepare(self, case: Any) -> None:
        if getattr(case, "databases", None) == set():
            return
        if self._databases is None and self._failure is None:
            self._create_databases()
        # A plain unittest case may do without a database, and fails by itself if it cannot.
        if self._failure and hasattr(case, "databases"):
            raise self._failure

    def _create_databases(self) -> None:
        connections = _django("db").connections.all()
        try:
            self._databases = self._runner.setup_databases(**self._database_options)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - Django exits after a database's error.
            cause = error.__context__ if isinstance(error, SystemExit) else error
            self._failure = cause if isinstance(cause, Exception) else RuntimeError("no test database")
        finally:
            if self._databases is None:
                for connection in connections:
                    connection.close()
                    connection.settings_dict["NAME"] = connection.creation._get_test_db_name()

    def finish(self) -> None:
        if self._databases is not None:
            databases, self._databases = self._databases, None
            self._runner.teardown_databases(databases)
