import os
from dataclasses import replace

import pytest

from lsp.bench import BUGGY, FIXED, RIGHT, TESTS, WRONG, signalled, titles
from mock_model import Reply

pytestmark = pytest.mark.asyncio(loop_scope="session")

UNTIDY = 'import os\n\n\ndef greet():\n    unused = 1\n    return f"hello"\n'
TIDY = UNTIDY.replace('f"', '"')


async def open_untidy(bench):
    buffer = bench.open(UNTIDY, tests="", at="greet")
    await bench.ide.diagnostic(buffer, "F541")
    return buffer


@pytest.mark.parametrize(("action", "will_save"), [(True, False), (False, True), (True, True)])
async def test_safe_fixes_apply_once_and_keep_what_is_not_used_yet(bench, action, will_save):
    bench.ide.profile = replace(bench.ide.profile, fix_all_on_save=action, will_save_wait_until=will_save)
    buffer = await open_untidy(bench)

    await bench.ide.save(buffer)
    await bench.ide.save(buffer)

    assert buffer.file.read_text() == TIDY
    assert buffer.version == 2
    assert not bench.model.prompts


async def test_one_save_never_gets_the_fixes_both_ways(bench):
    buffer = await open_untidy(bench)
    (action,) = await bench.ide.actions(buffer, only=["source.fixAll"])
    assert (await bench.ide.request("codeAction/resolve", action))["edit"]

    assert await bench.ide.request("textDocument/willSaveWaitUntil", {**buffer.identifier, "reason": 1}) == []


async def test_fix_on_save_can_be_turned_off_but_not_when_asked_for_by_name(bench):
    bench.ide.configure(fix_on_save=False)
    bench.ide.profile = replace(bench.ide.profile, fix_all_on_save=True)
    buffer = await open_untidy(bench)

    await bench.ide.save(buffer)
    assert buffer.text == UNTIDY
    await bench.ide.pick(*await bench.ide.actions(buffer, only=["source.fixAll.assay"]))
    assert buffer.text == TIDY


async def test_an_autosave_does_nothing_unless_opted_in(bench):
    bench.ide.configure(on_save="suggest")
    untidy = BUGGY + '\n\nUNIT = f"kg"\n'
    buffer = bench.open(untidy)
    await bench.ide.diagnostic(buffer, "F541")
    await bench.ide.save(buffer, auto=True)
    await bench.finish_background()
    assert (buffer.text, bench.model.prompts) == (untidy, [])

    bench.ide.configure(on_autosave=True)
    await bench.ide.save(buffer, auto=True)
    await bench.status("fixReady")


async def test_a_save_prepares_a_fix_for_the_light_bulb(bench):
    bench.ide.configure(on_save="suggest")
    buffer = bench.open()
    await bench.ide.save(buffer)
    await bench.status("fixReady")
    assert buffer.text == BUGGY

    actions = await bench.ide.actions(buffer)
    assert titles(actions)[0] == "Assay: apply the verified fix"
    await bench.ide.pick(actions[0])

    assert buffer.text == FIXED
    assert len(bench.model.prompts) == 1
    await bench.status("idle")


async def test_a_prepared_fix_goes_when_its_line_is_edited(bench):
    bench.ide.configure(on_save="suggest", test_diagnostics=True)
    buffer = bench.open()
    await bench.ide.save(buffer)
    await bench.status("fixReady")

    buffer.replace("[1:]", "[2:]")

    await bench.status("idle")
    assert titles(await bench.ide.actions(buffer))[0] == "Assay: fix the failure of test_total"


@pytest.mark.slow
async def test_apply_keeps_what_is_unused_and_does_not_bring_back_an_undone_fix(bench):
    bench.ide.configure(on_save="apply")
    buffer = bench.open("import os\n\n\n" + BUGGY, TESTS.replace("test_total", "test_never_undone_before"))
    await bench.ide.save(buffer)
    await bench.ide.until(lambda: bench.ide.received["assay/report"])
    assert buffer.text == "import os\n\n\n" + FIXED

    buffer.undo()
    buffer.replace("def label", "# Labels.\ndef label")
    await bench.ide.save(buffer)

    await bench.status("fixReady")
    assert "prices[1:]" in buffer.text
    assert "was not applied: you undid it before" in bench.ide.messages[-1]


@pytest.mark.slow
async def test_the_same_slip_made_again_is_not_taken_for_an_undo(bench):
    ide = bench.ide
    ide.configure(on_save="apply")
    buffer = bench.open(tests=TESTS.replace("test_total", "test_slips_twice"))
    for count in (1, 2):
        await ide.save(buffer)
        await ide.until(lambda: len(ide.received["assay/report"]) == count)  # noqa: B023
        assert buffer.text == FIXED
        await ide.until(lambda: "Applied a verified edit to shop.py, not yet saved" in "".join(ide.messages))
        await ide.save(buffer)
        buffer.replace("sum(prices)", "sum(prices[1:])")


