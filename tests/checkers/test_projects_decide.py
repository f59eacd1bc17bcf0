"""The project's checkers decide, with the tools that come with Assay and a command of the project's own."""

import pytest

from assay.checkers import ruff
from assay.checks.static import lint, quality, type_errors
from assay.core.change import Change
from assay.core.errors import InputError
from assay.core.evidence import Evidence
from assay.core.goal import Goal
from mock_model import fenced
from repositories import pytest_says

CODE = "def f(n):\n    return n\n"
TESTED = f"-- m.py --\n{CODE}-- test_m.py --\nfrom m import f\n\n\ndef test_f():\n    assert f(1)\n"
PRINTS = CODE.replace("    return", "    print(n)\n    return")


async def judge(workspace, texts, **flags):
    session = workspace.open(**flags)
    change, context = Change.of(session.snapshot, texts), await session.checks()
    return Evidence(
        (*await lint.run(change, Goal(), context), *await type_errors.run(change, Goal(), context))
    )


@pytest.mark.pyright
async def test_with_nothing_chosen_only_certain_bugs_reject(workspace):
    workspace.write(TESTED)
    taste = "from typing import Optional\n\n\ndef f(n: Optional[int]) -> int:\n    return '%d' % n\n"
    found = await judge(workspace, {"m.py": taste})
    assert found.proven and "UP031" in str(found.notes) and "reportReturnType" in str(found.notes)
    for bug in ("m", "f(1, 2)", "'%d %d' % (n,)", "len(3)"):
        assert not (await judge(workspace, {"m.py": CODE.replace("return n", f"return {bug}")})).passed


@pytest.mark.pyright
async def test_what_a_passing_test_has_run_is_no_certain_bug(workspace):
    workspace.write(TESTED.replace(CODE, f"{CODE}\n\nglobals()['made'] = 1\n"))
    test = {"test_new.py": "from m import made\n\n\ndef test_made():\n    assert made\n"}
    found = await judge(workspace, test)
    assert found.proven and "unknown import symbol" in str(found.notes)
    assert not (await judge(workspace, {"test_new.py": test["test_new.py"].replace("made", "lost")})).passed
    code = (workspace.root / "m.py").read_text()
    assert (await judge(workspace, {"m.py": code.replace("return n", "return made")})).proven
    assert not (await judge(workspace, {"m.py": code.replace("return n", "return n or lost")})).passed


@pytest.mark.slow
@pytest.mark.pyright
@pytest.mark.parametrize(("name", "verdict"), [("made", "verified"), ("lost", "failed")])
async def test_a_new_test_of_a_name_that_is_made_at_run_time_fares_as_in_pytest(workspace, name, verdict):
    workspace.write(TESTED.replace(CODE, f"{CODE}\n\nglobals()['made'] = 1\n"))
    test = f"from m import {name}\n\n\ndef test_it():\n    assert {name}\n"
    report = (await workspace.open().verify({workspace.root / "test_new.py": test})).report
    assert report.verdict == pytest_says(workspace.write(f"-- test_new.py --\n{test}").root) == verdict


async def test_a_change_that_loosens_the_configuration_is_judged_under_the_bases_too(workspace):
    workspace.write(TESTED + "-- ruff.toml --\nlint.select = ['T20']\n")
    for loosened in ("lint.select = ['F']\n", "exclude = ['m.py']\n", None):
        found = await judge(workspace, {"m.py": PRINTS, "ruff.toml": loosened})
        assert "under the base's configuration: m.py:2: T201" in found.objections[0]
        assert "alters how ruff is set up, in ruff.toml" in str(found.notes)
    assert (await judge(workspace, {"ruff.toml": "lint.select = ['F']\n"})).proven
    assert (
        "test_m.py:5: S101" in (await judge(workspace, {"ruff.toml": "lint.select = ['S']\n"})).objections[0]
    )


async def test_a_preview_rule_with_no_code_is_no_syntax_error():
    place = {"row": 1, "column": 1}
    item = {"code": None, "name": "new-rule", "message": "m", "fix": None}
    assert ruff._diagnostic(item | {"location": place, "end_location": place}, "m.py").rule == "new-rule"


async def test_a_tool_that_is_not_installed_is_a_gap_only_where_it_would_look(workspace):
    workspace.write(TESTED + "-- pyrefly.toml --\n-- mypy.ini --\n[mypy]\nfiles = other.py\n")
    (gap,) = (await judge(workspace, {"m.py": PRINTS})).gaps
    assert "pyrefly is not installed" in gap and "install pyrefly in the project's environment" in gap
    assert (await judge(workspace, {"m.py": f"# Why.\n{CODE}", "README.md": "Hello"})).proven
    assert (await judge(workspace, {"m.py": PRINTS}, checkers="-pyrefly")).proven
    workspace.write("-- ruff.toml --\nrequired-version = '==0.6.9'\n")
    assert "install ruff in the" in (await judge(workspace, {"m.py": PRINTS})).gaps[0]


