"""Who runs each step of a project. The task runners that must be asked are in execution/test_task_runners.py."""

import json
import subprocess

import pytest

from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.planning import plan_steps
from assay.workspace.steps.shell_lines import plain_commands
from assay.workspace.steps.task import Command, ProjectTask
from assay.workspace.test_command import ROOT
from fakes import snapshot

FILES = {"src/shop.py": "", "tests/unit/test_a.py": "", "tests/system/test_b.py": "", "other.py": ""}
LOADS = {"tests/test_c.py": "def load_tests(loader, tests, pattern): ...\n"}


def plan(files=None, setting=None, **targets):
    """Each target of a Makefile is given as its lines."""

    def ask(_command, _everything):
        return [
            ProjectTask(name.replace("_", "-"), tuple(map(Command.of_line, targets[name])))
            for name in targets
        ]

    everything = FILES | ({"Makefile": "test:"} if targets else {}) | (files or {})
    return plan_steps(ProjectFiles(snapshot(everything), ""), ask, (3, 11), setting)


def words(steps):
    return " ".join([steps.warm.runner, *steps.warm.options, *steps.warm.paths])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "pytest"),
        ({"tests/pytest.ini": ""}, "pytest tests"),
        ({"test_top.py": "", "tests/tox.ini": "[pytest]\n"}, "pytest -ctests/tox.ini"),
        (LOADS, "unittest"),
        (LOADS | {"pytest.ini": ""}, "pytest"),
    ],
)
def test_a_project_with_no_tasks_gets_the_usual_command(files, expected):
    steps = plan(files)
    assert words(steps) == expected and not (steps.as_written or steps.warm.stands_in)


@pytest.mark.parametrize(
    ("line", "expected", "variables"),
    [
        (
            "python3 -m pytest -vv -n auto -W error --cov src --tb short tests",
            "pytest -Werror --cov=src tests",
            {},
        ),
        (
            "pytest --run-acceptance --ignore tests/record",
            "pytest --run-acceptance --ignore=tests/record",
            {},
        ),
        ("pytest --data-of-a-plugin src --flag -k 'a b'", "pytest --data-of-a-plugin src --flag -ka b", {}),
        ("A=1 uv run --frozen --group dev env B=2 .venv/bin/pytest", "pytest", {"A": "1", "B": "2"}),
        (
            "export A=$PWD/src && python -W error -m pytest",
            "pytest",
            {"A": f"{ROOT}/src", "PYTHONWARNINGS": "error"},
        ),
        ("pytest --ds records.ci", "pytest --ds=records.ci", {"DJANGO_SETTINGS_MODULE": "records.ci"}),
        ("pytest tests/*/test_a.py", "pytest tests/unit/test_a.py", {}),
        ("python -m unittest -v tests.unit.test_a", "unittest tests/unit/test_a.py", {}),
        (
            "python -m unittest discover tests 'c*.py'",
            "unittest --pattern=c*.py tests",
            {"PYTHONPATH": "tests"},
        ),
        ("python manage.py test --parallel 4 tests.unit", "unittest tests/unit", {}),
    ],
)
def test_a_warm_worker_takes_what_it_understands(line, expected, variables):
    steps = plan(test=[line])
    assert (words(steps), steps.warm.variables, steps.as_written) == (expected, variables, ())


@pytest.mark.parametrize(
    "lines",
    [
        ["python -X dev -m pytest"],
        ["PYTHONHASHSEED=1234 pytest"],
        ["pytest $MORE"],
        ["pytest | tee log"],
        ["xvfb-run pytest"],
        ["uv run --unheard-of pytest"],
        ["python -m unittest tests.unit.test_a.Case"],
        ["python manage.py test --tag quick"],
        ["coverage run --concurrency=gevent -m pytest"],
        ["python generate.py", "pytest"],
        ["pytest", "python inspect_what_is_left.py"],
    ],
)
def test_anything_else_runs_as_written(lines):
    steps = plan(test=lines)
    (step,) = steps.as_written
    assert steps.warm.stands_in and step.role == "test" and len(step.commands) == len(lines)


def test_chores_and_variants_are_named_and_linters_are_kept_apart():
    steps = plan(
        test=[
            "pip install -e .",
            "rm -rf `find . -name '*.pyc'`",
            "echo go",
            "isort -c .",
            "mypy src",
            "pytest",
        ],
        test_slow=["pytest --runslow"],
    )
    assert [one.how for one in steps.passed_over] == ["is a variant of the usual tests", "installs", "cleans"]
    assert [(str(step), step.role) for step in steps.as_written] == [("isort -c .", "lint")]
    assert [str(command) for command, _ in steps.checkers] == ["mypy src"] and not steps.warm.stands_in


