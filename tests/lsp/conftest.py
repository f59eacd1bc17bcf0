"""Starting a server costs seconds, so most tests share one. They reuse its two files, to keep pyright warm."""

import pytest
import pytest_asyncio

import warm_cli
from assay.ide import Ide, Profile
from lsp.bench import QUIET, RIGHT, Bench
from mock_model import MockModel


def _environment(folder) -> dict[str, str]:
    home = {"ASSAY_HOME": str(folder / "home"), "XDG_CONFIG_HOME": str(folder / "config")}
    return home | {"ASSAY_SEARCH": "0", "ASSAY_MODEL": "", "OPENAI_API_KEY": ""}


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "pyproject.toml").touch()
    return folder


@pytest.fixture
def launch(tmp_path):
    """Makes an editor with a server of its own, and with no model unless the test names one."""

    def make(*folders, settings=None, environment=None, **profile) -> Ide:
        settings = QUIET | {"model": "none"} | (settings or {})
        environment = _environment(tmp_path) | (environment or {})
        profile.setdefault("command", warm_cli.command("serve"))
        return Ide(
            *folders, settings=settings, environment=environment, profile=Profile(**profile), patience=120
        )

    return make


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def _shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("editor")
    root = folder / "project"
    root.mkdir()
    (root / "pyproject.toml").touch()
    replies = []

    def answer(prompt):
        reply = replies.pop(0) if replies[1:] else replies[0]
        return reply(prompt) if callable(reply) else reply

    with MockModel(answer) as model:
        environment = _environment(folder) | model.env | {"ASSAY_MODEL": ""}
        profile = Profile(warm_cli.command("serve"), extensions=("status", "events", "model"))
        async with Ide(root, environment=environment, profile=profile, patience=120) as ide:
            yield ide, model, replies, root


@pytest_asyncio.fixture(loop_scope="session")
async def bench(_shared):
    ide, model, *_ = _shared
    bench = Bench(*_shared)
    bench.script(RIGHT)
    ide.settings.clear()
    ide.configure(**QUIET, model="openai:mock")
    await bench.finish_background()
    ide.received.clear()
    ide.connection.stderr = ""
    model.prompts.clear()
    for event in (model.asked, model.abandoned, model._released):
        event.clear()
    profile, on_message, choose = ide.profile, ide.on_message, ide.choose
    yield bench
    model.release()
    ide.profile, ide.on_message, ide.choose = profile, on_message, choose
    for buffer in list(ide.buffers.values()):
        ide.close(buffer)
    await bench.finish_background()
    assert "Traceback" not in ide.connection.stderr
