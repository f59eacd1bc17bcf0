"""Asking Alembic what `heads`, `upgrade` and `check` would say, of a scratch database."""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ..failures import relative
from .inquiry import Inquiry
from .scratch_databases import scratch_databases

_DEEPEST = 3


def _alembic(module: str) -> Any:
    return import_module(f"alembic.{module}")


def _holds(file: str, text: str) -> bool:
    with suppress(OSError), open(file, errors="replace") as opened:
        return text in opened.read()
    return False


def _configured_folders(top: str) -> Iterator[str]:
    for folder, below, names in os.walk(top):
        if "alembic.ini" in names or _holds(os.path.join(folder, "pyproject.toml"), "[tool.alembic]"):
            yield folder
        is_deep = folder[len(top) :].count(os.sep) >= _DEEPEST
        is_installed = "pyvenv.cfg" in names or "node_modules" in folder
        below[:] = [] if is_deep or is_installed else sorted(name for name in below if name[0] != ".")


def _configuration(folder: str) -> Any:
    """It also enters the folder from which `alembic` would be run."""
    ini, toml = os.path.join(folder, "alembic.ini"), os.path.join(folder, "pyproject.toml")
    files = {"toml_file": toml} if _holds(toml, "[tool.alembic]") else {}
    config = _alembic("config").Config(ini if os.path.exists(ini) else None, **files)
    if files or config.get_main_option("script_location"):
        os.chdir(folder)
    else:  # Flask-Migrate keeps the file among the scripts.
        config.set_main_option("script_location", folder)
        os.chdir(os.path.dirname(folder))
    return config


def _report_heads(inquiry: Inquiry, scripts: Any, place: str) -> None:
    """A project that wants several heads gives its branches labels."""
    heads: defaultdict[frozenset[str], list[Any]] = defaultdict(list)
    for head in scripts.get_revisions("heads"):
        heads[frozenset(head.branch_labels)].append(head)
    for labels, found in heads.items():
        names = ", ".join(sorted(head.revision for head in found))
        paths = sorted(filter(None, (relative(head.path, inquiry.root) for head in found)))
        for number in range(1, len(found)):
            inquiry.problem(
                "migration-heads",
                f"{place} {sorted(labels)} {number}",
                f"The migrations have several heads: {names}. "
                "Make one revise the other, or run `alembic merge heads`.",
                next((path for path in paths if path in inquiry.changed), None),
            )


def _pending_operations(config: Any, scripts: Any) -> list[Any]:
    """As `alembic check` finds them, which fails where there are several heads."""
    arguments = dict.fromkeys(("message", "splice", "branch_label", "version_path", "rev_id", "depends_on"))
    revisions = _alembic("autogenerate").RevisionContext(
        config, scripts, {**arguments, "autogenerate": True, "sql": False, "head": "heads"}
    )
    found: list[Any] = []

    def compare(revision: Any, context: Any) -> list[Any]:
        if context.opts.get("target_metadata") is not None:
            revisions.run_autogenerate(revision, context)
            found[:] = revisions.generated_revisions
        return []

    options = {"template_args": revisions.template_args, "revision_context": revisions}
    with _alembic("runtime.environment").EnvironmentContext(config, scripts, fn=compare, **options):
        scripts.run_env()
    diffs = [diff for script in found for part in script.upgrade_ops_list for diff in part.as_diffs()]
    # The changes to one column come as a list.
    return [one for diff in diffs for one in (diff if type(diff) is list else [diff])]  # pyright: ignore[reportUnknownVariableType]


def _in_words(operation: Any) -> str:
    """Such as `add_column item.weight`."""
    kind, *parts = operation
    names = (part if isinstance(part, str) else getattr(part, "name", None) for part in parts[:3])
    return f"{kind} {'.'.join(map(str, filter(None, names)))}".strip()


def _model_files(inquiry: Inquiry) -> set[str]:
    """The changed files that may define tables. That is all of them, if no table has been imported."""
    table = import_module("sqlalchemy").Table
    files: set[str | None] = set()
    for name in [name for name in list(sys.modules) if inquiry.path_of(name)]:
        for value in list(vars(sys.modules[name]).values()):
            if issubclass(type(value), table):
                files.add(inquiry.path_of(name))
            elif issubclass(type(value), type) and "__table__" in vars(value):
                files.update(inquiry.path_of(base.__module__) for base in value.__mro__)
    return inquiry.restructured & files if files else inquiry.restructured


def _undo(inquiry: Inquiry, config: Any, scripts: Any, revisions: list[Any]) -> None:
    """Only to see each `downgrade` run. Not every migration can be undone."""
    for revision in (one for one in scripts.walk_revisions() if one in revisions):
        with suppress(Exception), inquiry.tracing():
            parents = revision.down_revision or "base"
            _alembic("command").downgrade(config, parents if isinstance(parents, str) else parents[0])


def _flask_app() -> Any:
    """As the `flask` command finds it. Its name is often in `.flaskenv`."""
    cli = import_module("flask.cli")
    cli.load_dotenv()
    return cli.ScriptInfo(os.environ.get("FLASK_APP")).load_app()


def _apply(inquiry: Inquiry, config: Any, scripts: Any, changed: dict[str, Any]) -> None:
    with ExitStack() as stack:
        stack.enter_context(scratch_databases())
        if _holds(scripts.env_py_location, "current_app") and find_spec("flask"):
            stack.enter_context(_flask_app().app_context())
        with inquiry.tracing():
            _alembic("command").upgrade(config, "heads")
        for operation in map(_in_words, _pending_operations(config, scripts)):
            inquiry.problem(
                "migration-missing",
                operation,
                f"The models have a change that no migration makes: {operation}. "
                "Run `alembic revision --autogenerate`.",
                min(_model_files(inquiry), default=None),
            )
        _undo(inquiry, config, scripts, list(changed.values()))
    inquiry.applied(set(changed))


def _examine(inquiry: Inquiry, folder: str) -> None:
    place = os.path.relpath(folder, inquiry.folder)
    whose = "Alembic's migrations" if place == "." else f"Alembic's migrations of {place}"
    config = scripts = None
    changed: dict[str, Any] = {}
    with inquiry.step(f"load {whose}", lambda: _model_files(inquiry)):
        config = _configuration(folder)
        found = _alembic("script").ScriptDirectory.from_config(config)
        by_path = {relative(one.path, inquiry.root) or "": one for one in found.walk_revisions()}
        by_path[relative(found.env_py_location, inquiry.root) or ""] = None
        changed = {path: by_path[path] for path in inquiry.changed & by_path.keys()}
        _report_heads(inquiry, found, place)
        scripts = found
    if scripts:
        with inquiry.step(f"apply {whose} to a scratch database", lambda: {*changed, *_model_files(inquiry)}):
            _apply(inquiry, config, scripts, changed)


def examine(inquiry: Inquiry) -> None:
    for folder in _configured_folders(inquiry.folder):
        _examine(inquiry, folder)
