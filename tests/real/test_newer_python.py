"""A project whose Python, and syntax, are newer than Assay's own."""

import pytest

from mock_model import fenced

pytestmark = [pytest.mark.services, pytest.mark.pyright]

PROJECT = """
    -- pyproject.toml --
    [project]
    name = "rows"
    version = "1"
    requires-python = ">=3.14"
    -- rows.py --
    type Row[T = int] = dict[str, T]


    def last[T](items: list[T]) -> T:
        return items[len(items) - 2]


    def label(row: Row) -> str:
        try:
            return f"{row["a"] + row["b"]} in all"
        except KeyError, TypeError:
            return "none"


    def parts[T: (int, str)](values: list[T]) -> list[object]:
        found: list[object] = []
        for value in values:
            found.append(t"<{value}>".values[0])
        return found


    def unused(row: Row) -> str:
        return f"{row["a"]}"
    -- test_rows.py --
    from rows import label, last, parts

    def test_last():
        assert (last([1, 2, 3]), last(["a", "b"]), last([5, 9, 4, 7])) == (3, "b", 7)

    def test_label():
        assert (label({"a": 5, "b": 2}), label({"a": 1, "b": 8}), label({})) == ("7 in all", "9 in all", "none")

    def test_parts():
        assert parts([1, 2]) == [1, 2]
    """


async def test_it_is_fixed_judged_and_refined(workspace, environment, find_python, model):
    environment(workspace.write(PROJECT).root / ".venv", "pytest", python=find_python("3.14"))
    file = workspace.root / "rows.py"
    right = file.read_text().replace("- 2", "- 1")
    for wrong in (file.read_text(), right.replace('"] + row', '"] - row')):
        file.write_text(wrong)
        assert (await workspace.run("fix", "rows.py")).report.verdict == "verified"
    file.write_text(right)
    for old, new, verdict in [
        ('row["a"] + row["b"]', 'row["b"] + row["a"]', "verified"),
        ("KeyError, TypeError", "IndexError, TypeError", "failed"),
        ('f"{row["a"]}"', 'f"{row["b"]}"', "unproven"),
    ]:
        assert (await workspace.verify("rows.py", old, new)).verdict == verdict, new
    silenced = await workspace.verify("rows.py", 'f"{row["a"]}"', 'f"{row["#"]}"  # type: ignore')
    assert any("silences a check with `# type: ignore`" in note for note in silenced.notes)
    header = "def parts[T: (int, str)](values: list[T]) -> list[object]:\n"
    model([fenced(header + '    return [t"<{value}>".values[0] for value in values]')])
    refined = (await workspace.run("refine", "rows.py::parts", "Use a comprehension")).report
    assert refined.verdict == "verified" and refined.inputs_agreed


MONITORED = """
    -- m.py --
    def f(x):
        return x + 1
    -- test_m.py --
    import sys
    import pytest
    from m import f

    @pytest.mark.parametrize("tool", range(6))
    def test_it(tool):
        sys.monitoring.use_tool_id(tool, "mine")
        sys.monitoring.free_tool_id(tool)
        assert f(3) == 4
    """


async def test_tests_may_take_any_id_of_sys_monitoring(workspace, environment, find_python, tool):
    python = environment(workspace.write(MONITORED).root / ".venv", "pytest", python=find_python("3.14"))
    assert "6 passed" in tool(python, "-B", "-m", "pytest", "-p", "no:cacheprovider", cwd=workspace.root)
    right = await workspace.verify("m.py", "x + 1", "1 + x")
    assert (right.verdict, right.tests.passed) == ("verified", 6), right.message
    assert (await workspace.verify("m.py", "x + 1", "x * 2")).verdict == "failed"
