"""How a project runs its tests: the runner, its arguments, and the variables that it is given."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from assay.core.errors import InputError
from assay.core.snapshot import Snapshot
from assay.workspace.import_index import source_of
from assay.workspace.project import PYTEST_CONFIGURATION, TEST_FOLDERS, is_test_module
from assay.workspace.task_scripts import Reader, Script, find_scripts

_USUAL = re.compile(r"(?i)(run[-_])?((unit[-_]?|py)?tests?|check)([-_](unit|all|py|python))?|unit|py[\d.]*")
_RELATED = re.compile(r"(?i)test|integration|unit|slow")
_TAKES_A_PATH = re.compile(r"-[ckmpo]|--(cov.*|.*dir|ignore.*|deselect|config-file|junit-?xml|basetemp|html)")
_FLAG = re.compile(r"-[vqxsl]+|--(doctest-modules|cov-branch|cov-append|pyargs|strict.*|verbose|quiet)")
_SELECTS = re.compile(r"-[km]|--(deselect|ignore)")
_UNWANTED = re.compile(
    r"-([vqxl]+$|[nr])|--(verbose|quiet|tb|color|durations|basetemp|junit|html|cov-report|dist|numproc|maxfail"
    r"|lf|ff|nf|last-failed|failed-first|pdb|co$|collect|.*(update|regen|record|accept|overwrite))"
)
"""Options about the report or about speed, and those that would rewrite what the tests expect."""
_SANDBOXES_OWN = re.compile(r"PATH|HOME|TMPDIR|TEMP|TMP|PYTHONHASHSEED|PYTHONUSERBASE|_ASSAY_.*|COVERAGE_.*")

_marks: dict[str, tuple[bool, bool]] = {}
"""By a test file's digest: whether it defines load_tests, and whether it imports pytest."""


@dataclass(frozen=True)
class TestCommand:
    __test__ = False

    runner: Literal["pytest", "unittest"] = "pytest"
    options: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict[str, str])
    folder: str = ""
    """Where it runs, from the project's folder."""
    coverage: Mapping[str, str] | None = None
    """The options of `coverage run` and `coverage report`, if the tests run between them."""
    origin: str = ""
    """The file that it was read from."""
    exact: bool = False
    """The user gave it, so nothing is added to it or dropped."""

    def __str__(self) -> str:
        words = [*(f"{name}=..." for name in self.variables), self.runner, *self.options, *self.paths]
        return " ".join(words) + (f" (from {self.origin})" if self.origin else "")

    @property
    def pattern(self) -> str:
        """The files that unittest discovers."""
        given = (re.fullmatch(r"(?:-p|--pattern=)(.+)", option) for option in self.options)
        return next((found[1] for found in given if found and self.runner == "unittest"), "test*.py")


def _split_arguments(words: Sequence[str], exists: Callable[[str], bool]) -> tuple[list[str], list[str]]:
    """The options, each in one word with its value, and the other arguments."""
    options, others, pending = list[str](), list[str](), list(words)
    while pending:
        word = pending.pop(0)
        bare = (len(word) == 2 or word.startswith("--")) and "=" not in word and not _FLAG.fullmatch(word)
        if not word.startswith("-"):
            others.append(word)
        elif (
            bare
            and pending
            and pending[0][:1] != "-"
            and (_TAKES_A_PATH.fullmatch(word) or not exists(pending[0]))
        ):
            options.append(f"{word}{'=' * word.startswith('--')}{pending.pop(0)}")
        else:
            options.append(word)
    return options, others


def _simple_commands(script: Script) -> Iterator[tuple[str, list[str]]]:
    """Each with the folder that it runs in."""
    for line in script.lines:
        folder, words = script.folder, list[str]()
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        with suppress(ValueError):  # A quote is left open.
            for word in (*lexer, ";"):
                if word.strip("();<>|&"):
                    words.append(word)
                    continue
                if words[:1] == ["cd"]:
                    folder = posixpath.join(folder, *words[1:2])
                yield folder, words[:-1] if ">" in word and words[-1:] == ["2"] else words
                words = []


def _coverage_options(words: list[str], action: str) -> dict[str, str] | None:
    at = next((n for n in range(len(words)) if posixpath.basename(words[n]) == "coverage"), len(words))
    if words[at + 1 : at + 2] != [action]:
        return None
    options, _ = _split_arguments(words[at + 2 :], lambda _: False)
    return {name[2:]: value for name, _, value in (option.partition("=") for option in options)}


def _runner_in(words: list[str]) -> int | None:
    for at, word in enumerate(words):
        if word in ("install", "add", "echo", "docker", "docker-compose", "podman", "printf"):
            return None
        is_pytest = posixpath.basename(word) in ("pytest", "py.test") and words[at - 1] != "--with"
        if is_pytest or words[at - 1 : at + 1] == ["-m", "unittest"]:
            return at
    return None


def _from_root(root: str, folder: str, word: str) -> str:
    return posixpath.relpath(posixpath.join(root, folder, word.partition("::")[0]), root)


