"""From a file or a folder to its project, its settings and a snapshot."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from assay.core.errors import InputError
from assay.core.settings import Settings
from assay.core.snapshot import Content, Snapshot
from assay.workspace.config import load_settings
from assay.workspace.files import Files
from assay.workspace.project import Project, find_project, real_path
from assay.workspace.sparse import left_out


class Pinned(NamedTuple):
    project: Project
    settings: Settings
    snapshot: Snapshot
    path: str
    notices: list[str]


def pin_workspace(
    file: Path | None,
    folder: Path | None,
    buffers: Mapping[Path, Content] | None,
    editor: Mapping[str, object] | None,
    flags: Mapping[str, object] | None,
) -> Pinned:
    file, folder = file and real_path(file), folder and real_path(folder)
    project = find_project(file.parent if file else folder or Path.cwd().resolve(), folder)
    root = project.root
    settings, notices = load_settings([root, project.folder], editor, flags)
    if settings.home and settings.home.is_relative_to(root) and not project.shallow:
        raise InputError(
            f"ASSAY_HOME ({settings.home}) is inside the workspace. Set it to a folder elsewhere."
        )
    resolved = {real_path(path): text for path, text in (buffers or {}).items()}
    inside = {p.relative_to(root).as_posix(): text for p, text in resolved.items() if p.is_relative_to(root)}
    path = file.relative_to(root).as_posix() if file else ""
    return Pinned(
        project, settings, Snapshot(Files(project), {**left_out(root).restored, **inside}), path, notices
    )
