"""Where a project keeps the tests of a module, and how they import it."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from assay.core.snapshot import Snapshot
from assay.workspace.import_index import module_name, source_of


def dotted_name(snapshot: Snapshot, path: str, prefix: str) -> str:
    """From the top of its package, or else from the project's folder."""
    file = PurePosixPath(path)
    packages = [folder for folder in file.parents if folder.name and snapshot.has(f"{folder}/__init__.py")]
    inner = path.removeprefix(prefix).removeprefix("src/")
    if packages and packages[-1].parent.name in ("src", "lib", "python"):
        inner = str(file.relative_to(packages[-1].parent))
    return inner.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _imports(text: str, dotted: str) -> bool:
    package, _, name = dotted.rpartition(".")
    whole, member = re.escape(dotted), rf"from\s+{re.escape(package)}\s+import\s+(\([^)]*|.*)\b{name}\b"
    return bool(re.search(rf"(?m)^\s*((from|import)\s+{whole}\b|{member})", text))


def place_tests(
    snapshot: Snapshot, path: str, prefix: str, covering: Sequence[str] = ()
) -> tuple[str, list[str]]:
    """The file for a module's new tests, and each `__init__.py` that it needs and lacks.

    `covering` are the files whose tests run the code, the most devoted first.
    """
    name, dotted = module_name(path), dotted_name(snapshot, path, prefix)
    files = [f for f in snapshot.python_files() if f.startswith(prefix) and not snapshot.disk.is_ignored(f)]
    tests = [PurePosixPath(f) for f in files if re.search(r"(^|/)test_[^/]*$|_test\.py$", f)]
    named = [
        file for file in tests if file.stem.strip("_") in (f"test_{name}", f"{name}_test", f"test{name}")
    ]
    namesakes = [file for file in files if module_name(file) == name and not snapshot.is_test(file)]
    folders = dotted.split(".")[1:-1]

    def is_its_own(file: PurePosixPath) -> bool:
        beside = (
            file.parent == PurePosixPath(path).parent
            or [*file.parts[-1 - len(folders) : -1]] == folders != []
        )
        return len(namesakes) < 2 or beside or _imports(source_of(snapshot, str(file)), dotted)

    if found := [
        *map(str, filter(is_its_own, named)),
        *(file for file in covering if snapshot.is_test(file)),
    ]:
        return found[0], []
    suffixed = 2 * sum(file.stem.endswith("_test") for file in tests) > len(tests)
    file = _folder_for(PurePosixPath(path), tests, folders, bool(named)) / (
        f"{name}_test.py" if suffixed else f"test_{name}.py"
    )
    if snapshot.has(str(file)):
        file = file.with_name(file.name.replace(name, dotted.replace(".", "_"), 1))
    # Pytest refuses two modules of one name, unless one is in a package.
    packaged = any(snapshot.has(f"{test.parent}/__init__.py") for test in tests)
    is_new = all(test.parent != file.parent for test in tests) and file.parent != PurePosixPath(path).parent
    marker = f"{file.parent}/__init__.py"
    return str(file), [marker] if is_new and (packaged or named) and not snapshot.has(marker) else []


def _folder_for(
    source: PurePosixPath, tests: Sequence[PurePosixPath], folders: list[str], clashes: bool
) -> PurePosixPath:
    roots = {folder for test in tests for folder in test.parents if folder.name in ("test", "tests")}
    roots = [root for root in roots if source.is_relative_to(root.parent)]
    if not roots:
        beside = not tests or any(test.parent == source.parent or len(test.parts) > 2 for test in tests)
        return source.parent if beside else min(tests, key=lambda test: len(test.parts)).parent
    root = max(sorted(roots), key=lambda folder: len(folder.parts))
    # Tests inside a package mirror only what lies below it.
    below = min(folders, [*source.parent.relative_to(root.parent).parts], key=len)
    mirrored = clashes or any(test.parent != root and test.is_relative_to(root) for test in tests)
    return root.joinpath(*below) if mirrored else root
