"""Keeping each project's test map up to date, in the background."""

from collections.abc import Callable
from pathlib import Path

from assay.core.errors import InputError
from assay.lsp.client.editor import Editor
from assay.lsp.client.tasks import Tasks
from assay.lsp.sessions import Opened

BUILD, REFUSE = "Build it", "No"


class Mapper:
    def __init__(self, editor: Editor, tasks: Tasks) -> None:
        self._editor, self._tasks = editor, tasks
        self._next: dict[Path, tuple[Opened, Callable[[], None]] | None] = {}
        """For each project that is being mapped, the newer snapshot to map afterwards."""
        self._dismissed: set[Path] = set()

    def refresh(self, opened: Opened, then: Callable[[], None]) -> None:
        folder = opened.workspace.folder
        if folder not in self._next and folder not in self._dismissed:
            self._tasks.spawn(self._work(folder))
        if folder not in self._dismissed:
            self._next[folder] = opened, then

    async def _work(self, folder: Path) -> None:
        async def ask(seconds: float) -> bool | None:
            answer = await self._editor.ask(
                f"Finding out which tests run which code in {folder.name} will take about {seconds / 60:.0f} "
                "minutes, at low priority. Checks are quicker afterwards.",
                [BUILD, REFUSE],
            )
            if answer is None:
                self._dismissed.add(folder)
            return None if answer is None else answer == BUILD

        try:
            while (job := self._next[folder]) and folder not in self._dismissed:
                (opened, then), self._next[folder] = job, None
                if await opened.service.build_map(opened.where, ask) is not None:
                    self._editor.log(f"The test map of {folder} is up to date.")
                    then()
        except InputError as error:
            self._editor.log(f"The test map of {folder} was not built: {error}")
        finally:
            del self._next[folder]
