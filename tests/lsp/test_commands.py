import asyncio
from pathlib import Path

import pytest
from pygls.uris import to_fs_path

from assay.ide import ServerError
from lsp.bench import BUGGY, FIXED, RIGHT, WRONG, signalled, titles
from mock_model import MockModel, Reply, fenced

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_model_that_needs_the_test_output_is_verified_in_round_2(bench):
    bench.script(lambda prompt: RIGHT if "1042" in prompt else WRONG)
    buffer = bench.open()

    report = await bench.ide.run("fix", buffer)

    assert (report["verdict"], report["iterations"], report["applied"]) == ("verified", 2, True)
    assert buffer.text == FIXED
    assert buffer.file.read_text() == BUGGY
    rounds = [event["round"] for event in bench.ide.received["assay/event"] if event["kind"] == "judged"]
    assert [judged["passed"] for judged in rounds] == [False, True]
    page = await bench.ide.request("assay/readReport", {"trace_id": report["trace_id"]})
    assert "+    return sum(prices)" in page["markdown"]


async def test_the_edit_is_small_versioned_and_undone_in_one_step(bench):
    buffer = bench.open()
    await bench.ide.run("fix", buffer)

    (request,) = bench.ide.received["workspace/applyEdit"]
    (change,) = request["edit"]["documentChanges"]
    buffer.undo()

    assert buffer.text == BUGGY
    assert change["textDocument"]["version"] == 1
    assert [(buffer.text_in(edit["range"]), edit["newText"]) for edit in change["edits"]] == [("[1:]", "")]


async def test_untouched_lines_keep_their_bytes_and_new_ones_follow_them(bench):
    code = "def label(name):\n\treturn name.title()\n\x0c\r\ndef total(prices):\r\n\treturn 0"
    bench.script(fenced("def total(prices):\n    if prices:\n        return sum(prices)\n    return 0"))
    buffer = bench.open(code)

    await bench.ide.run("fix", buffer)

    assert buffer.text == code.replace("\treturn 0", "\tif prices:\r\n\t\treturn sum(prices)\r\n\treturn 0")


async def test_a_listed_action_returns_at_once_and_reports_later(bench):
    bench.script(Reply(RIGHT, hang=True))
    buffer = bench.open(BUGGY.replace("return sum(prices[1:])", "..."))
    (action,) = await bench.ide.actions(buffer)

    started = await bench.ide.pick(action)
    await bench.asked()
    assert titles(await bench.ide.actions(buffer)) == ["Assay: generate total"]
    bench.model.release()

    assert (await bench.ide.report(started["trace_id"]))["verdict"] == "verified"
    assert buffer.text == FIXED


@pytest.mark.slow
async def test_an_edit_can_wait_and_is_applied_only_once(bench):
    buffer = bench.open()
    report = await bench.ide.run("fix", buffer, apply=False)
    assert buffer.text == BUGGY
    assert report["files"] == [{"uri": buffer.uri, "old": BUGGY, "new": FIXED}]
    assert report["edit"]["documentChanges"]

    buffer.replace("def label", "# Labels.\ndef label")
    applied = await bench.ide.execute("assay.apply", {"trace_id": report["trace_id"]})

    assert (applied["verdict"], applied["applied"]) == ("verified", True)
    assert buffer.text == FIXED.replace("def label", "# Labels.\ndef label")
    with pytest.raises(ServerError, match="No edit is waiting"):
        await bench.ide.execute("assay.apply", {"trace_id": report["trace_id"]})


async def test_a_waiting_edit_is_verified_again_if_a_test_changed_on_disk(bench):
    buffer = bench.open()
    report = await bench.ide.run("fix", buffer, apply=False)
    bench.test_file.write_text(bench.test_file.read_text().replace("== 42", "== 22"))

    applied = await bench.ide.execute("assay.apply", {"trace_id": report["trace_id"]})

    assert not applied["applied"]
    assert buffer.text == BUGGY


async def test_a_file_that_is_not_open_is_compared_with_the_disk(bench):
    buffer = bench.open()
    bench.ide.close(buffer)
    report = await bench.ide.run("fix", buffer, apply=False)
    assert report["edit"]["documentChanges"][0]["textDocument"]["version"] is None
    buffer.file.write_text(BUGGY.replace("prices[1:]", "prices[2:]"))

    applied = await bench.ide.execute("assay.apply", {"trace_id": report["trace_id"]})

    assert applied["verdict"] == "failed"
    assert not bench.ide.received["workspace/applyEdit"]


@pytest.mark.slow
async def test_an_unproven_edit_is_applied_with_a_warning(bench):
    bench.script(fenced('def total(prices):\n    """Add up the prices."""\n    return sum(prices)'))
    buffer = bench.ide.open_untitled('def total(prices):\n    """Add up the prices."""\n')
    buffer.move_after("def total")

    report = await bench.ide.run("generate", buffer)

    assert report["verdict"] == "unproven"
    assert "return sum(prices)" in buffer.text
    assert "unproven" in bench.ide.messages[-1]


