"""Failures that a person can act on. Each message says what happened and what to do next."""

from __future__ import annotations

import errno

TYPE_CHECKING = False  # Every command imports this module, and `typing` is slow to load.
if TYPE_CHECKING:
    from assay.core.results import TestResult


class InputError(Exception):
    """Bad input or set-up: one message, exit status 2, and nothing changed."""


def cannot_write(place: object, error: OSError) -> InputError:
    """For a place under Assay's own folders."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        cure = "Make room there, or set ASSAY_HOME to a folder on another disk."
    else:
        cure = "Set ASSAY_HOME to a folder of yours."
    return InputError(f"Cannot write to {place}: {error.strerror}. {cure}")


class ModelError(InputError):
    """The model could not be reached, or kept failing."""


class BlockedError(InputError):
    """No test that matters can run."""

    def __init__(self, test: TestResult) -> None:
        super().__init__(f"The tests cannot run. {test}. Mend that first; `assay doctor` may help.")
        self.needs = test.needs


class CheckError(InputError):
    """A check could not run, so it cannot count as passed."""
