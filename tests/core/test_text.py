import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay.core.diff import diff
from assay.core.encoding import decode, encode
from assay.core.errors import InputError
from assay.core.text import LineIndex, apply_edits, rebase, smallest_edits, split_lines
from assay.workspace.patches import apply_patch

PIECES = ["a", "b", " ", "\t", "\n", "\r\n", "\r", "é", "😋", "\f", "\u2028", "\x85", "x = 1\n", "-- ", "\\"]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
seeded = settings(derandomize=True, max_examples=400, database=None, deadline=None)


def editor_offset(text, line, column, encoding):
    """How an editor reads a position, worked out independently of LineIndex."""
    lines = text.replace("\r\n", "\0\n").replace("\r", "\n").split("\n")
    codec, unit = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}[encoding]
    start = lines[line].encode(codec)[: column * unit].decode(codec)
    assert "\0" not in start, "a position inside CRLF"
    return sum(len(earlier) + 1 for earlier in lines[:line]) + len(start)


@seeded
@given(texts, texts, st.sampled_from(["utf-8", "utf-16", "utf-32"]))
def test_an_editor_that_applies_our_edits_gets_exactly_the_new_text(old, new, encoding):
    index, text = LineIndex(old), old
    for edit in reversed(smallest_edits(old, new)):
        start, end = (
            editor_offset(old, *index.position(at, encoding), encoding) for at in (edit.start, edit.end)
        )
        text = text[:start] + edit.new + text[end:]
    assert text == new


@settings(seeded, max_examples=25)
@given(texts, texts)
def test_a_diff_read_back_gives_the_new_text(old, new):
    if old != new:
        assert apply_patch(diff("m.py", old, new).encode(), lambda _: old.encode()) == {"m.py": new.encode()}


@pytest.mark.parametrize(
    ("old", "new"), [("a\r\nb\r\n", "a\r\nc\r\n"), ("a\nb", "a\nc"), ("a\f\nb\n", "a\f\nb")]
)
def test_git_applies_our_diffs(tmp_path, old, new):
    file = tmp_path / "my file.py"
    file.write_bytes(old.encode())
    subprocess.run(["git", "apply", "-"], input=diff(file.name, old, new).encode(), cwd=tmp_path, check=True)
    assert file.read_bytes() == new.encode()


def test_only_the_characters_that_differ_are_edited():
    (edit,) = smallest_edits("x = 1\nif a < b:\n    pass\n", "x = 1\nif a <= b:\n    pass\n")
    assert (edit.start, edit.end, edit.new) == (12, 12, "=")
    assert apply_edits("x = 1\nif a < b:", [edit]) == "x = 1\nif a <= b:"


def test_lines_end_only_where_editors_end_them():
    assert split_lines("a\fb\u2028c\r\nd\re") == ["a\fb\u2028c\r\n", "d\r", "e"]


@pytest.mark.parametrize(
    ("current", "result"),
    [
        ("top\na\nb\nc\n", "top\na\nB\nc\n"),
        ("a\nb\nC\n", "a\nB\nC\n"),
        ("a\nbb\nc\n", None),
        ("a\nc\n", None),
    ],
)
def test_an_edit_is_carried_over_typing_elsewhere_and_never_over_typing_on_it(current, result):
    assert rebase("a\nb\nc\n", "a\nB\nc\n", current) == result


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbfx = '\xc3\xa9'\r\n",
        b"# -*- coding: latin-1 -*-\nx = '\xe9'\n",
        b"# caf\xe9\n# coding: latin-1\nx = 1\n",
        "# coding: shift_jis\nx = '日本'\n".encode("shift_jis"),
    ],
)
def test_a_file_keeps_its_encoding_and_its_one_bom(data):
    text = decode(data, "m.py")
    assert "\ufeff" not in text
    assert encode(text, "m.py", like=data) == data


def test_text_that_does_not_fit_the_encoding_is_refused():
    with pytest.raises(InputError, match="does not fit"):
        encode("# coding: latin-1\nx = '😋'\n", "m.py")
    with pytest.raises(InputError, match="coding line"):
        decode(b"x = '\xe9'\n", "m.py")
