"""What a worker is given: the list of a snapshot's files, the variables, and the settings that bear on tests."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, cast

from assay.core.allowance import Allowance
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot, digest_of
from assay.execution.variables import is_read_unseen
from assay.testing.setups import Setup
from assay.testing.state import WorkspaceState
from assay.workspace.files import Files
from assay.workspace.secrets import is_built, is_private
from assay.workspace.variables import is_harmless

OF_THE_MACHINE = re.compile(r"PATH|HOME|USERPROFILE|SYSTEMROOT|TMP|TEMP|TMPDIR|(XDG|ASSAY)_.*")
"""The variables of which a worker keeps its own."""
_SETTINGS = {"test_command", "exclude_tests", "fork"}
_EMPTY = digest_of(b"")
_BATCH_BYTES = 20_000_000


class ShippedFile(NamedTuple):
    digest: str
    is_executable: bool


@dataclass(frozen=True)
class Shipment:
    root: str
    """Of the workspace on the sender's machine."""
    prefix: str
    files: Mapping[str, ShippedFile]
    """One that is withheld is listed as empty. So a test that looks for it goes on to read it, and is seen to."""
    folders: frozenset[str]
    links: Mapping[str, str]
    variables: Mapping[str, str]
    python: str
    hash_seed: int
    settings: Mapping[str, object]
    setup: Setup


@cache
def own_code() -> str:
    """Jobs and results are pickled, so a worker must have this very Assay."""
    package = Path(__file__).parents[2]
    folders = (package / name for name in ("core", "syntax", "workspace", "execution", "testing"))
    files = sorted(file for folder in folders for file in folder.rglob("*.py"))
    return digest_of(b"\0".join(file.read_bytes() for file in files))


class SavedAgainError(Exception):
    """A file no longer has the content that the snapshot lists."""


class Cargo:
    """The sender's side of a shipment: the contents, and what was kept back."""

    def __init__(
        self, state: WorkspaceState, snapshot: Snapshot, settings: Settings, allowed: Allowance
    ) -> None:
        self._snapshot, self._root, self.has_private = snapshot, state.project.root, settings.cluster_private
        disk, sandbox = cast(Files, snapshot.disk), state.runner.sandbox
        given = {
            name: value
            for name, value in state.variables(allowed).items()
            if not OF_THE_MACHINE.fullmatch(name)
        }
        self.withheld_files = {
            path for path in snapshot.digests if is_private(disk, path) and not is_built(path)
        }
        self.withheld_variables = {
            name
            for name, value in given.items()
            if value and not (is_harmless(name, value) or is_read_unseen(name))
        }
        if self.has_private:
            self.withheld_files, self.withheld_variables = set[str](), set[str]()
        files = {path: self._describe(path) for path in snapshot.digests}
        self._paths = {file.digest: path for path, file in files.items()}
        self.shipment = Shipment(
            root=str(self._root),
            prefix=state.project.prefix,
            files=files,
            folders=frozenset(disk.listing.folders),
            links=disk.listing.links,
            variables={name: value for name, value in given.items() if name not in self.withheld_variables},
            python=sandbox.interpreter.executable,
            hash_seed=sandbox.hash_seed,
            settings=settings.model_dump(include=_SETTINGS),
            setup=state.setup(snapshot, allowed),
        )

    def _describe(self, path: str) -> ShippedFile:
        if path in self.withheld_files:
            return ShippedFile(_EMPTY, False)
        is_edited = (
            path in self._snapshot.edits
        )  # Its digest in the snapshot is of its text, and not of its bytes.
        digest = digest_of(self._snapshot.read(path) or b"") if is_edited else self._snapshot.digests[path]
        return ShippedFile(digest, os.access(self._root / path, os.X_OK))

    def _content(self, digest: str) -> bytes:
        if digest == _EMPTY:
            return b""
        path = self._paths[digest]
        try:
            data = (
                self._snapshot.read(path)
                if path in self._snapshot.edits
                else (self._root / path).read_bytes()
            )
        except OSError:
            data = None
        if data is None or digest_of(data) != digest:
            raise SavedAgainError(f"{path} cannot be read, or was saved again meanwhile")
        return data

    def batches(self, digests: Iterable[str]) -> Iterator[list[bytes]]:
        batch, size = list[bytes](), 0
        for digest in digests:
            batch.append(self._content(digest))
            if (size := size + len(batch[-1])) > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        yield batch
