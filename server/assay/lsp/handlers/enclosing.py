"""`assay/enclosing`: the name of the function at a position, for a client to say what a command is about."""

from assay.lsp.handlers.arguments import Selection
from assay.lsp.outline import enclosing
from assay.lsp.positions import line_index
from assay.lsp.state import State


def name_enclosing(state: State, params: object) -> dict[str, str | None]:
    selection = Selection.parse(params, "assay/enclosing")
    document = state.documents.cell(selection.uri) or state.documents.find(selection.uri)
    lines = line_index(document.text).lines
    first, last = (enclosing(lines, line) for line in selection.lines(len(lines)) or (0, 0))
    return {"name": first.name if first and first == last else None}
