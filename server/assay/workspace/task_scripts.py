"""The commands that a project keeps for tox, nox, make, just and the task runners of pyproject.toml.

They are only read. A word that depends on something unknown keeps a brace or a dollar sign, and is dropped later.
"""

import ast
import os
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator, Mapping
from configparser import ConfigParser, Error
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from assay.core.secrets import is_withheld

Reader = Callable[[str], str]
"""The text of a file in the project's folder, or nothing."""

_TASK_TABLES = ("hatch.envs.default.scripts", "pdm.scripts", "poe.tasks", "taskipy.tasks", "pixi.tasks")
_SUBSTITUTION = re.compile(r"\{([^{}]*)\}")
_FACTORS = re.compile(r"([\w!,{}.-]+):\s+(.*)")
_MAKE_VARIABLE = re.compile(r"(?m)^(export +)?(\w+) *[:?]*= *(.*)")
_MAKE_RULE = re.compile(r"(?m)^@?([\w-]+)[^:=\n]*:(?!=).*\n((?:[ \t]+.*\n|#.*\n|\n)*)")
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, SyntaxError, RecursionError, Error)


@dataclass(frozen=True)
class Script:
    origin: str
    name: str
    lines: list[str]
    """As a shell would take them."""
    variables: Mapping[str, str] = field(default_factory=dict[str, str])
    folder: str = ""


def _table(content: Any, name: str) -> Any:
    for key in name.split("."):
        content = content.get(key, {})
    return content


def _substitute(text: str, root: str, ini: ConfigParser | None = None) -> str:
    """tox's substitutions, and Hatch's few."""

    def value(found: re.Match[str]) -> str:
        kind, _, rest = found[1].partition(":")
        if reference := re.fullmatch(r"\[(.+)\](\w+)", found[1]):
            return ini.get(reference[1], reference[2], fallback="") if ini else ""
        if kind == "env":
            name, _, default = rest.partition(":")
            given = os.environ.get(name)
            return default if given is None or is_withheld(name, given) else given
        known = {"posargs": rest, "args": rest, "/": os.sep, "": os.pathsep, "envpython": "python"}
        return (known | {"toxinidir": root, "toxroot": root, "root": root}).get(kind.replace("_", ""), "$")

    for _ in range(4):  # They nest.
        text = _SUBSTITUTION.sub(value, text)
    return text


def _assignments(lines: list[str], read: Reader) -> dict[str, str]:
    found: dict[str, str] = {}
    for line in lines:
        for entry in read(line[5:].strip()).splitlines() if line.startswith("file|") else [line]:
            if assigned := re.fullmatch(r"\s*(\w+)\s*=(.*)", entry):
                found[assigned[1]] = assigned[2].strip()
    return found


def _tox_ini(origin: str, text: str, read: Reader, root: str) -> Iterator[Script]:
    parser = ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)

    def lines(section: str, *keys: str) -> list[str]:
        places = [(place, key) for place in (section, "testenv") for key in keys]
        raw = next((parser.get(*place) for place in places if parser.has_option(*place)), "")
        kept: list[str] = []
        for line in filter(None, raw.replace("\\\n", " ").splitlines()):
            # A line for some environments only is not the usual run, unless it only names exceptions.
            if not (factors := _FACTORS.fullmatch(line)) or factors[1].startswith("!"):
                line = factors[2] if factors else line
                kept += _substitute(line, root, parser).splitlines()
        return kept

    for section in sorted(name for name in parser.sections() if name.startswith("testenv")):
        variables = _assignments(lines(section, "setenv", "set_env"), read)
        folder = "".join(lines(section, "changedir", "change_dir"))
        yield Script(
            origin, section.partition(":")[2] or "test", lines(section, "commands"), variables, folder
        )


