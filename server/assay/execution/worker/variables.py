"""The environment inside the sandbox: noting who asks for a withheld secret, and passing the view on."""

from __future__ import annotations

import os
import sys
from functools import wraps
from typing import Any

from . import LIB, access_log
from .redirect import inside


def _reader(root: str) -> str | None:
    """The file of the workspace on whose behalf a variable is read."""
    frame: Any = sys._getframe(2)  # pyright: ignore[reportPrivateUsage]
    while frame:
        file: str = frame.f_code.co_filename
        if file.endswith(("monkeypatch.py", "mock.py")) or frame.f_code.co_name in ("pop", "setdefault"):
            return None  # It is about to be set, and its old value is only being saved.
        if inside(file, root) and "site-packages" not in file:
            return file
        frame = frame.f_back
    return None


def note_reads(withheld: list[str], root: str) -> None:
    kind: Any = type(os.environ)
    read, names = kind.__getitem__, set(withheld)

    def __getitem__(self: Any, key: Any) -> Any:
        try:
            return read(self, key)
        except KeyError:
            if key in names and (file := _reader(root)):
                by_test = os.path.basename(file).startswith(("test", "conftest")) or file.endswith("_test.py")
                access_log.note("variable of a test" if by_test else "variable", key)
            raise

    if names:
        kind.__getitem__ = __getitem__


def update(changes: dict[str, str | None]) -> None:
    """Follow the user's environment, which may have changed since this process started. None removes a variable."""
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _runs_python(command: Any) -> bool:
    parts: Any = [command] if isinstance(command, (str, bytes)) or hasattr(command, "__fspath__") else command
    program = os.fsdecode(parts[0]) if parts else ""
    folder = os.path.dirname(sys.executable)
    return (
        "python" in program or folder in program or os.path.isfile(os.path.join(folder, program.lstrip("/")))
    )


def pass_view_on() -> None:
    """A Python that is started with an environment of the test's making must still import the candidate."""
    import subprocess

    popen: Any = subprocess.Popen
    start = popen.__init__

    @wraps(start)
    def __init__(self: Any, args: Any, *more: Any, **options: Any) -> None:
        given = options.get("env")
        if given is not None and not hasattr(args, "__next__") and _runs_python(args):
            own = {name: value for name, value in os.environ.items() if name.startswith("_ASSAY_")}
            path = [
                entry
                for entry in str(given.get("PYTHONPATH", "")).split(os.pathsep)
                if entry not in ("", LIB)
            ]
            options["env"] = {**given, **own, "PYTHONPATH": os.pathsep.join([LIB, *path])}
        start(self, args, *more, **options)

    popen.__init__ = __init__