def _commands_in(script: Script, root: str, known: set[str]) -> Iterator[TestCommand]:
    """`known` holds the project's files and folders."""
    commands = list(_simple_commands(script))
    reports = [found for _, words in commands if (found := _coverage_options(words, "report")) is not None]
    for folder, words in commands:
        if (at := _runner_in(words)) is None:
            continue
        folder = posixpath.relpath(posixpath.join(root, folder), root)
        folder = folder if folder in known else "."

        place = partial(_from_root, root, folder)
        options, others = _split_arguments(words[at + 1 :], lambda word, to=place: to(word) in known)
        given = (assigned for word in words[:at] if (assigned := re.fullmatch(r"(\w+)=(.*)", word)))
        variables = {**script.variables, **{assigned[1]: assigned[2] for assigned in given}}
        if filters := [w[2:] for w in _split_arguments(words[:at], lambda _: False)[0] if w[:2] == "-W"]:
            variables["PYTHONWARNINGS"] = ",".join(filters)
        measured = _coverage_options(words[:at], "run")
        yield TestCommand(
            "unittest" if words[at] == "unittest" else "pytest",
            tuple(option for option in options if "$" not in option),
            tuple(
                word for word in others if place(word) in known or "--pyargs" in options or not script.origin
            ),
            {k: v for k, v in variables.items() if "$" not in v and not _SANDBOXES_OWN.fullmatch(k)},
            "" if folder == "." else folder,
            None if measured is None or not reports else reports[0] | measured,
            script.origin,
        )


def _from_scripts(read: Reader, root: str, known: set[str]) -> TestCommand | None:
    """The usual command, widened to the tests that the project's other commands run."""
    scripts = list(find_scripts(read, root))

    def commands(name: Callable[[str], object]) -> list[TestCommand]:
        return [
            found for script in scripts if name(script.name) for found in _commands_in(script, root, known)
        ]

    if not (usual := commands(_USUAL.fullmatch)):
        # tox may run them through a script of the project's own, in the same environment.
        bare = (replace(s, origin="", lines=["pytest"]) for s in scripts if s.name == "test" and s.variables)
        return next((found for script in bare for found in _commands_in(script, root, known)), None)
    first = next((command for command in usual if command.runner == "pytest"), usual[0])
    every = [
        command for command in (first, *usual, *commands(_RELATED.search)) if command.runner == first.runner
    ]
    folder = first.folder if all(command.folder == first.folder for command in every) else ""
    places = [
        [
            posixpath.relpath(posixpath.join(root, c.folder, path), posixpath.join(root, folder))
            for path in c.paths
        ]
        or [c.folder] * (c.folder != folder)
        for c in every
    ]
    options = (
        option
        for option in first.options
        if not _UNWANTED.match(option)
        and (not _SELECTS.match(option) or all(option in c.options for c in every))
    )
    paths = tuple(dict.fromkeys(path for some in places for path in some)) if all(places) else ()
    if not paths and any(option.startswith(("--doctest", "--pyargs")) for option in first.options):
        paths = first.paths  # Anywhere else, it would import scripts for their examples.
    return replace(first, options=tuple(options), paths=paths, folder=folder)


def _pytest_configuration(read: Reader, folder: str = "") -> str | None:
    found = (folder + name for name, mark in PYTEST_CONFIGURATION.items() if mark.search(read(folder + name)))
    return next(found, None)


def _loads_its_own_tests(snapshot: Snapshot, paths: Sequence[str]) -> bool:
    """pytest knows nothing of `load_tests`, so a project that has one and never mentions pytest uses unittest."""
    marks: list[tuple[bool, bool]] = []
    for path in paths:
        if (digest := snapshot.digests.get(path, "")) not in _marks:
            text = source_of(snapshot, path)
            _marks[digest] = "def load_tests(" in text, bool(re.search(r"(import|from) pytest\b", text))
        marks.append(_marks[digest])
    return any(loads for loads, _ in marks) and not any(imports for _, imports in marks)


def find_test_command(snapshot: Snapshot, prefix: str, root: str, setting: str | None) -> TestCommand:
    """`prefix` is the project's folder in the snapshot, and `root` is where tests will see that folder."""
    files = [path[len(prefix) :] for path in snapshot.paths() if path.startswith(prefix)]
    known = {".", *files, *(path[: slash.start()] for path in files for slash in re.finditer("/", path))}

    def read(name: str) -> str:
        name = name.removeprefix(f"{root}/")
        # An empty pytest.ini counts too.
        return source_of(snapshot, prefix + name).replace("\r\n", "\n") + "\n" if name in known else ""

    if setting:
        for command in _commands_in(Script("", "", [setting]), root, known):
            return replace(command, origin="the test_command setting", exact=True)
        raise InputError(
            f"The setting test_command runs neither pytest nor unittest: {setting}. "
            'Write it as in "pytest tests -W error" or "python -m unittest".'
        )
    command = _from_scripts(read, root, known) or TestCommand()
    tests = [path for path in files if is_test_module(posixpath.basename(path))]
    configured = _pytest_configuration(read)
    below = next(filter(None, (_pytest_configuration(read, f"{name}/") for name in TEST_FOLDERS)), None)
    if configured or below or any(posixpath.basename(path) == "conftest.py" for path in files):
        if command.runner == "unittest":
            command = TestCommand(variables=command.variables)
    elif not command.origin:
        packages = [
            path for path in files if path.endswith("/__init__.py") and snapshot.is_test(prefix + path)
        ]
        if _loads_its_own_tests(snapshot, [prefix + path for path in (*tests, *packages)]):
            return replace(command, runner="unittest")
    if below and not configured and not (command.paths or command.folder):
        folder = posixpath.dirname(below)
        if all(path.startswith(f"{folder}/") for path in tests):
            return replace(command, paths=(folder,), origin=command.origin or below)
        return replace(command, options=(f"-c{below}", *command.options), origin=command.origin or below)
    return command
