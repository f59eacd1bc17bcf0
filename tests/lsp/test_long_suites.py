import asyncio
import os

import pytest

from assay.ide.connection import ServerError
from lsp.bench import BUGGY, FIXED, RIGHT, TESTS
from mock_model import MockModel, Reply

SLOW = """

def test_slow():
    import os
    import time

    while not os.path.exists({signal!r}):
        time.sleep(0.02)
    assert total([]) == 0
"""


@pytest.mark.slow
async def test_an_edit_that_the_budget_cut_short_can_have_the_rest_run(launch, project, tmp_path):
    (signals := tmp_path / "signals").mkdir()
    path = {"PATH": f"{os.environ['PATH']}{os.pathsep}{signals}"}  # A sandbox shows the folders on PATH.
    (project / "shop.py").write_text(BUGGY)
    (project / "test_shop.py").write_text(TESTS + SLOW.format(signal=str(signals / "go")))
    with MockModel([RIGHT]) as model:
        async with launch(
            project, settings={"model": "openai:mock", "test_budget": 6}, environment=model.env | path
        ) as ide:
            ide.choose = lambda *_: (signals / "go").touch() or "Run the rest"
            buffer = ide.open("shop.py")
            buffer.move_after("def total")
            cut = await ide.run("fix", buffer, apply=False)
            assert (cut["verdict"], cut["unfinished"]) == ("unproven", 1)
            whole = await ide.report(cut["trace_id"])
            assert (whole["verdict"], whole["tests"]["passed"], whole["model_calls"]) == ("verified", 3, 1)
            await ide.execute("assay.apply", {"trace_id": cut["trace_id"]})
            assert buffer.text == FIXED


async def test_a_suite_too_large_to_load_is_mapped_in_the_background(launch, project):
    (project / "shop.py").write_text(FIXED)
    for number in range(21):
        (project / f"test_{number}.py").write_text(
            TESTS if number == 0 else f"#{'.' * 60_000}\ndef test_other():\n    assert 1\n"
        )
    async with launch(project, settings={"test_diagnostics": True, "test_budget": 20}) as ide:
        buffer = ide.open("shop.py")
        logged = ide.received["window/logMessage"]
        await ide.until(lambda: any("is up to date" in entry["message"] for entry in logged))
        report = await ide.execute(
            "assay.verify", {"uri": buffer.uri, "text": FIXED.replace("(prices)\n", "(prices, 0)\n")}
        )
        assert (report["verdict"], report["selection"]) == ("verified", "the whole suite")


async def test_too_many_requests_at_once_are_refused(launch, project):
    (project / "shop.py").write_text(BUGGY)
    with MockModel([Reply(hang=True)]) as model:
        async with launch(project, settings={"model": "openai:mock"}, environment=model.env) as ide:
            buffer = ide.open("shop.py")
            await asyncio.gather(*(ide.run("refine", buffer, prompt="tidy", wait=False) for _ in range(32)))
            with pytest.raises(ServerError, match="already working on 32"):
                await ide.run("refine", buffer, prompt="tidy")


@pytest.mark.slow
async def test_where_the_tests_are_slow_typing_still_shows_the_first_failure_and_marks(launch, project):
    (project / "shop.py").write_text(FIXED)
    slow = "\n\ndef test_slow():\n    __import__('time').sleep(5.1)\n    assert total([]) == 0\n"
    (project / "test_shop.py").write_text(TESTS + slow)
    async with launch(project, settings={"test_diagnostics": True}, extensions=("status", "marks")) as ide:
        buffer, states = ide.open("shop.py"), ide.received["assay/status"]

        def marks():
            return [mark["state"] for sent in ide.received["assay/marks"][-1:] for mark in sent["marks"]]

        await ide.until(lambda: [status["state"] for status in states][-2:] == ["checking", "idle"])
        buffer.replace("sum(prices)", "sum(prices[1:])")
        shown = await ide.diagnostic(buffer, "test-failed")
        assert buffer.text_in(shown["range"]) == "return sum(prices[1:])" and "22 == 42" in shown["message"]
        await ide.until(lambda: marks() == ["failed"])
        buffer.replace("[1:]", "[0:]")
        await ide.until(lambda: all(found["code"] != "test-failed" for found in buffer.diagnostics))
        await ide.until(lambda: marks() == ["passed"])
