"""Reporting on tests that the project's own command runs, in each Python that the command starts.

Nothing here decides what runs. Each process appends its events to a file of its own in the folder that `FOLDER`
names: a `result` for each test,
`outside` for the watched lines that ran at any other time, and `files` for what it read.
"""

from __future__ import annotations

import atexit
import json
import os
import sys
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

from . import thresholds
from .access_log import Ledger
from .failures import describe, relative
from .recording.recorder import Recorder

FOLDER = "_ASSAY_ATTACH"
_TEST = "_ASSAY_TEST"
"""Tells a child process which test started it. Tests that such a process runs are no tests of the project."""

# Bound now, because tests may patch these modules.
_open, _write, _close, _getpid, _dumps, _clock = (
    os.open,
    os.write,
    os.close,
    os.getpid,
    json.dumps,
    time.monotonic,
)

reporter: Reporter


class Reporter:
    def __init__(self, folder: str) -> None:
        with open(os.path.join(folder, "wanted")) as file:
            setup = json.load(file)
        self.root: str = setup["root"]
        self._folder, self.ledger = folder, Ledger()
        self._parent = os.environ.get(_TEST)
        self.busy = self._parent is not None
        """A test is running, here or in a process above."""
        self.recorder = Recorder(setup, only_lines=True)
        atexit.register(self._tell_outside)
        atexit.register(self._tell_files)

    def tell(self, event: str, **fields: object) -> None:
        with suppress(OSError):
            file = _open(f"{self._folder}/{_getpid()}.events", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            _write(file, f"{_dumps({'event': event, **fields})}\n".encode())
            _close(file)

    def _tell_files(self) -> None:
        """A child of a test leaves the notes to the process above, whose test they may explain."""
        if self._parent is None:
            self.tell("files", read=self.ledger.files_read())

    def _tell_outside(self) -> None:
        if seen := self.recorder.take_lines():
            self.tell("outside", seen=seen, test=self._parent)

    def resume(self) -> None:
        """Report what has run since the last test."""
        if not self.busy:
            self._tell_outside()

    @contextmanager
    def running(self, test: str, line: int) -> Generator[dict[str, Any]]:
        """The caller fills in how the test fared."""
        self.resume()
        result: dict[str, Any] = {"status": "failed", "message": "it did not finish"}
        self.busy, os.environ[_TEST], began = True, test, _clock()
        try:
            yield result
        finally:
            seen, self.busy = self.recorder.take_lines(), False
            os.environ.pop(_TEST, None)
            explained = self.ledger.explain(result)
            self.tell("result", **explained, id=test, line=line, seen=seen, seconds=_clock() - began)


class _Listening:
    """Stands between a test and unittest's result."""

    def __init__(self, result: Any, fared: dict[str, Any]) -> None:
        vars(self).update(_result=result, _fared=fared)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._result, name, value)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._result, name)
        if not name.startswith("add") or name == "addDuration":
            return found

        def listen(test: Any, *details: Any) -> Any:
            self._note(name, details[-1] if details else None)
            return found(test, *details)

        return listen

    def _note(self, name: str, detail: Any) -> None:
        fared: dict[str, Any] = self._fared
        if fared["status"] == "failed":
            return
        if name in ("addError", "addFailure", "addSubTest") and detail:
            fared.update(status="failed", **describe(detail[1], reporter.root))
        elif name == "addUnexpectedSuccess":
            fared.update(status="failed", message="it was expected to fail, but passed")
        elif name in ("addSuccess", "addSubTest"):
            fared.update(status="passed", message="")
        elif fared["status"] != "passed":
            fared["message"] = str(detail) if name == "addSkip" else "expected to fail"


def _name_of(case: Any) -> tuple[str, int]:
    """The id that a warm worker would give it, and its line."""
    kind: Any = type(case)  # pyright: ignore[reportUnknownVariableType]
    method: str = case._testMethodName
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    if path := relative(file, reporter.root):
        code = getattr(getattr(kind, method, None), "__code__", None)
        return f"{path}::{kind.__name__}::{method}", code.co_firstlineno if code else 1
    examples = getattr(case, "_dt_test", None)
    path = relative(getattr(examples, "filename", None) or "<none>", reporter.root)
    return f"{path or kind.__module__}::{case.id()}", 1


def _listen_to_unittest(module: Any) -> None:
    run = module.TestCase.run

    def run_and_report(case: Any, result: Any = None) -> Any:
        if reporter.busy or result is None:
            return run(case, result)
        with reporter.running(*_name_of(case)) as fared:
            fared.update(status="skipped", message="it was not run")
            run(case, _Listening(result, fared))
        return result

    module.TestCase.run = run_and_report


def _listen_to_pytest(module: Any) -> None:
    # PYTEST_PLUGINS would do, but the tests' own child processes would inherit it.
    module.default_plugins += (f"{__package__}.attached_pytest",)


class _AfterImport:
    """A finder that finds nothing itself, and calls a function with a module once that is loaded."""

    def __init__(self, actions: dict[str, Callable[[Any], None]]) -> None:
        self._actions = actions

    def find_spec(self, name: str, *_: object) -> Any:
        if not (action := self._actions.pop(name, None)):
            return None
        spec: Any = find_spec(name)
        if spec:
            load = spec.loader.exec_module

            def load_and_act(module: Any) -> None:
                load(module)
                action(module)

            spec.loader.exec_module = load_and_act
        return spec


def start() -> None:
    global reporter
    reporter = Reporter(os.environ[FOLDER])
    actions: dict[str, Callable[[Any], None]] = {"coverage.sqldata": thresholds.leave_out_worker}
    if not reporter.busy:
        actions.update({"unittest.case": _listen_to_unittest, "_pytest.config": _listen_to_pytest})
    actions["_pytest.assertion.rewrite"] = reporter.recorder.compiler.take_over_pytest
    for name in actions.keys() & sys.modules.keys():  # A .pth file may have started coverage.py already.
        actions.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, _AfterImport(actions))
