"""Syntax that is newer than the Python that Assay runs on."""

import ast

import pytest

from assay.syntax.layout import layout_of
from assay.syntax.names import free_names
from assay.syntax.statement_diff import bound_names, compare
from assay.syntax.symbols import function_named, parse, parse_strictly

CHANGES = [
    ("def f[T$](x: T): ...", "", ", U"),
    ("def f$(x): ...", "", "[T]"),
    ("async def f[T: $](x): ...", "int", "str"),
    ("def f[\n    É: (int, str),  # é\n    U = $,\n](x): ...", "int", "str"),
    ("class C[$T]: ...", "*", "**"),
    ("class C[*Ts = $tuple[int]](Base): ...", "*", ""),
    ("class C[T$int]: ...", ": ", " = "),
    ("type A = $", "int", "str"),
    ("if x: type A[T: $] = list[T]", "int", "f'{d['a']}'"),
    ("$ = int", "type A", "A: 'TypeAlias'"),
    ('x = f"{d["$"]}"', "a", "b"),
    ('x = f"{d["a"]}$", 1', "a", "b"),
    ('x = f"{d["a"]$}"', "!r", "!s"),
    ('x = f"{d["a"]:>{$}}"', "w", "w + 1"),
    ('x = ("$"  # é\n  f"é{"\\n".join(é)}")', "a", "b"),
    ('x = f"{\n  a $ b  # it\'s\n}"', "+", "-"),
    ('x = $"{d["a"]}"', "f", "t"),
    ('x = rt"\\{a $ b=}{{"', "<", "!="),
    ("try: ...\nexcept A, $: ...", "B", "C"),
    ("try: ...\nexcept* A, $: ...", "B", "C"),
    ("$import a", "", "lazy "),
    ("x = {$a for a in b}", "*", "**"),
    ("x = sum($a for a in b)", "*", ""),
]


@pytest.mark.parametrize(("template", "old", "new"), CHANGES)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_change_inside_it_is_seen_and_nothing_else_is(template, old, new, ending):
    before, after = (
        f"a = f'{{b}}'\n{template.replace('$', part)}; z = 1\n".replace("\n", ending) for part in (old, new)
    )
    change = compare("m.py", before, after)
    assert change.comparable and len(change.written) == 1 and change.written[0].node.lineno > 1
    last = next(node for node in ast.walk(parse(after)) if getattr(node, "id", "") == "z")
    assert ast.get_source_segment(after, last) == "z"
    assert not compare("m.py", after, after + "# said\n").everything


def test_what_is_inside_keeps_its_place_and_its_names():
    text = 'def f[T: Bound](x: T):\n    return f"é{x["é"] + n:{w}}" + t"{\n  y}"\n\ntype A[U] = list[U]\n'
    function = function_named(text, "f").node
    sums = [ast.get_source_segment(text, node) for node in ast.walk(function) if isinstance(node, ast.BinOp)]
    assert sums[1] == 'x["é"] + n' and free_names(function) == {"Bound", "n", "w", "y"}
    assert bound_names(parse(text).body[1]) == {"A"}
    assert ast.dump(parse(ast.unparse(function.body[0]))) == ast.dump(ast.Module(function.body, []))


@pytest.mark.parametrize(
    "bad",
    [
        "def g[](x): ...",
        "def g[T]: ...",
        "def g[T:](x): ...",
        "def g[1](x): ...",
        "type A[T]",
        'print f"{d["a"]}"',
        'x = f"{d["a"] +}"',
        'x = f"{d["a"]!z}"',
        'x = f"{}"',
        'x = t"}"',
        'x = "open',
        "x = (1]",
        "x = = 1",
    ],
)
def test_a_real_syntax_error_is_still_one_and_has_its_own_line(bad):
    with pytest.raises(SyntaxError) as raised:
        parse_strictly(f"def f[T](x): ...\n{bad}\n")
    assert (raised.value.lineno, raised.value.text) == (2, f"{bad}\n")


def test_the_lines_of_a_string_are_not_taken_for_code():
    layout = layout_of(['x = f"{d["#"]} {', "  a", '}"  # said', "y = 1"])
    assert (layout.in_string, layout.comments, layout.depths) == ({1, 2}, {2: 4}, {0: 0, 3: 0})
