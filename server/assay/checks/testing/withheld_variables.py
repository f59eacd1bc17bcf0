"""A gap for each test that fails on both sides after asking for a variable that the sandbox withholds.

The user's own command gives it the variable. There it may have passed before the change, and fail after it.
"""

from assay.checks.context import CheckContext
from assay.core.allowance import allow_command, in_words
from assay.core.change import Change
from assay.core.finding import Finding, gap
from assay.core.goal import Goal
from assay.core.wording import listed


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    allowed = context.tester.limits.allowed.needs
    tests = [test for test in context.found.tested.run.having("failed") if set(test.needs) - allowed]
    if not tests:
        return []
    needs = sorted({need for test in tests for need in test.needs} - allowed)
    reason = (
        f"{listed([test.id for test in tests])} failed without the change too, perhaps for lack of {in_words(needs)}, "
        f"which the sandbox withholds (`{allow_command(needs)}` allows that)"
    )
    return [gap("blocked", reason)]
