"""What the agent tells a model, round by round."""

from dataclasses import replace

import pytest

from assay.core.diagnostic import Diagnostic
from assay.core.events import ModelCalled, Noticed, Stage
from assay.core.evidence import Quality
from assay.core.goal import Goal
from assay.core.results import Frame
from assay.proposers.prompting.approaches import FIRST
from assay.proposers.prompting.prompt import TIGHT, Brief
from fakes import result
from mock_model import Reply, fenced

CODE = 'def f(x):\n    """Double."""\n    return x + 2\n'
FILES = {"m.py": CODE}
WRONG, RIGHT = (fenced(f"def f(x):\n    return x * {n}") for n in (3, 2))
TEST = "def test_f():\n    other = 5\n    x = 4\n    assert f(x) == 8\n"
FAILING = Goal(must_pass=(result("t.py::test_f", "failed", "assert 6 == 8", (Frame("t.py", 4),)),))


async def test_the_first_prompt_has_the_code_and_what_the_checks_found(serve, loop):
    model = serve([RIGHT])
    fault = Diagnostic("ruff", "m.py", 3, 0, 3, 1, "X1", "Odd")
    run = loop(FILES | {"t.py": TEST}, goal=Goal(must_pass=FAILING.must_pass, must_clear=(fault,)))
    candidate = await run.round()
    assert candidate.texts == {"m.py": CODE.replace("x + 2", "x * 2")}
    assert CODE in model.prompts[0]
    assert "It fails:\nx = 4\nassert f(x) == 8\nassert 6 == 8\nX1 Odd, in: return x + 2" in model.prompts[0]
    assert run.of(Stage) == [Stage("implement", "round 1: asking openai:mock")]


@pytest.mark.parametrize("action", ["fix", "generate", "refine"])
async def test_the_second_prompt_has_the_attempt_and_its_failure(serve, loop, action):
    model = serve(lambda prompt: RIGHT if "assert 12 == 8" in prompt else WRONG)
    run = loop(FILES, action=action)
    await run.round("assert 12 == 8")
    assert "x * 2" in (await run.round()).texts["m.py"]
    assert "x * 3" in model.prompts[1]


async def test_addresses_are_left_out_so_that_a_run_can_be_repeated(serve, loop):
    model = serve([WRONG])
    run = loop(FILES)
    await run.round("where 12 = <function f at 0x7fdc16eb0c20>(<Cart object at 0x7f01>)")
    await run.round()
    assert "where 12 = f(<Cart object>)" in model.prompts[1]


async def test_a_repeat_changes_the_approach(serve, loop):
    model = serve([WRONG])
    run = loop(FILES | {"t.py": TEST}, goal=FAILING)
    candidates = [await run.round("no", repeat=turn > 0) for turn in range(4)]
    assert len({candidate.approach for candidate in candidates}) == 4
    assert "x + 2" not in model.prompts[2]
    assert model.bodies[2]["temperature"] > model.bodies[1]["temperature"]


async def test_without_feedback_every_prompt_is_the_first(serve, loop):
    model = serve([WRONG])
    run = loop(FILES, feedback=False)
    await run.round("assert 12 == 8")
    await run.round()
    assert model.prompts[0] == model.prompts[1]
    assert [body["temperature"] for body in model.bodies] == [0, 0.8]


async def test_after_a_pass_it_asks_for_quality(serve, loop):
    model = serve([RIGHT])
    run = loop(FILES)
    await run.round(quality=Quality(70, ("x has no annotation",)))
    await run.round()
    assert "x * 2" in model.prompts[1] and "- x has no annotation" in model.prompts[1]


@pytest.mark.parametrize("limit", [{"max_rounds": 1}, {"token_budget": 10}])
async def test_it_stops_at_a_limit(serve, loop, limit):
    serve([WRONG])
    run = loop(FILES, **limit)
    await run.round("no")
    assert await anext(run.candidates, None) is None


