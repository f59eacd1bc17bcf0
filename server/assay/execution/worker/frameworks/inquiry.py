"""What a framework is asked about a snapshot, and how it answers."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from ..access_log import Ledger
from ..failures import describe, relative, shortened


class Inquiry:
    def __init__(self, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
        self.root, self._send, self._ledger = root, send, Ledger()
        self.folder = os.path.normpath(os.path.join(root, job["prefix"]))
        self.changed: set[str] = set(job["changed"])
        self.restructured: set[str] = set(job["restructured"])
        """The changed files whose import may now do something else."""
        self.must_apply: bool = job["must_apply"]
        """Try the migrations even if none of them has changed."""
        self._step = ""
        self._lines: dict[str, set[int]] = {}
        self._paths: dict[str, str | None] = {}

    def path_of(self, module: str) -> str | None:
        """The workspace's name for the file of a module that is imported."""
        return relative(getattr(sys.modules.get(module), "__file__", None) or "<>", self.root)

    def problem(self, code: str, key: str, message: str, path: str | None = None) -> None:
        """`key` is the same for the same problem on another snapshot."""
        self._send("problem", code=code, key=key, step=self._step, message=shortened(message), path=path)

    @contextmanager
    def step(self, what: str, needed_by: Callable[[], set[str]]) -> Generator[None]:
        """Reports whether `what` could be done. If not, the changed files that it is `needed_by` are not proven."""
        self._step = what
        self._ledger.begin()
        try:
            yield
        except (Exception, SystemExit) as error:  # noqa: BLE001 - A migration may raise anything.
            cause = error.__context__ if isinstance(error, SystemExit) and error.__context__ else error
            failure = self._ledger.explain({"id": what, "status": "failed", **describe(cause, self.root)})
            self._send("step", what=what, failure=failure, needed_by=sorted(needed_by()))
        else:
            self._send("step", what=what)

    def _trace_line(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "line" and (path := self._paths[frame.f_code.co_filename]):
            self._lines.setdefault(path, set()).add(frame.f_lineno)
        return self._trace_line

    def _trace_call(self, frame: FrameType, *_: object) -> Any:
        if (file := frame.f_code.co_filename) not in self._paths:
            path = relative(file, self.root)
            self._paths[file] = path if path in self.changed else None
        return self._trace_line if self._paths[file] else None

    @contextmanager
    def tracing(self) -> Generator[None]:
        """Notes the lines of changed files that run, unless it ends in an error."""
        before = {path: set(lines) for path, lines in self._lines.items()}
        sys.settrace(self._trace_call)
        try:
            yield
        except BaseException:
            self._lines = before
            raise
        finally:
            sys.settrace(None)

    def applied(self, paths: set[str]) -> None:
        """These changed migrations were applied to a scratch database, with no error."""
        self._send("applied", lines={path: sorted(self._lines.get(path, ())) for path in paths})
