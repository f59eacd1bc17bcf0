"""`assay.fix`, `assay.generate`, `assay.refine`, `assay.generateTests` and `assay.strengthen`."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from lsprotocol import types

from assay.core.errors import BlockedError, InputError
from assay.core.task import Request
from assay.core.verdict import abort
from assay.history.traces.store import new_trace_id
from assay.lsp.arguments import SelectionArgument
from assay.lsp.client.announcements import announcement
from assay.lsp.client.progress import EditorProgress, Stopped
from assay.lsp.commands.ending import conclude, without_edit
from assay.lsp.delivery.outcome import EditorOutcome
from assay.lsp.sessions import is_folder
from assay.lsp.state import ServerState
from assay.lsp.text.documents import Document
from assay.lsp.text.positions import line_index

ACTIONS: dict[str, Literal["fix", "generate", "refine"]] = {
    "assay.fix": "fix",
    "assay.generate": "generate",
    "assay.refine": "refine",
    "assay.generateTests": "generate",
    "assay.strengthen": "generate",
}
_TITLES = {"assay.generateTests": "generate tests", "assay.strengthen": "add the missing tests"}


@dataclass(frozen=True)
class _Order:
    command: str
    selection: SelectionArgument
    trace_id: str
    document: Document | None = None
    text: str = ""
    """What the range refers to."""
    above: int = 0
    """For a notebook, the lines of `text` above the cell."""


async def edit(
    state: ServerState, command: str, argument: object, token: types.ProgressToken | None
) -> object:
    selection = SelectionArgument.parse(argument, command)
    order = _Order(command, selection, new_trace_id())
    if not is_folder(selection.uri):
        document = state.documents.find(selection.uri)
        if document.is_outdated:
            raise InputError(f"{document.name} has changed on disk, or is gone. Load it again, or save it.")
        in_cell = document.notebook and state.documents.cell(selection.uri)
        above = document.notebook.lines_above(selection.uri) if document.notebook and in_cell else 0
        order = replace(order, document=document, text=document.text, above=above)
    elif selection.range or command == "assay.generateTests":
        raise InputError(f"{selection.uri} is a folder. Name a Python file.")
    if not selection.wait:
        state.tasks.spawn(_unattended(state, order))
        return {"trace_id": order.trace_id}
    report = await _carry_out(state, order, token)
    if selection.apply and not state.client.reviews:
        state.editor.show(*announcement(report))
    return report


async def _unattended(state: ServerState, order: _Order) -> None:
    # The client is waiting for a report, whatever happens.
    message = "The run was cut short, and nothing was changed."
    report = without_edit(abort(order.trace_id, message))
    try:
        report = await _carry_out(state, order, None)
    except InputError as error:
        report["message"] = str(error)
    finally:
        state.editor.notify("assay/report", report)
    if state.client.reviews or not order.selection.apply:
        return
    if report["verdict"] != "question":
        state.editor.show(*announcement(report))
    elif answer := await state.editor.ask(report["message"], report["choices"]):
        selection = order.selection.model_copy(update={"answer": answer})
        await _unattended(state, replace(order, selection=selection, trace_id=new_trace_id()))


async def _carry_out(state: ServerState, order: _Order, token: types.ProgressToken | None) -> dict[str, Any]:
    title = _TITLES.get(order.command, ACTIONS[order.command])
    try:
        async with state.progress_bars.track(title, order.trace_id, token) as progress:
            result = await _propose(state, order, progress)
            deliver = state.delivery.apply if order.selection.apply else state.delivery.settle
            report = conclude(state, await deliver(result, progress))
    except Stopped as stopped:
        return without_edit(stopped.report)
    if report["verdict"] == "question":
        argument = order.selection.model_dump(exclude_unset=True, exclude={"answer"})
        report["command"] = {"command": order.command, "arguments": [argument]}
    return report


async def _propose(state: ServerState, order: _Order, progress: EditorProgress) -> EditorOutcome:
    opened = await (
        state.sessions.open(order.document, order.text)
        if order.document
        else state.sessions.open_workspace(order.selection.uri)
    )
    service, workspace, selection = opened.service, opened.workspace, order.selection
    await state.models.seek_consent(workspace)
    progress.model = state.models.show(workspace)
    lines = selection.lines(len(line_index(order.text).lines) - order.above)
    request = Request(
        ACTIONS[order.command],
        lines=lines and (lines[0] + order.above, lines[1] + order.above),
        prompt=selection.prompt or "",
        answer=selection.answer,
        rule=selection.rule,
        tests=tuple(selection.tests),
        continues=selection.continues,
    )
    others = {"assay.generateTests": service.write_tests, "assay.strengthen": service.strengthen}
    work = others.get(order.command, service.edit)
    where = opened.verdict_first if state.client.reviews else opened.where
    try:
        return EditorOutcome(opened, await work(where, request, progress.listen, order.trace_id))
    except BlockedError as error:
        state.allowances.offer(workspace.root, error.needs)
        raise
