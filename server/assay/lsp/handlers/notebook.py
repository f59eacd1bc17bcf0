"""Opening, changing and closing notebooks."""

from collections.abc import Iterable

from lsprotocol import types

from assay.lsp.state import ServerState
from assay.lsp.text.notebooks import Notebook, NotebookCell


def _cells(items: Iterable[types.TextDocumentItem]) -> dict[str, NotebookCell]:
    return {
        item.uri: NotebookCell(item.uri, item.text, item.version, item.language_id == "python")
        for item in items
    }


def did_open(state: ServerState, params: types.DidOpenNotebookDocumentParams) -> None:
    order = [cell.document for cell in params.notebook_document.cells]
    state.documents.put_notebook(
        params.notebook_document.uri, Notebook(order, _cells(params.cell_text_documents))
    )


def did_change(state: ServerState, params: types.DidChangeNotebookDocumentParams) -> None:
    document, change = state.documents.get(params.notebook_document.uri), params.change.cells
    if not (document and document.notebook and change):
        return
    notebook = document.notebook
    if structure := change.structure:
        array = structure.array
        notebook.order[array.start : array.start + array.delete_count] = [
            c.document for c in array.cells or ()
        ]
        for closed in structure.did_close or ():
            notebook.cells.pop(closed.uri, None)
        notebook.cells.update(_cells(structure.did_open or ()))
    for content in change.text_content or ():
        if cell := notebook.cells.get(content.document.uri):
            for step in content.changes:
                cell.text = state.documents.after(cell.text, step)
            cell.version = content.document.version
    state.documents.put_notebook(document.uri, notebook)
    state.update_pages()


def did_close(state: ServerState, params: types.DidCloseNotebookDocumentParams) -> None:
    state.documents.close(params.notebook_document.uri)
