"""What every test starts with. Two defaults keep the suite quick:

- Pyright finds nothing, and is never started, unless the test is marked `pyright`.
- A project's Python holds only pytest. Pass `python=sys.executable` for one with Assay's own packages.
"""

import compileall
import gc
import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import assay
import project_python
from assay.engine.session import Engine
from assay.execution.sandbox_levels import available_levels
from mock_model import MockModel
from projects import Workspace

PATHS = {
    "fast": {"sandbox": "auto", "fork": True},
    "portable": {"sandbox": "copy", "fork": False},
}


def pytest_configure(config):
    gc.set_threshold(20_000, 10, 20)  # As the command line does.
    if not hasattr(config, "workerinput"):
        # As an installer would. Otherwise each server, command and worker may compile all that it imports.
        compileall.compile_dir(Path(assay.__file__).parent, quiet=2)
        project_python.programs_folder()


@pytest.fixture(scope="session", autouse=True)
def _programs():
    folders = [project_python.programs_folder(), Path(sys.executable).parent, os.environ["PATH"]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.pathsep.join(map(str, folders)))
        yield


@pytest.fixture(autouse=True)
def _checkers(request, monkeypatch):
    async def find_nothing(*_):
        return []

    if not request.node.get_closest_marker("pyright"):
        monkeypatch.setattr("assay.checkers.pyright.Pyright.check", find_nothing)


@pytest.fixture(autouse=True)
def _own_home(request, tmp_path_factory, monkeypatch):
    """No test reads the developer's settings, writes their traces, or reaches a model by accident."""
    for name in list(os.environ):
        if name.startswith(("ASSAY_", "OPENAI_", "OLLAMA_")) or name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("assay-home")
    monkeypatch.setenv("ASSAY_HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    if not request.node.get_closest_marker("local_model"):
        monkeypatch.setenv("ASSAY_MODEL", "none")


@pytest.fixture
async def workspace(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    (root / "pyproject.toml").touch()
    engine = Engine()
    yield Workspace(root, engine, {})
    await engine.aclose()


@pytest.fixture(params=PATHS)
def both_paths(request, workspace):
    """The workspace, once with the best sandbox and fork, and once with a plain copy and spawn."""
    workspace.flags |= PATHS[request.param]
    return workspace


@pytest.fixture(params=["bubblewrap", "landlock", "copy"])
def each_sandbox(request, workspace):
    if request.param not in available_levels():
        pytest.skip(f"{request.param} does not work on this machine")
    workspace.flags |= {"sandbox": request.param}
    return workspace


@pytest.fixture
def model(monkeypatch):
    """Starts a scripted model, and turns search off so that the work is left to it."""
    with ExitStack() as stack:

        def start(script):
            server = stack.enter_context(MockModel(script))
            for name, value in (server.env | {"ASSAY_SEARCH": "0"}).items():
                monkeypatch.setenv(name, value)
            return server

        yield start
