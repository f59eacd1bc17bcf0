"""`assay/enclosing`: the name of the function at a position, for a client to say what a command is about."""

from assay.lsp.arguments import SelectionArgument
from assay.lsp.state import ServerState
from assay.lsp.text.outline import enclosing
from assay.lsp.text.positions import line_index


def name_enclosing(state: ServerState, params: object) -> dict[str, str | None]:
    selection = SelectionArgument.parse(params, "assay/enclosing")
    document = state.documents.cell(selection.uri) or state.documents.find(selection.uri)
    lines = line_index(document.text).lines
    first, last = (enclosing(lines, line) for line in selection.lines(len(lines)) or (0, 0))
    return {"name": first.name if first and first == last else None}
