"""Assay: Python edits that have already passed your linter, type checker and tests.

`solve` and `InputError` are the whole Python API. Every subpackage is private.
"""

from __future__ import annotations

from assay.core.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["InputError", "solve"]


def solve(prompt: str, initial_code: str, tests: str | None = None) -> dict[str, Any]:
    """Generate, fix or refine the module `solution`, and return the report plus `final_code`.

    `tests` is a pytest module, or bare asserts that see the module's names.
    Raises `InputError` for bad input or set-up.
    """
    from assay.engine.actions.solve_snippet import (
        solve_blocking,  # Late, so that the language server starts fast.
    )

    return solve_blocking(prompt, initial_code, tests)
