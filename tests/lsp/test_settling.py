"""What is shown always comes to match the text, by whatever steps the text was reached."""

import asyncio

import pytest

from lsp.bench import FIXED, RIGHT, failures
from mock_model import Reply

shared = pytest.mark.asyncio(loop_scope="session")


@shared
async def test_a_failure_goes_on_accept_and_returns_on_undo_even_without_live_results(bench):
    ide = bench.ide
    ide.configure(test_diagnostics=True, live_results=False)
    ide.close(bench.open())
    tests = ide.open(bench.test_file)
    tests.move_after("def test_total")
    await ide.diagnostic(tests, "test-failed")

    assert (await ide.run("fix", tests))["applied"]
    buffer = ide.buffers[(bench.root / "shop.py").as_uri()]
    await bench.finish_background()
    await ide.until(lambda: buffer.diagnosed_version == buffer.version)
    assert (buffer.text, failures(buffer), failures(tests)) == (FIXED, [], [])

    buffer.undo()
    assert buffer.text_in((await ide.diagnostic(buffer, "test-failed"))["range"]) == "return sum(prices[1:])"
    await ide.diagnostic(tests, "test-failed")


@shared
async def test_the_same_mistake_gets_a_prepared_fix_again(bench):
    bench.ide.configure(on_save="suggest")
    buffer = bench.open()
    for _ in range(2):
        await bench.ide.save(buffer)
        await bench.ide.execute("assay.apply", {"trace_id": (await bench.status("fixReady"))["trace_id"]})
        assert buffer.text == FIXED
        await bench.status("idle")
        buffer.replace("sum(prices)", "sum(prices[1:])")


@pytest.mark.slow
@shared
@pytest.mark.parametrize(("begun", "rest"), [("LIMIT = (", "3)"), ("pri", "nt")])
@pytest.mark.sample(1)
async def test_an_edit_waits_for_a_half_typed_line_and_names_it(bench, begun, rest):
    bench.script(Reply(RIGHT, hang=True))
    buffer = bench.open()
    running = asyncio.create_task(bench.ide.run("fix", buffer))
    await bench.asked()
    buffer.move_to_end()
    buffer.type(begun)
    bench.model.release()

    await bench.ide.until(lambda: any("finished shop.py:8" in said for said in bench.ide.messages))
    assert not running.done()
    buffer.type(rest)

    assert (await running)["verdict"] == "verified"
    assert buffer.text == FIXED + begun + rest


@shared
async def test_live_results_follow_unsaved_text_and_never_describe_older_text(bench):
    ide = bench.ide
    ide.configure(test_diagnostics=True)
    buffer = bench.open(FIXED)
    await bench.finish_background()
    whole = {"start": {"line": 0, "character": 0}, "end": {"line": 99, "character": 0}}

    async def hints():
        found = await ide.request("textDocument/inlayHint", {**buffer.identifier, "range": whole})
        return {hint["position"]["line"]: hint["label"] for hint in found}

    buffer.replace("return sum(prices)", "if not prices:\n        return 0\n    return sum(prices[1:])")
    await ide.diagnostic(buffer, "test-failed")
    await bench.finish_background()
    shown = await hints()
    assert (shown.keys(), shown[3]) == ({3, 4}, "no test runs this line") and "22 == 42" in shown[4]
    hover = await ide.request(
        "textDocument/hover", {**buffer.identifier, "position": {"line": 4, "character": 6}}
    )
    assert f"{bench.test_file.as_uri()}#L4" in hover["contents"]["value"]

    buffer.replace("[1:]", "[1:")
    assert await hints() == {}
    buffer.replace("[1:", "")
    await ide.until(lambda: buffer.diagnosed_version == buffer.version and not failures(buffer))
    assert not bench.model.prompts
