"""`textDocument/codeAction`. Editors ask at every move of the cursor, so this only reads what is known."""

from collections.abc import Iterator, Sequence

from lsprotocol import types

from assay.core.live import KnownFailure
from assay.lsp.client.capabilities import FIX_ALL
from assay.lsp.handlers import fix_all
from assay.lsp.handlers.offers import offer, offer_prepared
from assay.lsp.live.diagnostics import TEST_FAILED
from assay.lsp.state import ServerState
from assay.lsp.text.documents import Document
from assay.lsp.text.outline import Enclosing, enclosing
from assay.lsp.text.positions import line_index, line_range, selected_lines

_QUICK_FIX, _REWRITE = types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite
_MOST_DIAGNOSTICS = 5
_CHECKERS = ("ruff", "pyright", "pylance")


async def code_action(state: ServerState, params: types.CodeActionParams) -> list[types.CodeAction]:
    document = state.documents.get(params.text_document.uri)
    only = params.context.only
    if cell := state.documents.cell(params.text_document.uri):
        listed = _listed(state, Document(cell.uri, None, cell.text, cell.version), params)
        return [action for action in listed if _wanted(action.kind or "", only)]
    if document is None or not document.is_python:
        return []
    actions = [action for action in _listed(state, document, params) if _wanted(action.kind or "", only)]
    if only and _wanted(FIX_ALL, only):
        actions += await fix_all.asked_for(state, document, named=FIX_ALL in only)
    elif (
        not only
        and state.client.resolves_edits
        and any(d.fixable for d in state.diagnostics.current(document))
    ):
        actions.append(fix_all.unresolved(document, named=True))
    return actions


def _wanted(kind: str, only: Sequence[str] | None) -> bool:
    return not only or any(kind == asked or kind.startswith(asked + ".") or not asked for asked in only)


def _action(
    command: types.Command, kind: str, diagnostics: Sequence[types.Diagnostic] = ()
) -> types.CodeAction:
    return types.CodeAction(command.title, kind, list(diagnostics) or None, command=command)


def _listed(
    state: ServerState, document: Document, params: types.CodeActionParams
) -> Iterator[types.CodeAction]:
    start, end = params.range.start, params.range.end
    first, last = selected_lines((start.line, start.character), (end.line, end.character))
    lines = line_index(document.text).lines
    filled = next((n for n in range(first, min(last, len(lines)) + 1) if lines[n - 1].strip()), first)
    function = enclosing(lines, filled)
    failing = {
        line: failures
        for line, failures in state.shown.by_line(document).items()
        if first <= line <= last or (function and enclosing(lines, line) == function)
    }
    if function and function.stub:
        title = f"Assay: generate {function.name}"
        yield _action(offer(state, title, "assay.generate", document, params.range), _QUICK_FIX)
    elif "".join(lines[filled - 1 : filled]).lstrip().startswith("#"):
        title = "Assay: generate code from this comment"
        yield _action(offer(state, title, "assay.generate", document, params.range), _QUICK_FIX)
    if failing:
        yield from _on_failures(state, document, failing, params.context.diagnostics)
    yield from _on_diagnostics(state, document, params.context.diagnostics)
    if function and not function.stub:
        yield from _on_function(state, document, function, params.range, with_fix=not failing)


def _on_failures(
    state: ServerState,
    document: Document,
    failing: dict[int, list[KnownFailure]],
    shown: Sequence[types.Diagnostic],
) -> Iterator[types.CodeAction]:
    failures = list({failure.id: failure for group in failing.values() for failure in group}.values())
    span = line_range(document.text, min(failing), state.client.encoding)
    squiggles = [diagnostic for diagnostic in shown if diagnostic.code == TEST_FAILED]
    if prepared := state.prepared.covers(failures):
        action = _action(offer_prepared(state, prepared), _QUICK_FIX, squiggles)
        action.is_preferred = True
        yield action
    else:
        what = f"{len(failures)} failing tests" if failures[1:] else f"the failure of {failures[0].name}"
        yield _action(offer(state, f"Assay: fix {what}", "assay.fix", document, span), _QUICK_FIX, squiggles)
    yield _action(offer(state, "Assay: explain the failure", "assay.explain", document, span), _QUICK_FIX)


def _on_diagnostics(
    state: ServerState, document: Document, shown: Sequence[types.Diagnostic]
) -> Iterator[types.CodeAction]:
    """Ours may be switched off in favour of another server's, which come from the same checkers."""
    by_rule: dict[str | None, list[types.Diagnostic]] = {}
    for diagnostic in shown:
        checked = any(name in (diagnostic.source or "").lower() for name in _CHECKERS)
        if checked and diagnostic.severity != types.DiagnosticSeverity.Hint:
            by_rule.setdefault(str(diagnostic.code) if diagnostic.code else None, []).append(diagnostic)
    for rule, group in list(by_rule.items())[:_MOST_DIAGNOSTICS]:
        span = types.Range(group[0].range.start, group[0].range.start)
        command = offer(state, f"Assay: fix {rule or 'this problem'}", "assay.fix", document, span, rule=rule)
        yield _action(command, _QUICK_FIX, group)


def _on_function(
    state: ServerState, document: Document, function: Enclosing, span: types.Range, *, with_fix: bool
) -> Iterator[types.CodeAction]:
    verbs = {"assay.fix": "fix"} if with_fix else {}
    verbs["assay.refine"] = "refine"
    if not function.name.startswith("test") and document.file and not document.untitled:
        verbs["assay.generateTests"] = "generate tests for"
    for command, verb in verbs.items():
        yield _action(offer(state, f"Assay: {verb} {function.name}", command, document, span), _REWRITE)
