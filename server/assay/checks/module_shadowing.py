"""A new file that takes another module's name may be imported in its place, and then the tests prove the wrong one."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from assay.core.snapshot import Snapshot
from assay.syntax.statement_diff import SourceDiff
from assay.workspace.import_index import module_name
from assay.workspace.interpreter import Interpreter


def stand_ins(
    snapshot: Snapshot, changes: Sequence[SourceDiff], interpreter: Interpreter | None
) -> Iterator[str]:
    new = [
        change.path for change in changes if change.path.endswith(".py") and snapshot.get(change.path) is None
    ]
    files = set(snapshot.python_files()) if new else set[str]()

    def package(path: str) -> str:
        """The package that holds a module, or "" if it is imported by its bare name."""
        file = PurePosixPath(path)
        folder = file.parent.parent if file.stem == "__init__" else file.parent
        return str(folder) if str(folder / "__init__.py") in {*files, *new} else ""

    for path in new:
        name = module_name(path)
        others = sorted(f for f in files if module_name(f) == name and package(f) == package(path))
        if not package(path):
            folders = map(Path, interpreter.path if interpreter else ())
            installed = any(
                (folder / end).is_file()
                for folder in folders
                for end in (f"{name}.py", f"{name}/__init__.py")
            )
            others += [f"the library {name}"] * (installed or name in sys.stdlib_module_names)
        if others:
            yield f"the new {path} may be imported in place of {others[0]}"
