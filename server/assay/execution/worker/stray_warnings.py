"""Keeping a test from being blamed for an exception that merely surfaced while it ran.

Python cannot raise an exception that occurs in a finalizer, such as the ResourceWarning of a file that was left open.
pytest turns it into a warning, and where warnings are errors, fails whichever test comes next. For a file that was left
open during collection, that is the first test to run. For an object in a reference cycle, it is the test in which the
garbage collector happens to start. Both depend on which tests were selected, and the test's own result is lost.

So these exceptions are held back, and fail the end of the session, which is compared with the base's as a whole. One
that a test causes at once, or by calling `gc.collect`, still fails that test.
"""

from __future__ import annotations

import gc
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Generator
from contextlib import suppress
from importlib import import_module
from typing import Any

import pytest

from .pytest_session import warnings_are_errors

_PYTESTS_MODULE = "_pytest.unraisableexception"
_VARIES = re.compile(r"'(/|\w:)[^']*'|0x[\da-fA-F]+|\b\d+\b")
"""Temporary paths, addresses, descriptors and ports."""


def _is_pytests(hook: Any) -> bool:
    return getattr(getattr(hook, "func", hook), "__module__", None) == _PYTESTS_MODULE


class StrayWarnings:
    """A pytest plugin."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._held: list[tuple[str, str]] = []
        """Of each exception: the words that pytest's filters see, and what it says."""
        self._displaced: Any = None
        """pytest's hook, while `_hold` stands in for it."""
        self._is_collecting_garbage = False
        self.complaints: list[str] = []
        """Why the session fails, once it has finished."""

    def _hold(self, unraisable: Any) -> None:
        heading, said = unraisable.err_msg or "Exception ignored in", unraisable.exc_type.__name__
        with suppress(Exception):  # A project's __repr__ or __str__ may raise anything.
            said = f"{said}: {unraisable.exc_value}"
            heading = f"{heading}: {unraisable.object!r}"
        self._held.append((f"{heading}\n\n{said}", said))

    def _begin_holding(self) -> bool:
        """A hook of the project's own is left in place."""
        if not _is_pytests(sys.unraisablehook):
            return False
        self._displaced, sys.unraisablehook = sys.unraisablehook, self._hold
        return True

    def _end_holding(self) -> None:
        if sys.unraisablehook == self._hold:
            sys.unraisablehook = self._displaced

    def _around_garbage_collection(self, phase: str, details: dict[str, int]) -> None:
        if phase == "start":
            caller = sys._getframe().f_back  # pyright: ignore[reportPrivateUsage]
            is_asked_for = details["generation"] == 2 and caller and "collect" in caller.f_code.co_names
            self._is_collecting_garbage = not is_asked_for and self._begin_holding()
        elif self._is_collecting_garbage:
            self._end_holding()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self, session: Any) -> Generator[None, Any, None]:
        if warnings_are_errors(session.config):
            gc.callbacks.append(self._around_garbage_collection)
            self._begin_holding()
        yield
        self._end_holding()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        # From 8.4, pytest collects garbage as it ends. What that would find is counted with the rest.
        ends_by_collecting = hasattr(import_module(_PYTESTS_MODULE), "gc_collect_harder")
        if ends_by_collecting and warnings_are_errors(session.config) and self._begin_holding():
            gc.collect()
            self._end_holding()
        errors: Counter[str] = Counter()
        for message, said in self._held[:]:
            try:
                warnings.warn(pytest.PytestUnraisableExceptionWarning(message), stacklevel=1)
            except pytest.PytestUnraisableExceptionWarning:
                errors[_VARIES.sub("...", said.replace(self._root + os.sep, ""))] += 1
        if errors:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            total = f"Warnings are errors, and finalizers raised {sum(errors.values())}:"
            self.complaints = [total, *sorted(errors)]
