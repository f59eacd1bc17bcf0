import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from runs import Runs


@pytest.fixture
async def project(tmp_path):
    root = tmp_path / "my project"
    root.mkdir()
    (root / "pyproject.toml").touch()
    runs = Runs(root, tmp_path / "cache")
    yield runs
    await runs.aclose()


@pytest.fixture(scope="session")
def tool():
    """Runs a program, and returns what it printed. The test is skipped if it is not installed."""

    def run(name, *arguments, **options):
        if not (program := shutil.which(name)):
            pytest.skip(f"{name} is not installed; .ci/services installs it")
        done = subprocess.run(
            [program, *map(str, arguments)], capture_output=True, text=True, check=False, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def environment(tool):
    """Makes an environment with uv, and returns its Python."""

    def make(folder, *packages, python=sys.executable):
        tool("uv", "venv", "-q", "--no-project", "-p", python, folder)
        if packages:
            tool("uv", "pip", "install", "-q", "-p", folder / "bin" / "python", *packages)
            # uv compiles nothing, and the sandbox cannot keep bytecode in the environment.
            tool(folder / "bin" / "python", "-m", "pytest", "--version", "--version", cwd=folder)
        return folder / "bin" / "python"

    return make


@pytest.fixture(scope="session")
def find_python():
    def find(version):
        pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
        for python in (*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")):
            if python and subprocess.run([python, "-V"], capture_output=True, check=False).returncode == 0:
                return python
        pytest.skip(f"Python {version} is not installed")

    return find


@pytest.fixture(scope="session")
def postgres(tool):
    """The server's port, and the folder of its socket."""
    folder = Path(tempfile.mkdtemp()).resolve()
    # PostgreSQL refuses to run as root.
    as_owner = {"cwd": folder} | ({"user": "nobody"} if os.geteuid() == 0 else {})
    if "user" in as_owner:
        shutil.chown(folder, "nobody")
        folder.chmod(0o755)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    tool("initdb", "-D", "data", "-U", "shop", "-A", "trust", "--no-sync", **as_owner)
    options = f"-p {port} -h 127.0.0.1 -k {folder} -F"
    tool("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start", **as_owner)
    yield port, folder
    tool("pg_ctl", "-D", "data", "-m", "immediate", "stop", **as_owner)
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def web_python(tool, environment, tmp_path_factory):
    """One environment for the projects on Django, Alembic, Flask, FastAPI and Jinja."""
    packages = [
        "django",
        "pytest-django",
        "alembic",
        "greenlet",
        "psycopg[binary]",
        "flask-migrate",
        "python-dotenv",
        "fastapi",
        "httpx",
        "jinja2",
    ]
    return str(environment(tmp_path_factory.mktemp("web") / "venv", "--compile-bytecode", *packages))
