"""The map from code to the tests that execute it, and how far it can still be believed."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from assay.core.roles import is_test_file
from assay.core.snapshot import Snapshot
from assay.core.text import split_lines
from assay.syntax.symbols import functions
from assay.workspace.import_index import ImportIndex, source_of

FORMAT = 1
_MODULE = ""
"""In a file's outline, the name of whatever lies outside its functions."""


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def data_digest(snapshot: Snapshot) -> str:
    others = (item for item in snapshot.inputs().items() if not item[0].endswith(".py"))
    return _digest(repr(sorted((path, stamp[:2]) for path, stamp in others)))


@lru_cache(maxsize=64)
def outline(text: str) -> dict[str, str]:
    """A digest of each function, and of the rest."""
    lines, parts = split_lines(text), {_MODULE: ""}
    for function in reversed(functions(text)):
        parts[function.name] = parts.get(function.name, "") + "".join(
            lines[function.start - 1 : function.end]
        )
        del lines[function.start - 1 : function.end]
    parts[_MODULE] = "".join(line for line in lines if line.strip())
    return {name: _digest(part) for name, part in parts.items()}


@dataclass(frozen=True)
class Cover:
    """What the map says of some functions."""

    runs: frozenset[str]
    """The tests that were seen to call one."""
    cleared: frozenset[str]
    """The tests that call none, as long as nothing that they run has changed."""
    cleared_files: frozenset[str]
    """The files with no other kind of test."""


@dataclass
class TestMap:
    """Functions are written `path::name`, and numbered by their place in `functions`."""

    __test__ = False

    versions: dict[str, str] = field(default_factory=dict[str, str])
    """The digest of each file when its tests were mapped."""
    data: str = ""
    """The digest of the other files, any of which may decide what a test runs."""
    outlines: dict[str, dict[str, str]] = field(default_factory=dict[str, dict[str, str]])
    functions: list[str] = field(default_factory=list[str])
    tests: dict[str, list[int]] = field(default_factory=dict[str, list[int]])
    by_file: dict[str, list[int]] = field(default_factory=dict[str, list[int]])
    """What the fixtures that a file's tests share call."""
    shared: list[int] = field(default_factory=list[int])
    """What runs during import, or in a fixture of the whole session."""
    opaque: list[str] = field(default_factory=list[str])
    """Tests that did work where it could not be watched."""
    pending: list[str] = field(default_factory=list[str])
    """Tests that were collected, and are yet to be mapped."""
    consent: bool | None = None
    """The user's answer, if the map was going to take long enough to ask."""

    @classmethod
    def load(cls, file: Path) -> "TestMap":
        """It is only a cache, so one that cannot be read is built again."""
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            stored = json.loads(file.read_bytes())
            if stored.pop("format") == FORMAT:
                return cls(**stored)
        return cls()

    def save(self, file: Path) -> None:
        staged = file.with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            staged.write_text(json.dumps({"format": FORMAT, **vars(self)}, separators=(",", ":")))
            os.replace(staged, file)

    def numbers(self, names: Iterable[str]) -> set[int]:
        wanted = set(names)
        return {number for number, name in enumerate(self.functions) if name in wanted}

    def callers(self, numbers: set[int]) -> set[str]:
        files = {path for path, called in self.by_file.items() if not numbers.isdisjoint(called)}
        return {t for t, called in self.tests.items() if not numbers.isdisjoint(called) or _file(t) in files}

    def stale(self, snapshot: Snapshot, index: ImportIndex) -> tuple[set[str], set[str]]:
        """The tests that may run other code by now, and the files that may hold tests it has not seen."""
        now = index.digests(snapshot)
        if self.data != data_digest(snapshot):
            return set(self.tests), set(now)
        changed = {path for path, _ in now.items() ^ self.versions.items()}
        names: set[str] = set()
        wide: set[str] = set()
        for path in changed:
            before = self.outlines.get(path, {})
            differing = {name for name, _ in outline(source_of(snapshot, path)).items() ^ before.items()}
            names.update(f"{path}::{name}" for name in differing)
            # A new method may override one that tests used to reach.
            if (
                _MODULE in differing
                or is_test_file(path)
                or any("." in n and n not in before for n in differing)
            ):
                wide.add(path)
        numbers = self.numbers(names)
        wide.update(self.functions[number].partition("::")[0] for number in numbers.intersection(self.shared))
        files = set(index.dependents(snapshot, wide)) | wide if wide else set[str]()
        return self.callers(numbers) | {test for test in self.tests if _file(test) in files}, files | changed

    def cover(self, snapshot: Snapshot, index: ImportIndex, names: Iterable[str]) -> Cover | None:
        """None if the map cannot speak for these functions."""
        numbers = self.numbers(names)
        if not self.tests or not numbers.isdisjoint(self.shared):
            return None
        runs = self.callers(numbers)
        stale, unknown_files = self.stale(snapshot, index)
        doubtful = stale | {*self.opaque, *self.pending}
        files = {*map(_file, self.tests)} - {*map(_file, doubtful)} - unknown_files
        return Cover(frozenset(runs), frozenset(self.tests.keys() - runs - doubtful), frozenset(files))

    def renew(self, snapshot: Snapshot, index: ImportIndex, collected: Iterable[str]) -> None:
        """Take the snapshot as the new basis, and list what must be mapped for it."""
        stale, _ = self.stale(snapshot, index)
        known = self.tests.keys() - stale - set(self.pending)
        present = list(collected)
        self.pending = [test for test in present if test not in known]
        self.tests = {test: self.tests[test] for test in present if test in self.tests}
        now = index.digests(snapshot)
        fresh = {path for path in now if now[path] != self.versions.get(path)}
        self.outlines = {p: outline(source_of(snapshot, p)) if p in fresh else self.outlines[p] for p in now}
        self.versions, self.data = dict(now), data_digest(snapshot)

    def copy(self) -> "TestMap":
        """Selection reads the map from threads, so it is changed only in a copy."""
        parts: Mapping[str, object] = {name: copy(value) for name, value in vars(self).items()}
        return replace(self, **parts)


def _file(test: str) -> str:
    return test.partition("::")[0]
