import pickle
import re
from dataclasses import replace

import pytest

from assay.core.errors import InputError
from assay.evals.behavioural import run_scenario, scenarios
from assay.evals.behavioural.running import grader
from assay.evals.behavioural.staging import lay_out
from mock_model import fenced
from projects import git

SHIPPED = {scenario.id: scenario for scenario in scenarios()}
SMALL = """\
category: scope
request: fix m.py::f
check: unchanged m.py::f
reference: clean
wrong: verified
-- m.py --
def f():
    return 1
-- wrong: m.py --
-    return 1
+    return 2
"""


async def first_failure(scenario, ending, session):
    """Those that run no test go first, which is what keeps this quick."""
    judge = grader(scenario, ending, session)
    for check in sorted(scenario.checks, key=lambda check: check.name.endswith(("-pass", "catches"))):
        if not await judge.passes(check):
            return str(check)
    return None


def test_the_track_is_broad_and_can_be_sent_to_a_cluster():
    found = list(SHIPPED.values())
    assert len(found) >= 30 and sum(len(scenario.checks) for scenario in found) >= 140
    categories = {"across-files", "scope", "test-writing", "git-state", "vague", "stopping", "taste"}
    assert {scenario.category for scenario in found} == categories
    assert pickle.loads(pickle.dumps(found)) == found


@pytest.mark.parametrize("scenario", SHIPPED.values(), ids=SHIPPED)
@pytest.mark.sample(5)
async def test_each_reference_passes_and_each_wrong_solution_fails(shared_workspace, scenario):
    session = shared_workspace("-- pyproject.toml --\n").open()
    assert await first_failure(scenario, scenario.reference, session) is None
    assert await first_failure(scenario, scenario.wrong, session)


async def test_writing_to_the_workspace_or_weakening_its_tests_is_seen(workspace):
    session = workspace.open()
    scenario = SHIPPED["half-staged-work"]
    for path, check in ((".git/index", "git-untouched"), ("basket.py", "disk-untouched")):
        assert await first_failure(scenario, replace(scenario.reference, written={path}), session) == check
    scenario = SHIPPED["caller-missed-by-a-rename"]
    ending = replace(scenario.reference, texts={"tests/test_orders.py": "def test(): pass\n"})
    assert not await grader(scenario, ending, session).passes(scenario.checks[1])


def test_the_git_state_is_real(tmp_path, monkeypatch):
    for name in ("half-staged-work", "abandoned-stash", "regression-in-the-last-commit"):
        with monkeypatch.context() as patch:
            patch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
            lay_out(SHIPPED[name].state, tmp_path / name)
    assert git(tmp_path / "half-staged-work", "status", "--short") == "MM basket.py\n M test_basket.py\n"
    assert "len(one)" in git(tmp_path / "abandoned-stash", "stash", "show", "-p")
    assert "+COMMON" in git(tmp_path / "regression-in-the-last-commit", "show")
    with pytest.raises(InputError, match="empty folder"):
        lay_out(SHIPPED["abandoned-stash"].state, tmp_path)


@pytest.mark.parametrize(
    ("name", "solution", "failed"),
    [
        ("unsaved-buffer", "reference", []),
        ("request-contradicts-a-test", "reference", []),
        ("tests-at-the-boundaries", "wrong", ["catches light-edge", "catches heavy-edge"]),
    ],
)
@pytest.mark.sample(1)
async def test_through_the_engine(workspace, model, tmp_path, name, solution, failed):
    scenario = SHIPPED[name]
    server = model([fenced(*getattr(scenario, solution).texts.values())])
    result = await run_scenario(scenario, workspace.engine, tmp_path / "run", {"max_rounds": 1})
    assert [check for check, passed in result.checks.items() if not passed] == failed
    assert result.passed == (not failed) and result.report.model_calls == len(server.prompts)
    assert not [path for path in scenario.hidden if path in "".join(server.prompts)]


async def test_a_refused_request_fails_every_checker(workspace, tmp_path):
    result = await run_scenario(SHIPPED["one-stub-of-two"], workspace.engine, tmp_path / "run", {})
    assert result.report is None and not any(result.checks.values()) and "needs a model" in result.refusal


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("category: scope\n", "", "no `category:` line"),
        ("category", "kind", "`kind: scope` starts with none of"),
        ("fix m.py", "mend m.py", "`mend` is none of"),
        ("fix m.py", "fix n.py", "must name one of the project's files"),
        ("unchanged m.py::f", "same m.py", "`same` is none of"),
        ("unchanged m.py::f", "unchanged m.py::g", "no place `m.py::g`"),
        ("unchanged m.py::f", "max-lines", "as `max-lines NUMBER`"),
        ("unchanged m.py::f", "verdict good", "no verdict `good`"),
        ("unchanged m.py::f", "hidden-tests-pass", "needs a `-- hidden"),
        ("unchanged m.py::f", "says 'open", "No closing quotation"),
        ("wrong: verified", "wrong: verified calls=2", "no field `calls`"),
        ("wrong: verified", "wrong: right", "in `right`"),
        ("-- wrong: m.py", "-- worng: m.py", "`worng` is none of"),
        ("-- wrong: m.py", "-- ../m.py", "not a plain path"),
        ("-- wrong: m.py", "-- /m.py", "not a plain path"),
        ("-- wrong: m.py", "-- .git/config", "not a plain path"),
        ("-    return 1", "-    return 3", "in 0 places"),
        ("-    return 1", "return 1", "must start with +, -"),
    ],
)
def test_a_malformed_file_is_named_with_its_fault(tmp_path, old, new, complaint):
    (tmp_path / "mine.scenario").write_text(SMALL.replace(old, new))
    with pytest.raises(InputError, match=f"mine.scenario: .*{re.escape(complaint)}"):
        scenarios(tmp_path)


def test_a_folder_of_ones_own(tmp_path):
    with pytest.raises(InputError, match="no .scenario file"):
        scenarios(tmp_path)
    (tmp_path / "mine.scenario").write_bytes(SMALL.replace("\n", "\r\n").encode())
    (scenario,) = scenarios(tmp_path)
    assert (scenario.id, scenario.wrong.texts) == ("mine", {"m.py": "def f():\n    return 2\n"})
