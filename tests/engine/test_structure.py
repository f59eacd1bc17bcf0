"""The way from a request to the verifier stays short."""

import inspect

import pytest

from assay.checks import verify as verifier
from assay.core.task import CheckRequest
from projects import commit

PROJECT = """
    -- shop.py --
    def total(a, b):
        return a - b
    -- test_shop.py --
    from shop import total


    def test_total():
        assert total(2, 3) == 5
"""


@pytest.fixture
def frames(monkeypatch):
    """For each call of the verifier, the engine's functions that led to it."""
    seen = []

    async def watched(*arguments):
        stack = reversed(inspect.stack(0))
        seen.append(
            [frame.function for frame in stack if frame.frame.f_globals["__name__"].startswith("assay.")]
        )
        return await verifier.verify(*arguments)

    monkeypatch.setattr("assay.engine.verification.projects.verify", watched)
    return seen


async def test_a_fix_and_a_check_take_the_calls_that_the_architecture_page_shows(workspace, frames):
    commit(workspace.write(PROJECT).root)
    (edit,) = (await workspace.run("fix", "shop.py::total")).changes
    assert frames[0] == ["edit", "solve", "run", "verify", "verify_change"]

    edit.file.write_text(edit.new)
    assert (await workspace.open().check(CheckRequest())).report.verdict == "verified"
    assert frames[-1] == ["check", "verify_handed_in", "verify_change"]
