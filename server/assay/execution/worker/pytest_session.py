"""What a pytest session judges beyond its single tests, and its last words."""

from __future__ import annotations

import gc
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dis import get_instructions
from typing import Any

from .failures import relative

_CLOSING_HOOKS = ("sessionfinish", "terminal_summary", "unconfigure", "runtestloop")
_SETS_STATUS = frozenset({"exitstatus", "testsfailed", "exit", "_exit"})
_DECORATION = re.compile(r"^[=_!-]{2,}|^[.sxXFEu, ]*\[ *\d+(%|/\d+)\]$|\bin \d+\.\d+s\b")
_MOST_LINES, _MOST_CHARACTERS = 12, 4000
_MOST_CAPTURED = 1 << 16


def set_options(options: Any, **values: object) -> None:
    for name, value in values.items():
        setattr(options, name, value)


def judges(config: Any, root: str) -> Iterator[str]:
    """The hooks that can fail a session in which every test passed."""
    for name in _CLOSING_HOOKS:
        for hook in getattr(config.hook, f"pytest_{name}").get_hookimpls():
            code = getattr(hook.function, "__code__", None)
            package = (getattr(hook.function, "__module__", None) or "").partition(".")[0]
            if code is None or package in ("_pytest", "pytest_cov", __package__):
                continue
            sets_status = not _SETS_STATUS.isdisjoint(code.co_names)
            if path := relative(code.co_filename, root):
                raises = any(step.opname == "RAISE_VARARGS" for step in get_instructions(code))
                if name == "sessionfinish" or sets_status or raises or "fail" in code.co_names:
                    yield f"pytest_{name} in {path}"
            elif sets_status:
                yield f"the plugin {package}"


def warnings_are_errors(config: Any) -> bool:
    """Then what the last garbage collection finds, such as a file left open, fails the session."""
    filters = [*sys.warnoptions, *(getattr(config.option, "pythonwarnings", None) or ())]
    with suppress(ValueError):  # The warnings plugin is off.
        filters += config.getini("filterwarnings")
    return any(entry.strip().startswith("e") for entry in filters)


def limit_capture(config: Any) -> None:
    """Capture is the project's own, since code can tell. A flood is just not read back into memory."""
    capture = config.pluginmanager.get_plugin("capturemanager")
    if capture is None:
        return
    read = capture.read_global_capture

    def read_start() -> Any:
        for stream in (capture._global_capturing.out, capture._global_capturing.err):
            with suppress(AttributeError, OSError, ValueError):
                if stream.tmpfile.tell() > _MOST_CAPTURED:
                    os.ftruncate(stream.tmpfile.fileno(), _MOST_CAPTURED)
        return read()

    capture.read_global_capture = read_start


def prepare_to_end(session: Any) -> None:
    """Single tests have been reported, so they are kept out of the exit status and the last words."""
    config = session.config
    session.testsfailed = 0
    set_options(config.option, tbstyle="no", disable_warnings=True, durations=None)
    if reporter := config.pluginmanager.get_plugin("terminalreporter"):
        reporter.reportchars = ""
        reporter.ensure_newline()
    if coverage := config.pluginmanager.get_plugin("_cov"):
        coverage.cov_controller.cov_report = {}
    if not warnings_are_errors(config):
        gc.freeze()  # pytest collects garbage as it ends, which would copy every page of a fork.


class Tail:
    """Keeps the end of what is written to a stream, which is where pytest says why it stopped."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.text = ""

    def write(self, text: str) -> int:
        written = self._stream.write(text)
        self.text = (self.text + text[-_MOST_CHARACTERS:])[-_MOST_CHARACTERS:]
        return written

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def lines(self) -> list[str]:
        whole = self.text.splitlines()
        if len(self.text) == _MOST_CHARACTERS:  # The first line may have been cut.
            del whole[0]
        lines = (re.sub(r"\x1b\[[\d;]*m", "", line).strip() for line in whole)
        return [line for line in lines if line and not _DECORATION.search(line)][-_MOST_LINES:]
