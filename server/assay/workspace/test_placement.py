"""Where a project keeps the tests of a module, and how they import it."""

import re
from collections.abc import Sequence
from os.path import commonprefix
from pathlib import PurePosixPath
from typing import cast

from assay.core.snapshot import Snapshot
from assay.workspace.files import Files
from assay.workspace.import_index import module_name, source_of
from assay.workspace.project import TEST_FOLDERS
from assay.workspace.pytest_config import configured_options, option_values


def dotted_name(snapshot: Snapshot, path: str, prefix: str) -> str:
    """From the top of its package, or else from the project's folder."""
    file = PurePosixPath(path)
    packages = [folder for folder in file.parents if folder.name and snapshot.has(f"{folder}/__init__.py")]
    inner = path.removeprefix(prefix).removeprefix("src/")
    if packages and packages[-1].parent.name in ("src", "lib", "python"):
        inner = str(file.relative_to(packages[-1].parent))
    return inner.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def dotted_names(snapshot: Snapshot, path: str, prefix: str) -> list[str]:
    """Every name that it could be imported by, with the likeliest first."""
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    tails = (parts[start:] for start in range(len(parts)))
    outside = (
        t for t in tails if not snapshot.has("/".join([*parts[: -len(t)], "__init__.py"])) or t == parts
    )
    names = (".".join(tail) for tail in outside if all(map(str.isidentifier, tail)))
    return list(dict.fromkeys([dotted_name(snapshot, path, prefix), *names]))


def _test_files(snapshot: Snapshot, prefix: str) -> list[str]:
    files = (f for f in snapshot.python_files() if f.startswith(prefix) and not snapshot.disk.is_ignored(f))
    return [file for file in files if re.search(r"(^|/)(test_[^/]*|tests\.py)$|_test\.py$", file)]


def neighbours_of(snapshot: Snapshot, test: str, prefix: str) -> list[str]:
    """The project's other test files, the nearest first."""
    others = (file for file in _test_files(snapshot, prefix) if file != test)
    return sorted(
        others, key=lambda file: (-len(commonprefix([file.split("/"), test.split("/")])), file.count("/"))
    )


def _test_folders(snapshot: Snapshot, prefix: str) -> list[PurePosixPath]:
    """The only folders that pytest collects from, if it is told of any."""

    def read(name: str) -> str:
        return source_of(snapshot, prefix + name) + "\n" if snapshot.has(prefix + name) else ""

    options = configured_options(read)
    named = (folder for folder in option_values(options, "testpaths") if not re.search(r"[*?]|\.py$", folder))
    return [PurePosixPath(prefix, folder) for folder in named]


def _first_test_folder(snapshot: Snapshot, source: PurePosixPath, prefix: str) -> PurePosixPath:
    """For a project that has no test yet."""
    folders = cast(Files, snapshot.disk).listing.folders
    above = (folder for folder in source.parents if folder.is_relative_to(prefix or "."))
    waiting = (
        folder / name for folder in above for name in TEST_FOLDERS[:2] if str(folder / name) in folders
    )
    is_in_src = source.is_relative_to(f"{prefix}src")
    return next(waiting, PurePosixPath(prefix, "tests") if is_in_src else source.parent)


def imports_module(text: str, dotted: str) -> bool:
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
    source, every = PurePosixPath(path), [PurePosixPath(file) for file in _test_files(snapshot, prefix)]
    tests = [file for file in every if file.name != "tests.py"]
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
        return len(namesakes) < 2 or beside or imports_module(source_of(snapshot, str(file)), dotted)

    if found := [
        *map(str, filter(is_its_own, named)),
        *(file for file in covering if snapshot.is_test(file)),
        # A Django app keeps its tests in one file.
        *(str(file) for file in every if file.name == "tests.py" and file.parent == source.parent),
    ]:
        return found[0], []
    suffixed = 2 * sum(file.stem.endswith("_test") for file in tests) > len(tests)
    folder = (
        _folder_for(source, tests, folders, bool(named))
        if tests
        else _first_test_folder(snapshot, source, prefix)
    )
    if (collected := _test_folders(snapshot, prefix)) and not any(map(folder.is_relative_to, collected)):
        folder = collected[0]
    file = folder / (f"{name}_test.py" if suffixed else f"test_{name}.py")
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
        beside = any(test.parent == source.parent or len(test.parts) > 2 for test in tests)
        return source.parent if beside else min(tests, key=lambda test: len(test.parts)).parent
    root = max(sorted(roots), key=lambda folder: len(folder.parts))
    # Tests inside a package mirror only what lies below it.
    below = min(folders, [*source.parent.relative_to(root.parent).parts], key=len)
    mirrored = clashes or any(test.parent != root and test.is_relative_to(root) for test in tests)
    return root.joinpath(*below) if mirrored else root
