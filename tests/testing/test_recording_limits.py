"""Tracing is slow, so a run that records gets more time, unless the user asked for less than usual."""

import pytest

from assay.testing.tester import _traced


@pytest.mark.parametrize(("limit", "allowed"), [(20, 20), (120, 600), (200, 600), (700, 700)])
def test_a_raised_limit_never_leaves_less_time_than_the_usual_one(limit, allowed):
    assert _traced(limit, 120) == allowed
