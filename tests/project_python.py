"""The Python of the projects under test: a virtual environment that holds pytest and nothing else.

In Assay's own environment, every collection would load seven pytest plugins that those projects do not use.
"""

import compileall
import hashlib
import shutil
import sys
import sysconfig
import tempfile
import venv
from contextlib import suppress
from functools import cache
from importlib.metadata import Distribution, distribution
from pathlib import Path

from packaging.requirements import Requirement

_CACHE = Path(__file__).resolve().parent.parent / ".pytest_cache"


def _with_requirements(name: str) -> list[Distribution]:
    package = distribution(name)
    wanted = map(Requirement, package.requires or ())
    needed = [one.name for one in wanted if not one.marker or one.marker.evaluate({"extra": ""})]
    return [package, *(found for other in needed for found in _with_requirements(other))]


def _packages_folder(environment: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))


def _build(folder: Path, packages: list[Distribution]) -> None:
    venv.create(folder, symlinks=sys.platform != "win32")
    site = _packages_folder(folder)
    for package in packages:
        for file in package.files or ():
            if file.parts[0] != ".." and file.suffix != ".pyc":
                (site / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file.locate(), site / file)
    compileall.compile_dir(site, quiet=2)  # A sandbox cannot write bytecode here.


def packages_folder() -> Path:
    return _packages_folder(programs_folder().parent)


@cache
def programs_folder() -> Path:
    """The folder to put first on PATH. The environment is built once for each set of versions."""
    packages = _with_requirements("pytest")
    versions = [sys.base_prefix, sys.version, *(f"{one.name} {one.version}" for one in packages)]
    folder = _CACHE / f"python-{hashlib.sha256(repr(versions).encode()).hexdigest()[:12]}"
    if not folder.exists():
        _CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_CACHE) as staging:
            _build(Path(staging, "python"), packages)
            with suppress(OSError):  # Another process got there first.
                Path(staging, "python").rename(folder)
    return Path(sysconfig.get_path("scripts", "venv", {"base": str(folder)}))
