from dataclasses import replace
from types import SimpleNamespace

import pytest

import fakes
from assay.core.evidence import Baseline
from assay.core.goal import Goal
from assay.core.question import set_aside
from assay.core.task import Request, Target, Task
from assay.engine.questions import asking
from assay.engine.request.intent import is_vague
from assay.engine.request.targets import task_for
from mock_model import fenced

FEE = "def fee(basket):\n    return 0 if basket > 50 else 5\n"
SHOP = f"""
-- shop.py --
{FEE}-- test_shop.py --
from shop import fee


def test_small():
    assert fee(49) == 5


def test_pays():
    assert fee(50) == 5


def test_large():
    assert fee(51) == 0
"""
FREE = "-- test_offer.py --\nfrom shop import fee\n\n\ndef test_free():\n    assert fee(50) == 0\n"
FROM_FIFTY = fenced("def fee(basket):\n    return 0 if basket >= 50 else 5")
SET_ASIDE = "test_shop.py::test_pays was set aside, and needs changing"


async def asked(files, request, failing=(), passing=()):
    """The question that comes before any work, given how the tests fared."""
    snapshot, ran = fakes.snapshot({"shop.py": FEE} | files), {"shop.py": frozenset([2])}
    tests = fakes.run_of(
        *(fakes.result(test, executed=ran) for test in passing),
        *(fakes.result(test, "failed", executed=ran) for test in failing),
    )
    task = task_for(request, "shop.py", snapshot.text("shop.py"))
    excused = set_aside(request.chosen)
    goal = Goal(
        tuple(t for t in tests.having("failed") if t.id not in excused), excused=excused, focus=task.targets
    )
    case = SimpleNamespace(task=task, goal=goal, snapshot=snapshot, baseline=Baseline(tests=tests))
    return asking.before_solving(case, answered=bool(request.chosen))


@pytest.mark.parametrize(
    ("prompt", "vague"),
    [
        *((p, True) for p in ("fix it", "Make it better!", "it doesn’t work", "please fix fee", "???")),
        *((p, False) for p in ("", "make it faster", "make it 5", "fix the sign", "a + a", "修复负数", "x")),
    ],
)
def test_one_word_of_substance_makes_a_request_real(prompt, vague):
    assert is_vague(Task("fix", (Target("function", "shop.py", 1, 2, "fee"),), prompt)) == vague


@pytest.mark.parametrize(
    ("action", "prompt", "body", "first_choice"),
    [
        ("fix", "fix it", "return 5", asking.FIND_A_BUG),
        ("fix", "fix it", '"""Free from 50."""\n    return 5', None),
        ("fix", "fix it", "return 5  # FIXME: free from 50", None),
        ("generate", "make it better", "return 5", asking.FIND_A_BUG),
        ("generate", "implement this", "pass", asking.GUESS),
        ("generate", "implement this", "# free from 50\n    pass", None),
        ("generate", "write fee", "pass", None),
        ("generate", "", "pass", None),
    ],
)
async def test_a_vague_prompt_asks_only_if_nothing_else_says(action, prompt, body, first_choice):
    files, request = {"shop.py": f"def fee(basket):\n    {body}\n"}, Request(action, "fee", prompt=prompt)
    question = await asked(files, request)
    assert (question and question.choices[0]) == first_choice
    for choice in question.choices[:1] if question else ():
        assert not await asked(files, replace(request, chosen=(choice,)))


@pytest.mark.parametrize(
    ("other", "said"),
    [
        ("def test(): assert 5 == fee(50)", "fee(50) gives 5"),
        ("def test():\n basket = 50\n found = fee(basket)\n assert found == 5", "fee(50) gives 5"),
        ("def test(): assert fee(50)", "fee(50) is true"),
        ("def test():\n with pytest.raises(KeyError): fee(50)", "fee(50) raises KeyError"),
        ("def test(): assert fee(50) == 0.0", None),
        ("def test(): assert not fee(50)", None),
        ("def test(): assert fee(51) == 5", None),
        ("def test(): assert fee(50) == approx(5)", None),
        ("def test(sale): assert fee(50) == 5", None),
        ("@patch('shop.LIMIT', 9)\ndef test(): assert fee(50) == 5", None),
        ("def test():\n end_sale()\n assert fee(50) == 5", None),
        ("def test():\n assert end_sale(1)\n assert fee(50) == 5", None),
        ("def test():\n assert fee(50) == 0\n assert fee(50) == 5", None),
        ("end_sale()\ndef test(): assert fee(50) == 5", None),
        ("@fixture(autouse=True)\ndef sale(): ...\ndef test(): assert fee(50) == 5", None),
        ("from old import fee\ndef test(): assert fee(50) == 5", None),
    ],
)
async def test_only_tests_with_the_same_call_and_set_up_contradict(other, said):
    head = "from shop import fee\n"
    files = {"test_a.py": f"{head}def test(): assert fee(50) == 0", "test_b.py": head + other}
    tests = ["test_a.py::test"], ["test_b.py::test"]
    question = await asked(files, Request("fix", "fee"), *tests)
    assert (question and str(question.choices[1])) == (said and f"{said}, so set aside `test_a.py::test`")
    assert not await asked(files | {"shop.py": f"seen = set()\n{FEE}"}, Request("fix", "fee"), *tests)