@pytest.mark.parametrize(
    ("second", "files", "runs_too"),
    [
        ("pytest -s -k quick tests/unit", {}, False),
        ("pytest --cov=src", {}, False),
        ("pytest other.py", {}, True),
        ("pytest --doctest-modules", {}, True),
        ("MODE=1 pytest", {}, True),
        ("pytest -m slow", {"pytest.ini": "[pytest]\naddopts = -m 'not slow'"}, True),
        ("pytest tests/system", {"pytest.toml": "[pytest]\ntestpaths = ['tests/unit']"}, True),
        ("pytest tests/system", {"conftest.py": "collect_ignore = ['tests/system']"}, True),
        ("pytest tests/system", {"setup.cfg": "[tool:pytest]\nnorecursedirs = system"}, True),
    ],
)
def test_a_second_run_is_left_out_only_if_the_first_includes_it(second, files, runs_too):
    steps = plan(files, test=["pytest", second])
    assert words(steps) == "pytest" and bool(steps.as_written) == runs_too


def test_a_threshold_is_laid_on_the_run_that_measures_for_it():
    report = {"coverage": ["coverage combine", "coverage report -m --fail-under 90"]}
    assert plan(test=["coverage run --branch -m pytest"], **report).warm.coverage.keys() >= {
        "branch",
        "fail-under",
    }
    assert words(plan(test=["pytest --cov"], **report)) == "pytest --cov-fail-under=90 --cov"
    (step,) = plan(test=["sh -c 'coverage run -m pytest $A'"], **report).as_written
    assert [command.words[1] for command in step.commands] == ["erase", "-c", "combine", "report"]
    assert plan(test=["coverage run -m pytest", "coverage report"]).warm.coverage is None


def test_the_setting_is_the_only_test_step_and_is_taken_as_it_is():
    steps = plan(
        setting="A=1 pytest -x tests/unit", test=["python run.py", "flake8"], lint=["python rule.py"]
    )
    assert (words(steps), steps.warm.variables, steps.warm.exact) == (
        "pytest -x tests/unit",
        {"A": "1"},
        True,
    )
    assert [str(step) for step in steps.as_written] == ["python rule.py"] and len(steps.checkers) == 1
    assert plan(setting="python -m doctest other.py").warm.stands_in


HATCH = """
[tool.hatch.envs.default]
env-vars = {A = "1"}
[tool.hatch.envs.test.scripts]
all = "one -l"
one = "pytest {args} src"
"""
PDM = '[tool.pdm.scripts]\ntest = {cmd = ["pytest", "{args:tests}"], env_file = "vars"}'
POE = '[tool.poe.tasks]\ntest = [{cmd = "pytest\\n  tests # All.", env = {A = "1"}}]'


@pytest.mark.parametrize(
    ("table", "expected", "variables"),
    [
        (HATCH, "pytest src", {"A": "1"}),
        ('[tool.hatch.envs.hatch-test]\nextra-args = ["-Werror"]', "pytest -Werror tests", {}),
        (PDM, "pytest tests", {"A": "b c"}),
        (POE, "pytest tests", {"A": "1"}),
        ('[tool.pixi.feature.dev.tasks]\ngo = "pytest src"\ntest = {depends-on = ["go"]}', "pytest src", {}),
    ],
)
def test_the_tasks_of_a_table(table, expected, variables):
    steps = plan({"pyproject.toml": table, "vars": 'A="b c"'})
    assert (words(steps), steps.warm.variables, steps.as_written) == (expected, variables, ())


def test_a_task_with_an_unknown_key_is_left_to_its_own_tool():
    steps = plan({"pyproject.toml": '[tool.poe.tasks]\ntest = {cmd = "pytest", uses = {A = "b"}}'})
    assert [str(step) for step in steps.as_written] == ["poe test"]


@pytest.mark.parametrize(
    "text",
    [
        "show a 'b c' \"d'e\" f\\ g # h",
        "show a#b \\\n  c; show d",
        "A='x y' show 1 && show 2\nexport A=z; show 3",
        'show "$@" "" -k="a b"',
        "set -eu\nshow 1 2>&1 || true\n\nshow 2",
    ],
)
def test_plain_text_is_read_as_a_real_shell_reads_it(text):
    show = 'show() { python -c \'import json, os, sys; print(json.dumps([sys.argv[1:], os.getenv("A")]))\' "$@"; }\n'
    real = subprocess.run(["bash", "-c", show + text, "-", "p q"], capture_output=True, text=True, check=True)
    commands = plain_commands(text, Command(("sh",)), (), ["p q"], lambda *_: [])
    assert [[[*one.words[1:]], one.variables.get("A")] for one in commands] == [
        *map(json.loads, real.stdout.splitlines())
    ]


