"""`textDocument/codeLens`: above each function whose tests fail, and each failing test."""

from lsprotocol import types

from assay.core.live import KnownFailure
from assay.core.wording import counted
from assay.lsp.handlers.offers import offer, offer_prepared
from assay.lsp.state import ServerState
from assay.lsp.text.outline import enclosing
from assay.lsp.text.positions import line_index, line_range


def code_lens(state: ServerState, params: types.CodeLensParams) -> list[types.CodeLens]:
    document = state.documents.get(params.text_document.uri)
    if document is None:
        return []
    lines = line_index(document.text).lines
    by_header: dict[int, dict[str, KnownFailure]] = {}
    for line, failures in sorted(state.diagnostics.failures_in(document).items()):
        function = enclosing(lines, line)
        by_header.setdefault(function.line if function else line, {}).update({f.id: f for f in failures})
    lenses: list[types.CodeLens] = []
    for header, failing in by_header.items():
        span = line_range(document.text, header, state.client.encoding)
        function = enclosing(lines, header)
        verb = "generate" if function and function.stub else "fix"
        title = f"Assay: {verb} ({counted(len(failing), 'failing test')})"
        prepared = state.prepared.covers(list(failing.values()))
        first = (
            offer_prepared(state, prepared)
            if prepared
            else offer(state, title, f"assay.{verb}", document, span)
        )
        explain = offer(state, "Explain", "assay.explain", document, span)
        lenses += [types.CodeLens(span, first), types.CodeLens(span, explain)]
    return lenses
