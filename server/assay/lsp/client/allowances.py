"""Asking, once, whether a workspace's tests may use what the sandbox withheld from them."""

from collections.abc import Sequence
from pathlib import Path

from assay.core.allowance import in_words
from assay.lsp.client.editor import Editor
from assay.lsp.client.tasks import Tasks
from assay.workspace.allowances import record_answer, unanswered

ALLOW, ALLOW_UNATTENDED, REFUSE = "Allow", "Allow, in the background too", "Keep blocked"


class AllowancePrompts:
    def __init__(self, editor: Editor, tasks: Tasks) -> None:
        self._editor, self._tasks = editor, tasks
        self._asked: set[tuple[Path, str]] = set()

    def offer(self, root: Path, needs: Sequence[str]) -> None:
        """The report does not wait for the answer, which holds from the next run on."""
        if new := [need for need in needs if (root, need) not in self._asked]:
            self._asked.update((root, need) for need in new)
            self._tasks.spawn(self._ask(root, new))

    async def _ask(self, root: Path, needs: list[str]) -> None:
        if not (needs := unanswered(root, needs)):
            return
        answer = await self._editor.ask(
            f"Tests in {root} need {in_words(needs)}. Allow that from the next run on? "
            "Edits that are not yet verified could then use it too.",
            [ALLOW, ALLOW_UNATTENDED, REFUSE],
        )
        if answer is not None:
            record_answer(root, needs, answer != REFUSE, answer == ALLOW_UNATTENDED or None)
