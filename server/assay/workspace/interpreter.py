"""Finding the project's Python, and asking it what it has."""

import asyncio
import json
import os
import re
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.machinery import PathFinder
from itertools import islice
from pathlib import Path

from assay.core.errors import InputError
from assay.workspace.environments import environments
from assay.workspace.project import Project
from assay.workspace.uris import uri_to_path

_PROBE = """
import sys
sys.path[:] = [entry for entry in sys.path if entry]
import importlib.util, json, site
print("\\n" + json.dumps([
    sys.executable, sys.version_info[:3], [sys.prefix, sys.base_prefix], sys.path, site.getuserbase(),
    importlib.util.find_spec("pytest") is not None,
]))
"""
_PYTEST = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "colorama")
_MOST_FILES = 300


@dataclass(frozen=True)
class Interpreter:
    executable: str
    version: tuple[int, ...]
    prefixes: tuple[str, ...]
    path: tuple[str, ...]
    user_base: str
    has_pytest: bool
    origin: str
    """Why this one was chosen."""
    lent: tuple[str, ...] = ()
    """The modules of Assay's own pytest, for a Python that has the project's dependencies and no pytest."""

    @cached_property
    def editable(self) -> tuple[str, ...]:
        """The folders of editable installs. Those that use an import hook are not on `path`."""
        folders: list[str] = []
        for file in (file for entry in self.path for file in Path(entry).glob("*.dist-info/direct_url.json")):
            with suppress(OSError, ValueError, KeyError, TypeError):
                origin = json.loads(file.read_bytes())
                folders += [uri_to_path(str(origin["url"]))] if origin["dir_info"]["editable"] else []
        return tuple(folders)

    def locate(self, module: str) -> str | None:
        """The file or folder of a module at the top level, judged without running the interpreter."""
        spec = PathFinder.find_spec(module, list(self.path))
        return spec and next(iter(spec.submodule_search_locations or ()), spec.origin)

    def packages_stamp(self) -> tuple[int, ...]:
        """Changes when a package is installed or removed."""
        folders = [entry for entry in self.path if entry.endswith("-packages") and os.path.isdir(entry)]
        return tuple(os.stat(folder).st_mtime_ns for folder in folders)


def _python_in(environment: Path) -> Path:
    names = ("bin/python", "Scripts/python.exe", "python.exe")
    return next((environment / n for n in names if os.path.lexists(environment / n)), environment / names[0])


async def _probe(python: Path | str, origin: str, folder: Path) -> Interpreter:
    cure = "Repair that environment, or set ASSAY_PYTHON to the project's Python."
    try:
        process = await asyncio.create_subprocess_exec(
            *(python, "-c", _PROBE),
            cwd=folder if folder.is_dir() else None,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        raise InputError(
            f"The interpreter {python} ({origin}) does not start: {error.strerror}. {cure}"
        ) from None
    try:
        output, errors = await asyncio.wait_for(process.communicate(), 20)
    except TimeoutError:
        raise InputError(f"The interpreter {python} ({origin}) does not answer. {cure}") from None
    finally:
        if process.returncode is None:
            process.kill()
    try:
        executable, version, prefixes, path, user_base, has_pytest = json.loads(output.splitlines()[-1])
    except (ValueError, IndexError, TypeError):
        said = errors.decode(errors="replace").strip().splitlines()[-1:] or ["it gave no answer"]
        raise InputError(f"The interpreter {python} ({origin}) does not work: {said[0]}. {cure}") from None
    if tuple(version) < (3, 9):
        raise InputError(f"The interpreter {python} ({origin}) is older than Python 3.9. {cure}")
    return Interpreter(
        executable, tuple(version), tuple(prefixes), tuple(path), user_base, has_pytest, origin
    )


def named_interpreter(project: Project, setting: str | None) -> tuple[Path, str] | None:
    """The interpreter that the settings or the project point to, and why."""
    if not setting:
        return next(((_python_in(place), why) for place, why in environments(project)), None)
    # Not resolved: a virtual environment's Python is a link, and following it would leave the environment.
    chosen = Path(os.path.expanduser(setting))
    found = [place.absolute() for place in (project.folder / chosen, chosen) if os.path.lexists(place)]
    python = found[0] if found else Path(shutil.which(setting) or chosen)
    return _python_in(python) if python.is_dir() else python, "the python setting"


async def find_interpreter(project: Project, setting: str | None) -> Interpreter:
    if named := named_interpreter(project, setting):
        return await _probe(*named, project.folder)
    if on_path := shutil.which("python3") or shutil.which("python"):
        try:
            found = await _probe(on_path, "PATH", project.folder)
        except InputError:
            found = None
        if found and found.has_pytest:
            return found
        if found:
            return await asyncio.to_thread(_better_equipped, project, found, await own_interpreter())
    return await own_interpreter()


def _dependencies(project: Project) -> set[str]:
    """The modules that the project imports from elsewhere."""
    files: list[Path] = []
    for folder, below, names in islice(os.walk(project.folder), 1 if project.shallow else _MOST_FILES):
        below[:] = [
            name for name in below if name[0] != "." and name not in ("node_modules", "site-packages")
        ]
        files += (Path(folder, name) for name in names if name.endswith(".py"))
    imported: set[str] = set()
    for file in filter(Path.is_file, files[:_MOST_FILES]):
        with suppress(OSError):
            imported.update(re.findall(r"(?m)^\s*(?:from|import) (\w+)", file.read_text(errors="replace")))
    own = {name for file in files for name in (file.stem, file.parent.name)}
    return imported - own - sys.stdlib_module_names - {"pytest", "_pytest"}


def _better_equipped(project: Project, users: Interpreter, own: Interpreter) -> Interpreter:
    """Assay's own Python is only for a project that needs nothing from the user's."""
    needed = _dependencies(project)
    theirs, ours = ({name for name in needed if python.locate(name)} for python in (users, own))
    if not theirs or theirs < ours:
        return own
    if users.version < (3, 11):  # There, this pytest needs backports that Assay does not have.
        return users
    lent = tuple(filter(None, map(own.locate, _PYTEST)))
    return replace(users, has_pytest=True, lent=lent, origin="PATH, with Assay's pytest")


async def own_interpreter() -> Interpreter:
    return await _probe(sys.executable, "Assay's own, as the project has none", Path(sys.prefix))
