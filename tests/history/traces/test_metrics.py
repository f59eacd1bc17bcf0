"""The edges of each definition. test_trulens.py has the engine's own runs."""

import pytest

from assay.core.events import Checked, Started
from assay.core.report import TestCounts
from assay.history.traces.metrics import PASS_OR_FAIL, model_tool_calls, tool_usage
from history.traces.stored_runs import (
    BASELINE,
    CHECKS,
    STARTED,
    asked,
    finished,
    judged,
    store,
    tool,
    tree,
    with_calls,
)

TESTS, TOOLS, QUALITY, ROUNDS = PASS_OR_FAIL
GOOD = [STARTED, *BASELINE, asked(), *CHECKS, judged()]
EDIT, READ = tool("edit_file", path="stats.py"), tool("read_file", "import maths", path="stats.py")


def failing(events):
    root = tree(store(events)).root
    return {name for name, metric in PASS_OR_FAIL.items() if not metric(root).value}


@pytest.mark.parametrize(
    ("report", "fails"),
    [
        ({"quality": 85, "iterations": 2}, set()),
        ({"quality": 84}, {QUALITY}),
        ({"quality": None}, {QUALITY}),
        ({"iterations": 3}, {ROUNDS}),
        ({"verdict": "unproven"}, set()),
        ({"verdict": "unproven", "unfinished": 1}, {TESTS}),
        ({"tests": TestCounts(passed=3, failed=1)}, {TESTS}),
        ({"verdict": "clean", "diff": ""}, set()),
        ({"verdict": "failed", "diff": ""}, {TESTS, QUALITY, ROUNDS}),
        ({"verdict": "question", "diff": ""}, {TESTS, QUALITY, ROUNDS}),
    ],
)
def test_what_a_report_fails(report, fails):
    assert failing([*GOOD, finished(**report)]) == fails


def test_tests_that_came_with_the_edit_are_not_given_tests():
    none = Checked("tests", "0 passed, 0 failed", 0, baseline=True)
    assert failing([STARTED, none, asked(), *CHECKS, judged(), finished(verdict="unproven")]) == {TESTS}


def test_a_killed_run_fails_all_and_the_last_report_counts():
    assert failing(GOOD) == failing([*GOOD, finished(), STARTED]) == set(PASS_OR_FAIL)
    assert failing([*GOOD, finished(), STARTED, *BASELINE, *CHECKS, finished(quality=5)]) == {QUALITY}


@pytest.mark.parametrize(
    ("events", "reason"),
    [
        ([STARTED, asked(), *CHECKS[:2], judged()], "accepted without tests"),
        ([Started("refine", "", ""), *GOOD[1:]], "accepted without behaviour"),
        ([*GOOD, asked(), EDIT], "last edit was never judged"),
        ([*GOOD, finished(), STARTED, *BASELINE], "final edit did not meet pyright, ruff, tests"),
    ],
)
def test_a_step_that_lacks_a_check(events, reason):
    score = tool_usage(tree(store([*events, finished()])).root)
    assert score.value == 0 and reason in score.reason


def test_verifying_the_same_edit_twice_is_a_wrong_call():
    again = [asked(), judged(), tool("verify_edit"), finished()]
    assert "verify_edit was repeated" in tool_usage(tree(store([*with_calls()[:-1], *again])).root).reason


def test_an_edit_that_was_just_checked_needs_no_second_check():
    assert not failing([*with_calls()[:-1], asked(), tool("git_diff"), asked(), judged(), finished()])


@pytest.mark.parametrize(
    ("calls", "wrong"),
    [
        ([READ, tool("read_file", path="lib/maths.py"), tool("run_tests", path="test_stats.py")], ""),
        ([READ, tool("edit_file", path="new.py"), READ, tool("lint", path="new.py")], ""),
        ([tool("tickets__get", path="a.py")] * 2, ""),
        ([READ, READ], "read_file was repeated"),
        ([tool("read_file", path="lib/maths.py"), READ], "lib/maths.py, which nothing pointed to"),
        ([READ, tool("browse", ok=False)], "browse was refused"),
    ],
)
def test_the_models_calls_are_scored_on_their_own(calls, wrong):
    root = tree(store(with_calls(*calls))).root
    own = model_tool_calls(root)
    assert (own.value, tool_usage(root).value) == ((0.75, 0) if wrong else (1, 1))
    assert wrong in own.reason
