"""What a task runner's answer may depend on: its own files, and the files and variables that those name."""

import os
import re
from dataclasses import dataclass

from assay.workspace.steps.discovery import TASK_FILES
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.task import Command

_READ_UNNAMED = {"tox": "toxfile.py", "just": ".env"}


@dataclass(frozen=True)
class RunnerInputs:
    digests: dict[str, str | None]
    variables: dict[str, str]
    listing: list[str]
    """The paths whose presence may matter, as to `$(wildcard ...)`."""
    has_private_files: bool

    def may_show_in(self, answer: str) -> bool:
        """Whether the answer may quote something that must not be stored."""
        return self.has_private_files or any(
            len(value) > 3 and value in answer for value in self.variables.values()
        )


def _names_in(text: str, is_python: bool) -> set[str]:
    """Of files. Source and prose are left out unless imported: they are named as things to check, and change often."""
    names = {
        name for name in re.findall(r"[\w.-]+", text) if not name.endswith((".py", ".pyi", ".md", ".rst"))
    }
    imports = re.findall(r"(?m)^\s*(?:from|import) (.*)", text) if is_python else []
    return names | {f"{module}.py" for module in re.findall(r"\w+", " ".join(imports))}


def find_inputs(command: Command, files: ProjectFiles) -> RunnerInputs:
    runner, snapshot = command.program.removeprefix("g"), files.snapshot
    names = {
        *TASK_FILES[runner],
        *(word.rpartition("/")[2] for word in command.words),
        _READ_UNNAMED.get(runner),
    }
    text, found = "", set[str]()
    while pending := [
        path
        for path in files.paths
        if path not in found and (path.rpartition("/")[2] in names or path.endswith((".mk", ".just")))
    ]:
        found.update(pending)
        text += "".join(map(files.read, pending))
        names |= _names_in(text, is_python=runner == "nox")
    words = set(re.findall(r"\w+", text))
    return RunnerInputs(
        {path: snapshot.digests.get(files.prefix + path) for path in sorted(found)},
        {
            name: value
            for name, value in sorted(os.environ.items())
            if name in words or name.startswith(("TOX", "NOX"))
        },
        [*{"src"} & files.folders] if runner == "tox" else files.paths,
        any(".env" in path or snapshot.disk.is_ignored(files.prefix + path) for path in found),
    )
