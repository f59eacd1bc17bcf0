"""Where a project's pytest configuration says that its tests are."""

import tomllib
from configparser import ConfigParser, Error
from contextlib import suppress
from pathlib import Path
from typing import Any

from assay.workspace.project import Project

_SECTIONS = {"pytest.ini": "pytest", "pyproject.toml": "", "tox.ini": "pytest", "setup.cfg": "tool:pytest"}


def pytest_options(name: str, text: str) -> dict[str, Any]:
    """What a file of this name tells pytest."""
    with suppress(ValueError, KeyError, TypeError, Error):
        if name == "pyproject.toml" and "pytest" in text:
            table = dict(tomllib.loads(text)["tool"]["pytest"])
            return table | dict(table.get("ini_options", {}))
        parser = ConfigParser(interpolation=None)
        parser.read_string(text if name in _SECTIONS else "")
        return dict(parser[_SECTIONS[name]])
    return {}


def _options(file: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return pytest_options(file.name, file.read_text(encoding="utf-8-sig"))
    return {}


def test_patterns(project: Project) -> list[str]:
    """What takes in the product's own modules too, for their doctests or inline tests, says nothing."""
    options = next(filter(None, (_options(project.folder / name) for name in _SECTIONS)), dict[str, Any]())

    def values(name: str) -> list[str]:
        value: Any = options.get(name, [])
        return value.split() if isinstance(value, str) else [str(part) for part in value]

    folders = [folder.removeprefix("./").rstrip("/") for folder in values("testpaths")]
    return [
        *(f"/{project.prefix}{folder}/*" for folder in folders if "test" in folder.rpartition("/")[2]),
        *(f"*/{pattern}" for pattern in values("python_files") if pattern not in ("*.py", "__init__.py")),
    ]
