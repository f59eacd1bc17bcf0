"""The inputs that a test can have, and the digest of each in one snapshot.

An input is `code PATH::FUNCTION`, `read PATH`, `variable NAME`, or one of the three names below.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from assay.core.snapshot import Snapshot, digest_of
from assay.testing.outline import MODULE, Outline, outline
from assay.workspace.import_index import source_of

PROJECT = "project"
"""Which files there are, the configuration and the environment. Looking for a file leaves no trace."""
TESTS = "tests"
ANYTHING = "anything"
_NATIVE = (".so", ".pyd", ".dll", ".dylib")


def code(path: str, function: str = MODULE) -> str:
    return f"code {path}::{function}"


def read(path: str) -> str:
    return f"read {path}"


@dataclass(frozen=True)
class Inputs:
    snapshot: Snapshot
    root: Path
    environment: str
    """Stands for the interpreter, its packages and the settings under which tests run."""
    variables: Mapping[str, str]
    outlines: dict[str, Outline]
    """The one that was last needed for each path. It is added to."""

    def _outline(self, path: str) -> Outline:
        snapshot, known = self.snapshot, self.outlines.get(path)
        version = snapshot.digests.get(path, "")
        if known and known.version == version:
            return known
        found = outline(source_of(snapshot, path), version, snapshot.is_test(path))
        # The file may have been saved again since the snapshot was taken.
        if path in snapshot.edits or not version or digest_of(snapshot.disk.read(path) or b"") == version:
            self.outlines[path] = found
        return found

    def named_by(self, entry: str) -> list[str]:
        """The inputs behind an entry of a footprint."""
        kind, _, rest = entry.partition(" ")
        if kind != "call":
            return [] if kind == "wrote" else [entry]
        line, _, path = rest.partition(" ")
        if not self.snapshot.has(path):
            return [read(path)]
        return [code(path), code(path, self._outline(path).name_at(int(line)))]

    def _file(self, path: str) -> str:
        if path in self.snapshot.digests or path in self.snapshot.edits:
            return self.snapshot.digests.get(path, "")
        with suppress(OSError, ValueError):  # It is too large to be listed, or lies outside the workspace.
            if os.path.isfile(file := self.root / path):
                return f"{file.stat().st_size} {file.stat().st_mtime_ns}"
        return ""

    @cached_property
    def _whole(self) -> dict[str, str]:
        snapshot = self.snapshot
        project, tests = [self.environment], list[str]()
        for path, digest in sorted(snapshot.digests.items()):
            role = snapshot.role(path)
            if role == "config" or path.endswith(_NATIVE):
                project += path, digest
            elif path.endswith(".py") or not snapshot.disk.is_ignored(path):
                project.append(path)
                tests += [digest] * (role == "test")
        return {PROJECT: digest_of("\0".join(project)), TESTS: digest_of("".join(tests))}

    def digest(self, name: str) -> str:
        kind, _, rest = name.partition(" ")
        if kind == "code":
            path, _, function = rest.rpartition("::")
            return self._outline(path).digests.get(function, "")
        if kind == "read":
            return self._file(rest)
        if kind == "variable":
            return digest_of(self.variables[rest])[:8] if rest in self.variables else ""
        return self.snapshot.digest if name == ANYTHING else self._whole[name]
