"""The tools that Assay knows: where each is configured, how it is run and read, and what it leaves out.

A tool that prints a finding to a line needs only a row in TOOLS.
"""

import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any, Literal, cast

Kind = Literal["lint", "format", "types"]
"""Linters and formatters run before the tests. Type checkers, and whatever is as slow, run beside them."""

Scope = Literal["file", "interface", "importers", "project"]
"""Where an edit can cause a finding: in its own file; in the file's importers too, if it changes what they
see of it, or whatever it changes; or anywhere, and the tool then picks its own files."""

Options = Mapping[str, Any]
"""A tool's section of its configuration file, with `_` for `-` in the keys."""

_PLACE = r"(?P<path>([A-Za-z]:)?[^\s:][^:]*):(?P<line>\d+)(:(?P<column>\d+))?"


def values(options: Options, *keys: str, separator: str = r"[,\s]+") -> list[str]:
    """The items of these options, whether each is a list or a text."""
    found: list[object] = []
    for value in (options.get(key) or "" for key in keys):
        found += cast("list[object]", value) if isinstance(value, list) else re.split(separator, str(value))
    return [text for item in found if (text := str(item).strip())]


def searches(pattern: str, path: str) -> bool:
    try:
        return bool(re.search(pattern, path))
    except re.error:
        return False  # The tool itself will say what is wrong with it.


def _lineage(path: str) -> list[PurePosixPath]:
    return [PurePosixPath(path), *PurePosixPath(path).parents[:-1]]


def _in_globs(globs: list[str], path: str) -> bool:
    """Whether one of them names the file, or a folder above it."""
    parts = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    for glob in (str(PurePosixPath(glob.removeprefix("$MYPY_CONFIG_FILE_DIR/"))) for glob in globs):
        pattern = re.sub(r"\*\*/?|.", lambda part: parts.get(part[0], re.escape(part[0])), glob)
        if glob == "." or re.fullmatch(f"{pattern}(/.*)?", path):
            return True
    return False


def _ruff_takes(options: Options, path: str) -> bool:
    """It applies its exclusions itself."""
    globs = [glob.replace("**/", "*") for glob in values(options, "include", "extend_include")]
    return "include" not in options or any(fnmatchcase(path, glob) for glob in globs)


def _flake8_takes(options: Options, path: str) -> bool:
    globs = [str(PurePosixPath(glob)) for glob in values(options, "exclude", "extend_exclude")]
    names = (name for place in _lineage(path) for name in (place.name, str(place)))
    return path.endswith(".py") and not any(fnmatchcase(name, glob) for name in names for glob in globs)


def _pylint_takes(options: Options, path: str) -> bool:
    return path.endswith(".py") and not any(
        place.name in values(options, "ignore")
        or any(searches(f"^(?:{one})", place.name) for one in values(options, "ignore_patterns"))
        or any(searches(f"^(?:{one})", str(place)) for one in values(options, "ignore_paths"))
        for place in _lineage(path)
    )


def _black_takes(options: Options, path: str) -> bool:
    patterns = (str(options.get(key, "")) for key in ("exclude", "extend_exclude", "force_exclude"))
    return not any(searches("(?x)" * ("\n" in one) + one, f"/{path}") for one in patterns if one)


def _mypy_takes(options: Options, path: str) -> bool:
    modules = (name.replace(".", "/") for name in values(options, "packages", "modules"))
    globs = [*values(options, "files"), *(f"**/{name}{end}" for name in modules for end in ("", ".py*"))]
    excluded = any(searches(one, path) for one in values(options, "exclude", separator=r"\0"))
    return not excluded and (not globs or _in_globs(globs, path))


def _pyright_takes(options: Options, path: str) -> bool:
    excluded = values(options, "exclude") or ["**/node_modules", "**/.*"]
    included = _in_globs(values(options, "include") or ["."], path)
    return included and not _in_globs([*excluded, *values(options, "ignore")], path)


