"""Noticing that a workspace's files or git's HEAD have changed. The server watches, since not every editor will.

An event only says that it is time to look again. What changed is always found by comparing snapshots.
"""

import asyncio
import os
import sys
from collections.abc import Callable, Hashable, Iterable
from contextlib import aclosing
from pathlib import Path

from assay.core.errors import InputError
from assay.lsp.client.editor import Editor
from assay.lsp.client.tasks import Tasks
from assay.workspace.files import CACHES, Files, is_left_by_tools
from assay.workspace.head import head_files
from assay.workspace.project import Project

_GATHERING_MILLISECONDS = 300
_BY_FOLDER = sys.platform == "linux"
"""There each watched folder has a cost, so environments must be left out. Elsewhere one watch covers a whole tree."""


class WatchedPlaces:
    """What is to be watched of one workspace, as it stands now."""

    def __init__(self, project: Project) -> None:
        self._root, self._files = project.root, Files(project)
        self.of_head = frozenset(head_files(project.root))
        self._folders = self._files.listing.folders
        self._unwatched = tuple(f"{path}/" for path in self._files.listing.bulky)
        self.is_recursive = not (_BY_FOLDER or project.shallow)
        inner = [] if self.is_recursive else [self._root / folder for folder in self._folders]
        self.places = [self._root, *inner, *{file.parent for file in self.of_head if file.parent.is_dir()}]
        _ = self._files.ignored

    def matters(self, _kind: object, name: str) -> bool:
        file = Path(name)
        if file in self.of_head or file == self._root:
            return True
        if not file.is_relative_to(self._root):
            return False
        path = file.relative_to(self._root).as_posix()
        if path == ".git":
            return file.exists() != bool(self.of_head)
        if path.startswith(self._unwatched) or not CACHES.union([".git"]).isdisjoint(path.split("/")):
            return False
        if path.endswith(".py") or self._files.project.shallow:
            return path.endswith(".py")
        # A running program may write its logs and databases all the time.
        is_output = is_left_by_tools(path) or path.endswith(".log") or self._files.is_ignored(path)
        return file.name.startswith(".env") or not is_output

    def is_outdated_by(self, file: Path) -> bool:
        if file in self.of_head or file.name in (".git", ".gitignore"):
            return True
        return os.path.isdir(file) or file.relative_to(self._root).as_posix() in self._folders


class Watcher:
    def __init__(self, editor: Editor, tasks: Tasks) -> None:
        self._editor, self._tasks = editor, tasks
        self._wanted: dict[Hashable, set[Project]] = {}
        self._watched: set[Project] = set()
        self.on_change: Callable[[set[Path]], None] = lambda _: None
        """It is given the files that were seen to change. Others may have, too."""

    def watch(self, owner: Hashable, projects: Iterable[Project]) -> None:
        """In place of those that the owner asked for before."""
        self._wanted[owner] = {Project(one.root, one.root, one.shallow) for one in projects}
        wanted = set[Project]().union(*self._wanted.values())
        for project in self._watched - wanted:
            self._tasks.cancel((self, project))
        for project in wanted - self._watched:
            self._tasks.replace((self, project), self._keep_watching(project))
        self._watched = wanted

    async def _keep_watching(self, project: Project) -> None:
        try:
            while project.root.is_dir():
                try:
                    await self._until_outdated(await asyncio.to_thread(WatchedPlaces, project))
                except FileNotFoundError:  # A folder went just after it was listed.
                    await asyncio.sleep(_GATHERING_MILLISECONDS / 1000)
        except (OSError, RuntimeError, InputError) as error:
            self._editor.warn_once(
                f"The files of {project.root} cannot be watched, so changes on disk show only once you type: {error}"
            )
        self.on_change(set())

    async def _until_outdated(self, watch: WatchedPlaces) -> None:
        from watchfiles import awatch  # pyright: ignore[reportUnknownVariableType]

        stop = asyncio.Event()
        batches = awatch(
            *watch.places,
            watch_filter=watch.matters,
            recursive=watch.is_recursive,
            debounce=_GATHERING_MILLISECONDS,
            rust_timeout=0,
            stop_event=stop,
            ignore_permission_denied=False,
        )
        # This runs once the watch has begun, and so covers whatever happened before that.
        asyncio.get_running_loop().call_soon(self.on_change, set[Path]())
        try:
            async with aclosing(batches):
                async for batch in batches:
                    files = {Path(name) for _, name in batch}
                    self.on_change(files)
                    if any(map(watch.is_outdated_by, files)):
                        return
        finally:
            stop.set()
