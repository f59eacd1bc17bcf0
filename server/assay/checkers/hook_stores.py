"""What pre-commit and prek have installed for a hook. Their stores are only read."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

LOCAL = "local"
_LOCAL_REVISION = "1"
"""pre-commit files the environments of local hooks under it."""


def _store(name: str, variable: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    if name == "prek" and os.name == "nt":
        cache = user_cache_path()
    return Path(os.environ.get(variable) or cache / name).expanduser().absolute()


def _pre_commit_clones(repository: str, revision: str, dependencies: Sequence[str]) -> list[Path]:
    store = _store("pre-commit", "PRE_COMMIT_HOME") / "db.db"
    names = [
        ":".join(filter(None, [repository, ",".join(order)]))
        for order in (dependencies, sorted(dependencies))
    ]
    query = "SELECT path FROM repos WHERE repo IN (?, ?) AND ref = ?"
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{store.as_uri()}?mode=ro", uri=True)) as database:
        rows = database.execute(query, (*names, _LOCAL_REVISION if repository == LOCAL else revision))
        return [Path(path) for (path,) in rows]
    return []


def _prek_records(pattern: str) -> Iterator[tuple[Path, Any]]:
    for file in sorted(_store("prek", "PREK_HOME").glob(pattern)):
        with suppress(OSError, ValueError):
            yield file.parent, json.loads(file.read_bytes())


def find_clone(repository: str, revision: str) -> Path | None:
    """The repository of a remote hook."""
    wanted = {"repo": repository, "rev": revision}
    by_prek = (folder for folder, record in _prek_records("repos/*/.prek-repo.json") if record == wanted)
    return next(iter(_pre_commit_clones(repository, revision, ())), None) or next(by_prek, None)


def find_environments(repository: str, revision: str, dependencies: Sequence[str]) -> list[Path]:
    clones = _pre_commit_clones(repository, revision, dependencies)
    found = [folder for clone in clones for folder in sorted(clone.glob("*env-*")) if folder.is_dir()]
    source = None if repository == LOCAL else {"url": repository, "rev": revision}
    for folder, record in _prek_records("hooks/*/.prek-hook.json"):
        installed = set(record.get("dependencies", ()))
        # Older versions count the repository among the dependencies.
        same_source = record.get("repo") == source or f"{repository}@{revision}" in installed
        if same_source and installed - {f"{repository}@{revision}"} == set(dependencies):
            found.append(folder)
    return found
