"""The commands by which a project runs a checker: in its tasks, its hooks and its CI."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

from assay.checkers.catalogue import TOOLS, CheckerTool, Options
from assay.checkers.hooks import Hook, load_yaml
from assay.core.snapshot import Snapshot
from assay.workspace.import_index import source_of
from assay.workspace.steps.expansion import Expander
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.kinds import CHECKERS, kind_of, tool_words
from assay.workspace.steps.task import Command, ProjectTask, UnreadableError
from assay.workspace.test_command import ROOT

_CI = re.compile(r"\.github/workflows/.*\.ya?ml|\.gitlab-ci\.yml")
_TAKES_A_PATH = re.compile(
    r"-[pmt]|--[\w-]*(exclude|config|rcfile|ignore|include|project|path|dir|roots?|file|format|package|module|python"
    r"|color)(-paths|-patterns)?|--src"
)
"""Options whose value could be mistaken for something to check, and those that Assay must recognise."""
_TAKES_NONE = re.compile(r"--(no-.*|force-exclude|skip-.*|show-.*|exit-.*)")
_OWN_BUSINESS = re.compile(
    r"--(fix|fix-only|unsafe-fixes|show-fixes|diff|check|exit-[\w-]+|install-types|non-interactive|quiet|statistics"
    r"|no-cache|outputjson|tee|(output-format|output-file|format|color|output|cache-dir)(=.*)?)|-q+"
)
"""Arguments that Assay either gives itself, or must not: they edit files, or change the output."""
_RUNS_NOTHING = re.compile(r"\binstall\b|\bname:|^\s*(#|echo\b)")


@dataclass(frozen=True)
class Invocation:
    arguments: tuple[str, ...] = ()
    """Its options."""
    places: tuple[str, ...] = ()
    """The files and folders that it names, from the workspace's root."""
    variables: Mapping[str, str] = field(default_factory=dict[str, str], hash=False)
    advisory: bool = False
    """It passes whatever it finds."""
    mends: bool = False
    """It passes if it can fix what it finds."""

    @property
    def options(self) -> Options:
        """Its arguments, as its configuration file would give them."""
        found: dict[str, str] = {}
        for name, _, value in (word.partition("=") for word in self.arguments if word.startswith("--")):
            key = name[2:].replace("-", "_")
            found[key] = ",".join(filter(None, [found.get(key), value]))
        return found


def _tool_and_arguments(words: Sequence[str]) -> tuple[CheckerTool | None, Sequence[str]]:
    match words:
        case ["ruff", "format", *arguments]:
            return TOOLS["ruff format"], arguments
        case ["dmypy", *arguments] if {"run", "check"} & {*arguments}:
            start = next(word for word in ("--", "run", "check") if word in arguments)
            return TOOLS["mypy"], arguments[arguments.index(start) + 1 :]
        case ["ruff" | "ty" | "pyrefly" as name, "check", *arguments] | [name, *arguments]:
            return TOOLS.get(name), arguments
        case _:
            return None, ()


def invocation_of(command: Command, files: ProjectFiles) -> tuple[CheckerTool, Invocation] | None:
    tool, given = _tool_and_arguments(tool_words(command))
    if tool is None:
        return None
    arguments, places, pending = list[str](), list[str](), list(given)
    while pending:
        word = pending.pop(0)
        takes_none = _TAKES_NONE.fullmatch(word) and (word, tool.name) != ("--force-exclude", "black")
        if _TAKES_A_PATH.fullmatch(word) and not takes_none and pending and not pending[0].startswith("-"):
            value = pending.pop(0)
            arguments += [f"{word}={value}"] if word.startswith("--") else [word, value]
        elif not word.startswith("-") and _is_source(files, place := command.locate(word)):
            places.append(posixpath.normpath(files.prefix + place))
        else:
            arguments.append(word)
    return tool, Invocation(
        tuple(word for word in arguments if not _OWN_BUSINESS.fullmatch(word)),
        tuple(places),
        command.variables,
        command.advisory or "--exit-zero" in given or "--fix-only" in given,
        "--fix" in given and "--exit-non-zero-on-fix" not in given,
    )


def _is_source(files: ProjectFiles, path: str) -> bool:
    return path in files.folders or (
        files.has(path) and not path.endswith((".toml", ".ini", ".cfg", ".json"))
    )


def _ask_nothing(_command: Command, _everything: bool) -> Sequence[ProjectTask]:
    raise UnreadableError


def plain_commands(command: Command, files: ProjectFiles) -> list[Command]:
    """Without running anything, so a task runner's command stays as it is."""
    return Expander(files, _ask_nothing, ()).expand(command)


def checker_of(hook: Hook, files: ProjectFiles) -> tuple[CheckerTool, Invocation] | None:
    """None for the hook of another tool, and for one that does more than run a checker."""
    words = hook.words
    if not hook.entry:
        if (tool := next((tool for tool in TOOLS.values() if hook.id in tool.hooks), None)) is None:
            return None
        if tool.name.startswith("ruff"):  # The entry of ruff's own hooks has this flag.
            words = ("--force-exclude", *words)
        words = (*tool.name.split(), *words)
    if hook.language in ("pygrep", "fail") or not words:
        return None
    match plain_commands(Command(words, hook.variables), files):
        case [command] if tool_words(command)[0] in CHECKERS and "--verifytypes" not in words:
            return invocation_of(command, files)
        case _:
            return None


def runs_tool(text: str, tool: CheckerTool) -> bool:
    """Whether some line of a script that Assay cannot follow seems to."""
    name = {"ruff": r"ruff(?! format)"}.get(tool.name, tool.name)
    lines = (line for line in text.splitlines() if not _RUNS_NOTHING.search(line))
    return any(re.search(rf"(?<![\w.-]){name}(?![\w.-])", line) for line in lines)


def _scripts(node: object, folder: str = "") -> Iterator[tuple[str, str]]:
    """Each shell text of a workflow, with its folder."""
    if isinstance(node, list):
        yield from (found for item in cast("list[object]", node) for found in _scripts(item, folder))
    elif isinstance(node, dict):
        table = cast("dict[str, object]", node)
        if default := re.search(r"'working-directory': '(.*?)'", str(table.get("defaults"))):
            folder = default[1]
        folder = str(table.get("working-directory", folder))
        script = table.get("run") or table.get("script")
        ignored = " || true" if table.get("continue-on-error") is True else ""
        if isinstance(script, str | list):
            text = script if isinstance(script, str) else "\n".join(map(str, cast("list[object]", script)))
            yield from ((line + ignored, folder) for line in ([text] if not ignored else text.splitlines()))
        yield from (found for value in table.values() for found in _scripts(value, folder))


def commands_in_ci(snapshot: Snapshot, tool: CheckerTool) -> list[tuple[Command, str]] | None:
    """Those that run the tool, from the workspace's root, each with its file. None if one is not plain."""
    files, found = ProjectFiles(snapshot, ""), list[tuple[Command, str]]()
    for path in filter(_CI.fullmatch, files.paths):
        text, scripts = source_of(snapshot, path), list[tuple[str, str]]()
        with suppress(ValueError):
            scripts += _scripts(load_yaml(text)) if tool.name.split()[0] in text else ()
        for script, folder in ((script, folder) for script, folder in scripts if runs_tool(script, tool)):
            shell = Command(("bash", "-ec", script), folder=posixpath.normpath(f"{ROOT}/{folder}"))
            commands = plain_commands(shell, files)
            if "$" in folder or any(one.line and runs_tool(one.line, tool) for one in commands):
                return None
            found += ((one, path) for one in commands if kind_of(one) == "checker")
    return found
