"""Reading a variable that the sandbox withholds excuses no failure. Plain pytest, which has it, is the truth."""

import pytest

from assay.workspace.allowances import record_answer
from projects import commit
from repositories import PROJECT, WRONG, assert_agrees_with_pytest, check, pytest_says, set_body

PREAMBLE = "import os\n\nfrom m import f\n\n\ndef given(x, key):\n    return f(x)\n\n\n"


@pytest.fixture
def with_test(workspace, monkeypatch):
    monkeypatch.setenv("API_KEY", "made-up-key")

    def make(body):
        test = f"{PREAMBLE}def test_key():\n    {body}\n"
        commit(workspace.write(f"{PROJECT}-- tests/test_key.py --\n{test}").root)
        return workspace

    return make


@pytest.mark.parametrize(
    "body", ['os.environ.get("API_KEY")\n    assert f(3) == 4', 'assert given(3, os.getenv("API_KEY")) == 4']
)
@pytest.mark.sample(1)
@pytest.mark.sample(1)
async def test_a_test_that_does_without_it_shows_its_real_failure(with_test, body):
    await assert_agrees_with_pytest(workspace := with_test(body))
    report = await check(workspace)
    assert "assert 6 == 4" in report.message and "assay allow" not in report.message
    assert (await workspace.run("fix")).report.verdict == "verified"


@pytest.mark.parametrize(
    "need",
    [
        'os.environ["API_KEY"]',
        'assert os.getenv("API_KEY")',
        'os.getenv("API_KEY").strip()',
        'key = os.getenv("API_KEY")\n    assert key',
    ],
)
@pytest.mark.sample(1)
@pytest.mark.sample(2)
@pytest.mark.slow
async def test_a_test_that_needs_it_is_a_gap_until_it_is_allowed(with_test, need):
    workspace = with_test(f"{need}\n    assert f(3) == 4")
    set_body(workspace.root, WRONG)
    report = await check(workspace)
    assert report.verdict == "unproven" and "`assay allow API_KEY`" in report.message
    record_answer(workspace.root, ["API_KEY"], True)
    assert (await check(workspace)).verdict == pytest_says(workspace.root) == "failed"
