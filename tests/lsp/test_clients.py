"""Editors that differ from the shared one. Each test starts a server."""

import asyncio
import os
import signal
import sys
import threading
from http.server import ThreadingHTTPServer

import psutil
import pytest

from assay.ide import Profile, ServerError
from lsp.bench import BUGGY, FIXED, RIGHT, TESTS, signalled, titles
from mock_model import MockModel, Reply
from projects import is_alive
from proposers.models.test_pull import Hub


def shop(project):
    (project / "shop.py").write_text(BUGGY)
    (project / "test_shop.py").write_text(TESTS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
async def test_edits_land_on_the_token_in_a_client_with_few_capabilities(launch, project, encoding):
    code = 'A = "x\u2028y\x85"\r\n\x0c\nB = ["é😋", "b"]\rC = 1'
    (project / "text.py").write_bytes(code.encode())
    modest = {"document_changes": False, "resolves_actions": False, "configuration": False}
    async with launch(project, encoding=encoding, **modest) as ide:
        buffer = ide.open("text.py")
        buffer.replace('"b"', 'f"😋"')
        assert buffer.text_in((await ide.diagnostic(buffer, "F541"))["range"]) == 'f"😋"'

        (action,) = await ide.actions(buffer, only=["source.fixAll"])
        assert list(action["edit"]) == ["changes"]
        await ide.pick(action)
        assert buffer.text == code.replace('"b"', '"😋"')

        buffer.replace("1", "missing")
        await ide.diagnostic(buffer, "F821")
        ide.configure(ruffDiagnostics=False, ruff_diagnostics=None)
        await ide.until(lambda: not buffer.diagnostics)


async def test_every_spelling_of_a_path_is_one_document(launch, tmp_path):
    real = tmp_path / "c: my café #1"
    real.mkdir()
    (tmp_path / "link").symlink_to(real)
    (real / "text.py").write_text("A = 1\n")
    async with launch(tmp_path / "link") as ide:
        buffer = ide.open("text.py")
        buffer.replace("1", 'f"a"')
        encoded = (real / "text.py").as_uri()

        for uri in (encoded, encoded.replace("%3A", ":")):
            report = await ide.execute("assay.fix", {"uri": uri, "apply": False})
            assert report["files"] == [{"uri": buffer.uri, "old": 'A = f"a"\n', "new": 'A = "a"\n'}]


async def test_each_folder_has_its_own_settings_and_a_lone_file_works(launch, tmp_path):
    folders = [tmp_path / name for name in ("one", "two", "elsewhere")]
    for folder in folders:
        folder.mkdir()
        (folder / "code.py").write_text("import os\n")
    editor = launch(*folders[:2])
    editor.folder_settings[folders[1]] = {"ruffDiagnostics": False}
    async with editor as ide:
        buffers = [ide.open(folder / "code.py") for folder in folders]
        await ide.until(lambda: all(buffer.diagnosed_version for buffer in buffers))
        assert [len(buffer.diagnostics) for buffer in buffers] == [1, 0, 1]


@pytest.mark.slow
async def test_a_reviewing_client_gets_the_texts_and_applies_when_it_likes(launch, project):
    shop(project)
    settings = {"model": "openai:mock", "on_save": "suggest", "test_diagnostics": True}
    with MockModel([RIGHT]) as model:
        async with launch(project, settings=settings, environment=model.env, extensions=("review",)) as ide:
            buffer = ide.open("shop.py")
            buffer.move_after("sum(")
            await ide.diagnostic(buffer, "test-failed")
            started = await ide.pick((await ide.actions(buffer))[0])
            assert (await ide.report(started["trace_id"]))["files"][0]["new"] == FIXED

            await ide.save(buffer)
            progress = ide.received["$/progress"]
            await ide.until(lambda: sum(step["value"]["kind"] == "end" for step in progress) == 2)
            actions = await ide.actions(buffer)
            assert titles(actions)[0] == "Assay: review the verified fix"
            await ide.pick(actions[0])
            prepared = ide.received["assay/report"][-1]
            assert (buffer.text, prepared["files"][0]["new"]) == (BUGGY, FIXED)

            await ide.execute("assay.apply", {"trace_id": prepared["trace_id"]})
            assert (buffer.text, ide.messages) == (FIXED, [])


@pytest.mark.slow
async def test_consent_is_asked_once_and_nothing_is_sent_before_it(launch, project, tmp_path):
    shop(project)
    with MockModel([RIGHT]) as model:
        environment = model.env | {"ASSAY_MODEL": "auto", "HF_HOME": str(tmp_path / "no models")}
        async with launch(project, environment=environment, command=Profile.command) as ide:
            sent_before = []
            ide.choose = lambda question, choices: sent_before.append(len(model.prompts)) or "Use OpenAI"
            buffer = ide.open("shop.py")
            buffer.move_after("sum(")

            reports = [await ide.run("fix", buffer, apply=False) for _ in range(2)]

    assert [report["verdict"] for report in reports] == ["verified", "verified"]
    assert sent_before == [0]


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
@pytest.mark.parametrize("ending", ["end of input", "signal"])
@pytest.mark.sample(1)
@pytest.mark.slow
async def test_nothing_is_left_running_when_the_editor_goes_during_a_run(launch, project, ending):
    shop(project)
    with MockModel([Reply(hang=True)]) as model:
        async with launch(project, environment=model.env, command=Profile.command) as ide:
            await ide.run("fix", ide.open("shop.py"), wait=False)
            await signalled(model.asked)
            server = ide.connection.process
            children = psutil.Process(server.pid).children(recursive=True)
            assert children

            if ending == "signal":
                server.send_signal(signal.SIGTERM)
            else:
                server.stdin.close()
            await asyncio.wait_for(server.wait(), 60)

    _, alive = psutil.wait_procs(children, timeout=10)
    assert not any(map(is_alive, alive))
    assert ide.connection.stderr == ""


ASKS_FIRST = """
from dataclasses import replace

from assay.core.question import Choice, Question
from assay.proposers.agent import proposer

propose = proposer.propose


async def asking(case):
    question = None if case.task.answers else Question("Which?", (Choice("this"), Choice("that")))
    proposals, attempt = propose(case), None
    try:
        while True:
            attempt = yield replace(await proposals.asend(attempt), question=question)
    except StopAsyncIteration:
        return


proposer.propose = asking

from assay.lsp import serve

serve()
"""


@pytest.mark.slow
async def test_a_question_is_not_applied_until_it_is_answered(launch, project):
    shop(project)
    with MockModel([RIGHT]) as model:
        async with launch(project, environment=model.env, command=[sys.executable, "-c", ASKS_FIRST]) as ide:
            buffer = ide.open("shop.py")
            buffer.move_after("sum(")
            report = await ide.run("fix", buffer)
            assert (report["verdict"], report["choices"], buffer.text) == (
                "question",
                ["this", "that"],
                BUGGY,
            )
            assert report["command"]["arguments"] == [{"uri": buffer.uri, "range": buffer.range}]
            with pytest.raises(ServerError, match="No edit is waiting"):
                await ide.execute("assay.apply", {"trace_id": report["trace_id"]})

            ide.choose = lambda question, choices: choices[0]
            await ide.run("fix", buffer, wait=False)
            await ide.until(lambda: ide.received["assay/report"][1:])

            assert [report["verdict"] for report in ide.received["assay/report"]] == ["question", "verified"]
            assert buffer.text == FIXED


@pytest.mark.slow
async def test_a_model_is_downloaded_only_when_asked_for(launch, project, tmp_path):
    shop(project)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{hub.server_port}"
        environment = {
            "HF_HOME": str(tmp_path / "hf"),
            "HF_ENDPOINT": address,
            "ASSAY_MODEL": "local:a/b/m.gguf",
        }
        try:
            async with launch(project, environment=environment, command=Profile.command) as ide:
                with pytest.raises(ServerError, match="assay model pull"):
                    await ide.run("refine", ide.open("shop.py"))
                assert not list(tmp_path.rglob("*.gguf"))

                assert await ide.request("assay/pullModel") == {"model": "local:a/b/m.gguf"}
                assert ide.received["$/progress"][-2]["value"]["percentage"] == 100
        finally:
            hub.shutdown()
