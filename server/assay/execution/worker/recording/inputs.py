"""What code takes from outside its own process: files, folders, variables, modules by name, and other programs."""

from __future__ import annotations

import os
import re
import sys
from _thread import get_ident
from collections.abc import Callable, Iterable
from functools import partial, wraps
from importlib import import_module
from operator import attrgetter
from types import FrameType, FunctionType
from typing import Any

from ..ownership import LIBRARY, PROJECT, TOOL, Paths, acting_for, is_installed, is_standard
from . import surfaces
from .audit import HOOKS
from .inotify import FileActivity
from .prefixes import prefix_at
from .sink import ANYTHING, Sink

_KINDS_OF_READ = {PROJECT: "read", LIBRARY: "loaded", TOOL: "configured"}
_WRITING = os.O_WRONLY | os.O_RDWR
_NO_INPUT = re.compile(r"^/(dev|proc|sys)/|__pycache__|\.hypothesis|\.pytest_cache")
_ASKS_THE_SYSTEM = ("platform", "ctypes.util", "uuid")
"""These run a program only to learn something about the machine."""
_MEASURES = ("stat", "lstat", "getsize", "getmtime", "noted")
"""These tell more of a file than that it is there. The last is what a direct call of `os.stat` enters."""
_FINDS_PACKAGES = ("importlib.metadata",)
_IMPORT_FOR_TESTS = ("unittest.mock", "unittest.loader", f"{__name__.partition('.')[0]}.with_unittest")
_SAYS_WHAT_IT_READS = "django.conf"
"""`frameworks/django_settings.py` sees to that."""
_VARIABLES, _encode_name = vars(os.environ)["_data"], vars(os.environ)["encodekey"]
"""Reading them in this way is not heard as a read."""
_get_frame = sys._getframe  # pyright: ignore[reportPrivateUsage]


def _name(path: Any) -> str:
    return os.fsdecode(path) if isinstance(path, (str, bytes)) or hasattr(path, "__fspath__") else ""


def _is_recorded_python(program: Any, arguments: Any, variables: Any) -> bool:
    """Whether the program is a Python that will start by recording itself."""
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


def _is_called_from(modules: tuple[str, ...]) -> bool:
    frame = _get_frame(1)
    while frame and is_standard(frame.f_code.co_filename):
        if frame.f_globals.get("__name__") in modules:
            return True
        frame = frame.f_back
    return False


def _asked_of_python() -> FrameType:
    """The frame of the standard library's function, or of the worker's, that other code has called."""
    frame = _get_frame(1)
    while frame.f_back and is_standard(frame.f_back.f_code.co_filename):
        frame = frame.f_back
    return frame


def _is_a_view(frame: FrameType) -> bool:
    """Whether it is a loop over a mapping's keys, values or items."""
    return frame.f_code.co_name == "__iter__" and frame.f_globals.get("__name__") == "collections.abc"


def _direct_user(called: FrameType) -> FrameType | None:
    """The frame that uses the mapping or a view of it, unless that goes through some function of Python's."""
    return called.f_back if _is_a_view(called) or called.f_code.co_name == "noted" else None


def _instruction_of(called: FrameType) -> object:
    """The bytecode instruction that is using the variables. `dict(os.environ)` lists and reads them in a single one."""
    user = _direct_user(called) or called.f_back
    return user and (user.f_code, user.f_lasti)


