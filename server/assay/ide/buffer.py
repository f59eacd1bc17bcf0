"""An open document, as the editor holds it."""

from collections.abc import Callable, Iterable
from pathlib import Path

from assay.core.text import Encoding, LineIndex, TextEdit, apply_edits, smallest_edits
from assay.ide.connection import Json


class Buffer:
    """Every change is sent to the server at once, as an incremental one."""

    def __init__(
        self, uri: str, file: Path | None, text: str, encoding: Encoding, notify: Callable[[str, Json], None]
    ) -> None:
        self.uri, self.file, self.text = uri, file, text
        self.saved: str | None = text
        """Its text when it was last loaded or saved."""
        self.version = 1
        self.selection = (0, 0)
        """Offsets in `text`."""
        self.diagnostics: list[Json] = []
        self.diagnosed_version: int | None = None
        self._encoding: Encoding = encoding
        self._notify = notify
        self._history: list[str] = []

    @property
    def identifier(self) -> Json:
        return {"textDocument": {"uri": self.uri}}

    @property
    def range(self) -> Json:
        """The selection, as LSP gives it."""
        return self._range(LineIndex(self.text), *self.selection)

    def select(self, fragment: str) -> None:
        """Select the first occurrence of `fragment`."""
        start = self.text.find(fragment)
        if start < 0:
            raise ValueError(f"{fragment!r} is not in {self.uri}.")
        self.selection = (start, start + len(fragment))

    def move_after(self, fragment: str) -> None:
        self.select(fragment)
        self.selection = (self.selection[1], self.selection[1])

    def move_to_end(self) -> None:
        self.selection = (len(self.text), len(self.text))

    def type(self, text: str) -> None:
        """Type over the selection."""
        start, end = self.selection
        self._history.append(self.text)
        self._change([TextEdit(start, end, text)])
        self.selection = (start + len(text), start + len(text))

    def replace(self, fragment: str, text: str) -> None:
        self.select(fragment)
        self.type(text)

    def apply(self, edits: Iterable[Json]) -> None:
        """Apply LSP text edits, as one step of the undo history."""
        parsed = [TextEdit(*self._offsets(edit["range"]), edit["newText"]) for edit in edits]
        if parsed:
            self._history.append(self.text)
            self._change(parsed)

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def undo(self) -> None:
        self._change(smallest_edits(self.text, self._history.pop()))

    def load(self, text: str) -> None:
        self._history.append(self.text)
        self.saved = text
        self._change(smallest_edits(self.text, text))

    def text_in(self, span: Json) -> str:
        """The text in an LSP range."""
        start, end = self._offsets(span)
        return self.text[start:end]

    def diagnostics_at_selection(self) -> list[Json]:
        spans = ((diagnostic, *self._offsets(diagnostic["range"])) for diagnostic in self.diagnostics)
        return [
            found for found, start, end in spans if start <= self.selection[1] and self.selection[0] <= end
        ]

    def _offsets(self, span: Json) -> tuple[int, int]:
        index = LineIndex(self.text)
        start, end = (
            index.offset(p["line"], p["character"], self._encoding) for p in (span["start"], span["end"])
        )
        return start, end

    def _range(self, index: LineIndex, start: int, end: int) -> Json:
        return {
            name: dict(zip(("line", "character"), index.position(offset, self._encoding), strict=True))
            for name, offset in (("start", start), ("end", end))
        }

    def _change(self, edits: list[TextEdit]) -> None:
        index = LineIndex(self.text)
        self.text = apply_edits(self.text, edits)
        self.version += 1
        self.selection = (min(self.selection[0], len(self.text)), min(self.selection[1], len(self.text)))
        # Last first, so that each range is still right after the changes before it.
        ordered = sorted(edits, key=lambda edit: (edit.start, edit.end))[::-1]
        changes = [{"range": self._range(index, edit.start, edit.end), "text": edit.new} for edit in ordered]
        document = {"uri": self.uri, "version": self.version}
        self._notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})
