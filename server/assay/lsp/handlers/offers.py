"""The commands that code actions and lenses carry."""

from lsprotocol import types

from assay.lsp.delivery.outcome import EditorOutcome
from assay.lsp.state import ServerState
from assay.lsp.text.documents import Document


def offer(
    state: ServerState, title: str, command: str, document: Document, span: types.Range, **more: object
) -> types.Command:
    # Without "wait": false, a long run would outlast some clients' request timeouts.
    argument: dict[str, object] = {"uri": document.uri, "range": span, "wait": False, **more}
    if state.client.reviews:
        argument["apply"] = False
    return types.Command(title=title, command=command, arguments=[argument])


def offer_prepared(state: ServerState, fix: EditorOutcome) -> types.Command:
    verb = "review" if state.client.reviews else "apply"
    title = f"Assay: {verb} the verified fix"
    return types.Command(title=title, command=f"assay.{verb}", arguments=[{"trace_id": fix.trace_id}])
