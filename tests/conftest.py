import os
import sys
from contextlib import ExitStack

import pytest

from assay.engine.session import Engine
from assay.execution.sandbox_levels import available_levels
from mock_model import MockModel
from projects import Workspace

PATHS = {
    "fast": {"sandbox": "auto", "fork": True},
    "portable": {"sandbox": "copy", "fork": False},
}


@pytest.fixture(autouse=True)
def _own_home(request, tmp_path_factory, monkeypatch):
    """No test reads the developer's settings, writes their traces, or reaches a model by accident."""
    for name in list(os.environ):
        if name.startswith(("ASSAY_", "OPENAI_", "OLLAMA_")) or name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("assay-home")
    monkeypatch.setenv("ASSAY_HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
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
