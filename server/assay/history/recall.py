"""What earlier runs have to say to this one: lessons, and what became of other edits."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, TypeVar

from assay.core.errors import InputError
from assay.core.events import Listener, Noticed
from assay.core.settings import Settings
from assay.history.journal import Entry, Journal

if TYPE_CHECKING:
    from assay.history.bandit import LessonDraw
    from assay.history.lessons import Lesson

_MOST_EARLIER, _MOST_RUNS = 2, 2000
_SHOWN = 300

T = TypeVar("T")


def _told(entry: Entry) -> str | None:
    added = "\n".join(
        line[1:] for line in entry.diff.split("\n") if line.startswith("+") and line[:3] != "+++"
    )
    if entry.diff and entry.feedback[-1:] in (["rejected"], ["undone"]):
        verb = "rejected" if entry.rejected else "undid"
        return f"The user {verb} an earlier edit here, so offer another. It had:\n{added[:_SHOWN]}"
    tried = [attempt for attempt in entry.attempts if attempt.proposer == "agent" and attempt.objections]
    if entry.verdict == "failed" and tried:
        why = tried[-1].objections[-1].splitlines()[0][:_SHOWN]
        return f"An earlier run failed here after {len(tried)} attempts. The last was rejected: {why}"
    return None


class Recall:
    """A journal that cannot be read costs a notice, and never the run."""

    def __init__(self, settings: Settings, root: Path, emit: Listener) -> None:
        self._settings, self._root, self._emit = settings, root, emit
        self.tools: list[str] = []
        """The tools that the model has called, which may trigger a lesson."""
        self.given: list[str] = []
        self.withheld: list[str] = []

    def _read(self, query: Callable[[Journal], Iterable[T]]) -> list[T]:
        try:
            return list(query(Journal(self._settings))) if self._settings.journal else []
        except InputError as error:
            self._emit(Noticed(str(error)))
            return []

    @cached_property
    def declined(self) -> frozenset[str]:
        return frozenset(self._read(lambda journal: journal.rejected_edits(self._root)))

    @cached_property
    def _lessons(self) -> "tuple[list[Lesson], LessonDraw]":
        from assay.history.bandit import LessonDraw, arms_of
        from assay.history.lessons import load_lessons

        lessons, notices = load_lessons(self._settings, self._root)
        for notice in notices:
            self._emit(Noticed(notice))
        # With no journal to record it, withholding would teach nothing.
        withholding = self._settings.withhold_lessons * self._settings.journal
        arms = arms_of(self._read(lambda journal: journal.with_lessons(_MOST_RUNS)))
        return [lesson for lesson in lessons if lesson.status == "active"], LessonDraw(
            arms, withholding, Random()
        )

    def advise(self, target: str, triggers: str) -> list[str]:
        entries = self._read(lambda journal: journal.entries(self._root, target, limit=20))
        earlier = [*filter(None, map(_told, entries))][:_MOST_EARLIER]
        if not self._settings.lessons:
            return earlier
        lessons, choice = self._lessons
        choice.consider([lesson for lesson in lessons if lesson.matches(triggers, self.tools)])
        self.given, self.withheld = (
            [lesson.id for lesson in part] for part in (choice.given, choice.withheld)
        )
        return [*earlier, *(lesson.text for lesson in choice.given)]
