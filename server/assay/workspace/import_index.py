"""Which files could depend on which, judged from their text alone. It errs towards yes."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from assay.core.encoding import decode
from assay.core.errors import InputError
from assay.core.roles import is_test_file
from assay.core.snapshot import Snapshot
from assay.core.text import words_in

_IMPORT = re.compile(
    r"(?m)(?:^|[;:>])[ \t]*((?:from[ \t]+\S+[ \t]+)?import\b[ \t]*(?:\([^)]*\)|(?:.*\\\r?\n)*.*))"
)
_DOTTED = re.compile(r"""["']([\w.:]+)["']""")


def module_name(path: str) -> str:
    """The last part of the name by which a file is imported."""
    file = PurePosixPath(path)
    return file.parent.name if file.stem in ("__init__", "__main__") else file.stem


@dataclass(frozen=True)
class _Entry:
    version: object
    digest: str
    words: frozenset[str]
    modules: frozenset[str]
    """Every name that it could be importing."""


def _read(path: str, text: str, version: object) -> _Entry:
    words = frozenset(words_in(text))
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
    # Tests start programs and patch modules by name, so any word of theirs may be a module.
    if is_test_file(path):
        return _Entry(version, digest, words, words | set(PurePosixPath(path).parent.parts))
    named = _IMPORT.findall(text) + [name for name in _DOTTED.findall(text) if "." in name]
    if not words.isdisjoint(("import_module", "__import__", "lazy_import")):
        named += _DOTTED.findall(text)
    return _Entry(
        version,
        digest,
        words,
        frozenset({*words_in(" ".join(named)), *PurePosixPath(path).parent.parts}),
    )


def source_of(snapshot: Snapshot, path: str) -> str:
    """A file's text without pinning it, or nothing if it cannot be read."""
    try:
        if path in snapshot.edits:
            return snapshot.get(path) or ""
        return decode(snapshot.disk.read(path) or b"", path)
    except InputError:
        return ""


class ImportIndex:
    """Kept for the life of a project. Only files that changed are read again."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}

    def _current(self, snapshot: Snapshot) -> dict[str, _Entry]:
        stamps, known = snapshot.disk.stamps(), self._entries
        entries: dict[str, _Entry] = {}
        for path in snapshot.python_files():
            version = snapshot.edits.get(path, stamps.get(path))
            if path in known and known[path].version == version:
                entries[path] = known[path]
            elif path in snapshot.edits or not snapshot.disk.is_ignored(path):
                entries[path] = _read(path, source_of(snapshot, path), version)
        self._entries = entries
        return entries

    def digests(self, snapshot: Snapshot) -> dict[str, str]:
        return {path: entry.digest for path, entry in self._current(snapshot).items()}

    def dependents(self, snapshot: Snapshot, paths: Iterable[str]) -> dict[str, frozenset[str]]:
        """`paths` and every file that may import one of them, however indirectly, each with its words."""
        entries = self._current(snapshot)
        names = {module_name(path) for path in entries}
        importers: defaultdict[str, list[str]] = defaultdict(list)
        for path, entry in entries.items():
            for name in entry.modules & names:
                importers[name].append(path)
        found = {path for path in paths if path in entries}
        pending = list(found)
        while pending:
            path = pending.pop()
            reached = importers.pop(module_name(path), [])
            if PurePosixPath(path).name == "conftest.py":
                folder = path.removesuffix("conftest.py")
                reached += [other for other in entries if other.startswith(folder) and is_test_file(other)]
            pending += set(reached) - found
            found.update(reached)
        return {path: entries[path].words for path in found}