def _tox_toml(origin: str, tox: Any, root: str) -> Iterator[Script]:
    def words(command: Any) -> Iterator[str]:
        for word in command:
            parts: Any = [word] if isinstance(word, str) else word.get("default", [])
            yield from (_substitute(part, root) for part in parts)

    base = tox.get("env_run_base", {})
    for name, own in [("test", base), *tox.get("env", {}).items()]:
        env = base | own
        with suppress(*_MALFORMED):
            lines = [shlex.join(words(command)) for command in env.get("commands", [])]
            given = env.get("set_env", {}).items()
            variables = {key: _substitute(value, root) for key, value in given if isinstance(value, str)}
            yield Script(origin, name, lines, variables, _substitute(env.get("change_dir", ""), root))


def _tox(read: Reader, root: str) -> Iterator[Script]:
    for name in ("tox.ini", "setup.cfg"):
        if "[testenv" in (text := read(name)):
            yield from _tox_ini(name, text, read, root)
    yield from _tox_toml("tox.toml", tomllib.loads(read("tox.toml")), root)


def _pyproject(read: Reader, root: str) -> Iterator[Script]:
    if not re.search(r"tool\.(tox|hatch\.envs|pdm|poe|taskipy|pixi)", text := read("pyproject.toml")):
        return
    tools = tomllib.loads(text)["tool"]
    if legacy := _table(tools, "tox.legacy_tox_ini"):
        yield from _tox_ini("pyproject.toml", legacy, read, root)
    yield from _tox_toml("pyproject.toml", _table(tools, "tox"), root)
    shared = _table(tools, "hatch.envs.default.env-vars")
    for name, task in (task for table in _TASK_TABLES for task in _table(tools, table).items()):
        match task:
            case {"cmd": command, **rest} | {"shell": command, **rest}:
                given: Any = rest.get("env", {})
                lines = [command if isinstance(command, str) else shlex.join(command)]
            case [*commands]:
                given, lines = shared, [str(command) for command in commands]
            case _:
                given, lines = shared, [str(task)]
        variables = {key: _substitute(str(value), root) for key, value in given.items()}
        yield Script("pyproject.toml", name, [_substitute(line, root) for line in lines], variables)


def _make(read: Reader, root: str) -> Iterator[Script]:
    for origin in ("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile"):
        text = read(origin).replace("\\\n", " ") + "\n"
        defined = _MAKE_VARIABLE.findall(text)
        values = {"PYTHON": "python", "CURDIR": root, "PWD": root, "shell pwd": root}
        values |= {name: value.partition(" #")[0].strip().strip("\"'") for _, name, value in defined}

        def expand(line: str, values: dict[str, str] = values) -> str:
            for _ in range(4):
                line = re.sub(
                    r"\$[({]([^(){}]*)[)}]|\{\{ *(\w+) *\}\}",
                    lambda found: values.get(name := found[1] or found[2] or "", "$" * (" " in name)),
                    line,
                )
            return line

        exported = {name: expand(values[name]) for export, name, _ in defined if export}
        for name, recipe in _MAKE_RULE.findall(text):
            yield Script(
                origin, name, [expand(line.lstrip("@-+ \t")) for line in recipe.splitlines()], exported
            )


def _nox(read: Reader, _root: str) -> Iterator[Script]:
    def text(node: ast.expr | None) -> str:
        return str(node.value) if isinstance(node, ast.Constant) else "$"

    for session in ast.parse(read("noxfile.py")).body:
        if isinstance(session, ast.FunctionDef):
            lines: list[str] = []
            for call in (node for node in ast.walk(session) if isinstance(node, ast.Call)):
                if isinstance(call.func, ast.Attribute) and call.func.attr == "run":
                    given = (
                        k.value for k in call.keywords if k.arg == "env" and isinstance(k.value, ast.Dict)
                    )
                    pairs = (pair for env in given for pair in zip(env.keys, env.values, strict=True))
                    words = (text(word) for word in call.args if not isinstance(word, ast.Starred))
                    lines.append(
                        shlex.join([*(f"{text(key)}={text(value)}" for key, value in pairs), *words])
                    )
            yield Script("noxfile.py", session.name, lines)


def find_scripts(read: Reader, root: str) -> Iterator[Script]:
    """`root` is where the project's folder is, for the tests. A file that is malformed gives nothing."""
    for source in (_tox, _pyproject, _make, _nox):
        with suppress(*_MALFORMED):
            yield from source(read, root)
