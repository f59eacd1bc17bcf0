"""What tests may read outside the workspace: the system, the interpreter, its packages and the programs on PATH."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from assay.execution import seatbelt
from assay.workspace.interpreter import Interpreter

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store", "/sys")
_SHARED = ("/tmp", "/var/tmp", "/run", "/var", "/dev", "/proc")
"""They hold other programs' files and sockets."""


def _wanted(python: Interpreter) -> set[Path]:
    places = [*python.prefixes, *python.path, *python.editable, os.path.dirname(python.executable)]
    places += [os.path.join(prefix, "pyvenv.cfg") for prefix in python.prefixes]
    for folder in os.get_exec_path():
        places.append(folder)
        if os.path.basename(folder) in ("bin", "shims"):
            places += [os.path.join(os.path.dirname(folder), name) for name in ("lib", "libexec")]
    link = Path(python.executable)
    while link.is_symlink():
        link = link.parent / link.readlink()
        places.append(str(link.parent))
    return {Path(os.path.normpath(p)) for p in places if os.path.isabs(p) and os.path.exists(p)}


def _is_broad(place: Path, workspace: Path) -> bool:
    real = place.resolve()
    return str(real) in _SHARED or Path.home().resolve().is_relative_to(real) or real in workspace.parents


def _without_home(place: Path) -> Iterator[Path]:
    """The home folder may lie within a system folder, as /usr/home does."""
    home, real = Path.home().resolve(), place.resolve()
    if real in home.parents:
        for child in filter(Path.exists, place.iterdir()):
            yield from _without_home(child)
    elif real != home:
        yield place


def _outermost(places: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for place in sorted(set(places)):
        if not (kept and place.is_relative_to(kept[-1])):
            kept.append(place)
    return kept


def readable(python: Interpreter, workspace: Path) -> list[Path]:
    system = (Path(place) for place in (seatbelt.SYSTEM if sys.platform == "darwin" else _SYSTEM))
    places = [part for place in system if place.exists() for part in _without_home(place)]
    for place in _wanted(python):
        if not _is_broad(place, workspace):
            places += [place, place.resolve()]
    inside = (
        place
        for place in places
        if place.is_relative_to(workspace) or place.resolve().is_relative_to(workspace)
    )
    return _outermost(set(places).difference(inside))


def aliases(python: Interpreter, workspace: Path) -> dict[Path, Path]:
    """Links by which the interpreter knows the workspace, as when it was installed through a linked folder."""
    found: dict[Path, Path] = {}
    for place in _wanted(python):
        if not place.is_relative_to(workspace):
            leading_in = [p for p in (place, *place.parents) if p.resolve().is_relative_to(workspace)]
            found.update({link: link.resolve() for link in leading_in[-1:]})
    return found


def is_system(target: Path) -> bool:
    """Whether every sandbox shows this place as it is."""
    shown = any(target.is_relative_to(place) for place in (*_SYSTEM, os.devnull))
    return shown and sys.platform == "linux" and not target.is_relative_to(Path.home().resolve())


def may_follow(target: Path, workspace: Path) -> bool:
    """Whether a link out of the workspace is shown. A cloned repository could aim one at ~/.ssh."""
    if not (target.is_dir() or target.is_file()) or _is_broad(target, workspace):
        return False
    if (target / "pyvenv.cfg").exists() or (target / "conda-meta").exists():
        return True
    home = Path.home().resolve()
    if target.is_relative_to(home):
        return not target.relative_to(home).parts[0].startswith((".", "Library", "AppData", "snap"))
    return not any(target.is_relative_to(place) for place in ("/run", "/dev", "/proc"))
