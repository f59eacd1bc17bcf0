"""Every route judges a monorepo alike."""

import pytest

from assay.core.task import CheckRequest
from mock_model import fenced
from projects import commit

# Only the test in app/ runs the line that handles a refund.
PACKAGES = """
    -- core/pyproject.toml --
    [tool.pytest.ini_options]
    pythonpath = ["."]
    -- core/money.py --
    def fee(amount):
        if amount < 0:
            return 0
        return amount // 20
    -- core/test_money.py --
    from money import fee


    def test_fee():
        assert fee(100) == {expected}
    -- app/pyproject.toml --
    [tool.pytest.ini_options]
    pythonpath = ["../core"]
    -- app/test_refund.py --
    from money import fee


    def test_refund():
        assert fee(-5) == 0
"""


def edited(refund, rate):
    return f"def fee(amount):\n    if amount < 0:\n        return {refund}\n    return amount // {rate}\n"


@pytest.mark.parametrize(("refund", "verdict"), [("max(amount, 0)", "verified"), ("amount", "failed")])
@pytest.mark.sample(1)
async def test_a_fix_and_a_check_of_the_same_change_agree(workspace, model, refund, verdict):
    commit(workspace.write(PACKAGES.format(expected=10)).root)
    model([fenced(text := edited(refund, 10))])
    fixed = (await workspace.run("fix", "core/money.py::fee", max_rounds=1)).report
    (workspace.root / "core/money.py").write_text(text)
    checked = (await workspace.open().check(CheckRequest())).report
    assert (fixed.verdict, checked.verdict) == (verdict, verdict), (fixed.message, checked.message)


@pytest.mark.slow
async def test_lines_that_another_project_ran_do_not_show_that_a_prompt_was_met(workspace, model):
    commit(workspace.write(PACKAGES.format(expected=5)).root)
    model([fenced(edited("max(amount, 0)", 20))])
    report = (await workspace.run("fix", "core/money.py::fee", "Refunds cost 3", max_rounds=1)).report
    assert report.verdict == "unproven"
    assert [finding.code for finding in report.findings if finding.level == "gap"] == ["not-shown"]


@pytest.mark.slow
async def test_each_project_runs_its_tests_once(workspace):
    twin = PACKAGES[PACKAGES.index("-- app/pyproject.toml") :].replace("app/", "web/")
    commit(workspace.write(PACKAGES.format(expected=5)).write("    " + twin).root)
    (workspace.root / "core/money.py").write_text(edited("max(amount, 0)", 20))
    report = (await workspace.open().check(CheckRequest())).report
    assert (report.verdict, report.tests.ran) == ("verified", 3)
    assert "other-project" not in [finding.code for finding in report.findings]
