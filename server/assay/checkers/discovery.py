"""Which checkers a project has chosen: by their configuration files, its pre-commit hooks, or the setting."""

import configparser
import json
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, cast

from assay.checkers.catalogue import TOOLS, Options, Tool, searches, values
from assay.core.errors import InputError
from assay.core.snapshot import Snapshot

PRE_COMMIT = ".pre-commit-config.yaml"
SETTING = "the checkers setting"

_OWN_BUSINESS = re.compile(
    r"check|format|--(fix|fix-only|unsafe-fixes|show-fixes|diff|check|force-exclude|exit-\w[\w-]*"
    r"|install-types|non-interactive|quiet|output-format=.*)|-q"
)
"""A hook's arguments that Assay either gives itself, or must not: they edit files, or change the output."""
_MIRRORED_MYPY = ["--ignore-missing-imports", "--scripts-are-modules"]
_JSON_EXTRAS = re.compile(r'("(?:\\.|[^"\\])*")|//.*|/\*[\s\S]*?\*/|,(?=(?:\s|//.*)*[\]}])')


@dataclass(frozen=True)
class Hook:
    repository: str
    revision: str
    version: str
    """Such as 0.6.9, if the revision says."""
    arguments: tuple[str, ...]
    dependencies: tuple[str, ...]
    files: tuple[str, ...]
    excluded: tuple[str, ...]
    passes_files: bool

    def takes(self, path: str) -> bool:
        wanted = all(searches(pattern, path) for pattern in self.files)
        return wanted and not any(searches(pattern, path) for pattern in self.excluded)


@dataclass(frozen=True)
class Choice:
    tool: Tool
    origin: str = ""
    """The file that chose it, or SETTING. With none, the tool is Assay's own choice and not the project's."""
    folder: str = ""
    """Where it runs, as the start of a path."""
    options: Options = field(default_factory=dict[str, Any], hash=False)
    hook: Hook | None = None
    command: tuple[str, ...] = ()
    """For a command of the user's own."""

    def takes(self, path: str) -> bool:
        inside = path.startswith(self.folder) and path.endswith((".py", ".pyi"))
        wanted = inside and self.tool.takes(self.options, path.removeprefix(self.folder))
        return wanted and (self.hook is None or self.hook.takes(path))


def _table(value: object) -> dict[str, Any]:
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {}


def _tables(value: object) -> list[dict[str, Any]]:
    return [_table(item) for item in cast("list[object]", value)] if isinstance(value, list) else []


def _parse(name: str, section: str, text: str) -> object:
    if name.endswith(".json"):
        return json.loads(_JSON_EXTRAS.sub(lambda part: part[1] or "", text))
    if name.endswith(".toml"):
        table: object = tomllib.loads(text)
        for key in filter(None, section.split(".")):
            table = _table(table).get(key)
        return table
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=["#"])
    parser.read_string(text)
    found = {name: dict(parser[name]) for name in parser.sections() if re.match(rf"{section}\b", name)}
    return found or (None if section else {})


@lru_cache(maxsize=256)
def _section(tool: str, name: str, section: str, text: str) -> Options | None:
    if section.rpartition(".")[2] not in text:
        return None
    try:
        table = _parse(name, section, text)
    except (ValueError, configparser.Error):
        return {"unreadable": text}  # The tool will say what is wrong with it.
    if table is None:
        return None
    options = dict(_table(table))
    for key, inner in _table(table).items():
        if key.lower().removeprefix(f"{tool}.") in (tool, "main", "master"):
            options |= _table(inner)
    return {key.replace("-", "_"): value for key, value in options.items()}


def _text(snapshot: Snapshot, path: str) -> str | None:
    try:
        return snapshot.get(path)
    except InputError:
        return (snapshot.read(path) or b"").decode(errors="replace")


def options_in(snapshot: Snapshot, path: str, tool: Tool) -> Options | None:
    """What a file says to a tool, or None if it says nothing."""
    for name, _, section in (config.partition(":") for config in tool.configs):
        if name == path.rpartition("/")[2] and (text := _text(snapshot, path)) is not None:
            options = _section(tool.name, name, section, text)
            if options and isinstance(parent := options.get("extends"), str):
                inherited = _text(snapshot, str(PurePosixPath(path).parent / parent)) or ""
                part = "tool.pyright" if parent.endswith(".toml") else ""
                return {**(_section(tool.name, parent, part, inherited) or {}), **options}
            return options
    return None


def _words(text: object) -> list[str]:
    try:
        return shlex.split(str(text))
    except ValueError:
        return str(text).split()


def _tool_of(entry: dict[str, Any]) -> tuple[Tool | None, list[str]]:
    """A hook's tool, and the arguments that its own `entry` gives."""
    words = _words(entry.get("entry", ""))
    for index, word in enumerate(words):
        if tool := TOOLS.get(" ".join(words[index : index + 2])) or TOOLS.get(word.rpartition("/")[2]):
            return tool, words[index + 1 :]
    return next((tool for tool in TOOLS.values() if entry.get("id") in tool.hooks), None), []


