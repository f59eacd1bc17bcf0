"""Reading the command of pytest, unittest or Django's runner, word by word, for a warm worker."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from assay.workspace.project import TEST_FOLDERS, is_test_module
from assay.workspace.pytest_config import configuration_file
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.kinds import is_django, split_coverage, split_python, tool_words
from assay.workspace.steps.task import Command
from assay.workspace.test_command import TEMPORARY, TestCommand

_TAKES_A_VALUE = re.compile(
    r"-[ckmponrW]|--(cov-(report|config|fail-under|context)|rootdir|confcutdir|ignore|ignore-glob|deselect|config-file"
    r"|junit-?xml|basetemp|html|override-ini|tb|color|durations|maxfail|dist|numprocesses|ds|dc|doctest-glob|import-mode)"
)
_TAKES_NONE = re.compile(
    r"-[vqxsl]+|--(doctest-modules|cov-branch|cov-append|pyargs|strict\S*|verbose|quiet)"
)
_FOR_PEOPLE = re.compile(
    r"-[vqxl]+|-r[a-zA-Z]+|-n=?(\d+|auto|logical)|--(verbose|quiet|showlocals|no-header|no-summary|exitfirst)"
    r"|--(tb|color|durations|durations-min|basetemp|junit-?xml|cov-report|dist|numprocesses|maxfail)=.*"
)
"""pytest's options that change only what is printed or how soon, each in full."""
_IN_PARALLEL = re.compile(r"(-n=?|--numprocesses=|--parallel=)(?![01]$)\w+|--parallel")
_RUNS_NO_TEST = re.compile(r"--(co|collect-?only|fixtures|markers|setup-only|setup-plan|help)|-h")
_MEASURING = re.compile(r"--(source|include|omit|rcfile|data-file|context)=.*|--branch|--parallel(-mode)?|-p")
_HARMLESS_FLAGS = re.compile(r"-[uBIsEq]+")
_READ_AT_START = re.compile(
    r"PYTHON(?!(PATH|WARNINGS|UNBUFFERED|DONTWRITEBYTECODE|FAULTHANDLER|BREAKPOINT|PYCACHEPREFIX)$)[A-Z0-9]+"
    r"|PYTHON_(GIL|JIT|CPU_COUNT|FROZEN_MODULES|CONTEXT_AWARE_WARNINGS|THREAD_INHERIT_CONTEXT)|LANG|LC_\w+|(DY)?LD_\w+"
)
"""Variables that Python or the C library reads only as a process starts, which a warm worker already has."""
_UNITTEST_FLAG = re.compile(r"-[vqbfc]+|--(verbose|quiet|buffer|failfast|catch|locals)")
_DJANGO_FLAG = re.compile(
    r"-b|-v\d|--(verbosity=\d|parallel(=\w+)?|no-?input|keepdb|failfast|buffer|(no|force)-color|timing|traceback)"
)

_marks: dict[str, tuple[bool, bool]] = {}
"""By a test file's digest: whether it defines load_tests, and whether it imports pytest."""


@dataclass(frozen=True)
class Reading:
    command: TestCommand
    obstacle: str = ""
    """The word that a warm worker cannot honour, if there is one. The command is then only the nearest."""


def named_options(options: Sequence[str]) -> dict[str, str]:
    return {name.lstrip("-"): value for name, _, value in (option.partition("=") for option in options)}


def _is_parallel(options: Sequence[str]) -> bool:
    return any(map(_IN_PARALLEL.fullmatch, options))


