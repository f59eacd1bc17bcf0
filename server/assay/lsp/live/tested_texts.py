"""Which text of each open document the tests run on.

With live results that is the buffer, or while it does not parse, its last text that did. Without them it is the saved
file, except that an accepted edit counts as saved and an autosave does not.
"""

import asyncio
from pathlib import Path
from weakref import WeakKeyDictionary, WeakSet

from assay.lsp.text.documents import Document, Documents
from assay.syntax.symbols import parse


class TestedTexts:
    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._parsed: WeakKeyDictionary[Document, str] = WeakKeyDictionary()
        self._as_saved: WeakKeyDictionary[Document, str] = WeakKeyDictionary()
        self._autosaved: WeakSet[Document] = WeakSet()

    def will_autosave(self, document: Document) -> None:
        self._as_saved.setdefault(document, document.saved or "")
        self._autosaved.add(document)

    def saved(self, document: Document) -> None:
        self._parsed.pop(document, None)
        self._as_saved.pop(document, None)
        self._autosaved.discard(document)

    def accepted(self, document: Document) -> None:
        self._as_saved[document] = document.text

    async def buffers(self, live: bool) -> dict[Path, str]:
        typed = {d: d.text for d in self._documents.all() if d.is_edited or d in self._autosaved}
        for document in self._documents.all():
            if document not in typed:
                self.saved(document)
        buffers = self._documents.buffers()
        for document, text in typed.items():
            if live and (self._parsed.get(document) == text or await asyncio.to_thread(parse, text)):
                self._parsed[document] = text
            tested = self._parsed.get(document) if live else None
            tested = self._as_saved.get(document) if tested is None else tested
            if document.file and tested is not None:
                buffers[document.file] = tested
            elif document.file:
                buffers.pop(document.file, None)
        return buffers
