import pytest

from assay.syntax.layout import in_style_of, plain_lines

OLD = "x = f(1,\n      2)\ny = g(3,\n      4)\n"


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("x = far(1,\n        2)\ny = g(3,\n  4)\n", "x = far(1,\n        2)\ny = g(3,\n      4)\n"),
        ("x = f(0,\n      2)\ny = g(3,\n      4)\n", "x = f(0,\n      2)\ny = g(3,\n      4)\n"),
        ("x = f(1,\n  2)\ny = g(3,\n  4)\n", OLD),
    ],
)
def test_only_a_statement_that_changed_is_aligned_anew(written, kept):
    assert in_style_of(OLD, plain_lines(written)) == kept