async def test_rows_of_a_table_contradict_and_answers_add_up():
    table = '@pytest.mark.parametrize("basket, due", [(50, 5), (9, 5), (50, 0), (9, 1)])'
    files = {"test_a.py": f"{table}\ndef test(basket, due): assert fee(basket) == due"}
    ids = [f"test_a.py::test[{row}]" for row in ("50-5", "9-5", "50-0", "9-1")]
    request = Request("fix", "fee")
    for _ in range(2):
        request = replace(
            request, chosen=(*request.chosen, (await asked(files, request, ids[2:], ids[:2])).choices[0])
        )
    assert set_aside(request.chosen) == set(ids[:2])
    assert not await asked(files, request, ids[2:], ids[:2])


@pytest.mark.parametrize(
    ("prompt", "asks"),
    [
        ("fee(50) should return 0", True),
        ("fee(50) -> 5, and fee(0) -> 0", False),
        ("fee(50) gives 0 instead of 5 on Sundays", False),
    ],
)
async def test_an_example_in_the_prompt_is_held_against_the_tests(prompt, asks):
    files = {"test_a.py": "def test(): assert fee(50) == 5"}
    question = await asked(files, Request("fix", "fee", prompt=prompt), passing=["test_a.py::test"])
    assert bool(question and "test_a.py::test passes now" in question.text) == asks


async def test_each_choice_for_a_vague_request_leads_somewhere(workspace, model):
    server = model([fenced("def fee(basket):\n    return 0 if basket > 50 or not basket else 5")])
    workspace.write(SHOP)

    async def report(answer=None):
        return (await workspace.run("fix", "shop.py::fee", "fix it", answer=answer)).report

    question = await report()
    assert (question.verdict, question.diff) == ("question", "")
    bug, tidy, leave = question.choices
    assert "Nothing to refine" in (await report(tidy)).message
    assert (await report(leave)).verdict == "clean" and not server.prompts
    for answer in (bug, "An empty basket is free"):
        assert (await report(answer)).verdict == "unproven"
        assert [prompt for prompt in server.prompts if answer in prompt]


async def test_contradicting_tests_ask_first_and_the_loser_is_set_aside(workspace):
    workspace.write(SHOP + FREE)
    question = (await workspace.run("fix")).report
    assert (question.verdict, question.candidates) == ("question", 0)
    free, pays = question.choices
    assert free == "fee(50) gives 0, so set aside `test_shop.py::test_pays`"

    report = (await workspace.run("fix", answer=free)).report
    assert (report.verdict, report.proposer, report.gaps) == ("unproven", "search", [SET_ASIDE])
    assert ">= 50" in report.diff and report.tests.passed == 3
    for target in (None, "shop.py::fee", "test_offer.py"):
        kept = (await workspace.run("fix", target, answer=pays)).report
        assert kept.verdict == "clean" and "remove test_offer.py::test_free" in kept.message


@pytest.mark.slow
async def test_a_request_that_always_breaks_one_test_asks_and_excuses_only_that(workspace, model):
    workspace.write(SHOP).flags |= {"max_rounds": 2}
    too_much = fenced("def fee(basket):\n    return 0 if basket >= 40 else 5")

    async def run(script, answer=None):
        model(script)
        return await workspace.run("fix", "shop.py::fee", "Free from fifty on", answer=answer)

    assert (await run([FROM_FIFTY, too_much])).report.verdict == "failed"
    question = (await run([FROM_FIFTY])).report
    assert question.verdict == "question" and "test_shop.py::test_pays" in question.message
    outcome = await run([too_much, FROM_FIFTY], question.choices[0])
    assert [tried.passed for tried in outcome.report.rounds] == [False, True]
    assert (outcome.report.verdict, outcome.report.gaps) == ("unproven", [SET_ASIDE])

    typed = {"shop.py": f"# Fees.\n\n\n{FEE}"}
    carried = (await workspace.open("shop.py", typed).rebase(outcome)).report
    assert (carried.verdict, carried.gaps) == ("unproven", [SET_ASIDE])


@pytest.mark.slow
@pytest.mark.pyright
async def test_a_type_error_comes_before_style_and_never_costs_the_free_fixes(workspace):
    broken = "".join(f"\n\ndef f{n}(x: int) -> str:\n    return [x]\n" for n in range(8))
    workspace.write(f"-- m.py --\nimport os\n{broken}").flags |= {"search": False}
    first = await workspace.run(
        "fix", "m.py", "fix it", lines=(1, 5), buffers={"m.py": "import os\nx: str = 1\n"}
    )
    assert [fault.source for fault in first.goal.must_clear] == ["pyright"]
    report = (await workspace.run("fix", "m.py")).report
    assert "-import os" in report.diff and "Not fixed: m.py:5" in report.message
