import pytest

from assay.core.diff import diff, edit_meaning

OLD = 'def f(a):\n    b = a.split(";")\n    log(b)\n    return b\n'


def meaning(new: str, path: str = "m.py") -> str:
    return edit_meaning(diff(path, OLD, new))


@pytest.mark.parametrize(
    ("line", "is_same"),
    [
        ("    b = a.split(',')", True),
        ('    # By commas.\n    b = a.split( "," )  # Not by semicolons.', True),
        ('    b = a.split(", ")', False),
        ('    b = a.split(",#")', False),
        ('        b = a.split(",")', False),
    ],
)
def test_an_edit_is_the_same_with_other_quotes_or_comments(line, is_same):
    first = OLD.replace('";"', '","')
    assert (meaning(OLD.replace('    b = a.split(";")', line)) == meaning(first)) == is_same
    assert meaning(first, "other.py") != meaning(first)


def test_an_edit_of_comments_alone_is_like_no_other_but_a_move_is_an_edit():
    assert meaning(OLD.replace("log(b)", "log(b)  # Why.")) == ""
    assert meaning(OLD.replace("    log(b)\n", "").replace("    b =", "    log(b)\n    b ="))
