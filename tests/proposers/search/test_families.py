"""Each case is a function's body before and after one edit that search must be able to make."""

import ast
import re
import textwrap

import pytest

from assay.core.text import apply_edits
from assay.proposers.search import families
from assay.proposers.search.families.undo import undone
from assay.proposers.search.scope import NamesInScope
from assay.syntax.site import Site
from assay.syntax.symbols import functions

KINDS = {"a": ["int"], "b": ["int"], "s": ["str"], "xs": ["list"], "xs[]": ["int"], "d": ["dict"]}


def site_of(text):
    function = functions(text)[-1]
    return Site("m.py", text, function.name, function.node)


def versions(text):
    scope = NamesInScope(site := site_of(text), KINDS, "", "")
    edits = [edit for family in (*families.SMALL, *families.LARGE) for edit in family(scope)]
    return {apply_edits(text, edit.changes) for edit in (*edits, *families.repeated(site, edits))}


def function(body):
    return "async def f(a, b, s, xs, d):\n" + textwrap.indent(body, "    ") + "\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return a < b", "return a <= b"),
        ("return a not  in xs", "return a in xs"),
        ("return a and b and s", "return a or b or s"),
        ("a -= b", "a //= b"),
        ("return a + b * 2", "return (a + b) * 2"),
        ("return (a + 1) * b", "return a * b"),
        ("return(a + 1)", "return(a)"),
        ("return -a ** 2", "return -(a + 1) ** 2"),
        ("return xs[len(xs)]", "return xs[len(xs) - 1]"),
        ("return range(1, a)", "return range(a)"),
        ("return range(a)", "return range(1, a + 1)"),
        ("return xs[1:]", "return xs[:-1]"),
        ("'''Add 15%.'''\nreturn a * 0.5", "'''Add 15%.'''\nreturn a * 0.15"),
        ("return ''.join(xs)", "return ' '.join(xs)"),
        ("'''Say hello.'''\nreturn \"helo\"", "'''Say hello.'''\nreturn \"hello\""),
        ("return f'{a} é'", "return f'{b} é'"),
        ("return divmod(a, b + 1)", "return divmod(b + 1, a)"),
        ("return min(xs)", "return max(xs)"),
        ("return sum(xs) / a", "return sum(xs) / len(xs)"),
        ("return a - b", "return abs(a - b)"),
        ("return s + s", "return (s + s).lower()"),
        ("return abs(a - b) * 2", "return (a - b) * 2"),
        ("return sorted(x for x in xs)", "return sorted((x for x in xs), reverse=True)"),
        ("return d[s]", "return d.get(s, 0)"),
        ("return load(a).name", "return (await load(a)).name"),
        ("max(xs)", "return max(xs)"),
        ("s.strip()\nreturn s", "s = s.strip()\nreturn s"),
        ("if xs[0] or a:\n    b = 1", "if xs and (xs[0] or a):\n    b = 1"),
        ("return [x for x in xs if x]", "return [x for x in xs]"),
        ("return xs[0]", "if not xs:\n    return None\nreturn xs[0]"),
        ("while a:\n    b += 2", "while a:\n    b += 2\n    a -= 1"),
        ("a += 1  # why\nb += 1\nreturn a", "a += 1  # why\nreturn a"),
        ("for x in xs:\n    a += x\n    return a", "for x in xs:\n    a += x\nreturn a"),
        ("if a:\n    return True\nreturn False", "if a:\n    return False\nreturn True"),
        ("return xs[a] + xs[a] * 2", "return xs[b] + xs[b] * 2"),
    ],
)
def test_edit(before, after):
    assert function(after) in versions(function(before))


def test_a_shared_default_becomes_a_fresh_one():
    after = "def f(xs: list | None = None):\n    if xs is None:\n        xs = []\n    return xs\n"
    assert after in versions("def f(xs: list = []):\n    return xs\n")


def test_tabs_line_endings_and_wide_characters_are_kept():
    text = "def f(a, xs):\r\n\ts = 'é😋'; a = a < 1\r\n\treturn xs[0]"
    found = versions(text)
    assert text.replace("<", "<=") in found
    assert text.replace("\treturn", "\tif not xs:\r\n\t\treturn None\r\n\treturn") in found
    assert not any(re.search(r"(?<!\r)\n|\n ", version) for version in found)


def test_nothing_reads_as_a_machine_wrote_it():
    found = versions(function("return len(s) * 2 + 1, range(1, a)"))
    assert not [v for v in found if re.search(r"\* 1\b|[+-] (0|-\d)\b|range\(0, a\)", v)]


def test_nearly_every_edit_of_real_code_parses():
    with open(textwrap.__file__, encoding="utf-8") as file:
        text = file.read()
    tried = broken = 0
    for found in functions(text)[-4:]:
        site = Site("textwrap.py", text, found.name, found.node)
        for family in (*families.SMALL, *families.LARGE):
            for edit in family(NamesInScope(site, {}, "", "")):
                tried += 1
                try:
                    ast.parse(site.edited(edit.changes))
                except SyntaxError:
                    broken += 1
    assert tried > 1000
    assert broken < tried / 100


def test_one_recent_line_is_undone_and_the_others_stay():
    earlier = "def f(a):\n    b = a.one\n    return b.two\n"
    text = "def f(a):\r\n    b = a.first\r\n    return b.second\r\n"
    found = {apply_edits(text, edit.changes) for edit in undone(site_of(text), earlier)}
    assert "def f(a):\r\n    b = a.first\r\n    return b.two\r\n" in found


def test_undoing_never_throws_away_what_was_added():
    earlier = "def f(a):\n    return a.lower()\n"
    text = "def f(a, b):\n    # Both.\n    a += b\n    return a\n"
    found = {apply_edits(text, edit.changes) for edit in undone(site_of(text), earlier)}
    assert found == {"def f(a, b):\n    # Both.\n    a += b\n    return a.lower()\n"}


def test_a_constant_that_is_a_bound_method():
    assert "glue(xs) + s" in "".join(versions('glue = "".join\n\n' + function("return glue(xs) - s")))
