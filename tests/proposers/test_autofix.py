from assay.checkers.formatter import only_where_edited
from assay.service.messages import Where
from assay.service.saving import safe_fixes

TEXT = '"""Doc."""\n\nx = f"a"\n'


async def test_two_rules_that_undo_each_other_make_no_edit(workspace):
    (workspace.root / "m.py").write_text(TEXT)
    rules = 'lint.select = ["F541", "D300", "Q002"]\n'
    (workspace.root / "ruff.toml").write_text(rules)
    assert await safe_fixes(Where(workspace.root / "m.py", workspace.root)) == TEXT.replace('f"', '"')
    (workspace.root / "ruff.toml").write_text(rules + 'lint.flake8-quotes.docstring-quotes = "single"\n')
    assert await safe_fixes(Where(workspace.root / "m.py", workspace.root)) == TEXT


async def test_saving_restyles_only_a_project_that_chose_ruff(workspace):
    text = "import sys\nimport os\nfrom typing import Optional\n\nx: Optional[int] = os.sep is 'a'\n"
    workspace.write(f"-- m.py --\n{text}-- pyproject.toml --\n[tool.black]\n")
    assert await safe_fixes(Where(workspace.root / "m.py", workspace.root)) == text.replace(" is ", " == ")
    workspace.write("-- ruff.toml --\nlint.select = ['I']\n")
    assert (await safe_fixes(Where(workspace.root / "m.py", workspace.root))).startswith(
        "import os\nimport sys\n"
    )


def test_only_the_edited_lines_take_the_formatting():
    old, edited = "a=1\n\nb = 2\n\nc=3\n", "a=1\n\nb=[2 ]\n\nc=3\n"
    assert only_where_edited(old, edited, "a = 1\n\nb = [2]\n\nc = 3\n") == "a=1\n\nb = [2]\n\nc=3\n"
