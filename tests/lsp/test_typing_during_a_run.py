import asyncio
from dataclasses import replace

import pytest

from lsp.bench import BUGGY, FIXED, RIGHT
from mock_model import Reply

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def fix_while(bench, buffer, typing):
    bench.script(Reply(RIGHT, hang=True))
    running = asyncio.create_task(bench.ide.run("fix", buffer))
    await bench.asked()
    typing()
    bench.model.release()
    return await running


async def test_typing_elsewhere_is_kept(bench):
    buffer = bench.open()

    report = await fix_while(bench, buffer, lambda: buffer.replace("def total", "LIMIT = 3\n\n\ndef total"))

    assert report["verdict"] == "verified"
    assert buffer.text == "LIMIT = 3\n\n\n" + FIXED


async def test_typing_inside_the_target_means_no_edit(bench):
    buffer = bench.open()

    report = await fix_while(bench, buffer, lambda: buffer.replace("[1:]", "[2:]"))

    assert report["verdict"] == "failed"
    assert buffer.text == BUGGY.replace("[1:]", "[2:]")
    assert report["message"] in bench.ide.messages[-1]


@pytest.mark.parametrize("when", ["during the run", "while it waits"])
async def test_an_edit_that_typing_overtook_is_there_again_after_an_undo(bench, when):
    buffer = bench.open()
    if when == "during the run":
        report = await fix_while(bench, buffer, lambda: buffer.replace("[1:]", "[2:]"))
    else:
        bench.script(RIGHT)
        waiting = await bench.ide.run("fix", buffer, apply=False)
        buffer.replace("[1:]", "[2:]")
        report = await bench.ide.execute("assay.apply", {"trace_id": waiting["trace_id"]})
    assert (report["verdict"], report["overtaken"], report["applied"]) == ("failed", True, False)

    buffer.replace("[2:]", "[1:]")
    again = await bench.ide.execute("assay.apply", {"trace_id": report["trace_id"]})

    assert (again["verdict"], again["applied"], buffer.text) == ("verified", True, FIXED)


async def test_typing_in_another_buffer_is_verified_too(bench):
    buffer = bench.open()
    tests = bench.ide.open(bench.test_file)

    report = await fix_while(bench, buffer, lambda: tests.replace("== 42", "== 22"))

    assert not report["applied"]
    assert buffer.text == BUGGY


@pytest.mark.parametrize("admits_refusal", [True, False])
@pytest.mark.sample(1)
async def test_a_keystroke_that_crosses_the_edit_in_flight_is_kept(bench, admits_refusal):
    bench.ide.profile = replace(bench.ide.profile, admits_refusal=admits_refusal)
    buffer = bench.open()

    def type_once(method, params):
        if method == "workspace/applyEdit" and buffer.version == 1:
            buffer.replace("def label", "# Labels.\ndef label")

    bench.ide.on_message = type_once
    report = await bench.ide.run("fix", buffer)

    assert report["applied"]
    assert buffer.text == FIXED.replace("def label", "# Labels.\ndef label")
