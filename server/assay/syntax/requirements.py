"""What a project's files say that it needs installed."""

import ast
import re
import tomllib
from collections.abc import Iterable
from configparser import ConfigParser, Error
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from assay.syntax.symbols import parse


@dataclass(frozen=True)
class Declared:
    groups: dict[str, list[Requirement]] = field(default_factory=dict[str, list[Requirement]])
    """By extra or group. "" has what is always needed."""
    locked: dict[str, set[str]] = field(default_factory=dict[str, set[str]])
    entry_points: object = None


def _requirements(lines: Iterable[object]) -> list[Requirement]:
    found: list[Requirement] = []
    for line in lines:
        with suppress(InvalidRequirement):  # Options, paths and included groups are passed over.
            found.append(Requirement(re.split(r"\s+(?:#|--|\\)|^#", str(line).strip())[0]))
    return found


def _of_poetry(name: str, wanted: Any) -> str:
    """Of a caret or a tilde, only the lower bound is kept."""
    version = str(wanted["version"] if "version" in wanted else wanted if isinstance(wanted, str) else "*")
    return name + re.sub(r"^[\^~](?!=)", ">=", re.sub(r"^(?=\d)", "==", version)).strip("*")


def _of_toml(content: dict[str, Any]) -> Declared:
    project, poetry = content.get("project", {}), content.get("tool", {}).get("poetry", {})
    needed = [_of_poetry(*item) for item in poetry.get("dependencies", {}).items() if item[0] != "python"]
    groups = {"": [*project.get("dependencies", []), *needed]}
    groups |= project.get("optional-dependencies", {}) | content.get("dependency-groups", {})
    locked: dict[str, set[str]] = {}
    for package in content.get("package", []) if "project" not in content else ():
        if "version" in package and "editable" not in package.get("source", {}):
            locked.setdefault(canonicalize_name(package["name"]), set()).add(package["version"])
    points = [project.get(key) for key in ("scripts", "gui-scripts", "entry-points")] + [
        poetry.get("scripts")
    ]
    return Declared(
        {name: _requirements(lines) for name, lines in groups.items()},
        locked,
        [*filter(None, points)] or None,
    )


def _of_setup_py(text: str) -> Declared:
    given = {
        node.arg: node.value for node in ast.walk(parse(text) or ast.Pass()) if isinstance(node, ast.keyword)
    }
    lines = (
        n.value for n in ast.walk(given.get("install_requires", ast.Pass())) if isinstance(n, ast.Constant)
    )
    return Declared(
        {"": _requirements(lines)}, entry_points="entry_points" in given and ast.dump(given["entry_points"])
    )


def read_declared(path: str, text: str) -> Declared:
    """Raises ValueError if the file is not in its format."""
    name = path.rpartition("/")[2]
    try:
        if name in ("pyproject.toml", "uv.lock", "poetry.lock", "pdm.lock"):
            return _of_toml(tomllib.loads(text))
        if name == "setup.cfg":
            (parser := ConfigParser(interpolation=None)).read_string(text)
            points = parser.has_section("options.entry_points") and dict(parser["options.entry_points"])
            lines = parser.get("options", "install_requires", fallback="").split("\n")
            return Declared({"": _requirements(lines)}, entry_points=points or None)
    except (Error, TypeError, AttributeError, KeyError) as error:
        raise ValueError(str(error)) from None
    if name == "setup.py":
        return _of_setup_py(text)
    if name.endswith((".txt", ".in")) and name != "MANIFEST.in":
        return Declared(
            {
                "" if name == "requirements.txt" and "doc" not in path else name: _requirements(
                    text.split("\n")
                )
            }
        )
    return Declared()
