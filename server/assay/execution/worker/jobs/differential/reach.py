"""Which of an edit's statements run on the inputs that were compared."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from types import FrameType
from typing import Any

from ...plans import Collected
from .replay import Observer, prepare
from .subject import Subject

_processor = time.process_time  # Bound now, because tests may freeze time.


@cache
def _real(file: str) -> str:
    return os.path.normcase(os.path.realpath(file))


def run(_collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    """Each of `wanted` is a path and some lines, any one of which will do."""
    subject = Subject(root, job["unit"])
    prepare()
    observer = Observer(subject, job["shared"])
    left = {
        index: (_real(os.path.join(root, *path.split("/"))), set(lines))
        for index, (path, lines) in enumerate(job["wanted"])
    }
    ran: dict[str, set[int]] = {file: set() for file, _ in left.values()}

    def trace(frame: FrameType, event: str, _argument: object) -> Any:
        lines = ran.get(_real(frame.f_code.co_filename))
        if lines is not None and event == "line":
            lines.add(frame.f_lineno)
        return None if lines is None else trace

    send("ready")
    end = _processor() + job["budget"]
    threading.settrace(trace)
    for given in job["inputs"]:
        sys.settrace(trace)
        observer.observe(given, given["seconds"])
        sys.settrace(None)
        reached = [index for index, (file, lines) in left.items() if lines & ran[file]]
        left = {index: place for index, place in left.items() if index not in reached}
        if reached:
            send("reached", indices=reached)
        if not left or _processor() > end:
            break
