"""An edit is written only while every file that its verdict rests on is as it was."""

import pytest

from assay.engine.actions.apply import apply

WRONG = "from rates import TAX\n\n\ndef total(a, b):\n    return a - b + TAX\n"
TESTS = "from shop import total\n\n\ndef test_total():\n    assert total(2, 3) == 5\n"


@pytest.mark.parametrize(
    ("saved", "text", "written"),
    [
        ("rates.py", "TAX = 1\n", False),
        ("test_shop.py", TESTS.replace("5", "6"), False),
        ("conftest.py", "raise SystemExit\n", False),
        ("README.md", "# Shop\n", True),
    ],
)
async def test_a_save_between_the_verdict_and_the_write(workspace, saved, text, written):
    root = workspace.write(f"-- shop.py --\n{WRONG}-- rates.py --\nTAX = 0\n-- test_shop.py --\n{TESTS}").root
    outcome = await workspace.run("fix", "shop.py::total")
    assert outcome.report.verdict == "verified"
    (root / saved).write_text(text)
    after, was_written = apply(workspace.open("shop.py"), outcome, allow_unproven=False)
    assert was_written == written == ((root / "shop.py").read_text() != WRONG)
    if not written:
        assert after.report.verdict == "failed" and f"{saved} changed" in after.report.message
