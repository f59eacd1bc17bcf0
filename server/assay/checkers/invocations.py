"""The folders to which a project's own scripts confine a tool, as in `ruff check src/`."""

import posixpath
import re
from collections.abc import Iterator

from assay.checkers.discovery import Choice
from assay.core.snapshot import Snapshot
from assay.workspace.import_index import source_of
from assay.workspace.task_scripts import find_scripts

_CI = re.compile(r"\.github/workflows/.*|\.gitlab-ci\.yml")
_NO_RUN = re.compile(r"\binstall\b|\bname:|^\s*#")


def _invocations(snapshot: Snapshot, choice: Choice) -> Iterator[list[str]]:
    """The arguments of each."""
    name = "ruff check" if choice.tool.name == "ruff" else choice.tool.name
    scripts = find_scripts(lambda file: source_of(snapshot, choice.folder + file), ".")
    lines = [line for script in scripts for line in script.lines]
    lines += (
        line
        for path in filter(_CI.fullmatch, snapshot.paths())
        for line in source_of(snapshot, path).splitlines()
    )
    for line in (line for line in lines if not _NO_RUN.search(line)):
        for found in re.finditer(rf"(?<![\w.-]){name}(?=\s|$)([^&|;#]*)", line):
            yield found[1].split()


def is_run_on(snapshot: Snapshot, choice: Choice, path: str) -> bool:
    """False only if every command that runs the tool names other places. In doubt, it is run."""
    files, named = snapshot.paths(), False
    for words in _invocations(snapshot, choice):
        places = (posixpath.normpath(choice.folder + word) for word in words if not word.startswith("-"))
        known = [p for p in places if any(f.endswith(".py") and f"{f}/".startswith(f"{p}/") for f in files)]
        unclear = any(word.rstrip("/") == "." or re.search(r"[$*{\\]", word) for word in words)
        if unclear or not known or any(f"{path}/".startswith(f"{place}/") for place in known):
            return True
        named = True
    return not named
