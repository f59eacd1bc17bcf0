"""Where venv, uv, Poetry and conda keep a project's environment. Their files are read; none of them is run."""

import base64
import hashlib
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from assay.workspace.project import Project


def _is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(encoding="utf-8", errors="replace")
    return ""


def _toml(file: Path) -> dict[str, Any]:
    with suppress(ValueError):
        return tomllib.loads(_text(file))
    return {}


def _poetry_store(folder: Path) -> Path:
    config = os.environ.get("POETRY_CONFIG_DIR") or platformdirs.user_config_dir(
        "pypoetry", False, roaming=True
    )
    cache, store = platformdirs.user_cache_dir("pypoetry", False), "{cache-dir}/virtualenvs"
    for settings in (_toml(Path(config, "config.toml")), _toml(folder / "poetry.toml")):
        with suppress(AttributeError):
            cache = str(settings.get("cache-dir", cache))
            store = str(settings.get("virtualenvs", {}).get("path", store))
    cache, store = os.environ.get("POETRY_CACHE_DIR", cache), os.environ.get("POETRY_VIRTUALENVS_PATH", store)
    return folder / os.path.expanduser(store.replace("{cache-dir}", cache))


def _poetry(folder: Path) -> list[Path]:
    """Poetry names an environment by a hash of the project's path, and notes which Python is in use."""
    if not (folder / "pyproject.toml").is_file():
        return []
    digest = hashlib.sha256(os.fsencode(os.path.normcase(folder))).digest()
    mark, store = base64.urlsafe_b64encode(digest).decode()[:8], _poetry_store(folder)
    found = list(store.glob(f"*-{mark}-py*"))
    chosen = _toml(store / "envs.toml") if found else {}
    in_use = {f"{name}-py{entry.get('minor')}" for name, entry in chosen.items()}
    return sorted(found, key=lambda place: (place.name in in_use, place.stat().st_mtime), reverse=True)


def _conda(folder: Path) -> list[Path]:
    declared = _text(folder / "environment.yml") or _text(folder / "environment.yaml")
    if not (name := re.search(r"""(?m)^name:\s*["']?([\w.-]+)""", declared)):
        return []
    known = map(Path, _text(Path.home() / ".conda" / "environments.txt").splitlines())
    roots = filter(None, map(os.environ.get, ("MAMBA_ROOT_PREFIX", "CONDA_ROOT")))
    return [*(place for place in known if place.name == name[1]), *(Path(r, "envs", name[1]) for r in roots)]


def _of_folder(folder: Path) -> Iterator[tuple[Path, str]]:
    if (custom := os.environ.get("UV_PROJECT_ENVIRONMENT")) and (folder / "uv.lock").exists():
        yield folder / custom, "UV_PROJECT_ENVIRONMENT"
    for name in (".venv", "venv", "env", ".conda"):
        yield folder / name, f"the project's {name}"
    yield from ((place, "the project's Poetry environment") for place in _poetry(folder))
    yield from ((place, "the conda environment in environment.yml") for place in _conda(folder))


def _main_checkout(root: Path) -> Path | None:
    """Of a linked work tree, whose `.git` is a file that says where git keeps its state."""
    found = re.fullmatch(r"gitdir: (.+)[/\\]\.git[/\\]worktrees[/\\][^/\\]+", _text(root / ".git").strip())
    return Path(os.path.realpath(root / found[1])) if found else None


def _editable_folders(environment: Path) -> Iterator[Path]:
    """Those that its editable installs import from, by a path or by the import hook of setuptools."""
    for site in (*environment.glob("lib/*/site-packages"), environment / "Lib" / "site-packages"):
        for file in site.glob("*.pth"):
            yield from map(Path, _text(file).splitlines())
        for file in site.glob("__editable__*.py"):
            mapping = re.search(r"(?m)^MAPPING.*", _text(file))
            yield from (
                Path(place).parent for place in re.findall(r": '(.*?)'", mapping[0] if mapping else "")
            )


def _of_main_checkout(project: Project) -> Iterator[tuple[Path, str]]:
    """Only a work tree's folder and its `src` come first on the path, so any other would be the main checkout's."""
    if not (main := _main_checkout(project.root)):
        return
    folder = main / project.prefix
    for place, _ in (found for one in dict.fromkeys([folder, main]) for found in _of_folder(one)):
        installed = {one for one in _editable_folders(place) if one.is_relative_to(main)}
        if _is_environment(place) and installed <= {folder, folder / "src"}:
            yield place, "the main checkout's environment"


def environments(project: Project) -> Iterator[tuple[Path, str]]:
    """Each with why it is meant, the likeliest first."""
    for folder in (project.folder, *project.folder.parents):
        yield from (found for found in _of_folder(folder) if _is_environment(found[0]))
        if folder == project.root:
            break
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if active := os.environ.get(variable):
            yield Path(active), variable
    yield from _of_main_checkout(project)
