"""An eval's folder. Each result is a file of its own, put in place whole, so none is torn or counted twice."""

import hashlib
import json
import os
import uuid
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from filelock import FileLock, Timeout
from pydantic import BaseModel

from assay.core.errors import InputError
from assay.core.secrets import each_text
from assay.evals.arms import recorded
from assay.evals.results import FORMAT, Arm, EvalResult
from assay.evals.usage import OwnUsage
from assay.history.journal import storable

M = TypeVar("M", bound=BaseModel)
_LONGEST_NAME = 200
"""File systems allow 255 bytes."""


class _Versioned(BaseModel):
    format: int


class _Usages(BaseModel):
    format: int = FORMAT
    rows: list[OwnUsage]


class Manifest(BaseModel):
    format: int = FORMAT
    track: str
    data: str = ""
    """Identifies the tasks: a file's name and, after a space, its SHA-256."""
    arms: list[Arm] = []


def _describe(arm: Arm, other: Arm) -> str:
    ours, theirs = ({**a.settings, "via": a.via, "model": a.model or "none"} for a in (arm, other))
    differing = sorted(name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name))
    return ", ".join(f"{name}={str(ours.get(name, 'the default'))[:60]}" for name in differing or ["model"])


class EvalStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._manifest = self.folder / "eval.json"

    def manifest(self) -> Manifest:
        if not self._manifest.is_file():
            raise InputError(f"There is no eval in {self.folder}. Give the folder that --out named.")
        return _read(self._manifest, Manifest)

    def results(self) -> list[EvalResult]:
        """Oldest first. A copy of a file, as a file manager or a syncing tool leaves, is not another run."""
        found = sorted(
            self.read_all("results/*", EvalResult), key=lambda result: (result.finished, result.key)
        )
        latest = {result.key: result for result in found}
        return [result for result in found if latest[result.key] is result]

    def read_all(self, folders: str, kind: type[M]) -> list[M]:
        return [_read(file, kind) for file in self.folder.glob(f"{folders}/*.json")]

    def usage(self) -> list[OwnUsage]:
        file = self.folder / "usage.json"
        return _read(file, _Usages).rows if file.exists() else []

    def set_usage(self, rows: list[OwnUsage]) -> None:
        self.put("usage.json", _Usages(rows=rows))

    def add(self, result: EvalResult) -> None:
        result = EvalResult.model_validate(each_text(result.model_dump(), storable))
        if len(name := quote(result.task, safe="")) > _LONGEST_NAME:
            name = hashlib.sha256(name.encode()).hexdigest()
        self.put(f"results/{result.arm}/{name}.{result.trial}.json", result)

    def put(self, path: str, value: BaseModel, indent: int | None = None) -> None:
        """Pydantic's own JSON refuses the lone surrogates that stand for a file name that is not UTF-8."""
        self.write(path, json.dumps(value.model_dump(), indent=indent))

    def write(self, path: str, text: str) -> Path:
        file = self.folder / path
        draft = file.with_name(f".{uuid.uuid4().hex}.part")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("w", encoding="utf-8", errors="replace", newline="") as stream:
                stream.write(text)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file)
        except OSError as error:
            raise InputError(f"Cannot write {file}: {error.strerror}. Mend that, and run it again.") from None
        return file

    @contextmanager
    def claim(self, track: str, data: str, arms: Sequence[Arm]) -> Generator[None]:
        """Enter the arms in the manifest, and keep other processes from running them meanwhile."""
        locks = self.folder / "locks"
        try:
            locks.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot use {self.folder}: {error.strerror}. Give another --out.") from None
        with ExitStack() as stack:
            for arm in arms:
                try:
                    stack.enter_context(FileLock(locks / f"arm-{arm.name}", timeout=0))
                except Timeout:
                    raise InputError(
                        f"Another process is running the arm {arm.name} in {self.folder}. Wait for it to end."
                    ) from None
            with FileLock(locks / "manifest"):
                self.put(self._manifest.name, self._joined(track, storable(data), arms), indent=2)
            yield

    def _unused(self, manifest: Manifest, ours: Sequence[Arm]) -> bool:
        """A start that was refused, as for the wrong track, has no hold on the folder. One at work has."""
        for name in {arm.name for arm in manifest.arms} - {arm.name for arm in ours}:
            try:
                with FileLock(self.folder / "locks" / f"arm-{name}", timeout=0):
                    pass
            except Timeout:
                return False
        return not any(self.folder.glob("results/*/*.json")) and not (self.folder / "usage.json").exists()

    def _joined(self, track: str, data: str, arms: Sequence[Arm]) -> Manifest:
        if not self._manifest.exists():
            return Manifest(track=track, data=data, arms=[recorded(arm) for arm in arms])
        manifest = self.manifest()
        if (manifest.track, manifest.data) != (track, data) and self._unused(manifest, arms):
            manifest = Manifest(track=track, data=data)
        if manifest.track != track:
            raise InputError(f"{self.folder} holds the {manifest.track} track. Give another --out.")
        if manifest.data.rpartition(" ")[2] != data.rpartition(" ")[2]:
            raise InputError(
                f"{self.folder} holds results on other data ({manifest.data.rpartition(' ')[0]} as it was then). "
                "Give the same data, or another --out."
            )
        known = {arm.name: arm for arm in manifest.arms}
        for arm in map(recorded, arms):
            # An arm that stopped before its first result has nothing to be confused with.
            if known.get(arm.name, arm) != arm and any(self.folder.glob(f"results/{arm.name}/*.json")):
                raise InputError(
                    f"The arm {arm.name} in {self.folder} ran with {_describe(known[arm.name], arm)}, and now has "
                    f"{_describe(arm, known[arm.name])}. Give it another name with --arm, or another --out."
                )
            known[arm.name] = arm
        return manifest.model_copy(update={"arms": list(known.values())})


def _read(file: Path, kind: type[M]) -> M:
    try:
        value = json.loads(file.read_bytes())
        if _Versioned.model_validate(value).format > FORMAT:
            raise InputError(f"{file} was written by a later Assay. Upgrade to read it.")
        return kind.model_validate(value)
    except (OSError, ValueError, RecursionError):
        raise InputError(f"{file} is damaged, or not Assay's. Delete it, and run the eval again.") from None
