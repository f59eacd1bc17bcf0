"""The tasks that Hatch, PDM, Poe, taskipy and Pixi keep in TOML tables.

None of these tools can be asked without making an environment, so the tables are read. A task with a key or a
substitution that is not known here is not guessed at: it raises UnreadableError, and its own tool then runs it.
"""

import os
import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

from assay.core.secrets import is_withheld
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.task import Command, UnreadableError
from assay.workspace.test_command import ROOT

Table = dict[str, Any]

_FIELD = re.compile(r"\{([^{}]*)\}")
_DESCRIPTIVE = {"help", "description", "inputs", "outputs", "site_packages", "verbosity", "executor"}
_HATCH_TEST = "hatch-test"


def _table(content: object, *keys: str) -> Table:
    for key in keys:
        content = cast(Table, content).get(key) if isinstance(content, dict) else None
    return cast(Table, content) if isinstance(content, dict) else {}


def _list(value: Any) -> list[Any]:
    return cast("list[Any]", value) if isinstance(value, list) else [] if value is None else [value]


def _refuse_others(task: Table, *known: str) -> None:
    if unknown := task.keys() - _DESCRIPTIVE - {*known}:
        raise UnreadableError(f"its key `{min(unknown)}` is not known to Assay")


def _fill(text: str, arguments: Sequence[str]) -> str:
    """The fields in braces of Hatch and PDM. `${NAME}` is the shell's."""

    def value(found: re.Match[str]) -> str:
        name, _, rest = found[1].partition(":")
        if found.string[: found.start()].endswith("$"):
            return found[0]
        if name == "args":
            return shlex.join(arguments) or rest
        if name == "env":
            variable, _, default = rest.partition(":")
            given = os.environ.get(variable)
            return default if given is None or is_withheld(variable, given) else given
        if found[1] in (known := {"root": ROOT, "root:real": ROOT, "/": "/", ";": os.pathsep, "pdm": "pdm"}):
            return known[found[1]]
        raise UnreadableError(f"Assay does not know the value of `{found[0]}`")

    return _FIELD.sub(value, _FIELD.sub(value, text))  # They nest.


def _line(command: Any, arguments: Sequence[str] = ()) -> str:
    line = command if isinstance(command, str) else shlex.join(map(str, _list(command)))
    return f"{line.strip()} {shlex.join(arguments)}".strip()


def _folder(path: object) -> str:
    return posixpath.normpath(posixpath.join(ROOT, str(path or "")))


