"""The safe fixes for a save. They need nothing of the engine, and so never wait for it to load."""

from collections.abc import Callable

from assay.checkers.ruff import TextLinter
from assay.core.settings import Settings
from assay.proposers.autofix import fixed_for_saving
from assay.service.messages import Where
from assay.workspace.opening import pin_workspace


async def safe_fixes(where: Where, wanted: Callable[[Settings], bool] = lambda _: True) -> str:
    project, settings, snapshot, path, _ = pin_workspace(
        where.file, where.folder, where.buffers, where.editor, where.flags
    )
    linter, text = TextLinter.of(project, settings, snapshot, path), snapshot.text(path)
    return await fixed_for_saving(linter, path, text) if wanted(settings) else text
