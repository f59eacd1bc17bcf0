"""Reading settings. Later wins: defaults, the user's file, `[tool.assay]`, the editor, `ASSAY_*`, flags."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError
from pydantic.alias_generators import to_snake

from assay.core.errors import InputError
from assay.core.settings import WORKSPACE_MAY_SET, Settings
from assay.workspace.folders import config_file

Layer = tuple[str, Mapping[str, object], bool]
"""Where the values are from, the values, and whether the user wrote them rather than the workspace."""


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        data = file.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line, reason = error.object.count(b"\n", 0, error.start) + 1, "It is not saved as UTF-8"
    except tomllib.TOMLDecodeError as error:
        reason, _, place = str(error).rpartition(" (at ")
        line = int(found[1]) if (found := re.match(r"line (\d+)", place)) else _unfinished_line(data)
    raise InputError(f"Cannot read {file}, line {line}: {reason}. Correct the file and try again.")


def _unfinished_line(data: bytes) -> int:
    """Where the string or list begins that is still open at the end of the file. All before it parses."""
    lines = data.decode("utf-8-sig").split("\n")
    for count in reversed(range(len(lines))):
        with suppress(tomllib.TOMLDecodeError):
            tomllib.loads("\n".join([*lines[:count], ""]))
            return count + 1
    return 1


def _workspace_layers(folders: list[Path], notices: list[str]) -> Iterator[Layer]:
    for folder in dict.fromkeys(folders):
        file = folder / "pyproject.toml"
        content = _read_toml(file)
        if "assay" in content:
            notices.append(f"The table [assay] in {file} is ignored. Name it [tool.assay].")
        tools = content.get("tool")
        table: object = cast("dict[str, object]", tools).get("assay", {}) if isinstance(tools, dict) else {}
        if not isinstance(table, dict):
            raise InputError(f"tool.assay in {file} must be a table, as in [tool.assay].")
        yield f"[tool.assay] of {file}", cast("dict[str, object]", table), False


def _unknown(key: str, name: str, origin: str) -> str:
    close = get_close_matches(name, Settings.model_fields, 1)
    meant = close and (f"ASSAY_{close[0].upper()}" if key.startswith("ASSAY_") else close[0])
    hint = f"Did you mean {meant}?" if meant else "docs/reference.md lists the settings."
    return f"The unknown setting {key} in {origin} is ignored. {hint}"


def load_settings(
    folders: list[Path],
    editor: Mapping[str, object] | None = None,
    flags: Mapping[str, object] | None = None,
) -> tuple[Settings, list[str]]:
    """The settings, and a notice for each that was ignored. `folders` may hold a pyproject.toml each.

    Keys may be in snake case, kebab case or camel case. None and "" mean unset.
    """
    notices: list[str] = []
    layers: list[Layer] = [
        (str(config_file()), _read_toml(config_file()), True),
        *_workspace_layers(folders, notices),
        ("the editor's settings", editor or {}, True),
        ("the environment", {k: v for k, v in os.environ.items() if k.startswith("ASSAY_")}, True),
        ("the command line", flags or {}, True),
    ]
    values: dict[str, object] = {}
    origins: dict[str, str] = {}
    for origin, layer, by_user in layers:
        for key, value in layer.items():
            name = to_snake(key.removeprefix("ASSAY_"))
            if name not in Settings.model_fields:
                notices.append(_unknown(key, name, origin))
            elif not by_user and name not in WORKSPACE_MAY_SET:
                notices.append(
                    f"The setting {key} in {origin} is ignored: a workspace may not choose it. "
                    f"Put it in {config_file()}, or set ASSAY_{name.upper()}."
                )
            elif value not in (None, ""):
                values[name], origins[name] = value, f"{key} in {origin}"
    if isinstance(home := values.get("home"), str):
        if (expanded := os.path.expanduser(home)).startswith("~"):
            raise InputError(
                f"The setting {origins['home']} names no user's home: {home}. Did you mean ~/{home[1:]}?"
            )
        values["home"] = Path(os.path.realpath(expanded))
    try:
        return Settings.model_validate(values), notices
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(
            f"The setting {origins[str(problem['loc'][0])]} cannot be {problem['input']!r}: {reason}."
        ) from None