@lru_cache(maxsize=16)
def _hooks(text: str) -> list[tuple[Tool, Hook]]:
    import yaml  # Most requests need none, and it takes 15 ms.

    try:
        config = _table(yaml.safe_load(text))
    except yaml.YAMLError:
        return []
    found: list[tuple[Tool, Hook]] = []
    for repository in _tables(config.get("repos")):
        address, revision = str(repository.get("repo")), str(repository.get("rev", ""))
        version = re.search(rf"(?m)rev:\W*(?={re.escape(revision)})(?:\w{{40}}.*?)?v?(\d+\.[\d.]+)", text)
        for entry in _tables(repository.get("hooks")):
            tool, words = _tool_of(entry)
            if tool is None or entry.get("stages") == ["manual"]:
                continue
            entry = {"args": _MIRRORED_MYPY * ("mirrors-mypy" in address)} | entry
            hook = Hook(
                address,
                revision,
                version[1] if version and revision else "",
                tuple(word for word in (*words, *values(entry, "args")) if not _OWN_BUSINESS.fullmatch(word)),
                tuple(values(entry, "additional_dependencies")),
                tuple(str(part["files"]) for part in (config, entry) if part.get("files")),
                tuple(str(part["exclude"]) for part in (config, entry) if part.get("exclude")),
                bool(entry.get("pass_filenames", True)),
            )
            found.append((tool, hook))
    return found


def _folders(path: str) -> list[str]:
    """Those that hold a path, nearest first."""
    return [path[: end.end()] for end in re.finditer("/", path)][::-1] + [""]


def _configured(snapshot: Snapshot, tool: Tool, folders: Iterable[str]) -> Choice | None:
    for folder in folders:
        for path in (folder + config.partition(":")[0] for config in tool.configs):
            if (options := options_in(snapshot, path, tool)) is not None:
                return Choice(tool, path, folder, options)
    return None


def _found(snapshot: Snapshot, prefix: str, near: Sequence[str]) -> Iterator[Choice]:
    hooks = _hooks(text) if (text := _text(snapshot, PRE_COMMIT)) else []
    for tool in TOOLS.values():
        configured = _configured(snapshot, tool, _folders(prefix))
        own = [hook for hooked, hook in hooks if hooked is tool]
        for hook in own:
            # A hook's arguments name paths from the root.
            if configured and not (hook.arguments and configured.folder):
                yield replace(configured, hook=hook)
            else:
                yield Choice(tool, PRE_COMMIT, hook=hook)
        if configured and not own:
            yield configured
        elif tool.name == "ruff" and not own:  # Only ruff looks beside each file.
            nested = (_configured(snapshot, tool, _folders(path)) for path in near)
            yield from dict.fromkeys(filter(None, nested))


def _without_rivals(choices: list[Choice]) -> list[Choice]:
    """Two formatters would undo each other, and basedpyright reads pyright's configuration."""
    hooked, by_name = {c.tool.name for c in choices if c.hook}, {c.tool.name: c for c in choices}
    if {"black", "ruff format"} <= by_name.keys():
        loser = "ruff format" if "black" in hooked and "ruff format" not in hooked else "black"
        choices = [choice for choice in choices if choice.tool.name != loser]
    if (based := by_name.get("basedpyright")) and (plain := by_name.get("pyright")) and not plain.hook:
        first = plain if plain.origin.endswith(".json") or not based.options else based
        merged = replace(first, tool=based.tool, hook=based.hook)
        choices = [merged if choice is based else choice for choice in choices if choice is not plain]
    return choices


def named_in(snapshot: Snapshot, prefix: str) -> tuple[str, ...] | None:
    """The `checkers` setting, as this snapshot's [tool.assay] has it."""
    for folder in (prefix, ""):
        text = _text(snapshot, f"{folder}pyproject.toml") or ""
        if "checkers" in (options := _section("assay", "pyproject.toml", "tool.assay", text) or {}):
            return tuple(values(options, "checkers", separator=","))
    return None


def discover(snapshot: Snapshot, prefix: str, named: Sequence[str], near: Sequence[str] = ()) -> list[Choice]:
    """The project's choices, then Assay's ruff and pyright where they are not among them.

    `prefix` is the project's folder, and `near` are the files to be checked. Each entry of `named` is a
    tool, which makes the named tools the only ones; a tool after `-`, which leaves it out; or a command.
    """
    choices, only = _without_rivals(list(_found(snapshot, prefix, near))), [n for n in named if n in TOOLS]
    have = {choice.tool.name for choice in choices}
    choices += [Choice(TOOLS[name], SETTING, prefix) for name in only if name not in have]
    have |= {*only, "pyright"} if "basedpyright" in {*have, *only} else {*only}
    choices += [Choice(TOOLS[name]) for name in ("ruff", "pyright") if name not in have]
    choices = [c for c in choices if (not only or c.tool.name in only) and f"-{c.tool.name}" not in named]
    commands = (entry for entry in named if entry.removeprefix("-") not in TOOLS)
    return choices + [
        Choice(Tool(entry, "types", "project"), SETTING, prefix, command=tuple(_words(entry)))
        for entry in commands
    ]
