"""Changed texts as one WorkspaceEdit, in the form that the client understands."""

from collections.abc import Sequence
from pathlib import Path

from lsprotocol import types

from assay.core.errors import InputError
from assay.core.outcome import FileEdit
from assay.lsp.client.capabilities import ClientFeatures
from assay.lsp.text.documents import Documents
from assay.lsp.text.positions import text_edits

_ALIKE = 0.5


def _likeness(one: str, other: str) -> float:
    these, those = ({line.strip() for line in text.splitlines()} - {""} for text in (one, other))
    return len(these & those) / max(len(these), len(those), 1)


def with_renames(changes: Sequence[FileEdit]) -> list[tuple[Path, FileEdit]]:
    """Each change with its file's former path. A deleted file and a new one like it become one change."""
    deleted = {change.file: change.old or "" for change in changes if change.new is None}
    found: list[tuple[Path, FileEdit]] = []
    for change in (change for change in changes if change.new is not None):
        sources = deleted.items() if change.old is None else ()
        likeness, source = max(
            ((_likeness(old, change.new or ""), file) for file, old in sources), default=(0, change.file)
        )
        if likeness >= _ALIKE:
            found.append((source, FileEdit(change.file, deleted.pop(source), change.new)))
        else:
            found.append((change.file, change))
    return found + [(file, FileEdit(file, old, None)) for file, old in deleted.items()]


def workspace_edit(
    changes: Sequence[FileEdit], documents: Documents, client: ClientFeatures
) -> types.WorkspaceEdit:
    """The edit carries the present versions, so the caller must have checked that each old text is current."""
    steps: list[types.TextDocumentEdit | types.CreateFile | types.RenameFile | types.DeleteFile] = []
    unversioned: dict[str, list[types.TextEdit]] = {}

    def edit(uri: str, version: int | None, old: str, new: str) -> None:
        unversioned[uri] = text_edits(old, new, client.encoding)
        identifier = types.OptionalVersionedTextDocumentIdentifier(uri, version)
        steps.append(types.TextDocumentEdit(identifier, unversioned[uri]))

    can = client.file_operations
    for source, change in with_renames(changes) if "rename" in can else [(c.file, c) for c in changes]:
        file, old, new = change.file, change.old, change.new
        uri, document = documents.uri_of(file), documents.at(source)
        if document and (new is None or source != file):
            # File operations have no version, so an empty edit makes the editor refuse stale ones.
            edit(document.uri, document.version, "", "")
        if new is None:
            if "delete" not in can:
                raise InputError(
                    f"This editor cannot delete files. Apply the edit to {file} from the command line."
                )
            steps.append(types.DeleteFile(uri))
        elif source != file:
            steps.append(types.RenameFile(documents.uri_of(source), uri))
            edit(uri, None, old or "", new)
        elif document and document.notebook:
            for cell, text in document.notebook.parted(new):
                edit(cell.uri, cell.version, cell.text, text)
        else:
            if old is None:
                if "create" not in can:
                    raise InputError(f"This editor cannot create files. Create {file} empty, and try again.")
                steps.append(types.CreateFile(uri))
            edit(uri, document.version if document else None, old or "", new)
    if client.versioned_edits:
        return types.WorkspaceEdit(document_changes=steps)
    return types.WorkspaceEdit(changes=unversioned)
