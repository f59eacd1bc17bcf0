"""`assay.check`: the verdict on the uncommitted work, unsaved text included."""

from dataclasses import replace
from typing import Any

from lsprotocol import types

from assay.core.task import CheckRequest
from assay.history.traces.store import new_trace_id
from assay.lsp.arguments import CheckArgument
from assay.lsp.client.progress import Stopped
from assay.lsp.commands.ending import without_edit
from assay.lsp.state import ServerState
from assay.service.messages import CheckCall
from assay.service.shared import check_shared


def _cure(title: str, command: str, place: dict[str, Any], **more: object) -> dict[str, Any]:
    start = {"line": (place["line"] or 1) - 1, "character": 0}
    argument = {"uri": place["uri"], "range": {"start": start, "end": start}, **more}
    return {"title": title, "command": command, "arguments": [argument]}


def _cure_of(finding: dict[str, Any], root_uri: str) -> dict[str, Any] | None:
    code, data = finding["code"], finding["data"]
    if code == "test-failed" and finding["uri"]:
        # With no file, the engine looks for the fault, which is seldom in the test.
        argument = {"uri": root_uri, "tests": [data["test"]]}
        return {"title": "Fix", "command": "assay.fix", "arguments": [argument]}
    if code in ("new-diagnostic", "syntax") and (finding["path"] or "").endswith(".py"):
        return _cure("Fix", "assay.fix", finding, rule=data.get("rule"))
    if code == "not-run" and finding["level"] == "gap":
        return _cure("Add the missing tests", "assay.strengthen", finding)
    return None


async def check(
    state: ServerState, command: str, argument: object, token: types.ProgressToken | None
) -> object:
    wanted = CheckArgument.parse(argument, command)
    try:
        async with state.progress_bars.track("check", new_trace_id(), token) as progress:
            opened = await state.sessions.open_workspace(wanted.uri)
            opened = replace(opened, where=replace(opened.where, buffers=state.documents.buffers()))
            request = CheckRequest(base=wanted.base, strength=wanted.strength)
            call = CheckCall(where=opened.where, request=request, trace_id=progress.trace_id)
            judged = await check_shared(opened.service, call, progress.listen)
    except Stopped as stopped:
        return without_edit(stopped.report)
    root = opened.workspace.root
    state.allowances.offer(root, judged.needs)
    report = without_edit(judged)
    for finding in report["findings"]:
        finding["uri"] = finding["path"] and state.documents.uri_of(root / finding["path"])
        finding["cure"] = _cure_of(finding, state.documents.uri_of(root))
    for survivor in state.delivery.locate_survivors(report, root):
        survivor["cure"] = _cure("Add the missing tests", "assay.strengthen", survivor)
    if not state.client.reviews:
        state.editor.show(f"{judged.verdict}: {judged.message}")
    return report
