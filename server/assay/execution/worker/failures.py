"""Turning an exception into a short message and the workspace's lines of its traceback."""

from __future__ import annotations

import linecache
import os
import re
import sys
import traceback
from itertools import islice
from typing import Any

_MAX_MESSAGE = 2000
_MAX_FRAMES = 30
_MAX_VALUE, _MAX_ITEMS = 200, 6
_BRACKETS = {list: "[{}]", tuple: "({})", set: "{{{}}}", dict: "{{{}}}"}


class Timeout(BaseException):
    """Not an Exception, so that the code under test does not swallow it."""


def relative(file: str, root: str) -> str | None:
    """The workspace's name for a file; None for one outside it, or installed in it."""
    if file.startswith("<"):
        return None
    full = os.path.realpath(file)
    if not full.startswith(root + os.sep) or f"{os.sep}site-packages{os.sep}" in full:
        return None
    return full[len(root) + 1 :].replace(os.sep, "/")


def shortened(message: str) -> str:
    """The cut is marked, so that the start of a secret can be known for one."""
    return message if len(message) <= _MAX_MESSAGE else f"{message[:_MAX_MESSAGE]}..."


def _frames(error: BaseException, root: str) -> list[tuple[str, int, str, str]]:
    places = [(f.f_code.co_filename, n, f.f_code.co_name) for f, n in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 1, "<module>"))
    frames = [
        (path, line or 1, function, linecache.getline(file, line or 1).strip())
        for file, line, function in dict.fromkeys(places)
        if (path := relative(file, root))
    ]
    return frames[-_MAX_FRAMES:]


def _shown(value: Any, depth: int = 2) -> str:
    """Plain data only, since another `__repr__` is the project's code and may do anything."""
    kind: Any = type(value)  # pyright: ignore[reportUnknownVariableType]
    if kind in (str, bytes):
        return repr(value[:_MAX_VALUE])
    if kind in (bool, float, type(None)) or (kind is int and value.bit_length() < _MAX_VALUE):
        return repr(value)
    if kind not in _BRACKETS or not depth:
        return f"<{kind.__name__}>"
    entries: Any = value.items() if kind is dict else zip(value)
    parts = [": ".join(_shown(part, depth - 1) for part in entry) for entry in islice(entries, _MAX_ITEMS)]
    if len(value) > _MAX_ITEMS:
        parts.append("...")
    return _BRACKETS[kind].format(", ".join(parts))


def _values(error: BaseException, root: str) -> list[str]:
    """The variables on the workspace's last line of the traceback."""
    for frame, line in reversed([*traceback.walk_tb(error.__traceback__)]):
        if relative(file := frame.f_code.co_filename, root):
            code = re.sub(r"(['\"]).*?\1|#.*", "", linecache.getline(file, line or 1))
            names, known = dict.fromkeys(re.findall(r"(?<![.\w])\w+", code)), frame.f_locals
            shown = ((name, _shown(known[name])) for name in names if name in known)
            return [
                f"{name} = {text if len(text) <= _MAX_VALUE else text[:_MAX_VALUE] + '...'}"
                for name, text in shown
                if not text.startswith("<")
            ][:_MAX_ITEMS]
    return []


def _summary(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:  # noqa: BLE001 - A project's __str__ may raise anything.
        text = ""
    if isinstance(error, AssertionError) and text.startswith("assert "):
        return re.sub(r"\n\s*Use -v+ to (get more diff|get the full diff|show)", "", text)
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _files(error: Any) -> list[tuple[int, str]]:
    """The files that the system refused, in this error and those behind it."""
    found: list[tuple[int, str]] = []
    for _ in range(10):
        if isinstance(error, OSError) and error.errno and isinstance(error.filename, (str, os.PathLike)):
            found.append((error.errno, str(error.filename)))  # pyright: ignore[reportUnknownMemberType, reportUnknownArgumentType]
        if (error := error.__cause__ or error.__context__) is None:
            break
    return found


def _missing(error: BaseException) -> str | None:
    """A module that is not installed. A wrong name within a package that is there is a mistake in the code."""
    name = error.name if isinstance(error, ModuleNotFoundError) else None
    top = sys.modules.get((name or "").partition(".")[0])
    return name if getattr(top, "__file__", None) is None else None


def _broken_package(error: BaseException) -> str | None:
    """The installed package whose own import raised, through no call from the workspace."""
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    places = [(code.co_filename, code.co_name) for code in codes if not code.co_filename.startswith("<")]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, "<module>"))
    elif not isinstance(error, ImportError):
        return None
    file, function = places[-1] if places else ("", "")
    installed = re.search(r"(?:site|dist)-packages[/\\](\w+)", file)
    return installed[1] if installed and function == "<module>" else None


def describe(error: Any, root: str) -> dict[str, Any]:
    doctest: Any = sys.modules.get("doctest")
    error = (
        getattr(error, "failures", [error])[0] if error.__class__.__module__ == "_pytest.doctest" else error
    )
    if doctest and isinstance(error, doctest.DocTestFailure):
        want, got = error.example.want.strip() or "nothing", error.got.strip() or "nothing"
        message = f"{error.example.source.strip()} should give {want}, but gave {got}"
        return {"message": shortened(message), "frames": []}
    prefix = ""
    if doctest and isinstance(error, doctest.UnexpectedException):
        prefix, error = f"{error.example.source.strip()} raised ", error.exc_info[1]
    if error.__class__.__name__ in ("CollectError", "ConftestImportFailure"):
        error = error.__cause__ or error.__context__ or error
    message = (prefix + _summary(error)).replace(root + os.sep, "")
    return {
        "message": shortened(message),
        "frames": _frames(error, root),
        "values": [] if message.startswith("assert ") else _values(error, root),
        "missing": _missing(error),
        "broken": _broken_package(error),
        "files": _files(error),
    }
