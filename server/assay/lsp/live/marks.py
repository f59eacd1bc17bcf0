"""Sending the marks of changed lines to an editor that draws them, or having it ask for hints again."""

from lsprotocol import types

from assay.lsp.client.capabilities import ClientFeatures
from assay.lsp.client.editor import Editor
from assay.lsp.live.shown import ShownResults
from assay.lsp.text.documents import Document, Documents


class Marks:
    def __init__(
        self, editor: Editor, client: ClientFeatures, documents: Documents, shown: ShownResults
    ) -> None:
        self._editor, self._client, self._documents, self._shown = editor, client, documents, shown
        self._sent: dict[Document, dict[str, object]] = {}
        shown.listen(self._send)

    def _send(self) -> None:
        wanted: dict[Document, dict[str, object]] = {}
        for document in self._documents.all():
            if (marked := self._shown.marks(document)) and marked.lines:
                marks = [
                    {"line": line - 1, "state": mark.state} for line, mark in sorted(marked.lines.items())
                ]
                wanted[document] = {"uri": document.uri, "version": document.version, "marks": marks}
            elif document in self._sent and self._shown.awaits_marks(document):
                wanted[document] = self._sent[document]  # The editor shows these as stale.
        for document in {*self._sent, *wanted} if self._client.draws_marks else ():
            if wanted.get(document) != self._sent.get(document):
                none: dict[str, object] = {"uri": document.uri, "version": document.version, "marks": []}
                self._editor.notify("assay/marks", wanted.get(document, none))
        self._sent = wanted
        if self._client.refreshes_hints:
            self._editor.post(types.WORKSPACE_INLAY_HINT_REFRESH)
