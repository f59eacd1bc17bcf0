"""The checkers of one project, kept warm."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

from assay.checkers.base import Checker, Warm
from assay.checkers.catalogue import TOOLS, Kind
from assay.checkers.command import CommandChecker
from assay.checkers.discovery import SETTING, CheckerChoice, discover, named_in
from assay.checkers.formatter import Formatter
from assay.checkers.invocations import Invocation
from assay.checkers.programs import find_program
from assay.checkers.pyright import Pyright
from assay.checkers.ruff import Ruff
from assay.checkers.tree import Tree
from assay.core.diagnostic import Diagnostic
from assay.core.snapshot import Snapshot
from assay.testing.state import WorkspaceState

_CLASSES: dict[str, type[Checker]] = {
    "ruff": Ruff,
    "ruff format": Formatter,
    "black": Formatter,
    "pyright": Pyright,
    "basedpyright": Pyright,
}
"""For the tools that need more than their row in the catalogue."""


def _with_leftovers_as_advice(checkers: list[Checker]) -> list[Checker]:
    """A configuration often outlives its tool. That is taken to be so if the tool is not installed, no step or hook
    names it, and one does name another of its kind."""

    def rivalry(checker: Checker) -> Kind:
        return "lint" if checker.name == "pylint" else checker.kind

    in_use = {rivalry(one) for one in checkers if one.choice.run and not one.choice.advises}
    return [
        replace(one, choice=replace(one.choice, run=Invocation(advisory=True)))
        if one.missing and not one.choice.run and one.choice.origin != SETTING and rivalry(one) in in_use
        else one
        for one in checkers
    ]


class Checkers:
    def __init__(self, state: WorkspaceState, named: Sequence[str] = ()) -> None:
        """`named` is the `checkers` setting."""
        self._state, self._named, self._warm = state, tuple(named), Warm(state)
        self._found: WeakKeyDictionary[Snapshot, dict[tuple[str, ...], list[Checker]]] = WeakKeyDictionary()

    @property
    def pyright(self) -> Pyright:
        """Assay's own, whatever the project has chosen. It also finds definitions and references."""
        return Pyright(CheckerChoice(TOOLS["pyright"]), None, self._warm)

    def of(self, snapshot: Snapshot, near: Sequence[str] = ()) -> list[Checker]:
        """The checkers under a snapshot's own configuration. `near` are the files to be checked."""
        known = self._found.setdefault(snapshot, {})
        if (key := tuple(near)) not in known:
            known[key] = self._find(snapshot, near)
        return known[key]

    def setting(self, snapshot: Snapshot) -> tuple[str, ...]:
        """The `checkers` setting. A change may edit it too, unless the user has overridden it."""
        prefix = self._state.project.prefix
        if self._named == (named_in(Snapshot(snapshot.disk), prefix) or ()):
            return named_in(snapshot, prefix) or ()
        return self._named

    def tree(self, user: str, places: tuple[str, ...] = ()) -> Tree:
        """A warm sandbox for other tools, which also shows these places."""
        return self._warm.tree(user, places)

    def _find(self, snapshot: Snapshot, near: Sequence[str]) -> list[Checker]:
        state = self._state
        steps = state.steps(snapshot)
        choices = discover(snapshot, state.project.prefix, self.setting(snapshot), near, steps)
        found = _with_leftovers_as_advice([self._checker(choice) for choice in choices])
        # Pylint and the user's commands run among the type checkers only because they are slow.
        chosen = [one for one in found if one.chosen and not one.choice.command and one.name != "pylint"]
        able = [one for one in chosen if not (one.missing and any(one.covers(snapshot, p) for p in near))]
        kinds = {one.kind for one in able}
        return [replace(one, spare=not one.chosen and one.kind in kinds) for one in found]

    def _checker(self, choice: CheckerChoice) -> Checker:
        python, kind = self._state.interpreter, _CLASSES.get(choice.tool.name, CommandChecker)
        if not (python and choice.origin) or choice.command:
            return kind(choice, None, self._warm)
        return kind(
            choice, find_program(choice, Path(python.executable), self._state.project.root), self._warm
        )

    async def run(self, checker: Checker, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        """A checker that looks beyond the file may report on other paths too."""
        covered = tuple(
            sorted({p for p in paths if snapshot.content(p) is not None and checker.covers(snapshot, p)})
        )
        if checker.choice.tool.scope == "project":
            covered = ()
        elif not covered:
            return []
        key = checker.choice, checker.program, () if checker.finds_its_files else covered
        return await self._state.cache.get(snapshot, key, lambda: checker.diagnose(snapshot, covered))

    async def examine(self, checker: Checker, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        """The findings in these files. Those of a checker that the project has passed over are advice."""
        found = (one for one in await self.run(checker, snapshot, paths) if one.path in paths)
        return [
            replace(one, advisory=True) if checker.spare or checker.choice.advises else one for one in found
        ]

    async def diagnose(self, kind: Kind, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        """By the project's checkers of that kind, or by Assay's own if none of those is installed."""
        able = [one for one in self.of(snapshot, paths) if one.kind == kind and not one.missing]
        able = [one for one in able if not one.choice.command]
        wanted = [one for one in able if not one.spare] or able
        found = [one for checker in wanted for one in await self.examine(checker, snapshot, paths)]
        return list(dict.fromkeys(found))  # The project may run one tool in several ways.

    async def aclose(self) -> None:
        await self._warm.aclose()
