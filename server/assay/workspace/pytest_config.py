"""What a project's pytest configuration says."""

import tomllib
from collections.abc import Callable, Mapping
from configparser import ConfigParser, Error
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from assay.workspace.project import PYTEST_CONFIGURATION, Project


def pytest_options(name: str, text: str) -> dict[str, Any]:
    """What a file of this name tells pytest."""
    if name not in PYTEST_CONFIGURATION or "pytest" not in text:
        return {}
    with suppress(ValueError, KeyError, TypeError, Error):
        if name == "pyproject.toml":
            table = dict(tomllib.loads(text)["tool"]["pytest"])
            return table | dict(table.get("ini_options", {}))
        if name.endswith(".toml"):
            return dict(tomllib.loads(text)["pytest"])
        parser = ConfigParser(interpolation=None)
        parser.read_string(text)
        return dict(parser["tool:pytest" if name == "setup.cfg" else "pytest"])
    return {}


def configuration_file(read: Callable[[str], str], folder: str = "") -> str | None:
    """The one that pytest would take. `read` gives a file's text with a last line break, or nothing."""
    found = (folder + name for name, mark in PYTEST_CONFIGURATION.items() if mark.search(read(folder + name)))
    return next(found, None)


def configured_options(read: Callable[[str], str]) -> dict[str, Any]:
    name = configuration_file(read)
    return pytest_options(name, read(name)) if name else {}


def option_values(options: Mapping[str, Any], name: str) -> list[str]:
    value: Any = options.get(name, [])
    return value.split() if isinstance(value, str) else [str(part) for part in value]


def _read(folder: Path, name: str) -> str:
    with suppress(OSError, ValueError):
        return (folder / name).read_text(encoding="utf-8-sig") + "\n"
    return ""


def test_patterns(project: Project) -> list[str]:
    """What takes in the product's own modules too, for their doctests or inline tests, says nothing."""
    values = partial(option_values, configured_options(partial(_read, project.folder)))
    folders = [folder.removeprefix("./").rstrip("/") for folder in values("testpaths")]
    return [
        *(f"/{project.prefix}{folder}/*" for folder in folders if "test" in folder.rpartition("/")[2]),
        *(f"*/{pattern}" for pattern in values("python_files") if pattern not in ("*.py", "__init__.py")),
    ]
