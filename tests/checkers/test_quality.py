from assay.checkers import quality
from assay.core.diagnostic import Diagnostic

GOOD = """\
def evens(numbers):
    return [number for number in numbers if number % 2 == 0]
"""
POOR = """\
def evens(l, out=[]):
    unused = 0
    for i in range(len(l)):
        if l[i] != None:
            if type(l[i]) == int:
                try:
                    if l[i] % 2 == 0:
                        out.append(l[i])
                except:
                    pass
    return out
"""


async def score(text, diagnostics=()):
    return (await quality.scorer("m.py", text, diagnostics))({"evens"})


async def test_good_code_scores_full_marks_and_poor_code_scores_poorly():
    assert (await score(GOOD)).score == 100
    assert (await score(POOR)).score < 40


async def test_only_the_named_functions_count():
    assert (await score(GOOD + POOR.replace("evens", "other"))).score == 100


async def test_each_part_of_the_formula():
    unused = GOOD.replace("    return", "    x = 1  # noqa\n    return")
    assert (await score(unused)).score == 90
    assert (await score(GOOD.replace("numbers", "list"))).score == 95
    error = Diagnostic("pyright", "m.py", 2, 0, 2, 1, "reportReturnType", "wrong", "evens")
    assert (await score(GOOD, [error])).score == 88
    loops = "".join(f"{'    ' * depth}for _ in n:\n" for depth in range(1, 5))
    nested = await score(f"def evens(n):\n{loops}{'    ' * 5}print(n)\n")
    assert (nested.score, nested.findings) == (
        94,
        ("evens has cognitive complexity 10: flatten or split it",),
    )


async def test_the_projects_configuration_does_not_move_the_score(tmp_path, monkeypatch):
    expected = await score(POOR)
    (tmp_path / "ruff.toml").write_text('lint.ignore = ["ALL"]\n')
    monkeypatch.chdir(tmp_path)
    assert await score(POOR) == expected
