"""Two processes must give an equal value the same digest, and quickly."""

import sys
import time

from assay.execution.worker import clocks
from assay.execution.worker.state import fingerprint as module
from assay.execution.worker.state.fingerprint import fingerprint, fingerprint_of_the_start


def test_a_modules_variables_go_by_its_name():
    """A compiled function leads to them, and from there to most of the process."""
    assert fingerprint([vars(sys)]) == fingerprint([vars(sys)]) != fingerprint([vars(module)])
    assert fingerprint([vars(sys)]) is not None


def test_a_name_that_holds_an_address_is_the_same_in_every_process():
    assert fingerprint({"ref": "shop.Order:94823749823104"}) == fingerprint(
        {"ref": "shop.Order:140234749823104"}
    )
    assert fingerprint("94823749823104") != fingerprint("94823749823105")


def test_a_time_of_expiry_goes_by_how_far_ahead_it_lies():
    now = round(time.time(), 2) - 0.0123456
    assert fingerprint(now + 3600) == fingerprint(now + 3599) != fingerprint(now + 3540)
    balance = round(time.monotonic(), 2) - 0.0123456 + 3600
    assert fingerprint(balance) != fingerprint(balance - 1)
    assert fingerprint(0.1234567) != fingerprint(0.1234568)
    assert fingerprint(float("inf")) != fingerprint(float("nan"))


def test_a_recent_date_in_nanoseconds_is_now_even_where_a_test_has_moved_the_clock(monkeypatch):
    now = time.time_ns()
    monkeypatch.setattr(clocks, "_date", lambda: 1e9)
    assert fingerprint(now) == fingerprint(now - 10**9) != fingerprint(now - 60 * 10**9)


def test_a_value_that_is_too_large_still_has_a_start():
    table = {str(number): [number] for number in range(20_000)}
    assert fingerprint(table) is None
    assert fingerprint_of_the_start(table) == fingerprint_of_the_start(dict(table))
    assert fingerprint_of_the_start(table) != fingerprint_of_the_start({**table, "0": [1]})
    assert fingerprint_of_the_start(table) != fingerprint_of_the_start({**table, "more": [1]})
