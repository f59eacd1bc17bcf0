"""`textDocument/inlayHint` and `textDocument/hover`: what the last run of the tests showed, if the text is the same."""

from lsprotocol import types

from assay.core.markdown import escaped
from assay.core.wording import counted
from assay.lsp.state import ServerState
from assay.lsp.text.positions import line_range

_LONGEST_HINT = 100


def inlay_hint(state: ServerState, params: types.InlayHintParams) -> list[types.InlayHint]:
    """A client that draws marks draws the failures too."""
    document = state.documents.get(params.text_document.uri)
    if state.client.draws_marks or document is None:
        return []
    marked = state.shown.marks(document)
    unrun = [line for line, mark in marked.lines.items() if mark.state == "none"] if marked else []
    labels = dict.fromkeys(unrun, "no test runs this line")
    for line, failures in state.diagnostics.failures_in(document).items():
        if any(place.text == document.text for place in failures[0].places):
            labels[line] = "✗ " + failures[0].message.strip().partition("\n")[0][:_LONGEST_HINT]
    return [
        types.InlayHint(line_range(document.text, line, state.client.encoding).end, label, padding_left=True)
        for line, label in sorted(labels.items())
        if params.range.start.line <= line - 1 <= params.range.end.line
    ]


def hover(state: ServerState, params: types.HoverParams) -> types.Hover | None:
    document = state.documents.get(params.text_document.uri)
    marked = document and state.shown.marks(document)
    if not marked or not (mark := marked.lines.get(params.position.line + 1)):
        return None
    rows = [
        f"- {'✗' if test.failed else '✓'} [{escaped(test.id)}]"
        f"(<{state.documents.uri_of(marked.root / test.id.path)}#L{test.line}>)"
        for test in mark.tests
    ]
    title = (
        f"Assay: {counted(mark.count, 'test')} ran this line." if rows else "Assay: no test runs this line."
    )
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, "\n".join([title, "", *rows])))
