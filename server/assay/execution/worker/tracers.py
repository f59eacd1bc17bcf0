"""Sharing Python's one trace function with a coverage tool, before Python 3.12."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

Tracer = Callable[[FrameType, str, Any], Any]


def _both(ours: Any, theirs: Any) -> Any:
    """The trace function of one frame."""
    if not (ours and theirs):
        return ours or theirs

    def trace(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal ours, theirs
        theirs = theirs(frame, event, argument) or theirs
        ours = ours(frame, event, argument) or ours
        return trace

    return trace


class Tracing:
    """Installs a trace function for this thread and new ones, beside any that is there."""

    def __init__(self, ours: Tracer) -> None:
        self._ours = ours
        self._main: Any = sys.gettrace()
        self._for_threads: Any = vars(threading).get("_trace_hook")
        self._thread = threading.local()
        self._thread.theirs = self._main
        self._installed: Tracer = self._share if self._main else ours
        threading.settrace(self._installed)
        sys.settrace(self._installed)

    def _share(self, frame: FrameType, event: str, argument: Any) -> Any:
        other = getattr(self._thread, "theirs", self._for_threads)
        theirs = other and other(frame, event, argument)
        # coverage.py installs itself again whenever it is called, and makes a new tracer for each thread.
        if (current := sys.gettrace()) is not self._installed:
            self._thread.theirs = current
            sys.settrace(self._installed)
        return _both(self._ours(frame, event, argument), theirs)

    def leave_thread(self) -> None:
        """Stop tracing this thread, unless another tracer has taken it over meanwhile."""
        if sys.gettrace() is self._installed:
            sys.settrace(getattr(self._thread, "theirs", None))

    @property
    def is_shared(self) -> bool:
        return self._main is not None

    def remove(self) -> bool:
        """Returns whether it was still tracing this thread."""
        tracing = sys.gettrace() is self._installed
        self.leave_thread()
        if vars(threading).get("_trace_hook") is self._installed:
            threading.settrace(self._for_threads)
        return tracing


def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """For work that makes many calls, and none of the project's."""

    def call(*arguments: Any, **options: Any) -> Any:
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            return function(*arguments, **options)
        finally:
            sys.settrace(tracer)

    return call
