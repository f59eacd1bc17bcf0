"""What went into a piece of set-up, so that its result can be used again for as long as all of that is the same.

That is every file and variable that it or any import read, and every module that was loaded, test files aside. Of a
module, the bodies of functions that had not been called are left out. So an edit within a view keeps the result.
Every other statement counts, even in a module of forms, since a class may register itself where a migration looks.
"""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from hashlib import blake2b
from typing import Any

from .idle_code import (
    moved_lines,
    outermost_functions,
    span_of,
    taken_from,
    words_in,
    words_in_use,
)

_FILES = ("read", "loaded", "outside")
_LARGEST = 1 << 20


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=8).hexdigest()


def _bytes_of(file: str) -> bytes:
    with suppress(OSError), open(file, "rb") as opened:
        return opened.read()
    return b""


def _value(entry: str, root: str) -> str | None:
    """None for an entry that is not about an input."""
    kind, _, name = entry.partition(" ")
    if kind == "variable":
        return _digest(repr(os.environ.get(name)).encode())
    if kind == "variables":
        return _digest(repr(sorted(item for item in os.environ.items() if item[0].startswith(name))).encode())
    if kind not in (*_FILES, "sought", "measured", "listed"):
        return None
    if not os.path.exists(file := os.path.join(root, name)) or kind == "sought":
        return str(os.path.exists(file))
    if os.path.isdir(file):
        return _digest(repr(sorted(set(os.listdir(file)) - {"__pycache__"})).encode())
    status = os.stat(file)
    is_readable = os.path.isfile(file) and status.st_size <= _LARGEST
    return _digest(_bytes_of(file)) if is_readable else f"{status.st_size} {status.st_mtime_ns}"


def _needed_elsewhere(manifest: dict[str, Any], path: str, new: bytes) -> set[str]:
    """The names that other files take from this one. One that has gone, as in a rename, counts only if it was used."""
    others: dict[str, bytes] = {name: text for name, text in manifest["sources"].items() if name != path}
    taken = taken_from(path, others.values())
    unused = (taken & words_in(manifest["sources"][path])) - words_in(new)
    for name, source in others.items():
        if not any(word.encode() in source for word in unused):
            continue
        if (
            f"ran {name}" in manifest["used"]
        ):  # Only the set-up imports it, so even an idle import must still work.
            unused -= words_in(source)
        else:
            unused -= words_in_use(source, manifest["called"].get(name, set()))
    return taken - unused


def _calls(entries: Iterable[str]) -> dict[str, set[int]]:
    found: dict[str, set[int]] = {}
    for _, line, path in (entry.split(" ", 2) for entry in entries if entry.startswith("call ")):
        found.setdefault(path, set()).add(int(line))
    return found


def _test_files(recorder: Any) -> set[str]:
    units = (unit.partition(" ") for unit in recorder.outside_tests)
    return {path for kind, _, path in units if kind == "collection" and "test" in path.rpartition("/")[2]}


def _loaded_for_tests(recorder: Any) -> set[str]:
    """The test files, and the modules that they were the first to import. Which these are differs from run to run."""
    files = _test_files(recorder)
    entries = (entry for path in files for entry in recorder.outside_tests[f"collection {path}"])
    return files.union(entry.removeprefix("ran ") for entry in entries if entry.startswith("ran "))


def files_of(recorder: Any, modules: Iterable[str]) -> set[str]:
    """Of those modules that are the workspace's."""
    spaces = (getattr(sys.modules.get(name), "__dict__", {}) for name in modules)
    return {path for names in spaces if (path := recorder.paths.of(str(names.get("__file__") or "<>")))}


def describe(recorder: Any, used: set[str], declaring: set[str]) -> dict[str, Any]:
    """`used` is the footprint of the set-up. The `declaring` files count even if they hold tests."""
    root: str = recorder.paths.root
    earlier = set[str]().union(*recorder.outside_tests.values())
    paths: set[str] = (
        (files_of(recorder, list(sys.modules)) - _test_files(recorder)) | declaring | _calls(used).keys()
    )
    values = {entry: _value(entry, root) for entry in used | earlier}
    return {
        "used": used,
        "called": _calls(used | earlier),
        "sources": {path: _bytes_of(os.path.join(root, path)) for path in paths},
        "values": {entry: value for entry, value in values.items() if value is not None},
    }


def footprint_now(recorder: Any, manifest: dict[str, Any]) -> set[str] | None:
    """What the set-up would use if it ran again, or None if it might do otherwise."""
    root: str = recorder.paths.root
    sources: dict[str, bytes] = manifest["sources"]
    if not files_of(recorder, list(sys.modules)) - _loaded_for_tests(recorder) <= sources.keys():
        return None
    if any(_value(entry, root) != value for entry, value in manifest["values"].items()):
        return None
    footprint, calls = set(manifest["used"]), _calls(manifest["used"])
    for path, old in sources.items():
        if (new := _bytes_of(os.path.join(root, path))) != old:
            elsewhere = _needed_elsewhere(manifest, path, new)
            if (moved := moved_lines(old, new, manifest["called"].get(path, set()), elsewhere)) is None:
                return None
            footprint -= {f"call {line} {path}" for line in calls.get(path, ())}
            footprint |= {f"call {moved.get(line, line)} {path}" for line in calls.get(path, ())}
    return footprint


def runs_any_of(footprint: set[str], root: str, wanted: dict[str, set[int] | None]) -> bool:
    """Whether the set-up imports one of these files, or calls a function with one of its lines. None is for all."""
    calls = _calls(footprint)
    for path, lines in wanted.items():
        if f"ran {path}" in footprint or (path in calls and lines is None):
            return True
        if path in calls:
            spans = map(span_of, outermost_functions(ast.parse(_bytes_of(os.path.join(root, path)))))
            if any(calls[path].intersection(span) and set(span) & (lines or set()) for span in spans):
                return True
    return False