async def test_the_context_has_what_the_target_uses_without_bodies(serve, loop):
    model = serve([RIGHT])
    code = (
        "from shop.tax import rate\nLIMIT = 3\nOTHER = 4\nclass Cart:\n    items: list\n"
        "    def count(self) -> int:\n        return 77\n    def unrelated(self): ...\n"
        "    def f(self):\n        return rate(self.count()) * LIMIT\n"
    )
    await loop(
        {"m.py": code, "src/shop/tax.py": "def rate(n: int) -> float:\n    return 77\n"}, "Cart.f"
    ).round()
    for piece in (
        "import rate",
        "def rate(n: int) -> float",
        "LIMIT = 3",
        "items: list",
        "def count(self) -> int",
    ):
        assert piece in model.prompts[0]
    assert not any(piece in model.prompts[0] for piece in ("77", "OTHER", "unrelated"))


async def test_a_secret_is_never_sent_and_survives_the_rewrite(serve, loop):
    model = serve([fenced("def f():\n    return '<secret-1>' * 2")])
    run = loop({"m.py": "def f():\n    return 'open-sesame'\n"}, secrets=["open-sesame"])
    assert "'open-sesame' * 2" in (await run.round()).texts["m.py"]
    assert "open-sesame" not in f"{model.prompts}{run.events}"


async def test_settings_reach_the_server_and_calls_are_priced(serve, loop):
    model = serve([Reply(RIGHT, prompt_tokens=100)])
    sampling = {"temperature": 0.3, "top_p": 0.9, "max_tokens": 50, "reasoning_effort": "low"}
    run = loop(FILES, input_price=10, output_price=0, **sampling)
    await run.round()
    assert model.bodies[0].items() >= sampling.items()
    assert [(call.input_tokens, call.cost) for call in run.of(ModelCalled)] == [(100, 0.001)]


@pytest.mark.parametrize(
    ("reply", "defect"),
    [
        (Reply("```python\ndef f(x):\n    x *= 2", cut_off=True), "cut off"),
        (Reply("```python\ndef f(x):\n    x *= 2", cut_off=True, stream=True), "cut off"),
        (Reply("", cut_off=True), "cut off"),
        (Reply(""), "empty"),
    ],
)
async def test_a_defect_is_fed_back(serve, loop, reply, defect):
    model = serve([reply, Reply(f"{RIGHT}\nThis doub", cut_off=True)])
    run = loop(FILES)
    assert defect in (await run.round(defect)).defect
    assert (await run.round()).texts
    assert defect in model.prompts[1]


@pytest.mark.parametrize(
    "first", [Reply(WRONG, prompt_tokens=200), Reply("maximum context length", status=400)]
)
async def test_less_is_sent_to_a_server_that_cannot_take_it_all(serve, loop, first):
    model = serve([first, RIGHT])
    run = loop(
        {"m.py": "".join(f"def neighbour_{n}(a, b): ...\n" for n in range(150)) + CODE}, action="generate"
    )
    while len(model.prompts) < 2:
        await run.round("no")
    assert len(model.prompts[1]) < len(model.prompts[0]) / 2
    assert "sends less" in run.of(Noticed)[0].message


async def test_the_editors_model_is_asked_through_its_callable(loop):
    async def editor(instructions, prompt):
        return RIGHT if "Python" in instructions and CODE in prompt else ""

    run = loop(FILES, model="editor", editor=editor)
    assert "x * 2" in (await run.round()).texts["m.py"]
    assert run.case.budget.tokens > 0 and run.case.budget.cost is None


@pytest.mark.parametrize(
    ("prompt", "message", "given"),
    [
        ("", "assert 6 == 8", True),
        ("It should double its argument.", "assert 6 == 8", True),
        ("Fix it, and mend the docstring.", "assert 6 == 8", False),
        ("It should take a second argument.", "assert 6 == 8", False),
        ("", "TypeError: f() takes 1 positional argument but 2 were given", False),
        ("", "TypeError: pow() missing required argument 'exp' (pos 2)", True),
    ],
)
def test_the_embedded_model_writes_only_the_body_unless_the_head_is_at_fault(
    serve, loop, prompt, message, given
):
    serve([])
    case = loop(
        FILES | {"t.py": TEST}, goal=Goal(must_pass=(replace(FAILING.must_pass[0], message=message),))
    ).case
    case = replace(case, task=replace(case.task, prompt=prompt))
    query = Brief(case, [case.task.target], TIGHT, small=True).query(FIRST, None)
    assert query.opening.endswith('def f(x):\n    """Double."""') == given
