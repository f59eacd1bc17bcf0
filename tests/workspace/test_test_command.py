"""Finding the command with which a project runs its tests, and the project that a file belongs to."""

import textwrap

import pytest

from assay.core.errors import InputError
from assay.core.snapshot import Snapshot
from assay.workspace.files import Files
from assay.workspace.project import Project, find_project
from assay.workspace.test_command import find_test_command
from projects import commit, write

TESTS = "-- src/shop.py --\n-- tests/unit/test_a.py --\n-- tests/system/test_b.py --\n"
LOADS = "-- tests/test_c.py --\ndef load_tests(loader, tests, pattern): ...\n"


def command_of(root, files, setting=None):
    write(root, TESTS + textwrap.dedent(files).lstrip())
    return find_test_command(Snapshot(Files(Project(root, root))), "", "/p", setting)


@pytest.mark.parametrize(
    ("files", "words", "variables"),
    [
        ("", "pytest", {}),
        ("-- tests/pytest.ini --\n", "pytest tests", {}),
        ("-- test_top.py --\n-- tests/tox.ini --\n[pytest]\n", "pytest -ctests/tox.ini", {}),
        (
            """
            -- tox.ini --
            [base]
            env = A = 1
            [testenv]
            setenv =
                {[base]env}
                PYTHONPATH = {toxinidir}{/}src
                B = {env:UNSET:two}
                C = {envtmpdir}
                old: D = 4
                HOME = /x
                E = {env:SOME_TOKEN:none}
            commands =
                pip install pytest
                {envpython} -m pytest -v -n auto -W error --cov src \\
                    --basetemp={envtmpdir} {posargs:tests}
            """,
            "pytest -Werror --cov=src tests",
            {"A": "1", "PYTHONPATH": "/p/src", "B": "two", "E": "none"},
        ),
        (
            """
            -- pyproject.toml --
            [tool.tox.env_run_base]
            set_env = {A = "1"}
            commands = [["pytest", "--runslow", {replace = "posargs", default = ["tests"], extend = true}]]
            """,
            "pytest --runslow tests",
            {"A": "1"},
        ),
        (
            """
            -- Makefile --
            RUN := uv run pytest
            export A = 1
            test: lint
            \t@B=2 $(RUN) -m 'not slow' $(ARGS) tests/unit 2>&1 | tee out
            test-system:
            \t$(RUN) tests/system
            bless:
            \tpytest --snapshot-update
            """,
            "pytest tests/unit tests/system",
            {"A": "1", "B": "2"},
        ),
        ("-- Makefile --\ntest:\n\tpytest tests/unit\ntest-all:\n\tpytest\n", "pytest", {}),
        ("-- justfile --\ntest *args:\n    pytest -k 'not live' {{args}}\n", "pytest -knot live", {}),
        (
            """
            -- noxfile.py --
            def tests(session):
                session.run("pytest", "--doctest-modules", "src", *session.posargs, env={"A": "1"})
            """,
            "pytest --doctest-modules src",
            {"A": "1"},
        ),
        (
            '-- pyproject.toml --\n[tool.pdm.scripts]\ntest = {cmd = "python -W error -m pytest", env = {A = "1"}}\n',
            "pytest",
            {"A": "1", "PYTHONWARNINGS": "error"},
        ),
        ("-- tox.ini --\n[testenv]\nsetenv = A=1\ncommands = python run.py\n", "pytest", {"A": "1"}),
        (
            "-- tox.ini --\n[testenv\n-- tox.toml --\n= 3\n-- Makefile --\ntest:\n\tpytest 'open\n",
            "pytest",
            {},
        ),
        (
            "-- Makefile --\ntest:\n\tpython -m unittest discover -p 'check_*.py'\n",
            "unittest -pcheck_*.py",
            {},
        ),
        (LOADS, "unittest", {}),
        (LOADS + "-- pytest.ini --\n", "pytest", {}),
    ],
)
def test_the_command_is_read_from_the_projects_files(tmp_path, monkeypatch, files, words, variables):
    monkeypatch.setenv("SOME_TOKEN", "withheld")
    command = command_of(tmp_path, files)
    assert (" ".join([command.runner, *command.options, *command.paths]), command.variables) == (
        words,
        variables,
    )


def test_the_setting_is_taken_as_it_is_and_must_name_a_runner(tmp_path):
    command = command_of(tmp_path, "-- tests/pytest.ini --\n", "A=1 pytest -x -k 'a b' tests/unit")
    assert (command.options, command.paths, command.variables) == (
        ("-x", "-ka b"),
        ("tests/unit",),
        {"A": "1"},
    )
    with pytest.raises(InputError, match="test_command runs neither pytest nor unittest"):
        command_of(tmp_path, "", "make test")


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