@pytest.mark.parametrize(
    ("text", "advisory"),
    [
        ("a; b", [True, False]),
        ("set -e; a; b", [False, False]),
        ("a && b", [False, False]),
        ("a || true", [True]),
        ("a || echo 'it failed'", [True]),
    ],
)
def test_only_a_failure_that_the_shell_passes_on_counts(text, advisory):
    assert [one.advisory for one in plain_commands(text, Command(("sh",)), (), (), None)] == advisory


def fate(steps, origin):
    if origin in [step.origin for step in (steps.warm_step, *steps.as_written) if step]:
        return "runs"
    if origin in [name for _, name in steps.checkers]:
        return "checker"
    if origin in [one.what for one in steps.passed_over]:
        return "in the report"
    return "in the doctor's list" if origin in steps.other_work else "lost"


@pytest.mark.parametrize(
    ("name", "lines", "expected"),
    [
        ("test_server", ["pytest other.py"], "runs"),
        ("test_server", ["python prepare.py", "pytest other.py"], "runs"),
        ("test_local_dev", ["pytest other.py"], "runs"),
        ("test_server", ["python -m http.server"], "in the report"),
        ("test_update", ["pytest --snapshot-update"], "in the report"),
        ("docker_test", ["docker run shop pytest other.py"], "in the report"),
        ("test_watch", ["pytest --looponfail other.py"], "in the report"),
        ("lint_server", ["mypy src"], "checker"),
        ("lint_fix", ["ruff check --fix"], "in the report"),
        ("examples", ["pytest other.py"], "runs"),
        ("examples", ["for a in 1 2; do pytest other.py; done"], "in the report"),
        ("strict", ["mypy --strict src"], "runs"),
        ("format", ["ruff check --select I --fix"], "in the doctor's list"),
        ("release", ["pytest tests", "twine upload"], "in the doctor's list"),
        ("dev", ["python -m http.server"], "in the doctor's list"),
        ("bench", ["pytest other.py"], "in the doctor's list"),
    ],
)
def test_a_task_is_judged_by_what_it_runs_and_is_never_lost(name, lines, expected):
    steps = plan(test=["pytest tests"], **{name: lines})
    assert fate(steps, f"make {name.replace('_', '-')}") == expected
    assert words(steps) == "pytest tests" and not any(step.required for step in steps.as_written)


def test_a_projects_one_task_for_tests_runs_beside_tasks_for_other_work():
    steps = plan(test_all=["MODE=1 pytest"], debug=["pytest --pdb"], test_update=["pytest --snapshot-update"])
    assert [step.origin for step in steps.as_written] == ["make test-all"]


WITH_A_CONDITION = '#!/bin/sh -e\n[ -d venv ] && PREFIX=venv/bin/\n${PREFIX}pytest "$@"\n'


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("scripts/test", "#!/usr/bin/env bash\nset -e\npytest src\n", "runs"),
        ("scripts/test", WITH_A_CONDITION, "runs"),
        ("run_tests.sh", "pytest src\n", "runs"),
        ("runtests.py", "import pytest\nraise SystemExit(pytest.main(['src']))\n", "runs"),
        ("tools/lint.sh", "flake8 src\n", "checker"),
        ("scripts/test", "#!/bin/sh\n# Runs pytest.\ndocker compose run web pytest\n", "in the report"),
        ("check_prices.sh", "curl example.invalid\n", "in the report"),
        ("test.py", "import unittest\ndef test_a(): ...\nif __name__ == '__main__': unittest.main()", "lost"),
    ],
)
def test_a_script_that_no_task_calls(path, text, expected):
    assert fate(plan({path: text}), path) == expected


@pytest.mark.parametrize("text", ['#!/bin/sh\npytest "$@"\n', WITH_A_CONDITION])
def test_a_script_that_a_task_calls_runs_only_as_the_task_calls_it(text):
    steps = plan({"scripts/test": text}, test=["scripts/test tests/unit"])
    assert (fate(steps, "make test"), fate(steps, "scripts/test")) == ("runs", "lost")


@pytest.mark.parametrize(
    ("line", "is_parallel"),
    [
        *((f"pytest {option}", True) for option in ("-n auto", "-n4", "-n 10", "--numprocesses 2")),
        *((f"pytest {option}", False) for option in ("", "-n 0", "-n1")),
        *((f"python manage.py test {option}", True) for option in ("--parallel", "--parallel 4")),
        *((f"python manage.py test {option}", False) for option in ("", "--parallel=1")),
    ],
)
def test_a_command_that_spreads_its_tests_is_known_to(line, is_parallel):
    assert plan({"manage.py": ""}, test=[line]).warm.parallel is is_parallel