@dataclass(frozen=True)
class Tool:
    name: str
    """Its first word is the program, and the package that has it."""
    kind: Kind
    scope: Scope
    configs: tuple[str, ...] = ()
    """Each is a file, or `file:section`, in the order in which the tool looks."""
    hooks: tuple[str, ...] = ()
    """Its ids in .pre-commit-config.yaml."""
    arguments: tuple[str, ...] = ()
    """`{python}` stands for the project's interpreter."""
    pattern: str = rf"{_PLACE}:? (?P<message>.+)"
    """A finding. It may also have the groups `rule` and `warning`."""
    statuses: Container[int] = (0, 1)
    """The exit statuses with which it has done its work."""
    takes: Callable[[Options, str], bool] = lambda _options, _path: True
    """Its own exclusions, which most tools do not apply to a file that is named on the command line."""
    declares: tuple[str, ...] | None = None
    """The options that say which files it is for. Without them, its users seldom mean it for their tests."""


_PYRIGHT = ("pyrightconfig.json", "pyproject.toml:tool.pyright")

TOOLS = {
    tool.name: tool
    for tool in (
        Tool(
            "ruff",
            "lint",
            "file",
            (".ruff.toml", "ruff.toml", "pyproject.toml:tool.ruff"),
            ("ruff", "ruff-check"),
            takes=_ruff_takes,
        ),
        Tool(
            "ruff format",
            "format",
            "file",
            (".ruff.toml:format", "ruff.toml:format", "pyproject.toml:tool.ruff.format"),
            ("ruff-format",),
            ("format", "--no-cache", "--force-exclude"),
        ),
        Tool(
            "black",
            "format",
            "file",
            ("pyproject.toml:tool.black",),
            ("black", "black-jupyter"),
            ("--workers=1",),
            takes=_black_takes,
        ),
        Tool(
            "flake8",
            "lint",
            "file",
            ("setup.cfg:flake8", "tox.ini:flake8", ".flake8", "pyproject.toml:tool.flake8"),
            ("flake8",),
            ("--format=default", "--jobs=1"),
            rf"{_PLACE}: (?P<rule>[A-Z]+\d+) (?P<message>.+)",
            takes=_flake8_takes,
        ),
        Tool(
            "pylint",
            "types",
            "importers",
            (
                *("pylintrc", ".pylintrc", "pylintrc.toml:tool.pylint", ".pylintrc.toml:tool.pylint"),
                *("pyproject.toml:tool.pylint", "setup.cfg:pylint", "tox.ini:pylint"),
            ),
            ("pylint",),
            ("--output-format=text", "--msg-template={path}:{line}: {symbol} {msg}", "--persistent=n"),
            rf"{_PLACE}: (?P<rule>[a-z0-9-]+) (?P<message>.+)",
            range(0, 32, 2),
            _pylint_takes,
            declares=(),
        ),
        Tool(
            "mypy",
            "types",
            "interface",
            ("mypy.ini", ".mypy.ini", "pyproject.toml:tool.mypy", "setup.cfg:mypy"),
            ("mypy",),
            ("--python-executable={python}", "--no-pretty", "--no-color-output", "--cache-dir=.mypy_cache"),
            rf"{_PLACE}(:\d+:\d+)?: error: (?P<message>.+?)(  \[(?P<rule>[\w-]+)\])?",
            takes=_mypy_takes,
            declares=("files", "packages", "modules"),
        ),
        Tool(
            "basedpyright",
            "types",
            "interface",
            ("pyproject.toml:tool.basedpyright",),
            ("basedpyright",),
            takes=_pyright_takes,
        ),
        Tool("pyright", "types", "interface", _PYRIGHT, ("pyright",), takes=_pyright_takes),
        Tool(
            "ty",
            "types",
            "project",
            ("ty.toml", "pyproject.toml:tool.ty"),
            ("ty", "ty-check"),
            ("check", "--python={python}", "--output-format=concise", "--color=never"),
            rf"{_PLACE}: (error|(?P<warning>warning))\[(?P<rule>[\w-]+)\]:? (?P<message>.+)",
        ),
        Tool(
            "pyrefly",
            "types",
            "project",
            ("pyrefly.toml", "pyproject.toml:tool.pyrefly"),
            ("pyrefly", "pyrefly-check", "pyrefly-typecheck-system", "pyrefly-typecheck-specific-version"),
            ("check", "--python-interpreter-path={python}", "--output-format=min-text", "--color=never"),
            rf" ?(ERROR|(?P<warning>WARN)) {_PLACE}[\d:-]*: (?P<message>.+) \[(?P<rule>[\w-]+)\]",
        ),
    )
}
