"""Whose code a file is: the project's, the test runner's, an installed library's or Python's own."""

from __future__ import annotations

import os
import re
import sys
from types import FrameType

from . import LIB
from .failures import relative

PROJECT, TOOL, LIBRARY = "project", "tool", "library"

_WORKER = os.path.dirname(__file__) + os.sep
_STANDARD = (os.path.dirname(os.__file__) + os.sep, _WORKER, "<frozen")
_INSTALLED = re.compile(r"[/\\](site|dist)-packages([/\\]|$)")
LENT = os.path.join(LIB, "lent")
"""The folder of Assay's pytest, for a Python that has none."""
_IMPORTERS = ("_frozen_importlib", "importlib._bootstrap")
_RUNNERS = frozenset({"pytest", "_pytest", "pluggy", "iniconfig", "pytest_cov", "coverage", "hypothesis"})
_get_frame = sys._getframe  # pyright: ignore[reportPrivateUsage]


def is_installed(file: str) -> bool:
    return _INSTALLED.search(file) is not None


def is_standard(file: str) -> bool:
    """Whether a file belongs to the standard library or to the worker."""
    return (file + os.sep).startswith(_STANDARD) and not is_installed(file)


def is_runner(module: str) -> bool:
    """Whether a module is part of the test runner. A project may have a `coverage` of its own, or be `pluggy`."""
    package = module.partition(".")[0]
    if package not in _RUNNERS:
        return False
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return is_installed(file) or file.startswith(LENT)


def acting_for(frame: FrameType | None = None) -> str:
    """For whom the standard library is at work: the owner of the nearest frame that is not its own."""
    frame = frame or _get_frame(1)
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(_IMPORTERS) or is_runner(module):
            return TOOL
        file = frame.f_code.co_filename
        if module.endswith(".failures") and is_standard(file):
            return TOOL  # The worker is describing a failure, or resolving a path.
        if module == "doctest" and frame.f_code.co_name != "_load_testfile":
            return TOOL  # doctest opens a module only to number its lines.
        if not is_standard(file):
            return LIBRARY if is_installed(file) else PROJECT
        frame = frame.f_back
    return TOOL


class Paths:
    """The workspace's names for files."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._known: dict[str, str | None] = {}

    def of(self, file: str) -> str | None:
        """None for a file outside the workspace, or installed in it. The root itself is "."."""
        if file in self._known:
            return self._known[file]
        path = None
        if not (is_installed(file) or is_standard(file)):
            path = "." if os.path.abspath(file) == self.root else relative(file, self.root)
        if os.path.isabs(file):
            self._known[file] = path
        return path
