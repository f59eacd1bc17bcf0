"""Which workspaces an event is about. An agent's folder follows its `cd`, so it may have left the one that it edits."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from assay.hooks.dialects import HookEvent
from assay.hooks.turns import Turn
from assay.workspace.git import own_folder
from assay.workspace.project import find_project, is_project


def project_folders() -> list[str]:
    """Where the agent says that it was started."""
    names = ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR")
    return [os.environ[name] for name in names if os.environ.get(name)]


def _roots(folders: Iterable[str]) -> dict[Path, Path]:
    """A repository that is no workspace, such as one for the whole home folder, is left out."""
    projects = {place: find_project(place) for place in (Path(folder).resolve() for folder in folders)}
    return {
        project.root: place
        for place, project in projects.items()
        if (project.root / ".git").exists() and (not project.shallow or is_project(project.root))
    }


def _repository(root: Path) -> Path:
    """The same for all the work trees of one repository."""
    folder = own_folder(root)
    with suppress(FileNotFoundError):
        folder /= os.fsdecode((folder / "commondir").read_bytes()).strip()
    return folder.resolve()


def find_workspaces(event: HookEvent, known: Iterable[Turn]) -> dict[Path, Path]:
    """Each root, with a folder in it. An agent that moved to another work tree has left the first one to others."""
    here = _roots(event.folders)
    repositories = set(map(_repository, here))
    earlier = {
        turn.root: turn.folder
        for turn in known
        if (turn.root / ".git").exists() and (turn.is_open or _repository(turn.root) not in repositories)
    }
    return here | earlier or _roots(project_folders())
