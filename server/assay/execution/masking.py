"""Keeping secrets out of the names that a worker reports: tests' ids, and the files and variables that they asked for.

They are masked as they arrive, so that no result, store or front end ever holds the real ones.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from assay.core.results import TestId
from assay.core.secrets import Redactor

_OF_VARIABLES = ("variable", "variables", "overridden")
_OF_A_FILE = frozenset({"read", "loaded", "sought", "measured", "listed", "scanned", "outside"})
UNNAMED = "unnamed"
"""The entry for a file or a module that a test asked for by a private name, and that was not there."""


@dataclass(frozen=True)
class Masking:
    root: Path
    redactor: Redactor

    def ids(self, tests: Iterable[TestId], entries: Iterable[str]) -> dict[TestId, TestId]:
        """The masked id of each test that needs one. `entries` say which files collecting them read."""
        parts = (entry.partition(" ") for entry in entries)
        self.redactor.note_opened({path for kind, _, path in parts if kind in ("read", "ran")})
        masked, taken = dict[TestId, TestId](), set[str]()
        for test in tests:
            if (name := self.redactor.mask_id(test)) != test:
                while name in taken:  # The numbers in two placeholders can be equal by chance.
                    name = name.replace("<private-", "<private-0")
                taken.add(name)
                masked[test] = TestId(name)
        return masked

    def entry(self, entry: str) -> str:
        """Of a footprint. The name of a file or a variable that exists is no secret."""
        kind, _, name = entry.partition(" ")
        if kind not in (*_OF_A_FILE, *_OF_VARIABLES, "missing") or self.redactor.redact(name) == name:
            return entry
        exists = os.path.lexists(self.root / name) if kind in _OF_A_FILE else name in os.environ
        if exists:
            return entry
        return "variables" if kind in _OF_VARIABLES else UNNAMED
