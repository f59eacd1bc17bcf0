"""Two processes must give an equal value the same digest, and quickly."""

import sys

from assay.execution.worker.state import fingerprint as module
from assay.execution.worker.state.fingerprint import fingerprint


def test_a_modules_variables_go_by_its_name():
    """A compiled function leads to them, and from there to most of the process."""
    assert fingerprint([vars(sys)]) == fingerprint([vars(sys)]) != fingerprint([vars(module)])
    assert fingerprint([vars(sys)]) is not None


def test_a_name_that_holds_an_address_is_the_same_in_every_process():
    assert fingerprint({"ref": "shop.Order:94823749823104"}) == fingerprint(
        {"ref": "shop.Order:140234749823104"}
    )
    assert fingerprint("94823749823104") != fingerprint("94823749823105")
