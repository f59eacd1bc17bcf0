"""The hooks that a project has set up for pre-commit or prek."""

import re
import shlex
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from assay.checkers.catalogue import glob_pattern, searches, values
from assay.checkers.hook_stores import LOCAL, find_clone, find_environments
from assay.core.snapshot import Snapshot
from assay.workspace.import_index import source_of

CONFIGURATIONS = ("prek.toml", ".pre-commit-config.yaml", ".pre-commit-config.yml")
_BEFORE_SHARING = frozenset({"commit", "pre-commit", "push", "pre-push"})
_WITHOUT_ENVIRONMENT = ("system", "unsupported", "script", "unsupported_script", "pygrep", "fail")
_MIRRORED_MYPY = {"args": ["--ignore-missing-imports", "--scripts-are-modules"]}
"""What the manifest of mirrors-mypy says, for when it is not installed."""


@dataclass(frozen=True)
class Hook:
    id: str
    origin: str
    """The file that sets it up."""
    repository: str
    revision: str
    version: str
    """Such as 0.6.9, if the revision says."""
    entry: str
    """Nothing for a remote hook that is not installed, since only its repository says."""
    language: str
    arguments: tuple[str, ...]
    dependencies: tuple[str, ...]
    files: tuple[str, ...]
    excluded: tuple[str, ...]
    types: tuple[frozenset[str], frozenset[str], frozenset[str]]
    """A file must have all of the first tags, one of the second if there are any, and none of the third."""
    passes_files: bool
    always_runs: bool
    variables: Mapping[str, str] = field(default_factory=dict[str, str], hash=False)

    @property
    def words(self) -> tuple[str, ...]:
        try:
            return (*shlex.split(self.entry), *self.arguments)
        except ValueError:
            return (*self.entry.split(), *self.arguments)

    @property
    def has_environment(self) -> bool:
        """It runs in one that is made for it, and not in the user's."""
        return self.language not in _WITHOUT_ENVIRONMENT

    def environments(self) -> list[Path]:
        return (
            find_environments(self.repository, self.revision, self.dependencies)
            if self.has_environment
            else []
        )

    def takes(self, path: str) -> bool:
        """By its name alone."""
        wanted = all(searches(pattern, path) for pattern in self.files)
        return wanted and not any(searches(pattern, path) for pattern in self.excluded)

    def takes_tags(self, tags: Collection[str]) -> bool:
        every, some, none = self.types
        return every.issubset(tags) and (not some or not some.isdisjoint(tags)) and none.isdisjoint(tags)


def _table(value: object) -> dict[str, Any]:
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {}


def _tables(value: object) -> list[dict[str, Any]]:
    return [_table(item) for item in cast("list[object]", value)] if isinstance(value, list) else []


@lru_cache(maxsize=64)
def load_yaml(text: str) -> object:
    """Raises ValueError, with the line, if it does not parse."""
    import yaml  # Most requests need none, and it takes 15 ms.

    try:
        return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        raise ValueError(
            f"{problem} (at line {mark.line + 1})" if mark else " ".join(str(error).split())
        ) from None


def configuration_of(snapshot: Snapshot) -> tuple[str, dict[str, Any]]:
    """The file and what it says. Raises ValueError if pre-commit would refuse it."""
    if (name := next((name for name in CONFIGURATIONS if snapshot.content(name) is not None), None)) is None:
        return "", {}
    text = source_of(snapshot, name)
    try:
        config = _table(tomllib.loads(text) if name.endswith(".toml") else load_yaml(text))
    except ValueError as error:
        raise ValueError(f"{name} does not parse: {error}") from None
    # A wrong indent, or a blank that is not a space, may still parse, and then hides what follows it.
    repositories = _tables(config.get("repos"))
    hooks = [hook for repository in repositories for hook in _tables(repository.get("hooks")) or [{}]]
    complete = all("repo" in one and "hooks" in one for one in repositories) and all(
        "id" in one for one in hooks
    )
    odd = re.search(r"(?m)^ *[^\S \r\n]", text) if not name.endswith(".toml") else None
    if odd and "\xa0" in odd[0]:
        line = text.count("\n", 0, odd.end()) + 1
        raise ValueError(f"{name} does not parse: a non-breaking space is used to indent (at line {line})")
    if not isinstance(config.get("repos"), list) or not (
        complete or all(one.get("hooks") == [] for one in repositories)
    ):
        raise ValueError(
            f"{name} is not valid: it needs `repos`, each with `repo` and `hooks`, and each hook an `id`"
        )
    return name, config


def _manifest(repository: str, revision: str) -> dict[str, dict[str, Any]]:
    if repository != LOCAL and (clone := find_clone(repository, revision)):
        with suppress(OSError, ValueError):
            text = (clone / ".pre-commit-hooks.yaml").read_text(encoding="utf-8")
            return {str(hook.get("id")): hook for hook in _tables(load_yaml(text))}
    return {"mypy": _MIRRORED_MYPY} if "mirrors-mypy" in repository else {}


def _patterns(key: str, *parts: dict[str, Any]) -> Iterator[str]:
    for value in (part[key] for part in parts if part.get(key)):
        if globs := values(_table(value), "glob", separator=r"\0"):  # Only prek has these.
            yield "|".join(f"^{glob_pattern(glob, star='.*')}$" for glob in globs)
        else:
            yield str(value)


def read_hooks(snapshot: Snapshot, stages: Collection[str] = ()) -> list[Hook]:
    """Those that run before a commit or a push, or in one of `stages`. None, if the file is not valid."""
    try:
        origin, config = configuration_of(snapshot)
    except ValueError:
        return []  # The check of the project's steps reports it.
    found: list[Hook] = []
    for repository in _tables(config.get("repos")):
        address, revision = str(repository["repo"]), str(repository.get("rev", ""))
        pinned = rf"(?m)rev\W+(?={re.escape(revision)})(?:\w{{40}}.*?)?v?(\d+\.[\d.]+)"
        version = revision and re.search(pinned, source_of(snapshot, origin))
        manifest = _manifest(address, revision)
        for own in _tables(repository["hooks"]) if address != "meta" else ():
            entry = manifest.get(own["id"], {}) | own
            runs_in = values(entry, "stages") or values(config, "default_stages")
            if runs_in and _BEFORE_SHARING.union(stages).isdisjoint(runs_in):
                continue
            every, some, none = (
                frozenset(values(entry, key)) for key in ("types", "types_or", "exclude_types")
            )
            hook = Hook(
                str(entry["id"]),
                origin,
                address,
                revision,
                version[1] if version else "",
                str(entry.get("entry", "")),
                str(entry.get("language", "python")),
                tuple(values(entry, "args")),
                tuple(values(entry, "additional_dependencies")),
                tuple(_patterns("files", config, entry)),
                tuple(_patterns("exclude", config, entry)),
                (every, some, none),
                bool(entry.get("pass_filenames", True)),
                bool(entry.get("always_run")),
                {name: str(value) for name, value in _table(entry.get("env")).items()},
            )
            found.append(hook)
    return found
