"""A project's files, by their paths from its own folder."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from assay.core.snapshot import Snapshot
from assay.workspace.import_index import source_of
from assay.workspace.steps.task import Command
from assay.workspace.test_command import ROOT


class ProjectFiles:
    def __init__(self, snapshot: Snapshot, prefix: str) -> None:
        self.snapshot, self.prefix = snapshot, prefix

    @cached_property
    def paths(self) -> list[str]:
        return [path[len(self.prefix) :] for path in self.snapshot.paths() if path.startswith(self.prefix)]

    @cached_property
    def folders(self) -> set[str]:
        inner = {path.rpartition("/")[0] + "/" for path in self.paths}
        return {".", *(path[: slash.start()] for path in inner for slash in re.finditer("/", path))} - {""}

    def has(self, path: str) -> bool:
        return self.snapshot.has(posixpath.normpath(self.prefix + path))

    def exists(self, path: str) -> bool:
        return self.has(path) or path in self.folders

    def read(self, path: str) -> str:
        """Nothing if there is no such file. A file that exists always has a line, since an empty one may count."""
        if not self.has(path):
            return ""
        return source_of(self.snapshot, posixpath.normpath(self.prefix + path)).replace("\r\n", "\n") + "\n"

    def variables_in(self, path: str) -> dict[str, str]:
        """Those of a dotenv file."""
        found = re.findall(
            r"(?m)^\s*(?:export +)?(\w+) *= *(\"[^\"]*\"|'[^']*'|.*?)\s*(?: #.*)?$", self.read(path)
        )
        return {name: value[1:-1] if value[:1] in ("'", '"') else value for name, value in found}

    def texts_of(self, commands: Sequence[Command]) -> str:
        """Their words, and the scripts that they start. Of a Python script, the strings that could be commands."""
        texts = [" ".join(command.words) for command in commands]
        for path in (command.locate(word) for command in commands for word in command.starts):
            text = self.read(path)
            texts += re.findall(r"[(\[,]\s*f?[\"']([^\"'\n]+)", text) if path.endswith(".py") else [text]
        return "\n".join(texts)

    def glob(self, folder: str, pattern: str) -> list[str]:
        """As a shell in `folder` would expand the pattern."""
        wanted = posixpath.relpath(posixpath.join(folder, pattern), ROOT).split("/")

        def matches(path: str) -> bool:
            parts = path.split("/")
            return len(parts) == len(wanted) and all(
                fnmatchcase(part, want) and (want[0] == "." or part[0] != ".")
                for part, want in zip(parts, wanted, strict=True)
            )

        found = filter(matches, (*self.paths, *self.folders))
        return sorted(posixpath.relpath(f"{ROOT}/{path}", folder) for path in found)
