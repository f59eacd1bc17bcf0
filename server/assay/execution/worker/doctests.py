"""Reading docstring examples kindly, in projects that never ran them as doctests."""

from __future__ import annotations

import ast
import doctest
import math
import re
from typing import Any


def _same(want: Any, got: Any) -> bool:
    if isinstance(want, bool) or isinstance(got, bool):
        return want is got
    if isinstance(want, (int, float)) and isinstance(got, (int, float)):
        return want == got or (isinstance(got, float) and math.isclose(want, got))
    return want == got


class KindChecker(doctest.OutputChecker):
    """Compares values rather than their spelling, and takes `>>> f(1) == 2` as a claim."""

    def check_output(self, want: str, got: str, optionflags: int) -> bool:
        if super().check_output(want, got, optionflags | doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS):
            return True
        if not want.strip():
            return got.strip() == "True"
        try:
            wanted = ast.literal_eval(want.strip().splitlines()[0])
            return _same(wanted, ast.literal_eval(got.strip() or "None"))
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return False


def words(test: doctest.DocTest) -> list[str]:
    """The names that a doctest uses, and that of its owner."""
    source = "".join(example.source for example in test.examples)
    return sorted({test.name.rpartition(".")[2], *re.findall(r"[^\W\d]\w*", source)})


def claims_something(test: doctest.DocTest) -> bool:
    """An example that only shows how to call the code is no test of it."""
    return any(e.want.strip() or re.search(r"^assert\b|==", e.source) for e in test.examples)
