"""What a change must achieve, and what it may touch. The empty goal asks only that it break nothing."""

from dataclasses import dataclass
from typing import Literal

from assay.core.diagnostic import Diagnostic
from assay.core.results import TestId, TestResult
from assay.core.task import Target


@dataclass(frozen=True)
class Goal:
    must_pass: tuple[TestResult, ...] = ()
    """Tests that fail on the base."""
    must_clear: tuple[Diagnostic, ...] = ()
    excused: frozenset[TestId] = frozenset()
    """Tests that the user chose against. They are not run, and nothing is proven without them."""
    behaviour: Literal["free", "must change", "must stay"] = "free"
    quality_above: int | None = None
    request: str = ""
    """The user's words. What they name is wanted, and is no special case."""
    focus: tuple[Target, ...] = ()
    """The places that the request is about, likeliest first. With none, anything may change."""
    confined: bool = False
    """Nothing outside the focus may change. Otherwise a few other places may."""
    guessed: bool = False
    """Assay chose the focus, so the change may reshape the code there and elsewhere."""
    renames: bool = False
    """The request is to rename or move code. A change that does nothing else keeps its behaviour."""
    reproduce: Literal["no", "wanted", "required"] = "no"
    """Whether a test is to show the reported fault, by failing on the base's code."""
    tests_may_change: bool = True
    new_tests_count: bool = True
    """Tests that come with the change are proof. Those that Assay wrote are not, until a person takes them."""
    no_shortcuts: bool = False
    """Silencing a checker, or leaving a function empty, rejects."""
    declined: frozenset[str] = frozenset()
    """Edits that the user has rejected before, each as `edit_identity` and `edit_meaning` give it."""

    @property
    def is_wide(self) -> bool:
        """Only the request says how far the change should go, and no check can tell what it needs."""
        return bool(self.request) and not self.confined and (self.guessed or self.tests_may_change)