async def test_a_syntax_error_can_be_fixed(bench):
    buffer = bench.open(BUGGY.replace("prices[1:])", "prices"), at="sum(")
    assert "Assay: fix total" in titles(await bench.ide.actions(buffer))

    await bench.ide.run("fix", buffer)

    assert buffer.text == FIXED


async def test_verify_judges_a_text_and_changes_nothing(bench):
    buffer = bench.open(FIXED)

    report = await bench.ide.execute("assay.verify", {"uri": buffer.uri, "text": BUGGY})

    assert report["verdict"] == "failed"
    assert buffer.text == FIXED


async def test_cancelling_progress_stops_the_model(bench):
    bench.script(Reply(RIGHT, hang=True))
    buffer = bench.open()
    running = asyncio.create_task(bench.ide.run("fix", buffer))
    await bench.asked()
    progress = bench.ide.received["$/progress"]
    await bench.ide.until(lambda: "openai:mock" in progress[-1]["value"].get("message", ""))
    assert progress[0]["value"]["cancellable"]

    bench.ide.cancel(progress[0]["token"])

    assert (await running)["verdict"] == "failed"
    await signalled(bench.model.abandoned)
    assert progress[-1]["value"]["kind"] == "end"
    assert buffer.text == BUGGY


async def test_cancelling_the_request_stops_the_model(bench):
    bench.script(Reply(RIGHT, hang=True))
    running = asyncio.create_task(bench.ide.run("fix", bench.open()))
    await bench.asked()

    running.cancel()

    await signalled(bench.model.abandoned)
    assert (await bench.status("idle"))["model"] == "openai:mock"


async def test_the_editors_own_model_is_asked_and_can_be_cancelled(bench):
    asked, cancelled = asyncio.Event(), asyncio.Event()

    async def hang(instructions, prompt):
        asked.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    async def answer(instructions, prompt):
        return RIGHT

    bench.ide.configure(model="editor")
    buffer = bench.open()
    bench.ide.model = hang
    started = await bench.ide.run("fix", buffer, wait=False)
    await asyncio.wait_for(asked.wait(), 60)
    bench.ide.cancel(started["trace_id"])
    await asyncio.wait_for(cancelled.wait(), 60)

    bench.ide.model = answer
    assert (await bench.ide.run("fix", buffer))["verdict"] == "verified"
    assert not bench.model.prompts


@pytest.mark.parametrize(
    ("command", "arguments", "code", "message"),
    [
        ("assay.fix", [], -32602, "takes one argument"),
        ("assay.fix", ["cart.py"], -32602, "not an object"),
        ("assay.fix", [{}], -32602, "uri: Field required"),
        ("assay.fix", [{"uri": "untitled:1", "range": {"start": 1}}], -32602, "range.start"),
        ("assay.fix", [{"uri": "untitled:1", "apply": "no"}], -32602, "apply"),
        ("assay.mend", [{}], -32602, "There is no command"),
        ("assay.verify", [{"uri": "untitled:1"}], -32602, "text: Field required"),
        ("assay.fix", [{"uri": "file:///no/such.py", "wait": False}], -32803, "Cannot read"),
        ("assay.fix", [{"uri": "git:/cart.py"}], -32803, "Cannot work on"),
    ],
)
async def test_bad_input_gets_one_clear_message(bench, command, arguments, code, message):
    with pytest.raises(ServerError, match=message) as raised:
        await bench.ide.execute(command, *arguments)
    assert raised.value.code == code
    assert not bench.ide.messages


async def test_bad_set_up_after_returning_arrives_as_a_report(bench):
    bench.ide.configure(model="none")
    started = await bench.ide.run("generate", bench.open("def total(prices): ...\n"), wait=False)

    report = await bench.ide.report(started["trace_id"])

    assert report["verdict"] == "failed"
    assert "assay model pull" in report["message"]


@pytest.mark.slow
async def test_generated_tests_may_create_a_file(launch, project):
    (project / "shop.py").write_text(FIXED)
    reply = fenced("from shop import total\n\n\ndef test_empty():\n    assert total([]) == 0")
    with MockModel([reply]) as model:
        async with launch(project, environment=model.env) as ide:
            buffer = ide.open("shop.py")
            buffer.move_after("def total")
            report = await ide.run("generateTests", buffer)
            created = list(ide.buffers.values())[-1]

    assert (report["verdict"], report["applied"]) == ("unproven", True)
    assert "assert total([]) == 0" in created.text
    assert not created.file.exists()


async def test_a_failure_is_explained(bench):
    bench.script("It skips the first price.")
    buffer = bench.open()

    await bench.ide.run("explain", buffer, wait=False)
    (shown,) = await bench.ide.until(lambda: bench.ide.received["window/showDocument"])
    answer = await bench.ide.run("explain", buffer)

    assert "22 == 42" in answer["markdown"] and "skips the first price" in answer["markdown"]
    assert Path(to_fs_path(shown["uri"])).read_text() == answer["markdown"]


async def test_the_doctor_reports_on_the_workspace(bench):
    bench.open()

    findings = (await bench.ide.request("assay/doctor"))["findings"]

    assert all(set(finding) == {"topic", "ok", "detail", "cure"} for finding in findings)
    assert any("openai:mock" in finding["detail"] for finding in findings)