class TaskTables:
    """A task's commands may call another task, by its tool's own command. `expansion` follows those."""

    def __init__(self, files: ProjectFiles) -> None:
        self._files = files

    def _load(self, name: str) -> Table:
        try:
            return tomllib.loads(self._files.read(name))
        except tomllib.TOMLDecodeError:
            return {}  # `syntax_faults` reports it.

    @cached_property
    def _tools(self) -> Table:
        wanted = re.search(r"\b(envs|pdm|poe|taskipy|pixi)\b", self._files.read("pyproject.toml"))
        return _table(self._load("pyproject.toml"), "tool") if wanted else {}

    @cached_property
    def _hatch_environments(self) -> Table:
        return _table(self._load("hatch.toml"), "envs") or _table(self._tools, "hatch", "envs")

    @cached_property
    def _poe(self) -> Table:
        own = self._load("poe_tasks.toml")
        return _table(self._tools, "poe") or _table(own, "tool", "poe") or own

    @cached_property
    def _pixi_tasks(self) -> Table:
        pixi = self._load("pixi.toml") or _table(self._tools, "pixi")
        parts = (*_table(pixi, "feature").values(), pixi)
        return {name: task for part in parts for name, task in _table(part, "tasks").items()}

    def calls(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        """The name of each task, and the command that runs it."""
        if _HATCH_TEST in self._hatch_environments:
            yield "test", ("hatch", "test")
        for name, environment in self._hatch_environments.items():
            for script in () if name.startswith("hatch-") else _table(environment, "scripts"):
                full = script if name == "default" else f"{name}:{script}"
                yield full, ("hatch", "run", full)
        yield from ((name, ("pdm", "run", name)) for name in _table(self._tools, "pdm", "scripts"))
        yield from ((name, ("poe", name)) for name in _table(self._poe, "tasks"))
        yield from ((name, ("task", name)) for name in _table(self._tools, "taskipy", "tasks"))
        yield from ((name, ("pixi", "run", name)) for name in self._pixi_tasks)

    def commands(self, words: Sequence[str]) -> list[Command] | None:
        """What such a command runs, or None if it names no task."""
        match words:
            case ["hatch", "test", *arguments]:
                return self._hatch_test(arguments)
            case ["hatch", "run", name, *arguments] if name[:1] not in "+-":
                environment, _, script = name.rpartition(":")
                return self._hatch(environment or "default", [script, *arguments])
            case ["pdm", "run", name, *arguments] | ["pdm", name, *arguments] if self._in_pdm(name):
                return self._with_hooks(("pdm", "run"), name, self._pdm(name, arguments))
            case ["poe", name, *arguments] if name in (tasks := _table(self._poe, "tasks")):
                shared = self._poe_settings(self._poe)
                return [one.within(shared) for one in self._poe_task(tasks[name], "cmd", arguments)]
            case ["task", name, *arguments] if name in _table(self._tools, "taskipy", "tasks"):
                return self._with_hooks(("task",), name, [self._taskipy(name, arguments)])
            case ["pixi", "run", name, *arguments] if name in self._pixi_tasks:
                return self._pixi(self._pixi_tasks[name], arguments)
            case _:
                return None

    def _with_hooks(self, runner: tuple[str, ...], name: str, commands: list[Command]) -> list[Command]:
        calls = {call for _, call in self.calls()}
        before, after = ((*runner, f"{when}_{name}") for when in ("pre", "post"))
        return [
            *([Command(before)] if before in calls else []),
            *commands,
            *([Command(after)] if after in calls else []),
        ]

    def _hatch_environment(self, name: str, seen: tuple[str, ...] = ()) -> Table:
        own = _table(self._hatch_environments, name)
        alone = name == _HATCH_TEST or own.get("detached")
        template = own.get("template", name if alone else "default")
        parent = {} if template in (name, *seen) else self._hatch_environment(template, (*seen, name))
        return parent | own | {"scripts": _table(parent, "scripts") | _table(own, "scripts")}

    def _hatch(self, name: str, words: Sequence[str], seen: tuple[str, ...] = ()) -> list[Command]:
        environment = self._hatch_environment(name)
        if re.search(r"env-vars|scripts|-args", str(environment.get("overrides"))):
            raise UnreadableError("its environment has overrides, which only Hatch can apply")
        variables = {key: _fill(str(value), ()) for key, value in _table(environment, "env-vars").items()}
        scripts, commands = environment["scripts"], list[Command]()
        if words[0] not in scripts or words[0] in seen:
            return [Command(tuple(words), variables)]
        for entry in map(str, _list(scripts[words[0]])):
            line = _fill(entry.removeprefix("- "), words[1:])
            if line.partition(" ")[0] in scripts.keys() - {*seen, words[0]}:
                found = self._hatch(name, shlex.split(line), (*seen, words[0]))
            else:
                found = [Command.of_line(line, variables)]
            commands += (replace(one, advisory=one.advisory or entry.startswith("- ")) for one in found)
        return commands

    def _hatch_test(self, arguments: Sequence[str]) -> list[Command]:
        if any(word.startswith("-") for word in arguments):
            raise UnreadableError("only Hatch can tell its own options from those of pytest")
        environment = self._hatch_environment(_HATCH_TEST)
        given = [
            *environment.get("extra-args", []),
            *(arguments or environment.get("default-args", ["tests"])),
        ]
        if environment.get("retries"):
            given = ["--reruns", str(environment["retries"]), *given]
        if script := environment["scripts"].get("run"):
            # Hatch puts its own options, which only order and spread the tests, in this variable.
            lines = (_fill(str(line).replace("{env:HATCH_TEST_ARGS:}", ""), given) for line in _list(script))
            shared = self._hatch(_HATCH_TEST, ["pytest"])[0]
            return [Command.of_line(line, shared.variables) for line in lines]
        return self._hatch(_HATCH_TEST, ["pytest", *given])

    def _in_pdm(self, name: str) -> bool:
        return name != "_" and name in _table(self._tools, "pdm", "scripts")

    def _pdm(self, name: str, arguments: Sequence[str]) -> list[Command]:
        scripts = _table(self._tools, "pdm", "scripts")
        task = _table(scripts, "_") | (_table(scripts, name) or {"cmd": scripts[name]})
        _refuse_others(task, "cmd", "shell", "composite", "env", "env_file", "working_dir", "keep_going")
        file = _table(task, "env_file").get("override") or task.get("env_file")
        variables = self._files.variables_in(str(file)) if file else {}
        variables |= {k: str(v) for k, v in (_table(scripts, "_", "env") | _table(task, "env")).items()}
        if any("${" in value for value in variables.values()):
            raise UnreadableError("its variables refer to others")
        lines = [_line(entry) for entry in task.get("composite") or [task.get("cmd") or task.get("shell")]]
        takes_arguments = any("{args" in line for line in lines)
        commands: list[Command] = []
        for line in lines:
            line = _line(_fill(line, arguments), () if takes_arguments else arguments)
            if "composite" in task and self._in_pdm(line.partition(" ")[0]):
                line = f"pdm run {line}"
            commands.append(Command.of_line(line, variables, _folder(task.get("working_dir"))))
        return commands

    def _poe_settings(self, table: Table) -> Command:
        """A command with no words, but the variables and folder that the table gives."""
        variables: dict[str, str] = {}
        for file in _list(table.get("envfile")):
            variables |= self._files.variables_in(str(file))
        for name, value in _table(table, "env").items():
            default = _table(value).get("default")
            variables[name] = str(value if default is None else os.environ.get(name, default))
        variables = {name: value.replace("${POE_ROOT}", ROOT) for name, value in variables.items()}
        if any("$" in value for value in variables.values()):
            raise UnreadableError("its variables refer to others")
        return Command((), variables, _folder(table.get("cwd")))

    def _poe_task(self, task: Any, kind: str, arguments: Sequence[str]) -> list[Command]:
        """`kind` is that of a task which is only a text."""
        table = _table(task) or {"sequence" if isinstance(task, list) else kind: task}
        settings = ("env", "envfile", "cwd", "deps", "ignore_fail", "default_item_type")
        _refuse_others(table, "cmd", "shell", "ref", "sequence", "parallel", *settings)
        own = replace(self._poe_settings(table), advisory=table.get("ignore_fail") in (True, "return_zero"))
        commands = [Command.of_line(f"poe {name}") for name in _list(table.get("deps"))]
        for item in _list(table.get("sequence") or table.get("parallel")):
            commands += self._poe_task(item, table.get("default_item_type", "ref"), ())
        if "ref" in table:
            commands.append(Command.of_line(_line(f"poe {table['ref']}", arguments)))
        elif "cmd" in table:  # Its line breaks are blanks.
            line = " ".join(re.sub(r"(?m)(^|\s)#.*", "", str(table["cmd"])).split("\n"))
            commands.append(Command.of_line(_line(line, arguments), folder=own.folder))
        elif "shell" in table:
            commands.append(Command.of_line(str(table["shell"]), folder=own.folder))
        return [one.within(own) for one in commands]

    def _taskipy(self, name: str, arguments: Sequence[str]) -> Command:
        taskipy = _table(self._tools, "taskipy")
        given = _table(taskipy, "settings") | (
            _table(taskipy, "tasks", name) or {"cmd": taskipy["tasks"][name]}
        )
        _refuse_others(given, "cmd", "cwd", "use_vars", "runner")
        line, values = _line(given.get("cmd"), arguments), _table(taskipy, "variables")
        if given.get("use_vars"):
            line = _FIELD.sub(lambda found: str(values.get(found[1], found[0])), line)
        return Command.of_line(f"{given.get('runner', '')} {line}".strip(), folder=_folder(given.get("cwd")))

    def _pixi(self, task: Any, arguments: Sequence[str]) -> list[Command]:
        table = _table(task) or {"cmd": task}
        _refuse_others(table, "cmd", "env", "cwd", "depends-on", "depends_on")
        first = _list(table.get("depends-on") or table.get("depends_on"))
        variables: Mapping[str, str] = {name: str(value) for name, value in _table(table, "env").items()}
        if not all(isinstance(name, str) for name in first) or any("$" in v for v in variables.values()):
            raise UnreadableError("it has arguments or variables that only Pixi can fill in")
        commands = [Command(("pixi", "run", name)) for name in first]
        if "cmd" in table:
            line = _line(" ".join(map(str, _list(table["cmd"]))), arguments)
            commands.append(Command.of_line(line, variables, _folder(table.get("cwd"))))
        return commands
