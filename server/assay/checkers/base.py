"""What every checker is, and the processes that are kept warm for them."""

import asyncio
import posixpath
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar, cast

from assay.checkers.catalogue import Kind
from assay.checkers.discovery import CheckerChoice
from assay.checkers.programs import Program
from assay.checkers.tree import SECONDS, Tree
from assay.core.diagnostic import Diagnostic
from assay.core.errors import CheckError
from assay.core.finding import Level
from assay.core.snapshot import Snapshot
from assay.execution.shell import Ran
from assay.syntax.symbols import function_at
from assay.testing.state import WorkspaceState
from assay.workspace.import_index import source_of
from assay.workspace.steps.files import ProjectFiles

_LONGEST_COMMAND = 24_000
"""Characters. Windows allows 32,000."""


class Closable(Protocol):
    async def aclose(self) -> None: ...


T = TypeVar("T", bound=Closable)


@dataclass(frozen=True)
class Warm:
    state: WorkspaceState
    _kept: dict[Hashable, Closable] = field(default_factory=dict[Hashable, Closable])

    def keep(self, key: Hashable, start: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = start()
        return cast(T, self._kept[key])

    def tree(self, user: str, places: tuple[str, ...]) -> Tree:
        kept = self.state.cache_folder / "mypy-1"
        return self.keep((user, places), lambda: Tree(self.state.new_runner(places), kept))

    async def aclose(self) -> None:
        while self._kept:
            await self._kept.popitem()[1].aclose()


@dataclass(frozen=True)
class Checker:
    choice: CheckerChoice
    program: Program | None
    """The project's own copy of the tool."""
    warm: Warm
    spare: bool = False
    """Assay's own, in a project that has chosen another of its kind. It judges only what it is asked to clear."""

    @property
    def name(self) -> str:
        return self.choice.tool.name

    @property
    def kind(self) -> Kind:
        return self.choice.tool.kind

    @property
    def chosen(self) -> bool:
        """The project relies on it."""
        return bool(self.choice.origin)

    @property
    def trusted(self) -> bool:
        return self.warm.state.interpreter is not None

    @property
    def stand_in(self) -> str:
        """The tool of Assay's own that runs where the project's is not installed."""
        return ""

    @property
    def missing(self) -> bool:
        return not (self.program or self.stand_in or self.choice.command)

    @property
    def finds_its_files(self) -> bool:
        """It checks the same files, whichever it is asked about."""
        return False

    @property
    def cure(self) -> str:
        hook, package = self.choice.hook, self.name.split()[0]
        hooks = ", or run `pre-commit install-hooks`" if hook and hook.has_environment else ""
        return f"install {package} in the project's environment{hooks}"

    def lacks(self) -> list[str]:
        """The packages that its hook adds, which the copy of the tool that stands in for the hook's is without."""
        return []

    def covers(self, snapshot: Snapshot, path: str) -> bool:
        return self.choice.takes(path)

    async def diagnose(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        """Each path is in the snapshot, and covered. Raises CheckError rather than report nothing."""
        raise NotImplementedError

    def level(self, found: Diagnostic, before: Sequence[Diagnostic]) -> Level:
        """What a new finding means for the verdict, given those of the base."""
        return "note" if found.advisory else "reject"

    def _tree(self, program: Program | None) -> Tree:
        """Linters and formatters are quick, and take turns in one. Each slower checker has its own."""
        return self.warm.tree(self.name if self.kind == "types" else "", program.places() if program else ())

    def _places(self, snapshot: Snapshot) -> list[str]:
        """Those that the project's command names, as far as this snapshot has them."""
        files = ProjectFiles(snapshot, "")
        return [*filter(files.exists, self.choice.run.places if self.choice.run else ())]

    def _require(self) -> Program:
        if self.program:
            return self.program
        if not self.trusted:
            raise CheckError(f"{self.name} cannot run, as this workspace is not trusted. Trust it first.")
        raise CheckError(
            f"{self.name} is not installed, though {self.choice.origin} chooses it. "
            f'To close this gap, {self.cure}, or set `checkers = ["-{self.name}"]` in [tool.assay].'
        )

    async def _run(self, tree: Tree, argv: Sequence[str], paths: Sequence[str]) -> list[Ran]:
        """The command on these files, in as many parts as its length needs. Call it inside `tree.showing`."""
        folder, parts = self.choice.folder, [[*argv]]
        room = _LONGEST_COMMAND
        for name in (
            re.sub(r"^(?=[-@])", "./", posixpath.relpath(f"/{path}", f"/{folder}")) for path in paths
        ):
            if (room := room - len(name) - 1) < 0:
                parts.append([*argv])
                room = _LONGEST_COMMAND
            parts[-1].append(name)
        variables = self.choice.run.variables if self.choice.run else dict[str, str]()
        return [await tree.run(part, folder, variables) for part in parts]

    def _failure(self, ran: Ran) -> CheckError:
        lines = [line.strip() for line in ran.output.splitlines() if line.strip()]
        said = " ".join(lines[-1:] if "Traceback" in ran.output else lines[:4])[:400].removesuffix(".")
        reason = f"it took over {SECONDS} s" if ran.status is None else said or f"it exited with {ran.status}"
        cure = f"To use the project's own version, {self.cure}" if self.stand_in else "Run `assay doctor`"
        return CheckError(f"{self.name} could not run: {reason}. {cure}.")


async def name_functions(snapshot: Snapshot, found: list[Diagnostic]) -> list[Diagnostic]:
    """Each finding with its enclosing function. That parses the file, which takes longer than a linter does."""

    def named(one: Diagnostic) -> Diagnostic:
        function = one.path.endswith((".py", ".pyi")) and function_at(texts[one.path], one.line)
        return replace(one, symbol=function.name) if function else one

    texts = {path: source_of(snapshot, path) for path in {one.path for one in found}}
    return await asyncio.to_thread(lambda: [*map(named, found)]) if found else []
