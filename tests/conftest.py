"""What every test starts with. Five defaults keep the suite quick:

- Pyright is left out of the checkers, unless the test is marked `pyright`.
- Strength is not measured, unless the test passes `strength="on"`.
- A project's Python holds only pytest. Pass `python=sys.executable` for one with Assay's own packages.
- A `workspace` takes over the test workers of the test before it, unless the test is marked `cold`.
- `cli()` and `launch()` fork Assay from a process that has imported it. See warm_cli.py.
"""

import compileall
import gc
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import pytest

import assay
import project_python
import warm_cli
from assay.engine.engine import Engine
from assay.execution.sandbox_levels import available_levels
from assay.testing.tester import Tester
from mock_model import MockModel
from projects import Workspace, write
from warm_runners import WarmRunners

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


@pytest.hookimpl(tryfirst=True)  # Before `-m` chooses among the tests.
def pytest_collection_modifyitems(items):
    """Of a table that is marked `sample(n)`, n rows from its first to its last are quick, and the rest are `slow`."""
    tables = defaultdict(list)
    for item in items:
        if marker := item.get_closest_marker("sample"):
            tables[item.function, *marker.args].append(item)
    for (_, count), rows in tables.items():
        quick = {number * (len(rows) - 1) // max(count - 1, 1) for number in range(count)}
        for index, row in enumerate(rows):
            if index not in quick:
                row.add_marker(pytest.mark.slow)


def _use_home(patch, home):
    patch.setenv("ASSAY_HOME", str(home))
    patch.setenv("XDG_CONFIG_HOME", str(home / "config"))


@pytest.fixture(scope="session", autouse=True)
def _environment(tmp_path_factory):
    """No test reads the developer's settings, writes their traces, or reaches a model by accident."""
    folders = [project_python.programs_folder(), Path(sys.executable).parent, os.environ["PATH"]]
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("ASSAY_", "OPENAI_", "OLLAMA_")) or name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
                patch.delenv(name)
        _use_home(patch, tmp_path_factory.mktemp("assay-home"))
        patch.setenv("ASSAY_MODEL", "none")
        patch.setenv("ASSAY_DAEMON", "0")
        patch.setenv("ASSAY_STRENGTH", "off")
        patch.setenv("PATH", os.pathsep.join(map(str, folders)))
        yield


@pytest.fixture(scope="session", autouse=True)
def _warm_cli(_environment):
    if sys.platform != "linux":
        yield
        return
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as door,
    ):
        warm_cli.address = f"{folder}/socket"
        door.bind(warm_cli.address)
        door.listen()
        command = [sys.executable, "-P", warm_cli.__file__, str(door.fileno())]
        with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[door.fileno()]):
            door.close()  # If the warm process dies, its clients must be refused rather than kept waiting.
            yield


@pytest.fixture(autouse=True)
def _checkers(request, monkeypatch):
    """The one place that chooses the checkers, for this process and for those that a test starts."""
    if not request.node.get_closest_marker("pyright"):
        monkeypatch.setenv("ASSAY_CHECKERS", "-pyright")


@pytest.fixture(autouse=True)
def _own_home(request, tmp_path_factory, monkeypatch):
    _use_home(monkeypatch, tmp_path_factory.mktemp("assay-home"))
    if request.node.get_closest_marker("local_model"):
        monkeypatch.delenv("ASSAY_MODEL")


@pytest.fixture(scope="session")
async def _warm(tmp_path_factory):
    runners = WarmRunners(tmp_path_factory.mktemp("workspace"))
    yield runners
    await runners.close_idle(keep=0)


@pytest.fixture
async def workspace(request, _warm, tmp_path, monkeypatch):
    """An empty project and a new engine. Afterwards, the project's files are in `tmp_path`."""
    root = _warm.root
    if request.node.get_closest_marker("cold"):
        await _warm.close_idle(keep=0)
        root = tmp_path / "project"
        root.mkdir()
    else:
        monkeypatch.setattr("assay.testing.state.Runner", _warm.lend)
    (root / "pyproject.toml").touch()
    engine = Engine()
    yield Workspace(root, engine, {})
    await engine.aclose()
    await _warm.close_idle()
    for path in list(_warm.root.iterdir()):
        (tmp_path / "project").mkdir(exist_ok=True)
        path.rename(tmp_path / "project" / path.name)


@pytest.fixture(scope="module")
async def _shared(tmp_path_factory):
    engine = Engine()
    yield engine, tmp_path_factory.mktemp("shared")
    await engine.aclose()


@pytest.fixture
def shared_workspace(_shared):
    """For the rows of a table: gives one workspace for each text, which keeps its baselines and its pyright.

    A test must leave the files as they are.
    """
    engine, folder = _shared

    def open_shared(text, **flags):
        root = folder / hashlib.sha256(text.encode()).hexdigest()[:12]
        if not root.exists():
            (write(root, text) / "pyproject.toml").touch()
        return Workspace(root, engine, {"home": folder / "home", **flags})

    return open_shared


@pytest.fixture
def lean_python(monkeypatch):
    """For `solve` and the evals, which otherwise run tests in Assay's own Python."""
    monkeypatch.setenv("ASSAY_PYTHON", python := shutil.which("python"))
    return python


@pytest.fixture
def few_repeats(monkeypatch):
    """Without fork, each repeat that looks for flakiness starts a Python. Steady projects can do with fewer."""
    find_flaky = Tester.find_flaky

    async def once(self, snapshot, suite, tests, *_):
        return await find_flaky(self, snapshot, suite, tests, 1)

    monkeypatch.setattr(Tester, "find_flaky", once)
    monkeypatch.setattr("assay.testing.baseline._CHEAP_SECONDS", 0)  # As in a slow suite, passes run once.


@pytest.fixture(params=PATHS)
def path_flags(request):
    """Once the best sandbox and fork, and once a plain copy and spawn."""
    if request.param == "portable":
        request.getfixturevalue("few_repeats")
    return PATHS[request.param]


@pytest.fixture
def both_paths(workspace, path_flags):
    workspace.flags |= path_flags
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
