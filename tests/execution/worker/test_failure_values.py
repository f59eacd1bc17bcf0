from pathlib import Path

import pytest

from assay.execution.worker.failures import describe


class Loud:
    def __repr__(self):
        raise SystemExit("project code ran")


def check(expected, found):
    if expected != found:
        raise AssertionError(expected is found)


@pytest.mark.parametrize(
    ("found", "shown"),
    [
        ({"a": [1, None]}, ["found = {'a': [1, None]}"]),
        (list(range(9)), ["found = [0, 1, 2, 3, 4, 5, ...]"]),
        ("x" * 999, [f"found = '{'x' * 199}..."]),
        ([Loud()], ["found = [<Loud>]"]),
        (Loud(), []),
    ],
    ids=["nested", "long list", "long text", "an object inside", "an object"],
)
def test_a_failure_has_the_plain_values_on_its_line(found, shown):
    with pytest.raises(AssertionError) as raised:
        check(1, found)
    assert describe(raised.value, str(Path(__file__).resolve().parent))["values"] == ["expected = 1", *shown]
