"""Which checkers a project has chosen, and how it runs each: by its tasks, its hooks, its CI or the setting."""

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

from assay.checkers.catalogue import TOOLS, CheckerTool, Options, values
from assay.checkers.hooks import Hook, read_hooks
from assay.checkers.invocations import Invocation, checker_of, commands_in_ci, invocation_of, runs_tool
from assay.core.errors import InputError
from assay.core.snapshot import Snapshot
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.kinds import kind_of
from assay.workspace.steps.plan import Steps
from assay.workspace.steps.task import Command

SETTING = "the checkers setting"

_JSON_EXTRAS = re.compile(r'("(?:\\.|[^"\\])*")|//.*|/\*[\s\S]*?\*/|,(?=(?:\s|//.*)*[\]}])')
_WHERE_TO_LOOK = ("include", "files", "packages", "modules")
"""The options for which the places on a command line stand."""
_NAMES_ITS_OWN = re.compile(r"-[pm]|--(package|module|project|config-file)=.*")


@dataclass(frozen=True)
class CheckerChoice:
    tool: CheckerTool
    origin: str = ""
    """The file or task that chose it, or SETTING. With none, the tool is Assay's own choice and not the project's."""
    folder: str = ""
    """Where it runs, as the start of a path."""
    options: Options = field(default_factory=dict[str, Any], hash=False)
    hook: Hook | None = None
    run: Invocation | None = None
    """How the project runs it, if anything says."""
    command: tuple[str, ...] = ()
    """For a command of the user's own."""
    beside: tuple["CheckerChoice", ...] = ()
    """It only advises, on the files that these leave out."""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.run.arguments if self.run else ()

    @property
    def is_handed_files(self) -> bool:
        """The project names each file to it, as pre-commit does."""
        return bool(self.hook and self.hook.passes_files)

    @property
    def advises(self) -> bool:
        return bool(self.run and self.run.advisory)

    def names(self, path: str) -> bool:
        by_hook = self.hook is not None and self.is_handed_files and self.hook.takes(path)
        return by_hook or (self.run is not None and path in self.run.places)

    def takes(self, path: str) -> bool:
        if not (path.startswith(self.folder) and path.endswith((".py", ".pyi"))):
            return False
        inner, places = path.removeprefix(self.folder), self.run.places if self.run else ()
        elsewhere = {key: value for key, value in self.options.items() if key not in _WHERE_TO_LOOK}
        if self.names(path):
            tags = ("file", "text", "non-executable", "pyi" if path.endswith("i") else "python")
            typed = self.hook is None or self.hook.takes_tags(tags) or not self.is_handed_files
            return typed and self.tool.takes_named(elsewhere, inner)
        if places:
            inside = any(place == "." or path.startswith(f"{place}/") for place in places)
            return inside and self.tool.takes(elsewhere, inner)
        if self.is_handed_files or any(other.takes(path) for other in self.beside):
            return False
        names_its_own = self.tool.kind == "types" and any(map(_NAMES_ITS_OWN.fullmatch, self.arguments))
        return names_its_own or self.tool.takes(self.options, inner)


def _table(value: object) -> dict[str, Any]:
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {}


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


def options_in(snapshot: Snapshot, path: str, tool: CheckerTool) -> Options | None:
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


def _folders(path: str) -> list[str]:
    """Those that hold a path, nearest first."""
    return [path[: end.end()] for end in re.finditer("/", path)][::-1] + [""]


def _configured(snapshot: Snapshot, tool: CheckerTool, folders: Iterable[str]) -> CheckerChoice | None:
    for folder in folders:
        for path in (folder + config.partition(":")[0] for config in tool.configs):
            if (options := options_in(snapshot, path, tool)) is not None:
                return CheckerChoice(tool, path, folder, options)
    return None


