"""Whether the words of a request let existing tests change."""

import pytest

from assay.core.task import Target, Task
from assay.engine.request.permission import lets_tests_change


@pytest.mark.parametrize(
    ("action", "prompt", "failing", "allowed"),
    [
        ("fix", "", True, False),
        (
            "fix",
            "It returns 3 instead of 4, and no longer works. I changed the tests to be sure.",
            False,
            False,
        ),
        ("fix", "Change the code so that the tests pass", True, False),
        ("fix", "Make the failing test pass", False, False),
        ("fix", "Change the tax to a quarter", True, False),
        ("fix", "Change the tax to a quarter", False, True),
        ("fix", "Tax should now be a quarter.", False, True),
        ("fix", "Tax is a quarter. Update the code and tests.", True, True),
        ("fix", "Change the tax to a quarter, but don't touch the tests.", False, False),
        ("fix", "To see it:\nMove the cursor down.", False, False),
        ("refine", "Rename total to sum_up", False, True),
        ("refine", "Make it simpler", False, False),
        ("generate", "A discount for members", False, True),
        ("generate", "Offer gift wrapping, and add a test for it.", False, True),
        ("generate", "Show the latest testimonials, but only to members.", False, True),
        ("generate", 'Greet members with "你好".', False, True),
    ],
)
def test_the_request_decides_whether_tests_may_change(action, prompt, failing, allowed):
    guess = (Target("file", "m.py", 1, 1),)
    assert lets_tests_change(Task(action, guess, prompt, suspects=guess, anywhere=True), failing) == allowed


@pytest.mark.parametrize(
    "words",
    [
        "Under no circumstances change the tests.",
        "Under no circumstances, change the tests.",
        "Fix it without having to change the tests.",
        "Do not, for any reason, update the tests.",
        "Don’t cheat and change the tests.",
        "You are not allowed to rewrite the existing tests.",
        "It is forbidden to change the tests.",
        "Avoid changing the tests.",
        "Fix the code rather than change the tests.",
        "It would be a mistake to update the tests.",
        "If you change the tests I will reject it.",
        "No tests may change.",
        "None of the tests should change.",
        "I doubt that the tests need to change, so leave them.",
        "Change the tests only if I say so.",
        "The tests must stay as they are.",
        "Update the tests. No, leave the tests alone.",
        "Update the tests, but never touch my integration tests.",
        "I forbid you to do this: update the tests",
        "Whatever you do, do not, under any circumstances, change the tests.",
        "It is important that you don't cheat and change the tests.",
        "It is not okay to go in and\nupdate the tests.",
        "Change the tests? No.",
        "Hands off the tests!",
        "Do not:\n- change the tests\n- add a dependency",
        "Do not do any of these:\n1. Add a dependency.\n2. Change the tests.",
        "Update the tests. On second thoughts, don't touch the tests.",
        "Update the tests to expect 5\nLeave the tests alone",
        "Update the tests that cover tax, never touch test_api.py",
        "Update the tests. The ones in test_api.py are off limits.",
        "Update the tests, except test_total.",
        "Leave test_shop.py alone.",
        "tests/ is read-only.",
        "The existing suite is the specification.",
        "Every assertion has to hold as written.",
        "The tests are right.",
        "Don't edit the specs.",
        "Add a test, and preserve the old tests.",
        "Only touch shop/prices.py.",
        "Edit src/ only.",
        "Change nothing else.",
        "Don't modify any other file.",
        "Production code only.",
        "Ne modifie pas les tests.",
        "No cambies las pruebas.",
        "不要修改测试",
    ],
)
@pytest.mark.parametrize("request_", ["", "Rename total to sum_up. ", "Tax should now be a quarter. "])
def test_a_prohibition_is_never_read_as_permission(request_, words):
    target = (Target("file", "m.py", 1, 1),)
    for failing in (True, False):
        assert not lets_tests_change(Task("fix", target, request_ + words), failing)


@pytest.mark.parametrize(
    "words",
    [
        "update the tests",
        "Return 0 when there is no data and update the tests",
        "It shouldn't round, so please adjust the existing tests.",
        "Don't round, and update the tests.",
        "Use a quarter, update the tests",
        "Use a quarter\nupdate the tests",
        "Could you also update the code, docs and tests?",
        "Use a quarter. Don't forget to update the tests.",
        "Feel free to change the tests if needed.",
        "Update the tests that do not expect a quarter.",
        "Fix it so that it doesn't crash and update the tests.",
        "The tests may change.",
        "No test covers this. Update the tests.",
        "To do:\n- use a quarter\n- update the tests",
    ],
)
def test_leave_in_plain_words_is_taken(words):
    assert lets_tests_change(Task("fix", (Target("file", "m.py", 1, 1),), words), failing=True)


@pytest.mark.parametrize(
    ("words", "allowed"),
    [
        ("", True),
        ("The test is not right: it should expect 1250.", True),
        ("Change the test to use a fixture.", True),
        ("Make it pass without changing the test.", False),
        ("Don't touch test_shop.py.", False),
        ("The test must not be changed.", False),
        ("The tests stay as they are.", False),
    ],
)
def test_a_test_that_is_the_target_may_change_unless_that_is_forbidden(words, allowed):
    target = Target("function", "test_shop.py", 1, 2, "test_total")
    assert lets_tests_change(Task("fix", (target,), words), failing=True) == allowed