@pytest.mark.parametrize("trouble", ["refused", "displaced"])
@pytest.mark.sample(1)
async def test_a_fix_that_was_interrupted_is_tried_again_at_the_next_save(bench, trouble):
    bench.ide.configure(on_save="suggest")
    bench.script(Reply("Wrong key", status=401) if trouble == "refused" else Reply(RIGHT, hang=True))
    buffer = bench.open()
    await bench.ide.save(buffer)
    await bench.asked()
    if trouble == "displaced":
        bench.script("The slice drops the first price.")
        await bench.ide.run("explain", buffer)
    await bench.finish_background()

    bench.script(RIGHT)
    await bench.ide.save(buffer)

    await bench.status("fixReady")


async def test_apply_only_suggests_once_the_buffer_has_changed(bench):
    bench.ide.configure(on_save="apply")
    bench.script(Reply(RIGHT, hang=True))
    buffer = bench.open()
    await bench.ide.save(buffer)
    await bench.asked()

    buffer.replace("def label", "# Labels.\ndef label")
    bench.model.release()

    await bench.status("fixReady")
    assert not bench.ide.received["workspace/applyEdit"]


@pytest.mark.slow
async def test_fifty_saves_of_one_content_are_one_attempt(bench):
    bench.ide.configure(on_save="suggest", max_rounds=1)
    bench.script(WRONG)
    buffer = bench.open()

    for _ in range(2):
        for _ in range(25):
            await bench.ide.save(buffer)
        await bench.finish_background()

    assert len(bench.model.prompts) == 1


async def test_a_hanging_model_does_not_hold_up_a_save_and_is_superseded_by_it(bench):
    bench.ide.configure(on_save="suggest")
    bench.script(Reply(RIGHT, hang=True))
    buffer = bench.open()
    await bench.ide.save(buffer)
    await bench.asked()

    buffer.replace("[1:]", "")
    await bench.ide.save(buffer)

    assert buffer.file.read_text() == FIXED
    await signalled(bench.model.abandoned)
    await bench.status("idle")


@pytest.mark.slow
async def test_a_paid_model_works_in_the_background_only_if_opted_in(bench):
    async def answer(instructions, prompt):
        return RIGHT

    bench.ide.model = answer
    bench.ide.configure(on_save="suggest", model="editor")
    buffer = bench.open()
    await bench.ide.save(buffer)
    await bench.finish_background()
    assert not bench.ide.received["assay/askModel"]

    bench.ide.configure(paid_on_save=True)
    buffer.replace("def label", "# Labels.\ndef label")
    await bench.ide.save(buffer)

    assert (await bench.status("fixReady"))["model"] == "editor"


@pytest.mark.skipif(os.name == "nt", reason="needs a named pipe")
async def test_a_hanging_linter_does_not_hold_up_a_save(bench):
    buffer = await open_untidy(bench)
    # Ruff waits for ever for a writer to the pipe.
    pipe, configuration = bench.root.parent / "pipe.toml", bench.root / "ruff.toml"
    os.mkfifo(pipe)
    configuration.write_text(f'extend = "{pipe}"')
    try:
        await bench.ide.save(buffer)
    finally:
        configuration.unlink()

    assert buffer.file.read_text() == UNTIDY
    assert not bench.ide.messages


async def test_a_stub_is_left_for_the_user_to_write(bench):
    bench.ide.configure(on_save="apply", test_diagnostics=True)
    buffer = bench.open(BUGGY.replace("return sum(prices[1:])", "raise NotImplementedError"))

    await bench.ide.save(buffer)
    await bench.finish_background()

    assert titles(await bench.ide.lenses(buffer))[0] == "Assay: generate (1 failing test)"
    assert not bench.model.prompts


async def test_tests_that_hang_do_not_hold_up_a_save(launch, project):
    (project / "shop.py").write_text(BUGGY)
    (project / "test_shop.py").write_text(
        "import shop\n\n\ndef test():\n    while shop.total([]) == 0:\n        pass\n"
    )
    settings = {"test_diagnostics": True, "on_save": "suggest"}
    async with launch(project, settings=settings, extensions=("status",)) as ide:
        buffer, status = ide.open("shop.py"), ide.received["assay/status"]
        await ide.until(lambda: status and status[-1]["state"] == "checking")
        buffer.replace("Add up", "Sum")
        await ide.save(buffer)
        assert "Sum the prices" in (project / "shop.py").read_text() and status[-1]["state"] == "checking"
