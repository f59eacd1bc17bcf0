"""The folders to which a project's own scripts confine a tool, as in `ruff check src/`."""

import posixpath
import re
from collections.abc import Iterator

from assay.checkers.discovery import Choice
from assay.core.snapshot import Snapshot
from assay.workspace.import_index import source_of

_SCRIPTS = re.compile(
    r"Makefile|[Jj]ustfile|tox\.(ini|toml)|noxfile\.py|pyproject\.toml|\.gitlab-ci\.yml|\.github/workflows/.*|.*\.sh"
)
_INSTALLS = re.compile(r"\b(install|name:|deps\b)|^\s*(#|\[)")


def _invocations(snapshot: Snapshot, choice: Choice) -> Iterator[list[str]]:
    """The arguments of each."""
    name = "ruff check" if choice.tool.name == "ruff" else choice.tool.name
    command = re.compile(rf"(?<![\w./-]){name}(?![\w./:=<>~\[-])([^&|;#]*)")
    for path in snapshot.paths():
        if path.startswith(choice.folder) and _SCRIPTS.fullmatch(path.removeprefix(choice.folder)):
            for line in source_of(snapshot, path).splitlines():
                if not _INSTALLS.search(line) and (found := command.search(re.sub(r"""["',]""", "", line))):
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
