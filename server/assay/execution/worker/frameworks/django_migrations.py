"""Asking Django what `check`, `makemigrations --check` and `migrate` would say. The tests have set it up."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from importlib import import_module
from inspect import isfunction
from typing import Any, cast

from .inquiry import Inquiry


def _django(module: str) -> Any:
    return import_module(f"django.{module}")


def _enable_migrations() -> None:
    """Settings for tests often switch migrations off, to save time."""
    settings = _django("conf").settings
    modules: Any = settings.MIGRATION_MODULES
    named = cast("dict[str, Any]", modules if isinstance(modules, dict) else {})
    settings.MIGRATION_MODULES = {label: module for label, module in named.items() if module}
    for connection in _django("db").connections.all():
        connection.settings_dict["TEST"]["MIGRATE"] = True


def _run_system_checks(inquiry: Inquiry, databases: list[str]) -> None:
    for message in _django("core.checks").run_checks(databases=databases):
        if message.is_serious() and not message.is_silenced():
            owner = getattr(message.obj, "model", message.obj)
            text = " ".join(str(message).split())
            inquiry.problem(
                "system-check",
                re.sub(r"0x[0-9a-f]+", "", text),
                f"Django's system checks find a new error: {text}",
                inquiry.path_of(getattr(owner, "__module__", "")),
            )


def _autodetector() -> Any:
    """A project may have a `makemigrations` of its own, which passes over some changes."""
    management = _django("core.management")
    command = management.load_command_class(management.get_commands()["makemigrations"], "makemigrations")
    stock = _django("core.management.commands.makemigrations")
    return getattr(command, "autodetector", None) or stock.MigrationAutodetector


def _compare_models(inquiry: Inquiry, loader: Any) -> None:
    apps = _django("apps").apps
    questioner = _django("db.migrations.questioner").MigrationQuestioner(dry_run=True)
    with _django("utils.translation").override(None):
        present = _django("db.migrations.state").ProjectState.from_apps(apps)
        changes = _autodetector()(loader.project_state(), present, questioner).changes(graph=loader.graph)
    for label, migrations in changes.items():
        for operation in (operation for migration in migrations for operation in migration.operations):
            path, name = None, getattr(operation, "model_name", None) or getattr(operation, "name", "")
            with suppress(LookupError):
                path = inquiry.path_of(apps.get_model(label, name).__module__)
            inquiry.problem(
                "migration-missing",
                f"{label} {operation.describe()}",
                f"The models of {label} have a change that no migration makes: {operation.describe()}. "
                f"Run `manage.py makemigrations {label}`.",
                path,
            )


def _report_conflicts(inquiry: Inquiry, loader: Any) -> bool:
    conflicts = loader.detect_conflicts()
    for label, names in conflicts.items():
        inquiry.problem(
            "migration-heads",
            label,
            f"The migrations of {label} have several heads: {', '.join(sorted(names))}. "
            "Make one depend on the other, or run `manage.py makemigrations --merge`.",
            inquiry.path_of(type(loader.graph.nodes[label, max(names)]).__module__),
        )
    return bool(conflicts)


def _undo(inquiry: Inquiry, connection: Any, migrations: list[Any]) -> None:
    """Only to see the functions run that are there for going back. Not every migration can be undone."""
    modules = [vars(sys.modules[type(migration).__module__]) for migration in migrations]
    if not any(isfunction(one) and one.__globals__ is names for names in modules for one in names.values()):
        return
    executor = _django("db.migrations.executor").MigrationExecutor
    for migration in migrations:
        with suppress(Exception), inquiry.tracing():
            undoing = executor(connection)
            graph, applied = undoing.loader.graph, undoing.loader.applied_migrations
            keys = graph.backwards_plan((migration.app_label, migration.name))
            undoing.migrate([], plan=[(graph.nodes[key], True) for key in keys if key in applied])


def _set_up_databases() -> None:
    """The project's own runner may prepare them in some way that its migrations need."""
    utils = _django("test.utils")
    runner = utils.get_runner(_django("conf").settings)
    if hasattr(runner, "setup_databases"):
        runner(verbosity=0, interactive=False).setup_databases()
    else:
        utils.setup_databases(verbosity=0, interactive=False)


def _apply(inquiry: Inquiry, changed: dict[str, Any]) -> None:
    """To the databases that the tests would get, which are made for this and destroyed afterwards."""
    connections = _django("db").connections
    connect = _django("db.backends.base.base").BaseDatabaseWrapper.ensure_connection
    if blocker := getattr(connect, "__self__", None):  # pytest-django's, which refuses every query.
        blocker.unblock()
    names = {connection.alias: connection.settings_dict["NAME"] for connection in connections.all()}
    try:
        with inquiry.tracing():
            _set_up_databases()
        _run_system_checks(inquiry, list(connections))
        for connection in connections.all():
            _undo(inquiry, connection, list(changed.values()))
    finally:
        for connection in connections.all():
            is_made = connection.settings_dict["NAME"] != names[connection.alias]
            if is_made and not connection.settings_dict["TEST"].get("MIRROR"):
                with suppress(Exception):
                    connection.creation.destroy_test_db(names[connection.alias], verbosity=0)
    inquiry.applied(set(changed))


def _model_files(inquiry: Inquiry) -> set[str]:
    classes = (base for model in _django("apps").apps.get_models() for base in model.__mro__)
    return inquiry.restructured & {inquiry.path_of(one.__module__) for one in classes}


def examine(inquiry: Inquiry) -> None:
    if "django.apps" not in sys.modules or not _django("apps").apps.ready:
        return
    with inquiry.step("run Django's system checks", set):
        _run_system_checks(inquiry, databases=[])
    _enable_migrations()
    loader: Any = None
    with inquiry.step("load Django's migrations", lambda: _model_files(inquiry)):
        loader = _django("db.migrations.loader").MigrationLoader(None, ignore_no_migrations=True)
        if _report_conflicts(inquiry, loader):
            return
    if loader is None:
        return
    with inquiry.step("compare Django's models with their migrations", lambda: _model_files(inquiry)):
        _compare_models(inquiry, loader)
    by_path = {inquiry.path_of(one.__module__) or "": one for one in loader.graph.nodes.values()}
    changed = {path: by_path[path] for path in inquiry.changed & by_path.keys()}
    if changed or inquiry.must_apply:
        with inquiry.step("apply Django's migrations to a scratch database", lambda: set(changed)):
            _apply(inquiry, changed)
