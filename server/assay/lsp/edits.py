"""Changed texts as one WorkspaceEdit, in the form that the client understands."""

from collections.abc import Iterable

from lsprotocol import types

from assay.core.errors import InputError
from assay.core.outcome import FileEdit
from assay.lsp.capabilities import Client
from assay.lsp.documents import Documents
from assay.lsp.positions import text_edits


def workspace_edit(changes: Iterable[FileEdit], documents: Documents, client: Client) -> types.WorkspaceEdit:
    """The edit carries the present versions, so the caller must have checked that each old text is current."""
    steps: list[types.TextDocumentEdit | types.CreateFile | types.DeleteFile] = []
    unversioned: dict[str, list[types.TextEdit]] = {}
    for change in changes:
        file, old, new = change.file, change.old, change.new
        uri, document = documents.uri_of(file), documents.at(file)
        if new is None:
            if not client.creates_files:
                raise InputError(
                    f"This editor cannot delete files. Apply the edit to {file} from the command line."
                )
            steps.append(types.DeleteFile(uri))
            continue
        if old is None:
            if not client.creates_files:
                raise InputError(f"This editor cannot create files. Create {file} empty, and try again.")
            steps.append(types.CreateFile(uri))
        parts = [(uri, document.version if document else None, old or "", new)]
        if document and document.notebook:
            parts = [
                (cell.uri, cell.version, cell.text, text) for cell, text in document.notebook.parted(new)
            ]
        for place, version, before, after in parts:
            unversioned[place] = text_edits(before, after, client.encoding)
            identifier = types.OptionalVersionedTextDocumentIdentifier(place, version)
            steps.append(types.TextDocumentEdit(identifier, unversioned[place]))
    if client.versioned_edits:
        return types.WorkspaceEdit(document_changes=steps)
    return types.WorkspaceEdit(changes=unversioned)
