"""Whether one run of the tests already does all that another would."""

import posixpath
import re

from assay.workspace.project import is_test_module
from assay.workspace.pytest_config import configured_options, option_values
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.runners import without_display_options
from assay.workspace.test_command import ROOT, TestCommand

_NARROWS = re.compile(
    r"-[km].+|--(deselect|ignore|ignore-glob)=.*|--(lf|last-failed|ff|failed-first|sw|stepwise)"
)
_MEASURES = re.compile(r"--cov(-\w[\w-]*)?(=.*)?")
_BESIDE_THE_TESTS = re.compile(rf"{_MEASURES.pattern}|-[vqx]*s[vqx]*|--capture=no")
_COVERAGE_FILES = (".coveragerc", ".coveragerc.toml", "setup.cfg", "tox.ini", "pyproject.toml")


def has_threshold(files: ProjectFiles, words: str) -> bool:
    """Whether coverage can fail a command with these words."""
    if given := re.search(r"fail-under[= ]([\d.]+)", words):
        return bool(given[1].strip("0."))
    named = re.findall(rf"(?:rcfile|cov-config)[= ](?:{ROOT}/)?(\S+)", words)
    return any(re.search(r"fail_under\s*[=:]\s*[1-9]", files.read(name)) for name in named or _COVERAGE_FILES)


def _places(command: TestCommand, files: ProjectFiles) -> list[str]:
    """Where it looks for tests, from the project's folder."""
    folder = posixpath.join(ROOT, command.folder)
    configured = configured_options(files.read) if command.runner == "pytest" else {}
    given = [posixpath.relpath(posixpath.join(folder, path), ROOT) for path in command.paths]
    usual = (
        []
        if command.folder
        else [posixpath.normpath(path) for path in option_values(configured, "testpaths")]
    )
    return given or usual or [command.folder or "."]


def lies_within(narrow: TestCommand, wide: TestCommand, files: ProjectFiles) -> bool:
    """By their paths alone."""
    outer = _places(wide, files)
    inner = (path.partition("::")[0] for path in _places(narrow, files))
    return all(any(place == "." or f"{path}/".startswith(f"{place}/") for place in outer) for path in inner)


def _is_found_unnamed(path: str, files: ProjectFiles) -> bool:
    """pytest collects what it is given by name, even where it would not look by itself."""
    file, configured = path.partition("::")[0], configured_options(files.read)
    conftests = (files.read(name) for name in files.paths if name.endswith("conftest.py"))
    exclusions = [
        *option_values(configured, "norecursedirs"),
        *option_values(configured, "addopts"),
        *(text for text in conftests if re.search("collect_ignore|ignore_collect", text)),
    ]
    names = "|".join(map(re.escape, file.split("/")))
    if re.search(rf"\b({names})/?[\"' *]|ignore_collect|ignore[-_]glob", " ".join([*exclusions, ""])):
        return False
    return not files.has(file) or is_test_module(posixpath.basename(file))


def includes(wide: TestCommand, narrow: TestCommand, files: ProjectFiles) -> bool:
    """In doubt it is False, and both are run."""
    if (wide.runner, wide.folder, wide.django) != (narrow.runner, narrow.folder, narrow.django):
        return False
    if wide.variables != narrow.variables:
        return False
    ours, theirs = (set(without_display_options(command).options) for command in (wide, narrow))
    outer, inner = _places(wide, files), _places(narrow, files)
    measures = any(map(_MEASURES.fullmatch, theirs)) and has_threshold(files, " ".join(narrow.options))
    if measures or narrow.coverage is not None:  # Other tests would give another total.
        return (ours, outer, wide.coverage) == (theirs, inner, narrow.coverage)
    ours, theirs = (
        {one for one in options if not _BESIDE_THE_TESTS.fullmatch(one)} for options in (ours, theirs)
    )
    # A later -m or -k replaces the one in addopts, and so may select more tests.
    preselects = re.search(r"(^|[\s'\"])-[km]", str(configured_options(files.read).get("addopts", "")))
    more = theirs - ours
    only_narrower = ours <= theirs and all(map(_NARROWS.fullmatch, more)) and not (more and preselects)
    found = all(path in outer or _is_found_unnamed(path, files) for path in inner)
    return only_narrower and found and lies_within(narrow, wide, files)
