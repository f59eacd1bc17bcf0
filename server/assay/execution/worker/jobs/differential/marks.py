"""How the marked parts of a function came out. `testing/differential/demands.py` puts in the marks."""

from __future__ import annotations

import sys
from contextlib import suppress
from types import ModuleType
from typing import Any


def _outcomes(value: Any) -> set[bool]:
    """A comparison of arrays has an outcome for each element."""
    if getattr(value.__class__, "__array_priority__", None) is not None and (
        numpy := sys.modules.get("numpy")
    ):
        return {bool(element) for element in numpy.unique(numpy.asarray(value, dtype=bool))}
    return {bool(value)}


def _is_unchanged(operand: Any, result: Any) -> bool:
    if type(operand) is not type(result):
        return False
    if hasattr(result.__class__, "equals"):  # A data frame's `==` refuses other labels, and is false for NaN.
        return bool(result.equals(operand))
    if getattr(operand, "shape", None) != getattr(result, "shape", None):
        return False
    return operand is result or False not in _outcomes(operand == result)


class MarkLog:
    def __init__(self, module: ModuleType) -> None:
        self._seen: set[tuple[int, str]] = set()
        self._left: dict[int, object] = {}
        vars(module).update(
            __assay_truth__=self._truth,
            __assay_left__=self._on_left,
            __assay_equal__=self._on_right,
            __assay_changed__=self._on_result,
        )

    def _truth(self, number: int, value: Any) -> Any:
        with suppress(Exception):
            self._seen.update((number, "true" if outcome else "false") for outcome in _outcomes(value))
        return value

    def _on_left(self, number: int, value: Any) -> Any:
        self._left[number] = value
        return value

    def _on_right(self, number: int, value: Any) -> Any:
        with suppress(Exception):
            if True in _outcomes(self._left[number] == value):
                self._seen.add((number, "equal"))
        return value

    def _on_result(self, number: int, value: Any) -> Any:
        with suppress(Exception):
            if not _is_unchanged(self._left[number], value):
                self._seen.add((number, "changed"))
        return value

    def take(self) -> list[tuple[int, str]]:
        taken, self._seen = sorted(self._seen), set()
        return taken
