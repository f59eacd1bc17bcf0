"""The lines of the open files that differ from the last commit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

from assay.checks.testing.probes import probes_for, to_watch
from assay.core.change import Change
from assay.core.live import LiveRequest
from assay.core.snapshot import Snapshot, digest_of
from assay.core.text import hunks, split_lines
from assay.engine.session import Session
from assay.execution.suite import Watched
from assay.syntax.symbols import function_at
from assay.workspace.head import committed_texts
from assay.workspace.import_index import source_of


@lru_cache(maxsize=32)
def changed_lines(old: str, new: str, around_deletions: bool = False) -> frozenset[int]:
    """Of `new`. With `around_deletions`, the lines on both sides of deleted ones count too."""
    before, after = ([line.rstrip() for line in split_lines(text)] for text in (old, new))
    lines: set[int] = set()
    for *_, start, end in hunks(before, after):
        lines.update(range(start + 1, end + 1))
        if around_deletions and start == end:
            lines.update([start, start + 1])
    return frozenset(lines)


@dataclass(frozen=True)
class OpenFiles:
    snapshot: Snapshot
    paths: frozenset[str]
    committed: Mapping[str, str]
    """For those that are not tests."""

    @classmethod
    def of(cls, session: Session, request: LiveRequest) -> "OpenFiles":
        snapshot = session.snapshot
        paths = frozenset(filter(snapshot.has, request.opened))
        sources = sorted(path for path in paths if not snapshot.is_test(path))
        committed = committed_texts(session.root, sources)
        return cls(
            snapshot, paths, {p: request.opened[p] for p in sources} if committed is None else committed
        )

    @cached_property
    def digest(self) -> str:
        return digest_of(repr([(path, digest_of(text)) for path, text in self.committed.items()]))

    def text(self, path: str) -> str:
        return self.snapshot.text(path) if path in self.snapshot.edits else source_of(self.snapshot, path)

    @cached_property
    def changed(self) -> Mapping[str, frozenset[int]]:
        found = {path: changed_lines(old, self.text(path), True) for path, old in self.committed.items()}
        return {path: lines for path, lines in found.items() if lines}

    @cached_property
    def changed_functions(self) -> frozenset[tuple[str, str]]:
        """Each as (path, name)."""
        texts = {path: self.text(path) for path in self.changed}
        found = ((path, function_at(texts[path], line)) for path in texts for line in self.changed[path])
        return frozenset((path, function.name) for path, function in found if function)

    @cached_property
    def before(self) -> Snapshot:
        """The snapshot without those changes."""
        return self.snapshot.with_texts({path: self.committed[path] for path in self.changed})

    @cached_property
    def watch(self) -> Mapping[str, Watched]:
        """It takes in what a check of the same change would watch, so that the check can reuse the results."""
        change = Change.of(self.before, {path: self.text(path) for path in self.changed})
        for_a_check = to_watch(probes_for(change))
        return {
            path: Watched(lines, for_a_check.get(path, Watched()).crowded)
            for path, lines in self.changed.items()
        }
