"""Hearing who reads the docstring or the type hints of one of the project's functions.

Few tests do, so an edit to either should cost few tests. Nothing in the source shows which: a function may be handed to
a library that builds a help text or a validator from it. So the function type's own attributes are wrapped, and each
read is noted as `surface LINE PATH`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from gc import get_referents
from types import FunctionType
from typing import Any

_ATTRIBUTES = ("__doc__", "__annotations__", "__annotate__")
"""The last is there from Python 3.14."""

UNSEEN = "unseen surfaces"
"""The entry for an interpreter on which this cannot be done."""


def _noting(descriptor: Any, note: Callable[[FunctionType], None]) -> property:
    read = descriptor.__get__

    def noted(function: FunctionType) -> object:
        note(function)
        return read(function)

    return property(noted, descriptor.__set__, descriptor.__delete__)


def listen(note: Callable[[FunctionType], None]) -> bool:
    """Returns whether `note` will be called for every read."""
    if sys.implementation.name != "cpython":
        return False
    attributes: dict[str, Any] = get_referents(vars(FunctionType))[0]
    for name in attributes.keys() & _ATTRIBUTES:
        attributes[name] = _noting(attributes[name], note)
    clear_caches: Any = vars(sys).get("_clear_internal_caches") or vars(sys)["_clear_type_cache"]
    clear_caches()
    return True
