"""Finding the project that a file belongs to."""

import pytest

from assay.workspace.project import find_project
from projects import commit, write


@pytest.mark.parametrize("in_git", [True, False])
def test_a_member_with_no_tests_is_tested_from_the_root(tmp_path, in_git):
    write(
        tmp_path,
        """
        -- pyproject.toml --
        [tool.uv.workspace]
        -- tests/pytest.ini --
        -- tests/test_all.py --
        -- bare/pyproject.toml --
        -- tested/pyproject.toml --
        -- tested/tests/test_own.py --
        """,
    )
    if in_git:
        commit(tmp_path)
    found = {name: find_project(tmp_path / name) for name in ("bare", "tested", "tests")}
    assert {name: (project.root, project.prefix) for name, project in found.items()} == {
        "bare": (tmp_path, ""),
        "tested": (tmp_path, "tested/"),
        "tests": (tmp_path, ""),
    }
