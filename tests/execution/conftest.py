import pytest

from runs import LEVELS, Runs, use_level


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A made-up home folder, with made-up credentials."""
    folder = tmp_path / "home"
    (folder / ".ssh").mkdir(parents=True)
    (folder / ".ssh" / "id_fake").write_text("made up")
    (folder / "notes.txt").write_text("mine")
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
async def project(home, tmp_path):
    """In the home folder, with a space in its path, and at the best level."""
    root = home / "my project"
    root.mkdir()
    (root / "pyproject.toml").touch()
    runs = Runs(root, tmp_path / "cache")
    yield runs
    await runs.aclose()


@pytest.fixture(params=LEVELS)
def level(request):
    return request.param


@pytest.fixture
def each_level(level, project, monkeypatch):
    project.level = use_level(level, monkeypatch)
    return project
