"""What a linter or a type checker says of some lines."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

SYNTAX_ERROR = "invalid-syntax"


@dataclass(frozen=True)
class Diagnostic:
    """Lines count from 1, and columns from 0, in code points."""

    source: str
    """The checker's name."""
    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    rule: str
    message: str
    symbol: str = ""
    """The enclosing function."""
    advisory: bool = False
    """A warning: it is shown, and never rejects a candidate."""
    fixable: bool = False
    """Ruff has a safe fix."""
    url: str | None = None

    @property
    def key(self) -> tuple[str, str, str, str]:
        """Its identity across edits, which move lines."""
        message = (
            "".join(c for c in self.message if not c.isdigit()) if "line" in self.message else self.message
        )
        return self.path, self.rule, message, self.symbol

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.rule} {self.message.splitlines()[0]}"


def difference(these: Sequence[Diagnostic], those: Sequence[Diagnostic]) -> list[Diagnostic]:
    """The diagnostics among `these` that `those` do not account for."""
    allowance = Counter(diagnostic.key for diagnostic in those)
    found: list[Diagnostic] = []
    for diagnostic in these:
        allowance[diagnostic.key] -= 1
        if allowance[diagnostic.key] < 0:
            found.append(diagnostic)
    return found
