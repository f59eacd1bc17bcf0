"""What every checker is."""

from collections.abc import Sequence
from typing import Literal, Protocol

from assay.core.diagnostic import Diagnostic
from assay.core.snapshot import Snapshot

Kind = Literal["lint", "types"]
"""A linter looks at one file, and runs before the tests. A type checker is slower, and runs beside them."""


class Checker(Protocol):
    name: str
    kind: Kind

    async def diagnose(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        """Each path is in the snapshot. Raises CheckError rather than report nothing."""
        ...

    async def aclose(self) -> None: ...