class InputRecorder:
    def __init__(
        self, sink: Sink, paths: Paths, throwaway: tuple[str, ...], is_importing: Callable[[], bool]
    ) -> None:
        """Files in the `throwaway` folders were made by the run itself, so they are no input."""
        self._sink, self._paths, self._throwaway = sink, paths, throwaway
        self._is_importing = is_importing
        self._environment = paths.of(sys.prefix)
        self._seen_by_python: set[str] = set()
        self._in_hook: set[int] = set()
        """The threads that are in a hook. What a hook itself looks at is no input."""
        self.active = True
        self.sees_native = False
        """Whether inotify reports the files that native code and other programs open."""
        self.started: str | None = None
        """`python` or `program`, if a process was started since `note_activity`."""
        self._given = dict(_VARIABLES)
        """The variables before any code of the project has set one."""
        self._going_through: object = None
        """The instruction that last went through the variables."""
        self.written: set[str] = set()
        """The full names of files that were written or removed."""

    def _add(self, entry: str) -> None:
        self._sink.calls[entry] = None

    def install(self) -> None:
        hooks = {
            **dict.fromkeys(("os.posix_spawn", "os.exec"), self._spawn),
            **dict.fromkeys(("os.system", "os.spawn", "os.startfile"), self._program),
            **dict.fromkeys(("os.listdir", "os.scandir"), self._list),
            **dict.fromkeys(("os.mkdir", "os.remove", "os.rmdir", "os.truncate"), self._write),
            "subprocess.Popen": self._popen,
            "os.fork": self._fork,
            "open": self._open,
            "sqlite3.connect": self._connect,
            "os.rename": self._rename,
        }
        HOOKS.update({event: self._guarded(hook) for event, hook in hooks.items()})
        # These have no audit event.
        self._before(type(os.environ), "__getitem__", self._variable)
        self._before(type(os.environ), "__iter__", self._every_variable)
        if not surfaces.listen(self._surface):
            self._add(surfaces.UNSEEN)
        for name in ("stat", "lstat", "access"):
            self._before(os, name, self._seek)
        if accessor := getattr(import_module("pathlib"), "_NormalAccessor", None):  # Before Python 3.11.
            accessor.stat = staticmethod(os.stat)
        self._before(sys.modules["_frozen_importlib"], "_sanity_check", self._import_by_name)
        sys.meta_path.append(_LastFinder(self._guarded(self._missing)))  # pyright: ignore[reportArgumentType]

    def _before(self, owner: Any, name: str, hook: Callable[..., None]) -> None:
        original, note = getattr(owner, name), self._guarded(hook)

        @wraps(original)
        def noted(*arguments: Any, **options: Any) -> Any:
            note(*arguments)
            return original(*arguments, **options)

        setattr(owner, name, wraps(original)(_Unbound(noted)) if owner is os else noted)
        for functions in (
            os.supports_fd,
            os.supports_dir_fd,
            os.supports_follow_symlinks,
            os.supports_effective_ids,
        ):
            if original in functions:
                functions.add(getattr(owner, name))

    def _guarded(self, hook: Callable[..., None]) -> Callable[..., None]:
        def guarded(*arguments: Any) -> None:
            if not self.active or (thread := get_ident()) in self._in_hook:
                return
            self._in_hook.add(thread)
            try:
                hook(*arguments)
            except Exception:  # noqa: BLE001 - The test may have patched `os`, and must not fail for this.
                self._add(ANYTHING)
            finally:
                self._in_hook.discard(thread)

        return guarded

    def note_outside(self, file: str) -> None:
        """A file outside the workspace, such as one of an editable library."""
        full = os.path.abspath(file)
        if not (is_installed(full) or is_standard(full) or full.startswith(self._throwaway)):
            self._add(f"outside {full}")

    def _open(self, file: Any, _mode: Any = None, flags: int = 0) -> None:
        name = _name(file)
        if not name or _NO_INPUT.search(name):
            return
        if flags & _WRITING:
            self._write(name)
        if (path := self._paths.of(name)) is not None:
            self._seen_by_python.add(path)
        if flags & os.O_WRONLY or is_installed(name) or is_standard(name):
            return
        reader = acting_for()
        if path is None:
            if reader != TOOL and os.path.isabs(name):
                self.note_outside(name)
        elif not path.endswith(".py"):
            self._add(f"{_KINDS_OF_READ[reader]} {path}")
        elif reader != TOOL:
            self._add(f"read {path}")

    def _connect(self, file: Any) -> None:
        name = _name(file).removeprefix("file:").partition("?")[0]
        if name and ":memory:" not in name and "mode=memory" not in _name(file):
            self._open(name, flags=os.O_RDWR)

    def _rename(self, source: Any, target: Any, *_: object) -> None:
        self._open(source, flags=os.O_RDWR)
        self._write(target)

    def _write(self, file: Any, *_: object) -> None:
        if (name := _name(file)) and not _NO_INPUT.search(name) and acting_for() != TOOL:
            self.written.add(os.path.abspath(name))

    def _seek(self, file: Any = None, *_: object) -> None:
        name = _name(file)
        may_be_own = name.startswith(self._paths.root) or not os.path.isabs(name)
        path = self._paths.of(name) if name and may_be_own and acting_for() != TOOL else None
        # Resolving an installed file's path looks at each folder above it, and the environment may lie anywhere.
        if path and not (self._environment and f"{path}/".startswith(f"{self._environment}/")):
            self._add(f"sought {path}")
            if _asked_of_python().f_code.co_name in _MEASURES:
                self._add(f"measured {path}")

    def _list(self, folder: Any) -> None:
        name = "." if folder is None else _name(folder)
        # Looking for packages lists every folder on the path, whose other files are nothing to it.
        if name and acting_for() != TOOL and not _is_called_from(_FINDS_PACKAGES):
            if path := self._paths.of(name):
                self._add(f"listed {path}")
            else:
                self.note_outside(name)

    def _variable(self, _variables: Any, key: Any) -> None:
        entry = f"variable {os.fsdecode(key)}"
        if entry not in self._sink.calls and acting_for() != TOOL:
            # Copying them reads each value, as does a loop over the items. `_every_variable` has recorded that.
            called = _asked_of_python()
            if not _is_a_view(called) and _instruction_of(called) != self._going_through:
                self._add(entry)
            if self._is_importing() and self._is_overridden(os.fsdecode(key)):
                self._add(f"overridden {os.fsdecode(key)}")

    def _is_overridden(self, name: str) -> bool:
        return _VARIABLES.get(key := _encode_name(name)) != self._given.get(key)

    def accept_variables(self, names: Iterable[str]) -> None:
        """These have changed in the user's environment, and not by the project's doing."""
        self._given.update({key: _VARIABLES.get(key) for key in map(_encode_name, names)})

    def _every_variable(self, _variables: Any) -> None:
        """Code that goes through them all would also notice a new one."""
        if acting_for() != TOOL:
            called = _asked_of_python()  # A loop over the mapping itself enters the hook's wrapper.
            loop = _direct_user(called)
            prefix = prefix_at(loop.f_code.co_filename, loop.f_lineno) if loop else ""
            self._going_through = _instruction_of(called)
            self._add(f"variables {prefix}" if prefix else "variables")

    def _surface(self, function: FunctionType) -> None:
        code = function.__code__
        if self.active and (path := self._paths.of(code.co_filename)) and acting_for() != TOOL:
            self._add(f"surface {code.co_firstlineno} {path}")

    def _import_by_name(self, name: Any, package: Any, level: int) -> None:
        """Whoever calls `import_module` may then read any name of the module, as Django reads its settings."""
        caller = _get_frame(1)
        while caller and (is_standard(caller.f_code.co_filename)):
            if caller.f_globals.get("__name__") in _IMPORT_FOR_TESTS:
                return
            caller = caller.f_back
        parent = package.rsplit(".", level - 1)[0] if level else ""
        module, reader = f"{parent}.{name}".strip("."), acting_for(caller)
        if reader == PROJECT:
            self._add(f"inspected {module}")
        elif reader == LIBRARY:
            self._add(f"handed {module}")
            if caller and caller.f_globals.get("__name__") != _SAYS_WHAT_IT_READS:
                self._add(f"handed {module}::*")

    def _missing(self, name: str) -> None:
        self._add(f"missing {name.rpartition('.')[2]}")

    def _program(self, *_: object) -> None:
        if not _is_called_from(_ASKS_THE_SYSTEM):
            self.started = "program"
            self._add("program" if self.sees_native else ANYTHING)

    def _fork(self) -> None:
        self.started = self.started or "python"

    def _popen(self, program: Any, arguments: Any, _folder: Any, variables: Any) -> None:
        self._spawn(program, arguments, variables)

    def _spawn(self, program: Any, arguments: Any, variables: Any) -> None:
        self._fork() if _is_recorded_python(program, arguments, variables) else self._program()

    def note_activity(self, activity: FileActivity | None, is_final: bool = True) -> None:
        """Add what inotify saw, and Python's own hooks did not."""
        started, self.started = self.started, None if is_final else self.started
        by_python, self._seen_by_python = self._seen_by_python, set()
        if activity is None:
            return
        self.written.update(os.path.join(self._paths.root, path) for path in activity.changed)
        if activity.overflowed:
            self._add(ANYTHING)
        for path in activity.opened - by_python - activity.changed:
            if path.startswith(".git/"):
                self._add(ANYTHING)
            elif started == "program" or not path.endswith(".py"):
                # A child process ends, but a native library may keep what it read for later tests.
                self._add(f"{'read' if started else 'loaded'} {path}")
        if started == "program":
            for folder in activity.scanned:
                self._add(f"scanned {folder}")


class _Unbound(partial):  # pyright: ignore[reportMissingTypeArgument]
    """Like the built-in function that it replaces, it can be pickled and never becomes a method."""

    def __get__(self, *_: object) -> Any:
        return self

    def __reduce__(self) -> Any:
        return attrgetter(vars(self)["__name__"]), (_OsModule(),)


class _OsModule:
    """A module cannot be pickled, but this is unpickled as one."""

    def __reduce__(self) -> Any:
        return import_module, ("os",)


class _LastFinder:
    """Python asks it only for modules that no other finder has."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note

    def find_spec(self, name: str, *_: object) -> None:
        self._note(name)
