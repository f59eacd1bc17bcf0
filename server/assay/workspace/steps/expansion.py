"""Following a command through shells, launchers, task runners and scripts to the commands that do the work."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.kinds import kind_of
from assay.workspace.steps.names import is_wanted, naming_of
from assay.workspace.steps.purpose import is_check, is_worth_asking, runs_checks
from assay.workspace.steps.scripts import SHEBANG
from assay.workspace.steps.shell_lines import plain_commands
from assay.workspace.steps.task import SHELLS, Ask, Command, ProjectTask, UnreadableError
from assay.workspace.steps.task_tables import TaskTables

ASKED = ("tox", "nox", "make", "gmake", "just")
HIDES_CHECKS = "is not named for tests or lint, and runs them only among other work"
NO_CHECKS = "runs no test runner or linter that Assay knows"
_DEEPEST = 12
_LAUNCHERS = (
    *((name, "run") for name in ("uv", "poetry", "pdm", "pipenv", "pixi", "rye", "pipx")),
    *(("uv", "tool", "run"), ("uvx",), ("env",), ("time",), ("exec",), ("command",)),
)
"""They run their arguments in some environment, which for Assay is always the project's."""
_CHOOSES_PACKAGES = re.compile(
    r"--(with|with-editable|with-requirements|from|python|extra|group|only-group|no-group|package|resolution"
    r"|environment|project)|-[pe]"
)
_LAUNCHER_FLAG = re.compile(
    r"--(frozen|locked|no-sync|isolated|active|exact|quiet|offline|dev|no-dev|no-project|no-editable"
    r"|all-(extras|groups|packages)|no-default-groups)?|-q"
)
_VERSION = re.compile(r"(\d)\.?(\d+)")


def call_of(runner: str, task: ProjectTask) -> tuple[str, ...]:
    return (runner, *{"tox": ["-e"], "nox": ["-s"]}.get(runner, []), task.name)


def for_this_python(tasks: Sequence[ProjectTask], version: tuple[int, ...]) -> list[ProjectTask]:
    """Of the tasks that differ only in their Python, the one that is nearest to the project's interpreter."""

    def distance(task: ProjectTask) -> tuple[bool, bool, int]:
        found = _VERSION.search(task.python)
        away = abs(int(found[1]) - version[0]) * 100 + abs(int(found[2]) - version[1]) if found else 0
        return not task.default, bool(re.search(r"pypy|graal|jython|\dt$", task.python)), away

    variants: defaultdict[str, list[ProjectTask]] = defaultdict(list)
    for task in tasks:
        variants[task.name.replace(task.python, "*", 1) if task.python else task.name].append(task)
    return [min(group, key=distance) for group in variants.values()]