async def test_a_configuration_that_has_outlived_its_tool_is_no_gap(workspace):
    workspace.write(TESTED + "-- .flake8 --\n[flake8]\n")
    assert "flake8 is not installed" in (await judge(workspace, {"m.py": PRINTS})).gaps[0]
    workspace.write("-- pyproject.toml --\n[tool.pdm.scripts]\nlint = 'ruff check'\n")
    assert (await judge(workspace, {"m.py": PRINTS})).proven


@pytest.mark.slow
async def test_a_command_of_the_projects_own(workspace, monkeypatch):
    monkeypatch.delenv("ASSAY_CHECKERS")
    workspace.write(
        TESTED
        + """-- pyproject.toml --
[tool.assay]
checkers = ["python rule.py"]
-- rule.py --
open("scribble", "w").close()
if "print" in open("m.py").read():
    raise SystemExit("no printing")
"""
    )
    assert (await judge(workspace, {"m.py": CODE + "x = 1\n"})).proven
    assert "no printing" in (await judge(workspace, {"m.py": PRINTS})).objections[0]
    assert not (await judge(workspace, {"m.py": PRINTS, "pyproject.toml": ""})).passed
    assert "not trusted" in (await judge(workspace, {"m.py": PRINTS}, trusted=False)).gaps[0]
    assert not (workspace.root / "scribble").exists()
    workspace.write(f"-- m.py --\n{PRINTS}")
    assert "with and without" in (await judge(workspace, {"m.py": PRINTS + "x = 1\n"})).gaps[0]


@pytest.mark.slow
async def test_the_formatter_lays_out_assays_edit_and_objects_to_anothers(workspace, model):
    workspace.write(TESTED.replace("f(1)", "f(1) == [1, 2]") + "-- ruff.toml --\n[format]\n")
    assert (
        "ruff format m.py"
        in (await judge(workspace, {"m.py": "def f(n):\n    return [n,2]\n"})).objections[0]
    )
    model([fenced("def f(n):\n    return [n,n+1]")])
    report = (await workspace.run("fix", "m.py::f")).report
    assert report.verdict == "verified" and "+    return [n, n + 1]" in report.diff


@pytest.mark.pyright
@pytest.mark.slow
async def test_a_configured_pyright_sees_every_user_and_new_and_deleted_files(workspace):
    users = "".join(
        f"-- user{n:02}.py --\nfrom m import f\n\nf({n if n < 14 else '[]'})\n" for n in range(15)
    )
    workspace.write(f'-- m.py --\n{CODE}{users}-- pyrightconfig.json --\n{{"exclude": ["gen"]}}')
    assert "user14.py:3" in (await judge(workspace, {"m.py": CODE.replace("(n)", "(n: int)")})).objections[0]
    assert (await judge(workspace, {"gen/x.py": "x: int = ''\n"})).proven
    added = {"new.py": "def g(n: int): ...\n", "user00.py": "from new import g\n\ng('')\n"}
    assert "user00.py:3: reportArgumentType" in (await judge(workspace, added)).objections[0]
    assert "reportMissingImports" in (await judge(workspace, {"m.py": None})).objections[0]


async def test_code_that_only_ruff_can_parse_is_not_refined(workspace):
    workspace.write(f"-- m.py --\ndef f():\n    return {'(' * 300}1{')' * 300}\n")
    with pytest.raises(InputError, match="Only code that compiles"):
        await workspace.run("refine", "m.py")


async def test_a_small_fix_in_a_tangled_function_is_not_polished(workspace):
    tangle = "".join(f"    if n == {n}:\n        return 0\n" for n in range(2, 30))
    workspace.write(TESTED.replace("    return n", f"{tangle}    return n"))
    session = workspace.open()
    change = Change.of(
        session.snapshot, {"m.py": session.snapshot.text("m.py").replace("== 2:", "== 2 or n < 0:")}
    )
    (scored,) = await quality.run(change, Goal(), await session.checks())
    assert (scored.data.before, scored.data.score, scored.data.findings) == (40, 37, ())


async def test_a_syntax_error_in_the_base_does_not_stop_the_formatter(workspace):
    workspace.write("-- m.py --\ndef f(:\n-- ruff.toml --\n[format]\n")
    session = workspace.open()
    (formatter,) = (c for c in (await session.checks()).checkers.of(session.snapshot) if c.kind == "format")
    assert await formatter.diagnose(session.snapshot, ["m.py"]) == []
