"""What a test used: the functions that it called, and the files and variables that it read.

An entry is `call LINE PATH` (line 0 for code outside functions), `read PATH`, `variable NAME`, `wrote FILE`,
or `anything` where the test did work that cannot be followed.
"""

from __future__ import annotations

import linecache
import os
import re
import sys
from _thread import get_ident
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from .failures import relative

ANYTHING = "anything"
IS_FUNCTION = 0x1  # CO_OPTIMIZED, which module and class bodies lack.
HOOKS: dict[str, Callable[..., None]] = {}
"""By audit event. The one audit hook calls them, since each hook slows the whole interpreter."""

_LIBRARY = (os.path.dirname(os.__file__) + os.sep, os.path.dirname(__file__) + os.sep, "<frozen")
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")
_TOOLS = re.compile(r"_frozen_importlib|importlib\._bootstrap|_pytest|pytest_cov|coverage|doctest$")
_ASKS_THE_SYSTEM = re.compile(r"platform$|ctypes\.util$|uuid$")
_THROWAWAY = re.compile(r"^/(dev|proc)/|__pycache__|\.hypothesis|[/\\]pytest-\d+[/\\]test")
_WRITING = os.O_WRONLY | os.O_RDWR
_get_frame = sys._getframe  # pyright: ignore[reportPrivateUsage]


def _is_done_for(modules: re.Pattern[str]) -> bool:
    """Whether the standard library is at work for one of these, and not for the project."""
    frame: FrameType | None = _get_frame(1)
    while frame:
        if modules.match(str(frame.f_globals.get("__name__"))):
            # doctest opens a module only to number its lines, but a file of examples to run them.
            return frame.f_code.co_name != "_load_testfile"
        file = frame.f_code.co_filename
        if not file.startswith(_LIBRARY) or _INSTALLED.search(file):
            return False
        frame = frame.f_back
    return modules is _TOOLS


def _name(path: Any) -> str:
    return os.fsdecode(path) if isinstance(path, (str, bytes)) or hasattr(path, "__fspath__") else ""


def _is_watched_python(program: Any, arguments: Any, variables: Any) -> bool:
    """Whether it is a Python that will start by watching itself."""
    if not isinstance(arguments, (list, tuple)) or "_ASSAY_WATCH" not in (variables or os.environ):
        return False
    words: list[str] = [*map(_name, arguments)]  # pyright: ignore[reportUnknownArgumentType]
    name = _name(program) or words[0]
    if re.fullmatch(r"python[\d.]*(\.exe)?", os.path.basename(name)):
        return not any(re.match(r"-[a-zA-Z]*[ISE]", word) for word in words[1:4])
    script = os.path.join(os.path.dirname(sys.executable), name)
    if not os.path.isfile(script):
        return False
    with open(script, "rb") as file:
        return bool(re.match(rb"#!.*python[\d.]*\s*$", file.readline(500)))


