import pytest

from assay.core.task import Request, Target, Task
from assay.proposers.replies.elsewhere import rewritten_elsewhere
from mock_model import fenced

TAX = 'def rate(kind):\n    """Per cent."""\n    return {"food": 7}[kind]\n'
PROJECT = f"""
-- pyproject.toml --
-- shop.py --
from tax import rate


def total(prices):
    return sum(prices[1:]) * rate("food")
-- tax.py --
{TAX}-- test_shop.py --
from shop import total


def test_total():
    assert total([20, 22]) == 84
"""
TOTAL = 'def total(prices):\n    return sum(prices) * rate("food")\n\n\n'
RATE = 'def rate(kind):\n    return {"food": 2}[kind]'


@pytest.mark.parametrize(
    ("code", "counts"),
    [
        (RATE, True),
        (RATE.replace("2", "7"), False),
        ("def rate(kind): ...", False),
        (f"# other.py\n{RATE}", False),
    ],
    ids=["rewritten", "quoted", "sketched", "meant for another file"],
)
def test_only_a_new_version_counts(code, counts):
    task = Task("fix", (Target("function", "shop.py", 4, 5, "total"),))
    found = rewritten_elsewhere(fenced(TOTAL + code), task, {"tax.py": TAX}.get, lambda _: ["tax.py"])
    assert [str(target) for target in found] == (["tax.py::rate"] if counts else [])


def test_of_two_namesakes_the_one_that_it_resembles_counts():
    task = Task("fix", (Target("function", "shop.py", 4, 5, "total"),))
    other = "def rate(film, stars, *, by):\n    film.reviews.append((by, stars))\n    film.save()\n"
    files = {"films.py": other, "tax.py": TAX}
    found = rewritten_elsewhere(fenced(TOTAL + RATE), task, files.get, lambda _: files)
    assert [str(target) for target in found] == ["tax.py::rate"]


@pytest.mark.slow
async def test_the_model_is_told_what_was_left_out_of_generated_code_too(workspace, model):
    scripted = model(lambda _: fenced(TOTAL + RATE))
    workspace.write(PROJECT.replace('return sum(prices[1:]) * rate("food")', "raise NotImplementedError"))
    await workspace.open("shop.py", tools="off", max_rounds=2).run(Request("generate", "total"))
    assert any("change to tax.py::rate was left out" in prompt for prompt in scripted.prompts)


@pytest.mark.slow
async def test_both_functions_of_a_reply_are_taken_or_else_the_model_is_told(workspace, model):
    scripted, request = model(lambda _: fenced(TOTAL + RATE)), Request("fix", lines=(5, 5))

    confined = await workspace.write(PROJECT).open("shop.py", tools="off", max_rounds=2).run(request)
    assert (
        confined.report.verdict == "failed" and "change to tax.py::rate was left out" in scripted.prompts[1]
    )

    free = await workspace.open("shop.py", strength="off").run(request)
    assert (free.report.verdict, [change.file.name for change in free.changes]) == (
        "verified",
        ["shop.py", "tax.py"],
    )
