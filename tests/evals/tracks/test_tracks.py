import json

import pytest
from typer.testing import CliRunner

from assay.cli.app import app
from assay.core.errors import InputError
from assay.core.settings import Settings
from assay.evals.behavioural import scenarios
from assay.evals.store import EvalStore
from assay.history.journal import Entry, Journal
from mock_model import fenced
from projects import commit, contents, git, write

SHOP = """
    -- pyproject.toml --
    -- .gitattributes --
    tests export-ignore
    -- shop.py --
    def total(prices):
        return sum(prices[1:])


    def label(name):
        return name.title()
    -- tests/test_shop.py --
    from shop import label, total


    def test_label():
        assert label("tea") == "Tea"


    def test_empty():
        assert total([]) == 0
"""
NEW_TEST = "\n\ndef test_every_price():\n    assert total([7103, 2]) == 7105\n    assert total([4]) == 4\n"


def edit(root, message, changes):
    for path, change in changes.items():
        (root / path).write_text(change((root / path).read_text()))
    git(root, "commit", "-qam", message)


@pytest.fixture
def shop(tmp_path):
    root = write(tmp_path / "clones" / "shop", SHOP)
    commit(root)
    changes = {"shop.py": lambda code: code.replace("[1:]", ""), "tests/test_shop.py": lambda t: t + NEW_TEST}
    edit(root, "Fixing the total", changes)
    return root


def command(*arguments):
    quiet = ["--set", "self_review=off", "--set", "write_tests=false"]
    return CliRunner().invoke(app, ["eval", *map(str, arguments), *quiet], catch_exceptions=False)


@pytest.mark.slow
def test_swebench_grades_after_the_test_patch_and_writes_predictions(shop, tmp_path, model):
    instance = {
        "instance_id": "me__shop-1",
        "repo": "me/shop",
        "base_commit": git(shop, "rev-parse", "HEAD~").strip(),
        "problem_statement": "The total of some prices leaves out the first.",
        "patch": git(shop, "diff", "HEAD~", "HEAD", "shop.py"),
        "test_patch": git(shop, "diff", "HEAD~", "HEAD", "tests"),
        "FAIL_TO_PASS": '["test_every_price"]',
        "PASS_TO_PASS": '["tests/test_shop.py::test_label"]',
    }
    (data := tmp_path / "lite.jsonl").write_text(json.dumps(instance))
    server, before = model([fenced("def total(prices):\n    return sum(prices)")]), contents(shop)
    given = ["swebench", "--data", data, "--out", tmp_path / "out", "--compare", "grading", "--arm", "mine"]
    with pytest.raises(InputError, match="No clone under --repos has commit"):
        command(*given)
    command(*given, "--repos", shop.parent)

    empty, reference, mine = EvalStore(tmp_path / "out").results()
    assert empty.checks == {"test_every_price": False, "tests/test_shop.py::test_label": True}
    assert (empty.success, reference.success, mine.success) == (False, True, True)
    assert "leaves out the first" in server.prompts[0]
    assert not any("7103" in prompt or "test_every_price" in prompt for prompt in server.prompts)
    assert json.loads((tmp_path / "out" / "predictions" / "mine.1.jsonl").read_text()) == {
        "instance_id": "me__shop-1",
        "model_name_or_path": "assay-mine",
        "model_patch": mine.reported("diff"),
    }
    assert contents(shop) == before

    (shop / "shop").mkdir()  # A package with its repository's name is not the clone.
    command("swebench", "--data", data, "--out", tmp_path / "again", "--via", "reference", "--repos", shop)
    assert [result.success for result in EvalStore(tmp_path / "again").results()] == [True]


@pytest.mark.slow
def test_practical_draws_on_history_and_the_journal_and_changes_neither(shop, tmp_path, monkeypatch):
    fix = git(shop, "rev-parse", "HEAD")[:12]
    edit(shop, "Fix a comment", {"shop.py": lambda code: f"{code}# The end.\n"})
    (shop / "shop.py").write_text("unfinished(")
    git(shop, "add", "shop.py")
    journal = Journal(Settings(home=tmp_path / "home"))
    for name in "abc":
        journal.add(
            Entry(trace_id=name, at=0, workspace=str(shop.resolve()), action="fix", verdict="verified")
        )
    journal.add(Entry(trace_id="d", at=0, workspace="elsewhere", action="fix", verdict="verified"))
    for mark in (("a", "accepted"), ("a", "undone"), ("b", "rejected"), ("b", "rated", 2), ("d", "rated", 5)):
        journal.mark(*mark)
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(shop / ".git" / "index"))
    before = contents(shop)

    ran = command(
        "practical", "--data", shop, "--out", tmp_path / "out", "--json", "--set", "search_budget=60"
    )
    [result] = EvalStore(tmp_path / "out").results()
    assert (result.task, result.success, result.total) == (fix, True, 3)
    assert result.reported("fixed_tests") == ["tests/test_shop.py::test_every_price"]
    counts = {"runs": 3, "offered": 3, "accepted": 1, "rejected": 1, "undone": 1, "ratings": [2]}
    assert json.loads(ran.stdout)["usage"] == [{"action": "fix", "model": "none", **counts}]
    assert contents(shop) == before


SCENARIO = """\
category: restraint
request: fix one.py::one
check: verdict {verdict}
check: disk-untouched
reference: clean
wrong: failed

-- one.py --
def one() -> int:
    return 1
"""


def test_behavioural_counts_scenarios_and_checkers_and_refuses_changed_ones(tmp_path):
    (file := tmp_path / "idle.scenario").write_text(SCENARIO.format(verdict="verified"))
    given = ["behavioural", "--data", tmp_path, "--out", tmp_path / "out", "--json"]
    [arm] = json.loads(command(*given).stdout)["arms"]
    assert arm["categories"] == {"restraint": {"runs": 1, "successes": 0, "passed": 1, "total": 2}}
    file.write_text(SCENARIO.format(verdict="clean"))
    with pytest.raises(InputError, match="other data"):
        command(*given)


def test_one_scenario_can_be_named_and_a_space_after_a_heading_hides_no_section(tmp_path):
    file = tmp_path / "idle.scenario"
    file.write_text(SCENARIO.format(verdict="clean") + "-- hidden: test_one.py -- \nSECRET = 1\n")
    [scenario] = scenarios(file)
    assert scenario.hidden == {"test_one.py": "SECRET = 1\n"}
    assert "SECRET" not in scenario.state.visible["one.py"]