class Footprint:
    """Only the first test runs a shared fixture, an import or a cached read, so later tests inherit those."""

    def __init__(self, root: str, tell: Callable[[str], None], forget: Callable[[], None]) -> None:
        """`tell` hears of each new entry. `forget` has the tracer report calls again that it already has."""
        self._root, self._tell, self._forget = root, tell, forget
        self._paths: dict[str, str | None] = {}
        self._used: set[str] = set()
        self._for_file: set[str] = set()
        self._kept: set[str] = set()
        self._into = self._used
        self._import: tuple[FrameType, int] | None = None
        self._file = ""
        self.active = False

    def install(self) -> None:
        spawns = {"subprocess.Popen": self._popen, "os.posix_spawn": self._spawn, "os.exec": self._spawn}
        others = dict.fromkeys(("os.system", "os.spawn", "os.startfile"), self._unfollowed)
        files = {"open": self._open, "sqlite3.connect": self._connect, "os.rename": self._rename}
        hooks = {**spawns, **others, **files, "os.mkdir": self._wrote, "os.fork": self._fork}
        HOOKS.update({event: self._guarded(hook) for event, hook in hooks.items()})
        kind: Any = type(os.environ)
        read, note = kind.__getitem__, self._guarded(self._variable)

        def __getitem__(variables: Any, key: Any) -> Any:
            note(key)
            return read(variables, key)

        kind.__getitem__ = __getitem__
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        """A fork may serve later tests, so it must report even what its parent has seen."""
        for entries in (self._used, self._for_file, self._kept):
            entries.clear()
        self._forget()

    def _guarded(self, hook: Callable[..., None]) -> Callable[..., None]:
        def guarded(*arguments: Any) -> None:
            try:
                if self.active:
                    hook(*arguments)
            except Exception:  # noqa: BLE001 - The test may have patched `os`, and must not fail for this.
                self.add(ANYTHING)

        return guarded

    def _path(self, file: str) -> str | None:
        if _INSTALLED.search(file) or file.startswith(_LIBRARY):
            return None
        if not os.path.isabs(file):
            return relative(file, self._root)
        if file not in self._paths:
            self._paths[file] = relative(file, self._root)
        return self._paths[file]

    def _is_importing(self) -> bool:
        if self._import and self._import[1] == get_ident():
            frame: FrameType | None = _get_frame(1)
            while frame and frame is not self._import[0]:
                frame = frame.f_back
            self._import = self._import if frame else None
        return self._import is not None

    def add(self, entry: str) -> None:
        into = self._kept if self._is_importing() else self._into
        if entry not in into:
            into.add(entry)
            self._tell(entry)

    def called(self, code: CodeType, frame: FrameType) -> bool:
        """Returns whether calls in that file are of any interest."""
        file = code.co_filename
        if (path := self._path(file)) is None:
            # A package that is installed from a folder of its own can change between runs.
            if os.path.isabs(file) and not (_INSTALLED.search(file) or file.startswith(_LIBRARY)):
                self.add(f"call 0 {file}")
                return True
            return False
        if code.co_name == "<module>" and not self._is_importing():
            self._import = frame, get_ident()
            self._forget()
        line = code.co_firstlineno if code.co_flags & IS_FUNCTION else 0
        self.add(f"call {line} {path}" if path.endswith(".py") else f"read {path}")
        return True

    def _open(self, file: Any, _mode: Any = None, flags: int = 0) -> None:
        name = _name(file)
        if flags & _WRITING:
            self._wrote(name)
        path = name and not flags & os.O_WRONLY and "__pycache__" not in name and self._path(name)
        if path and not (path.endswith(".py") and _is_done_for(_TOOLS)):
            self.add(f"read {path}")

    def _connect(self, file: Any) -> None:
        self._open(_name(file).removeprefix("file:").partition("?")[0], flags=os.O_RDWR)

    def _rename(self, source: Any, target: Any, *_: object) -> None:
        self._open(source)
        self._wrote(target)

    def _wrote(self, file: Any, *_: object) -> None:
        name = _name(file) and os.path.abspath(_name(file))
        if name and not _THROWAWAY.search(name) and not _is_done_for(_TOOLS):
            self.add(f"wrote {name}")

    def _variable(self, key: Any) -> None:
        entry = f"variable {os.fsdecode(key)}"
        if entry not in self._into and not _is_done_for(_TOOLS):
            self.add(entry)

    def _unfollowed(self, *_: object) -> None:
        if not _is_done_for(_ASKS_THE_SYSTEM):
            self.add(ANYTHING)

    def _fork(self) -> None:
        if "_ASSAY_WATCH" not in os.environ:  # As during collection.
            self._unfollowed()

    def _popen(self, program: Any, arguments: Any, _folder: Any, variables: Any) -> None:
        self._spawn(program, arguments, variables)

    def _spawn(self, program: Any, arguments: Any, variables: Any) -> None:
        if not _is_watched_python(program, arguments, variables):
            self._unfollowed()

    @contextmanager
    def shared(self, by_all: bool) -> Generator[None]:
        """What is used meanwhile counts for every later test, or for those of this file."""
        before = self._into
        self._into = self._kept if by_all or before is self._kept else self._for_file
        self._forget()
        try:
            yield
        finally:
            self._into = before

    def begin(self, test: str) -> None:
        if (file := test.partition("::")[0]) != self._file:
            self._file = file
            self._for_file.clear()
        for name in [name for name in linecache.cache if name.startswith(self._root)]:
            del linecache.cache[name]  # Or a test would read source without opening it.

    def take(self, others: Iterable[str] = (), lasting: Iterable[str] = ()) -> tuple[set[str], set[str]]:
        """What was used since the last time, and what of it every later test inherits.

        `others` come from child processes, and `lasting` from those that are still running.
        """
        used, kept = {*self._used.copy(), *self._for_file, *others}, {*self._kept.copy(), *lasting}
        self._used.clear()
        self._kept.clear()
        self._import = None
        read = (entry for entry in used if entry.startswith("read ") and not entry.endswith(".py"))
        return used | kept, kept.union(read)
