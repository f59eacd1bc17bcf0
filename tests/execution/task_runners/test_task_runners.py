"""Asking the real tox, nox and make, in the sandbox, what they would run."""

import shutil

import pytest

from assay.workspace.test_command import ROOT

TESTS = "-- src/shop.py --\n-- tests/test_a.py --\n"


async def steps_of(workspace, text, **flags):
    session = workspace.write(TESTS).write(text).open(**flags)
    return (await session.checks()).state.steps(session.snapshot)


async def test_tox_applies_its_own_substitutions_and_sees_no_secret(each_sandbox, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "withheld")
    steps = await steps_of(
        each_sandbox,
        """
        -- tox.ini --
        [tox]
        requires = tox-plugin-that-is-not-there
        env_list = py{27,39,310,311,312,313,314}, docs
        [base]
        env = A = 1
        [testenv]
        runner = uv-venv-lock-runner
        setenv =
            {[base]env}
            PYTHONPATH = {toxinidir}{/}src
            py27: D = 4
            E = {env:SOME_TOKEN:none}
        commands =
            pip install pytest
            {envpython} -m pytest -v --cov {envsitepackagesdir}/shop.py \\
                --basetemp={envtmpdir} {posargs:tests}
        [testenv:docs]
        commands = make-the-docs
        """,
    )
    assert (steps.warm.options, steps.warm.paths) == ((f"--cov={ROOT}/src/shop.py",), ("tests",))
    assert steps.warm.variables == {"A": "1", "PYTHONPATH": f"{ROOT}/src", "E": "none"}
    assert [one.what for one in steps.passed_over] == ["tox -e docs", "pip install pytest"]
    assert not (each_sandbox.root / ".tox").exists()


async def test_nox_runs_its_sessions_and_none_of_their_commands(workspace):
    steps = await steps_of(
        workspace,
        """
        -- noxfile.py --
        import nox

        @nox.session(python=["3.8", "3.12"])
        def tests(session):
            session.install("pytest")
            session.env["A"] = "1"
            session.run("pytest", *(session.posargs or ["tests"]), env={"B": "2"})
            session.notify("style")

        @nox.session(default=False)
        def style(session):
            session.run("flake8", "src")
        """,
    )
    assert (steps.warm.paths, steps.warm.variables) == (("tests",), {"A": "1", "B": "2"})
    assert [(str(command), origin) for command, origin in steps.checkers] == [("flake8 src", "nox -s style")]


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
async def test_make_is_asked_again_when_an_included_file_changes(workspace):
    makefile = "-- Makefile --\ninclude options\ntest:\n\tcd tests && pytest $(OPTIONS)\n"
    assert (await steps_of(workspace, makefile + "-- options --\n")).warm.folder == "tests"
    assert (await steps_of(workspace, "-- options --\nOPTIONS += -Werror\n")).warm.options == ("-Werror",)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
async def test_every_target_of_make_runs_or_is_named(workspace):
    recipes = {
        "test": "pytest tests",
        "test/server": "pytest src",
        "examples": "$(PYTEST) --doctest-modules src",
        "test-%": "pytest $*",
        "serve": "python -m http.server",
    }
    rules = "".join(f"{name}:\n\t{line}\n" for name, line in recipes.items())
    steps = await steps_of(workspace, f"-- Makefile --\nPYTEST = pytest\n.PHONY: test/server\n{rules}")
    assert [step.origin for step in steps.as_written] == ["make examples", "make test/server"]
    assert ([one.what for one in steps.passed_over], steps.other_work) == (["make test-%"], ("make serve",))


@pytest.mark.slow
async def test_a_session_of_nox_that_may_publish_is_not_started(workspace):
    steps = await steps_of(
        workspace,
        """
        -- noxfile.py --
        import nox, os

        @nox.session
        def tests(session):
            session.run("pytest")

        @nox.session(default=False)
        def release(session):
            session.run("pytest")
            os._exit(1)

        @nox.session(default=False)
        def test_upload(session):
            os._exit(1)
        """,
    )
    assert [one.what for one in steps.passed_over] == ["nox -s test_upload"]
    assert (steps.other_work, steps.problems) == (("nox -s release",), ())


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("-- tox.ini --\n[testenv]\ncommands = pytest\nno equals sign\n", "line 3"),
        ("-- noxfile.py --\n# The tests.\nimport nox_plugin\n", "line 2"),
        ("-- Makefile --\ntest:\n    pytest\n", "Makefile:2"),
    ],
)
async def test_a_file_that_does_not_parse_is_named_with_its_line(workspace, text, where):
    (problem,) = (await steps_of(workspace, text)).problems
    assert where in problem
