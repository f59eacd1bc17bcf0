"""Finding the project's own copy of a tool, without running anything."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from assay.checkers.discovery import CheckerChoice

_BUNDLED = ("ruff", "pyright")
HOOKS_OWN = "its hook's environment"


@dataclass(frozen=True)
class Program:
    path: Path
    origin: str

    @property
    def environment(self) -> Path:
        return self.path.resolve().parent.parent

    @property
    def packages(self) -> list[Path]:
        return [*self.environment.glob("lib/*/site-packages"), *self.environment.glob("Lib/site-packages")]

    def places(self) -> tuple[str, ...]:
        """What a sandbox must show for it to start: the program, its environment and that one's Python."""
        found = [self.path, self.path.resolve()]
        if (self.environment / "pyvenv.cfg").exists():
            python = self.environment / "bin" / "python"
            linked = [python.parent / python.readlink(), python.resolve()] if python.is_symlink() else []
            found += [self.environment, *(link.parent.parent for link in linked)]
        return tuple(map(str, found))


def script_folders(environments: list[Path]) -> list[Path]:
    return [folder / name for folder in environments for name in ("bin", "Scripts")]


def find_program(choice: CheckerChoice, python: Path | None, root: Path) -> Program | None:
    """None if the project has none. The ruff and pyright that came with Assay are not the project's."""
    name, own = choice.tool.name.split()[0], Path(sys.prefix).resolve()
    bundled = name in _BUNDLED and not own.is_relative_to(root)
    # A version manager has a shim for the programs of every Python that it keeps, and most cannot run.
    path = [place for place in map(Path, os.get_exec_path()) if place.is_absolute() and place.name != "shims"]

    def look(origin: str, folders: list[Path]) -> Program | None:
        found = shutil.which(name, path=os.pathsep.join(map(str, folders))) if folders else None
        program = Program(Path(found), origin) if found else None
        return None if program and bundled and program.environment == own else program

    return (
        (choice.hook and look(HOOKS_OWN, script_folders(choice.hook.environments())))
        or look("the project's environment", [python.parent, python.parent / "Scripts"] if python else [])
        or look("PATH", path)
    )
