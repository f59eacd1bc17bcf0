"""What is shown always comes to match the text, by whatever steps the text was reached."""

import asyncio
import random

import pytest

from lsp.bench import BUGGY, FIXED, RIGHT, TESTS
from mock_model import MockModel, Reply

shared = pytest.mark.asyncio(loop_scope="session")


def failures(buffer):
    return [found for found in buffer.diagnostics if found["code"] == "test-failed"]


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


_SWAPS = {
    "shop.py": [
        ("sum(prices)", "sum(prices[1:])"),
        ("name.title()", "name.upper()"),
        ("def total", "import os\ndef total"),
    ],
    "test_shop.py": [('"Tea"', '"TEA"'), ("def test_label", "# A label.\ndef test_label")],
}


async def _take_a_step(ide, chance):
    name = chance.choice(list(_SWAPS))
    buffer = next((one for one in ide.buffers.values() if one.file.name == name), None) or ide.open(name)
    step = chance.choice(["type", "type", "type", "save", "accept", "undo", "close", "wait"])
    if step == "type":
        plain, other = chance.choice(_SWAPS[name])
        if other in buffer.text or plain in buffer.text:
            buffer.replace(*((other, plain) if other in buffer.text else (plain, other)))
    elif step == "save":
        await ide.save(buffer)
    elif step == "accept" and "[1:]" in buffer.text:
        buffer.move_after("def total")
        await ide.run("fix", buffer)
    elif step == "undo" and buffer.can_undo:
        buffer.undo()
    elif step == "close":
        ide.close(buffer)
    elif step == "wait":
        await ide.until(lambda: buffer.diagnosed_version == buffer.version)


async def _settled(ide):
    def shown():
        status = ide.received["assay/status"]
        current = all(buffer.diagnosed_version == buffer.version for buffer in ide.buffers.values())
        return (
            current
            and status
            and status[-1]["state"] == "idle"
            and {u: b.diagnostics for u, b in ide.buffers.items()}
        )

    await ide.request("textDocument/codeLens", {"textDocument": {"uri": "untitled:none"}})
    return shown


@pytest.mark.parametrize("seed", [3])
@pytest.mark.slow
async def test_a_random_sequence_settles_on_what_a_fresh_server_shows(launch, project, seed):
    chance = random.Random(seed)
    (project / "shop.py").write_text(BUGGY)
    (project / "test_shop.py").write_text(TESTS)
    settings = {"test_diagnostics": True, "model": "openai:mock", "max_rounds": 1}
    with MockModel(lambda _: RIGHT) as model:
        options = {"settings": settings, "environment": model.env, "extensions": ("status",)}
        async with launch(project, **options) as ide:
            for _ in range(2):
                for _ in range(20):
                    await _take_a_step(ide, chance)
                if not ide.buffers:
                    ide.open("shop.py")
                async with launch(project, **options) as fresh:
                    for buffer in ide.buffers.values():
                        fresh.open(buffer.file, text=buffer.text)
                    expected = await fresh.until(await _settled(fresh))
                shown = await _settled(ide)
                await ide.until(lambda: shown() == expected)  # noqa: B023