def _pytest(arguments: Sequence[str], command: Command, files: ProjectFiles) -> Reading:
    """Every word is kept. Only a plugin knows whether its option takes a value, so those keep their order too."""

    def may_be_tests(word: str) -> bool:
        return "--pyargs" in arguments or files.exists(command.locate(word))

    options, paths, pending = list[str](), list[str](), list(arguments)
    while pending:
        word = pending.pop(0)
        is_bare = (len(word) == 2 or word.startswith("--")) and "=" not in word
        if not word.startswith("-"):
            paths.append(word)
        elif not (is_bare and pending) or pending[0].startswith("-") or _TAKES_NONE.fullmatch(word):
            options.append(word)
        elif _TAKES_A_VALUE.fullmatch(word) or word == "--cov" or not may_be_tests(pending[0]):
            joint = "=" if word.startswith("--") else ""
            options.append(word + joint + pending.pop(0))
        else:
            options += [word, pending.pop(0)]
    # The worker looks here to see that pytest prepares Django itself.
    settings = named_options(options).get("ds")
    variables = {"DJANGO_SETTINGS_MODULE": settings} if settings else dict[str, str]()
    idle = filter(_RUNS_NO_TEST.fullmatch, options)
    missing = (path for path in paths if not may_be_tests(path))
    found = TestCommand("pytest", tuple(options), tuple(paths), variables, parallel=_is_parallel(options))
    return Reading(found, next(idle, "") or next(missing, ""))


def _with_values(arguments: Sequence[str], long_names: Mapping[str, str]) -> list[str]:
    """Each of these options in one word with its value, under its long name."""
    words, pending = list[str](), list(arguments)
    while pending:
        word = pending.pop(0)
        if word in (*long_names, *long_names.values()) and pending:
            word = f"{long_names.get(word, word)}={pending.pop(0)}"
        words.append(word)
    return words


def _place_of(label: str, bases: Sequence[str], command: Command, files: ProjectFiles) -> str | None:
    """The file or folder that a label names, from where the command runs. None for a class or a method."""
    dotted = label.replace(".", "/")
    candidates = (label, *(posixpath.join(base, name) for base in bases for name in (dotted, f"{dotted}.py")))
    return next((posixpath.normpath(path) for path in candidates if files.exists(command.locate(path))), None)


def _unittest(arguments: Sequence[str], command: Command, files: ProjectFiles) -> Reading:
    names = {"-s": "--start-directory", "-p": "--pattern", "-t": "--top-level-directory"}
    words = [word for word in _with_values(arguments, names) if not _UNITTEST_FLAG.fullmatch(word)]
    options, labels = [word for word in words if word[:1] == "-"], [word for word in words if word[:1] != "-"]
    unknown = [option for option in options if option.partition("=")[0] not in names.values()]
    if labels[:1] not in ([], ["discover"]):
        places = {label: _place_of(label, ["", "src"], command, files) for label in labels}
        unknown += (label for label, place in places.items() if not (place and place.endswith(".py")))
        paths = tuple(filter(None, places.values()))
        return Reading(TestCommand("unittest", paths=paths), "".join(unknown[:1]))
    given = named_options([*map("{}={}".format, names.values(), labels[1:]), *options])
    start = given.get("start-directory", ".")
    if not files.exists(command.locate(start)):
        return Reading(TestCommand("unittest"), start)
    top = given.get("top-level-directory", start)
    found = TestCommand(
        "unittest",
        (f"--pattern={given['pattern']}",) if "pattern" in given else (),
        () if start == "." else (start,),
        {} if top == "." else {"PYTHONPATH": top},
    )
    return Reading(found, "".join(unknown[:1]))


def _django(words: Sequence[str], command: Command, files: ProjectFiles) -> Reading:
    names = {"-p": "--pattern", "-v": "--verbosity", "--settings": "--settings"}
    text = re.sub(r"--parallel\0(\d+|auto)\b", r"--parallel=\1", "\0".join(words[1:]))
    given = _with_values(text.split("\0"), names)
    rest = [word for word in given if not _DJANGO_FLAG.fullmatch(word)]
    rest.remove("test")
    script = words[0] if words[0].endswith("manage.py") else "django"
    settings, patterns = ([w for w in rest if w.startswith(name)] for name in ("--settings=", "--pattern="))
    bases = [posixpath.dirname(script), "", "src"]
    places = {
        word: _place_of(word, bases, command, files) for word in rest if word not in settings + patterns
    }
    paths = tuple(filter(None, places.values()))
    found = TestCommand(
        "unittest", tuple(patterns), paths, django=(script, *settings), parallel=_is_parallel(given)
    )
    return Reading(found, next((word for word, place in places.items() if not place), ""))


