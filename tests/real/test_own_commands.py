"""Assay beside the project's own command.

Each file of fixtures/commands names a command, an edit of m.py that it passes and one that it fails. The files
that follow are laid over START.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from assay.evals.txtar import split_archive
from projects import commit, git, write

pytestmark = [pytest.mark.services, pytest.mark.cold]

PACKAGES = (
    *("pytest", "pytest-cov", "pytest-xdist", "django", "pytest-django"),
    *("rust-just", "hatch", "pdm", "poethepoet", "taskipy", "pre-commit", "prek"),
    *("mypy", "flake8", "pylint", "black", "isort", "basedpyright"),
)
CODE = '''"""Sums."""


def f(x: int) -> int:
    """One more."""
    return x + 1
'''
START = f"""
-- .gitignore --
__pycache__/
-- pyproject.toml --
-- conftest.py --
-- m.py --
{CODE}-- tests/test_m.py --
from m import f


def test_one():
    assert f(1) == 2
"""
CASES = sorted((Path(__file__).parents[2] / "fixtures" / "commands").glob("*.txt"))


@pytest.fixture(scope="module")
def python(environment, tmp_path_factory):
    return environment(tmp_path_factory.mktemp("tools") / "environment", *PACKAGES)


@pytest.fixture
def passes(python, workspace, tmp_path, monkeypatch):
    """Whether a command passes, for real, on a copy of the project with an edit."""
    for name in ("PRE_COMMIT_HOME", "PREK_HOME", "HATCH_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    packages = next(python.parent.parent.glob("lib/*/site-packages"))
    # tox makes environments, but they get the packages of the project's one.
    overrides = ("package=skip", "allowlist_externals=*", "pass_env=PYTHONPATH")
    options = [f"--skip-env=^py3(?!{sys.version_info[1]})", *(f"-xtestenv.{one}" for one in overrides)]
    options.append("--no-list-dependencies")  # Where CI is set, tox would ask pip, which is not seeded.
    for_tox = f"PYTHONPATH={packages} VIRTUALENV_NO_SEED=1 tox {shlex.join(options)}"
    variables = {
        "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}",
        "VIRTUAL_ENV": str(python.parent.parent),
    }

    def run(command, edit):
        copy = Path(shutil.copytree(workspace.root, tmp_path / f"real-{len(os.listdir(tmp_path))}"))
        (copy / "m.py").write_text(CODE.replace(*edit))
        git(copy, "add", "-A")
        line = for_tox if command == "tox" else command
        done = subprocess.run(line, shell=True, cwd=copy, env=os.environ | variables, check=False)
        return done.returncode == 0

    return run


@pytest.mark.parametrize("file", CASES, ids=lambda file: file.stem)
async def test_the_verdict_agrees_with_the_projects_own_command(workspace, python, passes, file):
    case = tomllib.loads(split_archive(file.read_text())[0])
    commit(write(write(workspace.root, START), file.read_text()))
    workspace.flags["python"] = str(python)
    assert passes(case["command"], case["right"]) and not passes(case["command"], case["wrong"])
    right = await workspace.verify("m.py", *case["right"])
    assert right.verdict == "verified", right.message
    wrong = await workspace.verify("m.py", *case["wrong"])
    assert wrong.verdict == "failed", wrong.message


HOOK_REPOSITORY = """
-- setup.py --
from setuptools import setup

setup(name="hooks", install_requires=["mypy"], py_modules=[])
-- .pre-commit-hooks.yaml --
- {id: types, name: types, entry: mypy, language: python, types: [python], args: [--ignore-missing-imports]}
- {id: no-products, name: no-products, entry: rule.sh, language: script, types: [python]}
-- rule.sh --
#!/bin/sh
! grep -n ' \\* ' "$@" /dev/null
"""


@pytest.mark.parametrize("program", ["pre-commit", "prek"])
async def test_remote_hooks_run_from_the_store(workspace, python, passes, tmp_path, program):
    hooks = write(tmp_path / "hooks", HOOK_REPOSITORY)
    (hooks / "rule.sh").chmod(0o755)
    commit(hooks)
    git(hooks, "tag", "v1")
    wanted = "[{id: types, files: ^m.py, additional_dependencies: [types-six]}, {id: no-products}]"
    configuration = f"-- .pre-commit-config.yaml --\nrepos:\n- {{repo: {hooks}, rev: v1, hooks: {wanted}}}\n"
    commit(write(write(workspace.root, START), configuration))
    workspace.flags["python"] = str(python)
    needs_stubs = ("    return", "    if x < 0:\n        import six\n\n        six.int2byte('')\n    return")
    for edit, verdict in [
        (("x + 1", "1 + x"), "verified"),
        (needs_stubs, "failed"),
        (("x +", "x * 1 +"), "failed"),
    ]:
        assert passes(f"{program} run --all-files", edit) == (verdict == "verified")
        report = await workspace.verify("m.py", *edit)
        assert report.verdict == verdict, report.message


@pytest.mark.parametrize("program", ["pre-commit", "prek"])
@pytest.mark.parametrize("blank", ["\t", "\xa0\xa0"], ids=["tab", "no-break space"])
async def test_hooks_that_their_own_tool_cannot_read_verify_nothing(
    workspace, python, passes, program, blank
):
    sound = "repos:\n- repo: local\n  hooks:\n  - {id: it, name: it, entry: flake8, files: ^m.py, language: system}\n"
    right, wrong, file = ("x + 1", "1 + x"), ("x + 1", "x * 3"), workspace.root / ".pre-commit-config.yaml"
    commit(write(workspace.root, START))
    workspace.flags["python"] = str(python)
    for text, verdict in [(sound.replace("  hooks", f"{blank}hooks"), "unproven"), (sound, "verified")]:
        file.write_text(text)
        assert passes(f"{program} run --all-files", right) == (verdict == "verified")
        assert (await workspace.verify("m.py", *right)).verdict == verdict
        assert (await workspace.verify("m.py", *wrong)).verdict == "failed"