def _options_for(snapshot: Snapshot, tool: CheckerTool, folder: str, run: Invocation) -> Options:
    """Those of the tool's configuration, under those of its command line."""
    if (named := run.options.get("config")) and (text := _text(snapshot, folder + named)) is not None:
        section = f"tool.{tool.name}" if named.endswith(".toml") else tool.name
        return {**(_section(tool.name, named, section, text) or {}), **run.options}
    configured = _configured(snapshot, tool, _folders(folder))
    return {**(configured.options if configured else {}), **run.options}


def _of_commands(files: ProjectFiles, commands: Iterable[tuple[Command, str]]) -> Iterator[CheckerChoice]:
    for command, origin in commands:
        if found := invocation_of(command, files):
            tool, run = found
            folder = f"{PurePosixPath(files.prefix, command.locate('.'))}/".removeprefix("./")
            yield CheckerChoice(
                tool, origin, folder, _options_for(files.snapshot, tool, folder, run), run=run
            )


def _of_hooks(snapshot: Snapshot, prefix: str, hooks: Sequence[Hook]) -> Iterator[CheckerChoice]:
    for hook in hooks:
        if found := checker_of(hook, ProjectFiles(snapshot, "")):
            tool, run = found
            run = replace(run, mends=False)  # A hook that changes a file fails.
            configured = _configured(snapshot, tool, _folders(prefix))
            # A hook's arguments name paths from the root.
            at_root = not configured or run.places or set(run.arguments) - {"--force-exclude"}
            folder = configured.folder if configured and not at_root else ""
            origin = configured.origin if configured and folder == configured.folder else hook.origin
            yield CheckerChoice(tool, origin, folder, _options_for(snapshot, tool, folder, run), hook, run)


def _opaque_texts(files: ProjectFiles, steps: Steps, hooks: Sequence[Hook]) -> str:
    """Of the steps and hooks that run as written. A checker in them has flags that Assay cannot see."""
    commands = [command for step in steps.as_written if step.required for command in step.commands]
    root = ProjectFiles(files.snapshot, "")
    local = (hook for hook in hooks if hook.entry and hook.language not in ("pygrep", "fail"))
    wrappers = [Command(hook.words) for hook in local if not (hook.has_environment or checker_of(hook, root))]
    unknown = [command for command in commands if kind_of(command) == "unknown"]
    return f"{files.texts_of(unknown)}\n{root.texts_of(wrappers)}"


def _as_configured(
    configured: CheckerChoice, own: Sequence[CheckerChoice], in_script: bool
) -> Iterator[CheckerChoice]:
    """What a tool's configuration adds to the `own` ways in which the project runs it."""
    advice = replace(configured, run=Invocation(advisory=True))
    if not own:
        yield advice if in_script else configured
    elif configured.tool.name == "ruff" and not any(choice.hook for choice in own):
        yield replace(advice, beside=tuple(own))


def _found(
    snapshot: Snapshot, prefix: str, named: Sequence[str], near: Sequence[str], steps: Steps | None
) -> Iterator[CheckerChoice]:
    files, known = ProjectFiles(snapshot, prefix), steps or Steps()
    hooks = read_hooks(snapshot, known.hook_stages)
    opaque = (
        _opaque_texts(files, known, [hook for hook in hooks if not is_left_out(named, hook.id)])
        if steps
        else ""
    )
    written = [*_of_hooks(snapshot, prefix, hooks), *_of_commands(files, known.checkers)]
    for tool in TOOLS.values():
        configured = _configured(snapshot, tool, _folders(prefix))
        own = [choice for choice in written if choice.tool is tool]
        if steps and (configured or own) and not any(choice.hook for choice in own):
            in_ci = _of_commands(ProjectFiles(snapshot, ""), commands_in_ci(snapshot, tool) or ())
            own += (choice for choice in in_ci if choice.tool is tool and _looks_into(choice, prefix))
        distinct: dict[CheckerChoice, CheckerChoice] = {}
        for choice in own:
            distinct.setdefault(replace(choice, origin=""), choice)
        yield from distinct.values()
        if configured:
            yield from _as_configured(configured, own, runs_tool(opaque, tool))
        elif tool.name == "ruff" and not own:  # Only ruff looks beside each file.
            nested = (_configured(snapshot, tool, _folders(path)) for path in near)
            yield from dict.fromkeys(filter(None, nested))


