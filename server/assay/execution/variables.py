"""Keeping a warm worker's environment the same as the user's."""

import re
from collections.abc import Mapping

_READ_AT_START = re.compile(r"PYTHON|PYTEST_(?!CURRENT|VERSION)|LC_|LD_|DYLD_|_ASSAY_|(TZ|LANG)$")


def is_read_unseen(name: str) -> bool:
    """Python, pytest or the C library reads such a variable as it starts, where no recorder sees it."""
    return bool(_READ_AT_START.match(name))


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str | None]:
    """The new value of each variable that differs. None is for one that is gone."""
    return {name: new.get(name) for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
