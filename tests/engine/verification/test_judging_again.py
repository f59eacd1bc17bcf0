"""Judging the same change again, by any route, never improves its verdict."""

import pytest

from assay.core.task import CheckRequest
from mock_model import Reply
from projects import commit

PROJECT = """
-- stats.py --
def mean(values):
    return sum(values) / (len(values) + 1)
-- {path} --
def assert_close(a, b):
    assert abs(a - b) < 0.01
-- tests/test_stats.py --
import stats
from {module} import assert_close


def test_mean():
    assert_close(stats.mean([2, 4]), 3)
"""


@pytest.mark.parametrize(
    ("path", "proposed"),
    [("shop/compare.py", "unproven"), ("shop/testing.py", "unproven"), ("testing/near.py", "failed")],
)
@pytest.mark.sample(1)
async def test_loosening_a_helper_of_the_tests(workspace, model, path, proposed):
    commit(workspace.write(PROJECT.format(path=path, module=path[:-3].replace("/", "."))).root)
    model([Reply(calls=[("edit_file", {"path": path, "old": "0.01", "new": "10"}), ("verify_edit", {})])])
    outcome = await workspace.run("fix", "stats.py::mean", max_rounds=1)
    again = [
        await workspace.open("stats.py", {"notes.py": "x = 1\n"}).rebase(outcome),
        await workspace.open("stats.py").rebase(outcome, unhurried=True),
    ]
    assert [one.report.verdict for one in (outcome, *again)] == [proposed] * 3
    assert (await workspace.verify(path, "0.01", "10")).verdict == "unproven"
    (workspace.root / path).write_text((workspace.root / path).read_text().replace("0.01", "10"))
    (finding,) = (await workspace.open().check(CheckRequest())).report.findings
    assert finding.code in ("test-support", "expectation-edited") and finding.path == path


@pytest.mark.slow
async def test_loosening_a_helper_that_only_other_helpers_call(workspace):
    inner = "def assert_close(a, b):\n    assert _is_close(a, b)\n\n\ndef _is_close(a, b):\n    return abs"
    project = PROJECT.format(path="shop/testing.py", module="shop.testing")
    workspace.write(project.replace("def assert_close(a, b):\n    assert abs", inner))
    report = await workspace.verify("shop/testing.py", "0.01", "10")
    assert report.verdict == "unproven" and "may be part of the tests" in report.message
    assert "shop/testing.py" not in (await workspace.run("fix")).report.diff
