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


@pytest.mark.parametrize(
    ("text", "prefix"), [("import click", ""), ("from django.core import management", "shop/")]
)
def test_a_manage_py_in_a_package_marks_a_project_only_if_it_is_djangos(tmp_path, text, prefix):
    files = "-- pyproject.toml --\n-- shop/__init__.py --\n-- shop/tests/test_it.py --\n"
    commit(write(tmp_path, f"{files}-- shop/manage.py --\n{text}\n"))
    assert find_project(tmp_path / "shop").prefix == prefix
