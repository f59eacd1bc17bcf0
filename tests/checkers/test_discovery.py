"""Which checkers a project has chosen, and for which files."""

import pytest

from assay.checkers.discovery import discover
from assay.workspace.steps.plan import ProjectStep, Steps
from assay.workspace.steps.task import Command
from fakes import snapshot

HOOKS = """
exclude: ^vendor/
repos:
- repo: https://example.invalid/ruff-pre-commit
  rev: c60c980e561ed3e73101667fe8365c609d19a438  # frozen: v0.15.9
  hooks: [{id: ruff, args: [--fix, --select, T20]}, {id: ruff-format}, {id: black, stages: [manual]}]
- repo: local
  hooks: [{id: types, entry: uv run mypy --strict src, pass_filenames: false}]
"""


def chosen(files, named=(), prefix=""):
    return [choice.tool.name for choice in discover(snapshot(files), prefix, named) if choice.origin]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"pyproject.toml": "[project]\ndependencies = ['mypy']\n# [tool.ruff]\n", "setup.cfg": "[x]\n"}, []),
        ({"pyproject.toml": "[tool.ruff.format]\n[tool.black]\n"}, ["ruff", "ruff format"]),
        ({"pyproject.toml": "[tool.black]\n[tool.pylint.main]\n[tool.ty]\n"}, ["black", "pylint", "ty"]),
        ({"setup.cfg": "[flake8]\n[mypy-x.*]\n", "pyrefly.toml": ""}, ["flake8", "mypy", "pyrefly"]),
        ({"pyproject.toml": "[tool.basedpyright]\n", "pyrightconfig.json": "{}"}, ["basedpyright"]),
        ({"ruff.toml": "not toml"}, ["ruff"]),
        ({".pre-commit-config.yaml": HOOKS}, ["ruff", "ruff format", "mypy"]),
        ({".pre-commit-config.yaml": "repos: [1, {hooks: 2}]"}, []),
    ],
)
def test_what_the_files_choose(files, names):
    assert chosen(files) == names


def test_a_hook_keeps_its_version_arguments_and_exclusions():
    ruff, _, mypy, _ = discover(snapshot({".pre-commit-config.yaml": HOOKS, "src/a.py": ""}), "", ())
    assert (ruff.hook.version, ruff.arguments) == ("0.15.9", ("--force-exclude", "--select", "T20"))
    assert ruff.takes("a.py") and not ruff.takes("vendor/a.py")
    assert (mypy.arguments, mypy.run.places, mypy.is_handed_files) == (("--strict",), ("src",), False)


@pytest.mark.parametrize(
    ("script", "text", "advises"),
    [
        ("lint.sh", "mypy $FLAGS", True),
        ("lint.sh", "pip install mypy\n# mypy is run elsewhere", False),
        ("lint.py", "run(['python', '-m', 'mypy', *flags])", True),
        ("lint.py", '"""Checks what mypy cannot."""', False),
    ],
)
def test_a_checker_is_left_to_a_script_only_if_that_runs_it(script, text, advises):
    steps = Steps(as_written=(ProjectStep((Command((f"./{script}",)),), "lint", "make lint"),))
    files = snapshot({"mypy.ini": "", script: text})
    assert discover(files, "", (), steps=steps)[0].advises == advises
    assert not discover(files, "", ["-make lint"], steps=steps)[0].advises


def test_the_setting_names_drops_and_adds():
    files = {"mypy.ini": "", "sub/.flake8": ""}
    assert chosen(files, prefix="sub/") == ["flake8", "mypy"]
    assert chosen(files, ["-mypy", "make lint"]) == ["make lint"]
    assert [choice.tool.name for choice in discover(snapshot(files), "", ["ruff"])] == ["ruff"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".flake8", "[flake8]\nexclude =\n  gen,\n  docs\n"),
        ("pyproject.toml", "[tool.black]\nextend-exclude = '''\n/(gen | docs)/\n'''\n"),
        (".pylintrc", "[MAIN]\nignore=gen\n"),
        ("mypy.ini", "[mypy]\nfiles = src\nexclude = /gen/\n"),
        ("pyrightconfig.json", '{"include": ["./src"], // Why.\n "exclude": ["**/gen",],}'),
    ],
)
def test_a_tools_own_exclusions_hold(path, text):
    choice = discover(snapshot({path: text}), "", ())[0]
    assert choice.origin == path and choice.takes("src/a.py") and not choice.takes("src/gen/a.py")


@pytest.mark.parametrize(
    ("lines", "in_ci", "binds"),
    [
        ([], "", True),
        (["ruff check --fix src/"], "", False),
        (["ruff check src", "ruff check"], "", True),
        (["ruff check src bench"], "", True),
        (["ruff check --extend-exclude bench src"], "", False),
        ([], "uv run ruff check src", False),
        ([], "ruff check src $MORE", True),
        (["ruff check src"], "ruff check .", True),
    ],
)
def test_a_script_may_confine_a_linter(lines, in_ci, binds):
    workflow = {".github/workflows/ci.yml": f"jobs: {{a: {{steps: [{{run: '{in_ci}'}}]}}}}"}
    files = snapshot({"ruff.toml": "", "src/a.py": "", "bench/b.py": "", **workflow})
    steps = Steps(checkers=tuple((Command(tuple(line.split())), "make lint") for line in lines))
    ruffs = [choice for choice in discover(files, "", (), steps=steps) if choice.tool.name == "ruff"]
    assert any(ruff.takes("src/a.py") and not ruff.advises for ruff in ruffs)
    assert {ruff.advises for ruff in ruffs if ruff.takes("bench/b.py")} == {not binds}
