"""The real time, whatever the tests do to it.

freezegun replaces every module variable that holds one of `time`'s functions, so these are wrapped. time-machine
alters `time.time` itself, but leaves the clocks that have no date.
"""

from __future__ import annotations

import time
from functools import partial

wall_time = partial(time.perf_counter)
processor_time = partial(time.process_time)

_date, _uptime = partial(time.time), partial(time.monotonic)
_DATE_AT_BOOT = _date() - _uptime()
_NANOSECONDS = 10**9
_LATELY, _YEAR = 10.0, 366 * 24 * 60
"""Seconds, and minutes."""


def real_date() -> float:
    """The later of two readings: a test may have set the first back, and the second stops while the machine sleeps."""
    return max(_date(), _DATE_AT_BOOT + _uptime())


def is_now_in_nanoseconds(number: int) -> bool:
    """Whether it is a reading of the real date from a moment ago, though a test may have moved the clock."""
    dates = (_date(), _DATE_AT_BOOT + _uptime())  # The second falls behind if the machine sleeps.
    return any(int(date - _LATELY) <= number // _NANOSECONDS <= date for date in dates)


def minutes_ahead(number: float) -> int | None:
    """If the number is a clock's reading of a moment ago plus some whole minutes, as a time of expiry is: how many."""
    if number == round(number, 3):  # A reading has more digits.
        return None
    if 0 <= _uptime() - number <= _LATELY:  # Ordinary numbers are as small, so no minutes may be added here.
        return 0
    minutes, seconds = divmod(number - _date() + _LATELY, 60)
    return int(minutes) if 0 <= minutes <= _YEAR and seconds <= _LATELY else None
