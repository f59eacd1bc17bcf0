"""The editor's open documents and workspace folders, and the files that their URIs stand for."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from lsprotocol import types
from pygls.uris import to_fs_path

from assay.core.encoding import decode
from assay.core.errors import InputError
from assay.core.text import Encoding
from assay.lsp.text.notebooks import Notebook, NotebookCell
from assay.lsp.text.positions import line_index
from assay.workspace.files import stamp

_NEWLINE = re.compile(r"\r\n?")
_SETTLED_SECONDS = 2
"""A file that was written more recently may be written again within the same tick of its clock."""


def spelled_path(uri: str) -> Path | None:
    """The path in a `file:` URI, with symlinks left as they are."""
    path = to_fs_path(uri)
    return Path(path) if path and "\0" not in path else None


@lru_cache(maxsize=256)
def _read(file: Path, _when: object) -> str:
    return decode(file.read_bytes(), file.name)


def saved_text(file: Path) -> str | None:
    try:
        status = file.stat()
        is_settled = time.time() - status.st_ctime > _SETTLED_SECONDS
        return _read(file, stamp(status)) if is_settled else decode(file.read_bytes(), file.name)
    except (OSError, InputError):
        return None


def _same_lines(one: str, other: str) -> bool:
    """An editor may even out line endings as it opens a file, or end the last line."""
    return one == other or _NEWLINE.sub("\n", one).rstrip("\n") == _NEWLINE.sub("\n", other).rstrip("\n")


def _is_untitled(uri: str) -> bool:
    # Neovim gives a buffer with no name an empty path.
    return uri.startswith("untitled:") or uri == "file://"


@dataclass(eq=False)
class Document:
    uri: str
    """As the editor spells it."""
    file: Path | None
    """Resolved. An untitled buffer has none until the engine has loaded."""
    text: str
    version: int | None = None
    """None for a file that is not open."""
    is_python: bool = True
    autosaving: bool = False
    notebook: Notebook | None = None
    """If so, `text` is its cells joined, and `file` a scratch file that stands for them."""

    saved: str | None = None
    """Its text when it was last loaded or saved. The file may have changed since."""
    first_text: str = ""
    """What its lines are compared with where there is no repository."""

    @property
    def untitled(self) -> bool:
        return _is_untitled(self.uri)

    @property
    def name(self) -> str:
        return unquote(self.uri).rpartition("/")[2]

    @property
    def is_edited(self) -> bool:
        """LSP does not say whether a buffer has unsaved edits, so it is worked out."""
        return self.text != self.saved

    @property
    def is_on_disk(self) -> bool:
        saved = saved_text(self.file) if self.file else None
        return saved is not None and _same_lines(self.text, saved)

    def note_saved(self) -> None:
        """It goes by the disk, since an editor may open unsaved text, and the user may type during a save."""
        self.saved = self.text if self.is_on_disk else self.file and saved_text(self.file)

    @property
    def is_outdated(self) -> bool:
        """The user has not edited it, and its file has been changed, moved or deleted."""
        return not self.is_edited and not self.is_on_disk


class Documents:
    def __init__(self, encoding: Encoding, folder_uris: Sequence[str]) -> None:
        self.folder_uris = list(folder_uris)
        self._encoding: Encoding = encoding
        self._open: dict[Path | str, Document] = {}
        """The one used last comes last, and so wins if a file is open both directly and through a symlink."""
        self._scratch_file: Callable[[str], Path] | None = None
        self._changed = asyncio.Event()

    def all(self) -> list[Document]:
        return list(self._open.values())

    def get(self, uri: str) -> Document | None:
        return self._open.get(spelled_path(uri) or uri)

    def at(self, file: Path) -> Document | None:
        return next((document for document in reversed(self._open.values()) if document.file == file), None)

    def find(self, uri: str) -> Document:
        """The document that a command is about, open or not."""
        path = spelled_path(uri)
        if document := self.get(uri) or self._holding(uri) or (path and self.at(path.resolve())):
            self._touch(document)
            return document
        if path is None:
            raise InputError(f"Cannot work on {uri}. Use a Python file or an open untitled buffer.")
        try:
            return Document(uri, path.resolve(), decode(path.read_bytes(), path.name))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None

    def buffers(self) -> dict[Path, str]:
        """A buffer never hides a change on disk, unless it has unsaved edits."""
        return {one.file: one.text for one in self._open.values() if one.file and not one.is_outdated}

    def text_of(self, file: Path) -> str | None:
        """What the user would see in the file now."""
        document = self.at(file)
        return document.text if document else saved_text(file)

    def uri_of(self, file: Path) -> str:
        if document := self.at(file):
            return document.uri
        # Keep the editor's spelling of a symlinked folder, or it would open the file a second time.
        uri = self.folder_uri_of(file)
        folder = spelled_path(uri) if uri else None
        return (folder / file.relative_to(folder.resolve()) if folder else file).as_uri()

    def folder_uri_of(self, file: Path) -> str | None:
        """The innermost workspace folder that holds a resolved path."""
        folders = {path.resolve(): uri for uri in self.folder_uris if (path := spelled_path(uri))}
        return next((folders[parent] for parent in (file, *file.parents) if parent in folders), None)

    def open(self, item: types.TextDocumentItem) -> Document | None:
        """None for what is not a file of its own, such as a notebook's cell or a git revision."""
        path = spelled_path(item.uri)
        if path is None and not _is_untitled(item.uri):
            return None
        is_python = item.language_id == "python" or item.uri.endswith((".py", ".pyi"))
        document = Document(item.uri, path and path.resolve(), item.text, item.version, is_python)
        document.note_saved()
        document.first_text = item.text if document.saved is None else document.saved
        self._give_file(document)
        self._touch(document)
        return document

    def change(self, params: types.DidChangeTextDocumentParams) -> Document | None:
        document = self.get(params.text_document.uri)
        if document is None:
            return None
        for change in params.content_changes:
            document.text = self.after(document.text, change)
        document.version = params.text_document.version
        if document.is_edited and document.file and document.text == saved_text(document.file):
            document.saved = document.first_text = document.text  # The editor has loaded the file again.
        self._announce(document)
        return document

    def put_notebook(self, uri: str, notebook: Notebook) -> None:
        # Not `is_python`: cells get neither diagnostics nor fixes on save.
        document = self.get(uri) or Document(uri, None, "", 0, is_python=False)
        document.notebook, document.text = notebook, notebook.joined()
        document.version = (document.version or 0) + 1
        self._give_file(document)
        self._announce(document)

    def cell(self, uri: str) -> NotebookCell | None:
        document = self._holding(uri)
        return document.notebook.cells[uri] if document and document.notebook else None

    def _holding(self, uri: str) -> Document | None:
        notebooks = ((d, d.notebook) for d in self._open.values() if d.notebook)
        return next(
            (
                d
                for d, book in notebooks
                if uri in book.order and uri in book.cells and book.cells[uri].is_python
            ),
            None,
        )

    def _announce(self, document: Document) -> None:
        self._touch(document)
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def close(self, uri: str) -> Document | None:
        document = self._open.pop(spelled_path(uri) or uri, None)
        if document:
            document.version = None
            self._wake()
        return document

    def keep_untitled_in(self, scratch_file: Callable[[str], Path]) -> None:
        self._scratch_file = scratch_file
        for document in self._open.values():
            self._give_file(document)

    async def next_change(self, seconds: float | None) -> bool:
        """Whether any document changes or closes within that time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await self._changed.wait()
        return False

    def _touch(self, document: Document) -> None:
        key = spelled_path(document.uri) or document.uri
        self._open.pop(key, None)
        self._open[key] = document

    def _give_file(self, document: Document) -> None:
        if document.file is None and self._scratch_file:
            name = re.sub(r"\W", "_", unquote(document.uri.partition(":")[2]).removesuffix(".py"))
            document.file = self._scratch_file(f"{name.strip('_')[-100:] or 'untitled'}.py")

    def after(self, text: str, change: types.TextDocumentContentChangeEvent) -> str:
        if not isinstance(change, types.TextDocumentContentChangePartial):
            return change.text
        index = line_index(text)
        start, end = sorted(
            index.offset(p.line, p.character, self._encoding) for p in (change.range.start, change.range.end)
        )
        return text[:start] + change.text + text[end:]