def _looks_into(choice: CheckerChoice, prefix: str) -> bool:
    """A monorepo's CI also checks its other projects."""
    places = [f"{place}/".removeprefix("./") for place in choice.run.places] if choice.run else []
    return any(place.startswith(prefix) or prefix.startswith(place) for place in places or [choice.folder])


def _without_rivals(choices: list[CheckerChoice]) -> list[CheckerChoice]:
    """Two formatters would undo each other, and basedpyright reads pyright's configuration."""
    hooked, by_name = {c.tool.name for c in choices if c.run}, {c.tool.name: c for c in choices}
    if {"black", "ruff format"} <= by_name.keys() and not {"black", "ruff format"} <= hooked:
        loser = "ruff format" if "black" in hooked and "ruff format" not in hooked else "black"
        choices = [choice for choice in choices if choice.tool.name != loser]
    if (based := by_name.get("basedpyright")) and (plain := by_name.get("pyright")) and not plain.run:
        first = plain if plain.origin.endswith(".json") or not based.options else based
        merged = replace(first, tool=based.tool, hook=based.hook, run=based.run)
        choices = [merged if choice is based else choice for choice in choices if choice is not plain]
    return choices


def named_in(snapshot: Snapshot, prefix: str) -> tuple[str, ...] | None:
    """The `checkers` setting, as this snapshot's [tool.assay] has it."""
    for folder in (prefix, ""):
        text = _text(snapshot, f"{folder}pyproject.toml") or ""
        if "checkers" in (options := _section("assay", "pyproject.toml", "tool.assay", text) or {}):
            return tuple(values(options, "checkers", separator=","))
    return None


def is_left_out(named: Sequence[str], *names: str) -> bool:
    """Whether the `checkers` setting leaves out a tool, a step or a hook that goes by these names."""
    only = [entry for entry in named if entry in TOOLS]
    return bool(only and not set(only) & set(names)) or any(f"-{name}" in named for name in names)


def discover(
    snapshot: Snapshot,
    prefix: str,
    named: Sequence[str],
    near: Sequence[str] = (),
    steps: Steps | None = None,
) -> list[CheckerChoice]:
    """The project's choices, then Assay's ruff and pyright where they are not among them.

    `prefix` is the project's folder, and `near` are the files to be checked. Each entry of `named` is a
    tool, which makes the named tools the only ones; a name after `-`, which leaves it out; or a command.
    Without `steps`, only the configuration and the hooks are read, which is quick enough for each keystroke.
    """
    only = [name for name in named if name in TOOLS]
    if steps:
        running = (
            step for step in steps.as_written if step.role == "test" or not is_left_out(named, step.origin)
        )
        steps = replace(steps, as_written=tuple(running))
    choices = _without_rivals(list(_found(snapshot, prefix, named, near, steps)))
    have = {choice.tool.name for choice in choices}
    choices += [CheckerChoice(TOOLS[name], SETTING, prefix) for name in only if name not in have]
    have |= {*only, "pyright"} if "basedpyright" in {*have, *only} else {*only}
    choices += [CheckerChoice(TOOLS[name]) for name in ("ruff", "pyright") if name not in have]
    choices = [choice for choice in choices if not is_left_out(named, choice.tool.name, choice.origin)]
    commands = (entry for entry in named if entry not in TOOLS and not entry.startswith("-"))
    return choices + [
        CheckerChoice(CheckerTool(entry, "types", "project"), SETTING, prefix, command=tuple(_words(entry)))
        for entry in commands
    ]
