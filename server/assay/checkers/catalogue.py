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

Scope = Literal["file", "interface", "project"]
"""Where an edit can cause a finding: in its own file; in the file's importers too, if it changes what they
see of it; or anywhere, and the tool then checks all its files."""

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


def glob_pattern(glob: str, star: str = "[^/]*") -> str:
    """A regular expression for it."""
    parts = {"**/": "(.*/)?", "**": ".*", "*": star, "?": "[^/]"}

    def translate(part: re.Match[str]) -> str:
        if part[0].startswith("{") and len(part[0]) > 1:
            return f"({'|'.join(glob_pattern(one, star) for one in part[0][1:-1].split(','))})"
        if part[0].startswith("[") and len(part[0]) > 1:
            return part[0].replace("[!", "[^")
        return parts.get(part[0], re.escape(part[0]))

    return re.sub(r"\*\*/?|\{[^{}]*\}|\[[^\]]+\]|.", translate, glob)


def _in_globs(globs: list[str], path: str) -> bool:
    """Whether one of them names the file, or a folder above it."""
    globs = [str(PurePosixPath(glob.removeprefix("$MYPY_CONFIG_FILE_DIR/"))) for glob in globs]
    return any(glob == "." or searches(f"^{glob_pattern(glob)}(/.*)?$", path) for glob in globs)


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
    return not any(searches(f"(?x){one}" if "\n" in one else one, f"/{path}") for one in patterns if one)


def _black_takes_named(options: Options, path: str) -> bool:
    return _black_takes({"force_exclude": options.get("force_exclude", "")}, path)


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
class CheckerTool:
    name: str
    """Its first word is the program, and the package that has it."""
    kind: Kind
    scope: Scope
    configs: tuple[str, ...] = ()
    """Each is a file, or `file:section`, in the order in which the tool looks."""
    hooks: tuple[str, ...] = ()
    """Its ids in .pre-commit-config.yaml."""
    arguments: tuple[str, ...] = ()
    """`{python}` stands for the project's interpreter, and `{cache}` for a folder that only this run uses."""
    pattern: str = rf"{_PLACE}:? (?P<message>.+)"
    """A finding. It may also have the groups `rule` and `warning`."""
    statuses: Container[int] = (0, 1)
    """The exit statuses with which it has done its work."""
    takes: Callable[[Options, str], bool] = lambda _options, _path: True
    """Its own exclusions, which most tools do not apply to a file that is named on the command line."""
    takes_named: Callable[[Options, str], bool] = lambda _options, _path: True
    """The exclusions that hold even then, where the tool cannot be left to apply them."""
    declares: tuple[str, ...] | None = None
    """The options that say which files it is for. Without them, its users seldom mean it for their tests."""


_PYRIGHT = ("pyrightconfig.json", "pyproject.toml:tool.pyright")

TOOLS = {
    tool.name: tool
    for tool in (
        CheckerTool(
            "ruff",
            "lint",
            "file",
            (".ruff.toml", "ruff.toml", "pyproject.toml:tool.ruff"),
            ("ruff", "ruff-check"),
            takes=_ruff_takes,
        ),
        CheckerTool(
            "ruff format",
            "format",
            "file",
            (".ruff.toml:format", "ruff.toml:format", "pyproject.toml:tool.ruff.format"),
            ("ruff-format",),
            ("format", "--no-cache"),
        ),
        CheckerTool(
            "black",
            "format",
            "file",
            ("pyproject.toml:tool.black",),
            ("black", "black-jupyter"),
            ("--workers=1",),
            takes=_black_takes,
            takes_named=_black_takes_named,
        ),
        CheckerTool(
            "flake8",
            "lint",
            "file",
            ("setup.cfg:flake8", "tox.ini:flake8", ".flake8", "pyproject.toml:tool.flake8"),
            ("flake8",),
            ("--format=default", "--jobs=1"),
            rf"{_PLACE}: (?P<rule>[A-Z]+\d+) (?P<message>.+)",
            takes=_flake8_takes,
        ),
        CheckerTool(
            "pylint",
            "types",
            "project",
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
        CheckerTool(
            "mypy",
            "types",
            "interface",
            ("mypy.ini", ".mypy.ini", "pyproject.toml:tool.mypy", "setup.cfg:mypy"),
            ("mypy",),
            ("--python-executable={python}", "--no-pretty", "--no-color-output", "--cache-dir={cache}"),
            rf"{_PLACE}(:\d+:\d+)?: error: (?P<message>.+?)(  \[(?P<rule>[\w-]+)\])?",
            takes=_mypy_takes,
            declares=("files", "packages", "modules"),
        ),
        CheckerTool(
            "basedpyright",
            "types",
            "interface",
            ("pyproject.toml:tool.basedpyright",),
            ("basedpyright",),
            takes=_pyright_takes,
            takes_named=_pyright_takes,
        ),
        CheckerTool(
            "pyright",
            "types",
            "interface",
            _PYRIGHT,
            ("pyright",),
            takes=_pyright_takes,
            takes_named=_pyright_takes,
        ),
        CheckerTool(
            "ty",
            "types",
            "project",
            ("ty.toml", "pyproject.toml:tool.ty"),
            ("ty", "ty-check"),
            ("check", "--python={python}", "--output-format=concise", "--color=never"),
            rf"{_PLACE}: (error|(?P<warning>warning))\[(?P<rule>[\w-]+)\]:? (?P<message>.+)",
        ),
        CheckerTool(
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
