"""Finding the workspace and the project that a file belongs to."""

import os
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "pytest.toml", "tox.ini", "manage.py")
_DJANGO = re.compile(r"\bdjango\b")
_MOST_FOLDERS = 2_000
TEST_FOLDERS = ("tests", "test", "testing")
PYTEST_CONFIGURATION = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), re.compile(r"\n")),
    "pyproject.toml": re.compile(r"(?m)^\[tool\.pytest"),
    "tox.ini": re.compile(r"(?m)^\[pytest\]"),
    "setup.cfg": re.compile(r"(?m)^\[tool:pytest\]"),
}
"""The files that may hold it, each with what its text then matches."""


@dataclass(frozen=True)
class Project:
    root: Path
    """The workspace. Every path in a snapshot is relative to it."""
    folder: Path
    """Where the tests run: the nearest folder with a project file and tests. In a monorepo it lies below `root`."""
    shallow: bool = False
    """The root is a shared place, such as the home folder, so only its own Python files count."""

    @property
    def prefix(self) -> str:
        """What the paths inside `folder` start with."""
        return "" if self.folder == self.root else f"{self.folder.relative_to(self.root).as_posix()}/"


def real_path(path: Path | str) -> Path:
    """Unlike Path.resolve, it does not raise on a loop of links. Reading that file fails, and says so."""
    return Path(os.path.realpath(path))


def _is_shared(folder: Path) -> bool:
    home = Path.home().resolve()
    shared = {home, *home.parents, home / "Desktop", home / "Downloads", home / "Documents"}
    return folder in shared or folder == folder.parent or folder == Path(tempfile.gettempdir()).resolve()


def _unmarked_root(start: Path) -> Path:
    """The folder that imports would start from."""
    while (start / "__init__.py").exists() and not _is_shared(start.parent):
        start = start.parent
    if start.name in ("src", "test", "tests") and not _is_shared(start.parent):
        return start.parent
    return start


def is_test_module(name: str) -> bool:
    return name.endswith(".py") and (name.startswith("test") or name.endswith(("_test.py", "_tests.py")))


def _matches(file: Path, pattern: re.Pattern[str]) -> bool:
    with suppress(OSError):
        return bool(pattern.search(file.read_text(errors="replace") + "\n"))
    return False


def is_project(folder: Path) -> bool:
    """A folder of tests may have its runner's configuration, and is still part of the project around it."""
    markers = {name for name in _MARKERS if os.path.isfile(folder / name)}
    if folder.name in TEST_FOLDERS and not _is_shared(folder.parent):
        markers -= PYTEST_CONFIGURATION.keys() - {"pyproject.toml"}
    if markers == {"manage.py"} and os.path.isfile(folder / "__init__.py"):
        return _matches(folder / "manage.py", _DJANGO)  # Otherwise it is just a module of that package.
    return bool(markers)


def _has_tests(project: Path) -> bool:
    """Of its own, as opposed to those of the projects within it."""
    if any(_matches(project / name, mark) for name, mark in PYTEST_CONFIGURATION.items()):
        return True
    for count, (folder, below, names) in enumerate(os.walk(project)):
        if "pyvenv.cfg" in names or (count and is_project(Path(folder))):
            below.clear()
        elif count > _MOST_FOLDERS or "manage.py" in names or any(map(is_test_module, names)):
            return True
        else:
            kept = (name for name in below if name[0] != "." and name != "node_modules")
            below[:] = sorted(kept, key=lambda name: name not in TEST_FOLDERS)
    return False


def find_superproject(root: Path) -> Path | None:
    """The repository that has this one as a submodule."""
    for folder in root.parents:
        place = re.escape(root.relative_to(folder).as_posix())
        if _matches(folder / ".gitmodules", re.compile(rf'(?m)^\s*path\s*=\s*"?{place}"?\s*$')):
            return folder
    return None


def find_project(start: Path, opened: Path | None = None) -> Project:
    """`start` is the resolved folder of a file. `opened` is the editor's folder, or the current one."""
    above: list[Path] = []
    for folder in (start, *start.parents):
        if _is_shared(folder):
            break
        above.append(folder)
        if (folder / ".git").exists():
            break
    marked = [folder for folder in above if is_project(folder)]
    in_git = bool(above) and (above[-1] / ".git").exists()
    members = re.compile(r"(?m)^\[tool\.\w+\.workspace\]")
    # Without git, a project further up is related only if it was opened, or says that it has members.
    related = [
        folder
        for folder in marked
        if in_git or folder in (marked[0], opened) or _matches(folder / "pyproject.toml", members)
    ]
    tested = next(filter(_has_tests, related), related[0]) if len(related) > 1 else next(iter(related), None)
    if in_git:
        return Project(above[-1], tested or above[-1])
    if tested:
        return Project(related[-1], tested)
    root = _unmarked_root(start)
    if opened in above and opened in root.parents and any(opened.glob("test*")):
        root = opened
    return Project(root, root, shallow=_is_shared(root))