class Expander:
    def __init__(self, files: ProjectFiles, ask: Ask, version: tuple[int, ...]) -> None:
        self._files, self._ask, self._version = files, ask, version
        self.tables = TaskTables(files)
        self.followed: set[str] = set()
        """The scripts that some command has led into."""

    def expand(self, command: Command, depth: int = 0) -> list[Command]:
        """A command that cannot be followed stays as it is."""
        if command.passed_over:
            return [command]
        command = self._by_bare_name(command)
        try:
            inner = self._inner(command) if depth < _DEEPEST else None
        except UnreadableError:
            inner = None
        if inner is None:
            return [command]
        return [found for one in inner for found in self.expand(one.within(command), depth + 1)]

    def work_of(self, call: tuple[str, ...], task: ProjectTask) -> list[Command]:
        """The plain commands by which a task tests or lints. If it does neither, its call, marked as passed over."""
        wanted, naming = is_wanted(task.name, task.default), naming_of(task.name)
        if not (wanted or is_worth_asking(task.name, self._files.texts_of(task.commands))):
            why = "takes long by design" if naming == "endless" else NO_CHECKS
            return [Command(call, passed_over=why)]
        plain = [one for command in task.commands for one in self.expand(command)]
        if wanted or (naming == "mixed" and runs_checks(plain, self._files)):
            return plain
        # The rest of such a task is the work that it is named for, such as serving or publishing.
        checks = [one for one in plain if is_check(one) or (task.default and kind_of(one) == "report")]
        if checks and any(kind_of(one) == "unknown" for one in plain):
            return [*checks, Command(call, passed_over="does other work too, of which only the checks run")]
        if not checks and runs_checks(plain, self._files):
            return [Command(call, passed_over=HIDES_CHECKS)]
        return checks or [Command(call, passed_over=NO_CHECKS)]

    def _by_bare_name(self, command: Command) -> Command:
        """Whichever environment a program is named in, the project's own has it."""
        program, *arguments = command.words
        folder = posixpath.basename(posixpath.dirname(program))
        if folder in ("bin", "Scripts") and not program.startswith(("/bin/", "/usr/")):
            files, path = self._files, command.locate(program)
            is_own = files.has(path) and not files.snapshot.disk.is_ignored(files.prefix + path)
            program = program if is_own else command.program
        if re.fullmatch(r"(/usr(/local)?/bin/)?python[\d.]*(\.exe)?", program):
            program = "python"
        if program == "python" and arguments[:1] == ["-m"] and arguments[1:2] and arguments[1] in ASKED:
            program, arguments = arguments[1], arguments[2:]
        return replace(command, words=(program, *arguments))

    def _inner(self, command: Command) -> Sequence[Command] | None:
        if (line := command.line) is not None:
            return plain_commands(line, command, command.words[1:-1], (), self._files.glob)
        if command.program in ASKED:
            tasks = for_this_python(self._ask(command, False), self._version)
            if any(task.problem for task in tasks):
                return None
            if len(tasks) == 1 and tasks[0].commands:  # It was asked for by name.
                return tasks[0].commands
            return [one for task in tasks for one in self.work_of(call_of(command.program, task), task)]
        if (commands := self.tables.commands(command.words)) is not None:
            return commands
        return self._launched(command) or self._script(command)

    def _launched(self, command: Command) -> list[Command] | None:
        launcher = next((words for words in _LAUNCHERS if command.words[: len(words)] == words), None)
        if launcher is None:
            return None
        words, variables = list(command.words[len(launcher) :]), dict[str, str]()
        while words and (words[0].startswith("-") or re.match(r"\w+=", words[0])) and words[0] != "-m":
            option, equals, value = words.pop(0).partition("=")
            if not option.startswith("-"):
                variables[option] = value
            elif option == "--env-file" and (value or words):
                variables |= self._files.variables_in(command.locate(value or words.pop(0)))
            elif option == "--directory" and (value or words):
                command = replace(command, folder=posixpath.join(command.folder, value or words.pop(0)))
            elif _CHOOSES_PACKAGES.fullmatch(option) and launcher[0] != "command":
                words = words if equals else words[1:]
            elif not _LAUNCHER_FLAG.fullmatch(option):
                return None
        if words and (words[0] == "-m" or words[0].endswith(".py")):
            words.insert(0, "python")
        elif words and launcher[0] in ("uvx", "pipx", "uv"):
            words[0] = re.sub(r"(@|==).*", "", words[0])
        return [replace(command, words=tuple(words), variables=variables)] if words else None

    def _script(self, command: Command) -> list[Command] | None:
        """The commands of a shell script of the project's own."""
        words = list(command.words)
        flags: list[str] = []
        if by_shell := command.program in SHELLS:
            words.pop(0)
            while words and words[0].startswith("-"):
                flags.append(words.pop(0))
        if not words or not (by_shell or "/" in words[0]):
            return None
        self.followed.add(path := command.locate(words[0]))
        text = self._files.read(path)
        if not by_shell:
            if not (shebang := SHEBANG.match(text)):
                return None
            flags = shebang[2].split()
        return plain_commands(text, command, flags, words[1:], self._files.glob) if text else None
