"""A new file that takes another module's name may be imported in its place, and then the tests prove the wrong one."""

import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.finding import Finding, Location, gap
from assay.core.goal import Goal
from assay.workspace.import_index import module_name
from assay.workspace.interpreter import Interpreter


def _shadowed(change: Change, interpreter: Interpreter | None) -> Iterator[Finding]:
    new = [f.path for f in change.files if f.status in ("added", "renamed") and f.path.endswith(".py")]
    files = set(filter(change.head.has, change.base.python_files())) if new else set[str]()

    def package(path: str) -> str:
        """The package that holds a module, or "" if it is imported by its bare name."""
        file = PurePosixPath(path)
        folder = file.parent.parent if file.stem == "__init__" else file.parent
        return str(folder) if str(folder / "__init__.py") in {*files, *new} else ""

    for path in new:
        name = module_name(path)
        if name == "conftest":  # Pytest loads each by its path.
            continue
        others = sorted(f for f in files if module_name(f) == name and package(f) == package(path))
        if not package(path):
            folders = map(Path, interpreter.path if interpreter else ())
            installed = any(
                (folder / end).is_file()
                for folder in folders
                for end in (f"{name}.py", f"{name}/__init__.py")
            )
            if installed or name in sys.stdlib_module_names:
                others.append(f"the library {name}")
        if others:
            yield gap("shadows", f"the new {path} may be imported in place of {others[0]}", Location(path))


async def run(change: Change, goal: Goal, context: CheckContext) -> Iterator[Finding]:
    return _shadowed(change, context.state.interpreter)
