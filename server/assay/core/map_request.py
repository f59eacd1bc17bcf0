"""What `assay map` is asked to do."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from assay.core.errors import InputError

MOST_SHARDS = 1000


class Shard(NamedTuple):
    number: int
    """From 1."""
    total: int

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
        if not (found and 1 <= int(found[1]) <= int(found[2]) <= MOST_SHARDS):
            raise InputError(
                f"--shard cannot be {text!r}. Give K/N, as in 2/4, with K from 1 to N and N up to {MOST_SHARDS}."
            )
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


@dataclass(frozen=True)
class MapRequest:
    imports: tuple[Path, ...] = ()
    shard: Shard | None = None
    export: Path | None = None
    everything: bool = False
    """Run each test, even if its stored result holds."""
    base: str | None = None
    """That of the check which is to use the shard."""

    @property
    def records(self) -> bool:
        """Importing by itself runs nothing."""
        return bool(self.shard or self.export or self.everything or not self.imports)