def read_test_command(command: Command, files: ProjectFiles) -> Reading:
    """For a command whose kind is `runner`."""
    flags, rest = split_python(command.words)
    measuring, words = split_coverage(rest)[0], tool_words(command)
    if is_django(words):
        reading = _django(words, command, files)
    else:
        reading = (_pytest if words[0] == "pytest" else _unittest)(words[1:], command, files)
    variables = {**command.variables, **reading.command.variables}
    if "PYTHONPATH" in command.variables and "PYTHONPATH" in reading.command.variables:
        variables["PYTHONPATH"] += os.pathsep + command.variables["PYTHONPATH"]
    if filters := [flag[2:] for flag in flags if flag.startswith("-W")]:
        variables["PYTHONWARNINGS"] = ",".join(filter(None, [variables.get("PYTHONWARNINGS"), *filters]))
    # Tests are run from an empty folder only so that the installed copy is imported, which here is the same code.
    folder = "." if command.folder.startswith(TEMPORARY) else command.locate(".")
    obstacles = [
        *(flag for flag in flags if not (flag.startswith("-W") or _HARMLESS_FLAGS.fullmatch(flag))),
        *(
            name
            for name in variables
            if _READ_AT_START.fullmatch(name) and variables[name] != os.environ.get(name)
        ),
        *(option for option in measuring or () if not _MEASURING.fullmatch(option)),
        *([] if files.exists(folder) else [folder]),
        *filter(None, [reading.obstacle]),
    ]
    found = replace(
        reading.command,
        variables={name: value for name, value in variables.items() if not name.startswith("COVERAGE_")},
        folder=folder if folder != "." and files.exists(folder) else "",
        coverage=None if measuring is None else named_options(measuring),
    )
    return Reading(found, "".join(obstacles[:1]))


def without_display_options(command: TestCommand) -> TestCommand:
    return replace(command, options=tuple(one for one in command.options if not _FOR_PEOPLE.fullmatch(one)))


def _loads_its_own_tests(files: ProjectFiles, paths: Sequence[str]) -> bool:
    """pytest knows nothing of `load_tests`, so a project that has one and never mentions pytest uses unittest."""
    marks: list[tuple[bool, bool]] = []
    for path in paths:
        if (digest := files.snapshot.digests.get(files.prefix + path, "")) not in _marks:
            text = files.read(path)
            _marks[digest] = "def load_tests(" in text, bool(re.search(r"(import|from) pytest\b", text))
        marks.append(_marks[digest])
    return any(loads for loads, _ in marks) and not any(imports for _, imports in marks)


def _configuration_below(files: ProjectFiles) -> str | None:
    return next(filter(None, (configuration_file(files.read, f"{name}/") for name in TEST_FOLDERS)), None)


def usual_test_command(files: ProjectFiles) -> TestCommand:
    """For a project whose scripts name none."""
    if configuration_file(files.read):
        return TestCommand()
    tests = [path for path in files.paths if is_test_module(posixpath.basename(path))]
    if below := _configuration_below(files):
        folder = posixpath.dirname(below)
        if all(path.startswith(f"{folder}/") for path in tests):
            return TestCommand(paths=(folder,), origin=below)
        return TestCommand(options=(f"-c{below}",), origin=below)
    packages = [
        p for p in files.paths if p.endswith("/__init__.py") and files.snapshot.is_test(files.prefix + p)
    ]
    has_conftest = any(posixpath.basename(path) == "conftest.py" for path in files.paths)
    is_unittest = not has_conftest and _loads_its_own_tests(files, [*tests, *packages])
    return TestCommand("unittest" if is_unittest else "pytest")
